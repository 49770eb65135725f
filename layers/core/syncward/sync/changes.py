"""A preview's changes, one for each field. They hold values, so they are handed on and never stored."""

from collections.abc import Collection, Iterator
from itertools import islice
from typing import NamedTuple

from syncward.connectors.destinations import ADDRESS_FIELD
from syncward.records.entries import Presence
from syncward.records.segments import GuardedChange
from syncward.sync.catalog import Sync
from syncward.sync.open_sync import OpenSync
from syncward.sync.pipeline import Pipeline
from syncward.sync.removals import removal_of
from syncward.sync.values import Decision, changes_in


class Change(NamedTuple):
    op: str
    at: object  # The record's line or id. One that has left the source has none.
    address: str | None
    field: str
    before: object
    after: object
    is_held: bool = False  # It is past a guard, so a person would be asked first.


def changes_of(sync: Sync, decision: Decision) -> Iterator[Change]:
    write, record = decision.write, decision.record
    if not write:
        return
    before = write.found.values if write.found else {}
    is_person = sync.destination.takes_people or sync.destination.takes_opt_outs
    address = before.get(ADDRESS_FIELD) or record.values.get(ADDRESS_FIELD) if is_person else None
    for name, value in changes_in(write).items():
        if before.get(name) != value:
            op = "delete" if write.delete or decision.op == "delete" else decision.op
            yield Change(op, record.locator, address, name, before.get(name), value)


def held_changes(sync: OpenSync) -> Iterator[Change]:
    """What would be written if a person approved every question that the guards have asked."""
    for decision in held_decisions(sync, list(sync.cursor.all_holds)):
        for change in changes_of(sync.sync, decision):
            yield change._replace(is_held=True)


def held_decisions(sync: OpenSync, kinds: Collection[str], limit: int | None = None) -> Iterator[Decision]:
    """For the records that wait with those kinds of change, as the source and the destination have them now."""
    sync.align(sync.runtime.now())
    pipeline = Pipeline(sync)
    removals = (entry for entry in sync.ledger if entry.presence is Presence.HELD) if "removals" in kinds else ()
    records = [removal_of(entry) for entry in islice(removals, limit)]
    guarded = sync.ledger.guarded.items()
    for scope in sync.scopes:
        held = (key for key, changes in guarded if any(_is_held(one, scope, kinds) for one in changes))
        keys = set(islice(held, limit))
        for page in sync.fetch_noted(scope, keys):
            records += pipeline.prepare(scope, page, only=keys).candidates
    return pipeline.decide(records)


def _is_held(change: GuardedChange, scope: str, kinds: Collection[str]) -> bool:
    return change.state == "held" and change.scope == scope and change.kind in kinds
