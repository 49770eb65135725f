"""Reading the activity log, newest first. The tool, the command and the page all come here."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from syncward.core.callers import Caller
from syncward.core.clock import iso
from syncward.proposals.activity import activity_of
from syncward.records.activity import KEPT_SECONDS, Activity, first_id_at
from syncward.records.lease import Lease
from syncward.records.proposal import Proposal
from syncward.services import Services

ROWS_PER_READ = 200
# The columns of an export, and the fields of an entry as it is shown.
COLUMNS = (
    *("id", "at", "by", "kind", "what", "action", "sync", "connections"),
    *("proposal_id", "run_id", "key_id", "approved_by", "counts", "code", "config"),
)
_SUBJECTS = {"run": "run_id", "key": "key_id"}


@dataclass(frozen=True)
class Search:
    since: float | None = None
    until: float | None = None  # Not included.
    by: str | None = None
    sync: str | None = None
    connection: str | None = None
    kind: str | None = None
    after: str | None = None  # The id at which an earlier reading stopped.

    def matches(self, entry: Activity) -> bool:
        has_connection = self.connection is None or self.connection in entry.connections
        is_same = (getattr(self, name) in (None, getattr(entry, name)) for name in ("by", "sync", "kind"))
        return has_connection and all(is_same)


def entries_in_range(services: Services, search: Search) -> Iterator[Activity]:
    """Only by time. The caller applies `matches`, so that it can stop part-way through a long search."""
    oldest = first_id_at(max(search.since or 0, services.clock.now() - KEPT_SECONDS))
    bounds = [search.after, None if search.until is None else first_id_at(search.until)]
    before = min(filter(None, bounds), default=None)
    # Read first: if one is logged meanwhile, it is then seen twice and not never.
    unlogged = [entry for entry in _not_in_the_log(services) if not before or entry.key < before]
    unlogged.sort(key=_key_of, reverse=True)
    merged = heapq.merge(_logged(services, before), unlogged, key=_key_of, reverse=True)
    last_key = None
    for entry in takewhile(lambda entry: entry.key >= oldest, merged):
        if entry.key != last_key:
            yield _with_connections(services, entry)
        last_key = entry.key


def is_open_to(caller: Caller, entry: Activity) -> bool:
    if not (caller.connections or caller.syncs):
        return True
    if entry.sync:
        return entry.sync in caller.syncs or (
            bool(entry.connections) and caller.may_use_sync(entry.sync, entry.connections)
        )
    return bool(entry.connections) and all(map(caller.may_use_connection, entry.connections))


def as_shown(entry: Activity) -> dict[str, Any]:
    fields = entry.model_dump() | {"id": entry.key, "at": iso(entry.at)}
    fields[_SUBJECTS.get(entry.kind, "proposal_id")] = entry.subject
    return {name: fields[name] for name in COLUMNS if fields.get(name)}


def as_row(entry: Activity) -> list[str]:
    fields = as_shown(entry)
    fields["connections"] = " ".join(entry.connections)
    fields["counts"] = ", ".join(f"{name} {count}" for name, count in entry.counts.items())
    return [fields.get(name, "") for name in COLUMNS]


def _key_of(entry: Activity) -> str:
    return entry.key


def _logged(services: Services, before: str | None) -> Iterator[Activity]:
    while page := services.table.page(Activity, after=before, limit=ROWS_PER_READ, descending=True):
        yield from page
        if len(page) < ROWS_PER_READ:
            return
        before = page[-1].key


def _not_in_the_log(services: Services) -> Iterator[Activity]:
    """What format 1 recorded, and runs that died. A reader has no right to store them."""
    table, now = services.table, services.clock.now()
    for lease in table.all(Lease):
        if not lease.is_active(now):
            yield from lease.unlogged
    kept_from = f"prop_{first_id_at(now - KEPT_SECONDS).partition('_')[2]}"
    oldest = table.page(Proposal, after=kept_from, limit=1)
    if oldest and oldest[0].format_1_events:
        for proposal in takewhile(lambda one: one.format_1_events, table.all(Proposal, after=kept_from)):
            yield from activity_of(proposal, range(proposal.format_1_events), "")


def _with_connections(services: Services, entry: Activity) -> Activity:
    """Format 1 did not record a run's connections."""
    if entry.sync and not entry.connections and (sync := services.syncs.find(entry.sync)):
        entry.connections = sync.connections
    return entry
