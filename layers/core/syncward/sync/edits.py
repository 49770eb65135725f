"""One batch of a bulk edit, down the engine's line. Like a removal, it has no source and enters at the lookup."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

from syncward.config import Config
from syncward.connectors.connector import SourceSettings
from syncward.connectors.conversion import converter
from syncward.connectors.destinations import ADDRESS_FIELD, FieldSpec
from syncward.connectors.edits import ContactEdit
from syncward.core.definition import SyncDefinition
from syncward.core.errors import BadValue, invalid, suggest
from syncward.core.models import parse
from syncward.records.edit_results import EditResult, FailedRow
from syncward.runtime import Runtime
from syncward.sync.catalog import Sync
from syncward.sync.delivery import Delivery
from syncward.sync.leased_sync import LeasedSync
from syncward.sync.open_sync import OpenSync
from syncward.sync.pipeline import Pipeline
from syncward.sync.steps.guard import Guard
from syncward.sync.steps.keep import Keeper
from syncward.sync.validation import Validated
from syncward.sync.values import Candidate

LEASE_SECONDS = 60  # As long as a proposal's claim, so that after a crash both are free together.
_SCOPE = "edit"

Target = tuple[str, Mapping[str, Any]]  # A contact's id or address, and its values.


class _EditSync(Sync):
    """A connection's bulk edits share a cursor, so each waits for an import that the one before left running."""

    @cached_property
    def _validated(self) -> Validated:
        side = self.written.destination
        settings = self.config.connections[side.connection].destination_settings
        assert settings
        return Validated(self.written, SourceSettings(connection=side.connection), parse(settings, side.model_dump()))


def sync_for(config: Config, connection: str, edit: ContactEdit, fields: Sequence[str]) -> Sync:
    definition = {
        "source": {"connection": connection},
        "destination": {"connection": connection, **edit.destination},
        "key": "id",
        "fields": {name: name for name in (ADDRESS_FIELD, *fields)},
        "guard": {"floor": sys.maxsize},  # A person has approved these very changes.
    }
    return _EditSync(f"~edit.{connection}", parse(SyncDefinition, definition), config)  # No sync has such a name.


def specs_for(sync: OpenSync, names: Sequence[str]) -> dict[str, FieldSpec]:
    specs = sync.destination.fields() or {}
    for name in names:
        if name not in specs:
            raise invalid(f"The account has no attribute {name[:60]!r}.{suggest(name, specs)}")
    return specs


def converted(values: Mapping[str, Any], specs: dict[str, FieldSpec]) -> dict[str, Any]:
    """Raises BadValue. An agent has phone numbers from the destination, which gives them with no plus."""
    result: dict[str, Any] = {}
    for name, value in values.items():
        try:
            is_cleared = value == "" and name != ADDRESS_FIELD
            result[name] = None if is_cleared else converter(specs[name], country="ZZ")(value)
        except BadValue as problem:
            raise BadValue(problem.reason, name) from None
    return result


def send_batch(
    runtime: Runtime,
    sync: Sync,
    edit: ContactEdit,
    targets: list[Target],
    result: EditResult,
    *,
    by: str,
    has_written: bool,
) -> None:
    """`by` is the proposal, under whose id it can be undone."""
    with editing(runtime, sync, by) as leased:
        opened = leased.sync
        opened.cursor.progress.has_written = has_written
        opened.rules = replace(opened.rules, list_change=edit.list_change)
        leased.keeper = Keeper(opened, by, by_sync=False) if opened.days_to_undo else None
        specs = specs_for(opened, edit.fields)
        converted(edit.values, specs)  # A bad value for a whole selection fails the edit, and not each contact.
        records, failures = _candidates(opened, targets, specs)
        failures |= send_edits(leased, records, result)
        result.failures = [
            FailedRow(str(number + 1) if edit.rows else runtime.digests.seal(targets[number][0]), one.field, one.reason)
            for number, one in sorted(failures.items())
        ]


def send_edits(leased: LeasedSync, records: dict[int, Candidate], result: EditResult) -> dict[int, BadValue]:
    """Enters the counts in `result`, and returns the failures. After an error, a repeat sends the rest."""
    opened = leased.sync
    delivery = Delivery(leased, Pipeline(opened), Guard(opened))
    delivery.wait_for_interrupted_batch()
    earlier, counts = result.updated, leased.summary.counts
    try:
        delivery.send_now(_SCOPE, list(records.values()))
    finally:
        result.updated += counts.update
        result.deleted += counts.delete
    result.unchanged = max(0, counts.unchanged - earlier)  # What an earlier try wrote now reads as unchanged.
    result.skipped = leased.summary.skipped_because
    result.left_as_edited = leased.summary.noticed["edited_since"]
    failed = {number: opened.ledger.undelivered.get(record.key) for number, record in records.items()}
    return {number: BadValue(failure.reason, failure.field) for number, failure in failed.items() if failure}


@contextmanager
def editing(runtime: Runtime, sync: Sync, by: str) -> Iterator[LeasedSync]:
    """The connection's own lease and cursor for edits, with an empty ledger."""
    with leased_under_claim(runtime, sync, by) as leased:
        opened = leased.sync
        opened.align_destination()
        opened.forget_everything()
        opened.cursor.source_tag = bytes(4).hex()
        yield leased
        opened.forget_everything()
        opened.ledger.sweep()


@contextmanager
def leased_under_claim(runtime: Runtime, sync: Sync, by: str) -> Iterator[LeasedSync]:
    budget = runtime.budget
    keep_claim = budget.keep_alive
    leased = LeasedSync(runtime, sync, by, lease_seconds=LEASE_SECONDS)
    with leased.preparing():
        if keep_claim:
            budget.keep_alive = lambda: min(keep_claim(), leased.lease.keep_alive())
        yield leased
        leased.checkpoint()
    leased.release_without_run("finished")


def _candidates(
    sync: OpenSync, targets: list[Target], specs: dict[str, FieldSpec]
) -> tuple[dict[int, Candidate], dict[int, BadValue]]:
    """Those that go on and those that have failed here, each by its place among the targets."""
    keys = sync.runtime.digests.short("edit", (target.encode() for target, _ in targets))
    records, failures = {}, {}
    for number, (target, values) in enumerate(targets):
        try:
            key = keys[number]
            records[number] = Candidate(key, key, target, bytes(4), None, converted(values, specs), purpose="edit")
        except BadValue as problem:
            failures[number] = problem
    return records, failures
