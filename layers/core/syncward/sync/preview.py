"""What a whole run would do: the real run, on scratch records, with a write step that only pretends."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from syncward.connectors.destinations import Destination, FieldSpec, Write, WriteResult, WriteResults
from syncward.platform.scratch import scratch_copy
from syncward.records.control import get_control, update_control
from syncward.records.cursor import Cursor
from syncward.records.lease import Lease, RunSummary, break_lease
from syncward.records.table import Table
from syncward.runtime import Runtime
from syncward.sync.catalog import Sync
from syncward.sync.changes import Change, changes_of, held_changes
from syncward.sync.offers import consent_values_line
from syncward.sync.open_sync import OpenSync
from syncward.sync.run import RunOptions, run_sync
from syncward.sync.samples import Sample, sample_of
from syncward.sync.values import Decision

SAMPLES_OF_EACH = 3


@dataclass
class Preview:
    summary: RunSummary = field(default_factory=RunSummary)
    cursor: Cursor | None = None  # As the run would leave it.
    # By effect (fills, overwrites, clears), how often it befalls each field of an existing record.
    fields: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    samples: list[Sample] = field(default_factory=list)
    specs: dict[str, FieldSpec] = field(default_factory=dict)  # The destination's fields, if anything would be written.


def preview_run(
    runtime: Runtime,
    sync: Sync,
    on_progress: Callable[[RunSummary], None] | None = None,
    on_change: Callable[[Change], object] | None = None,
) -> Preview:
    platform = scratch_copy(runtime.platform)
    table = Table(platform)
    scratch = replace(runtime, platform=platform, table=table)
    is_paused = get_control(table, sync.name).paused
    update_control(table, sync.name, lambda control: setattr(control, "paused", False))
    if lease := table.get(Lease, sync.name):
        break_lease(table, sync.name, lease.generation)
    preview = Preview()
    writer = _PretendingWriter(preview, sync, on_change)
    preview.summary = run_sync(scratch, sync, "preview", RunOptions(on_progress=on_progress, writer=writer))
    if preview.summary.consent_values:
        preview.summary.warnings.append(consent_values_line(preview.summary.consent_values))
    if is_paused:
        preview.summary.warnings.append("The sync is paused, so a run is refused until it is resumed.")
    preview.cursor = table.get(Cursor, sync.name)
    opened = OpenSync(scratch, sync)
    preview.samples = [sample_of(opened, decision) for decision in writer.sampled]
    if on_change and preview.cursor and preview.cursor.has_holds and not preview.summary.error_code:
        for change in held_changes(opened):
            on_change(change)
    opened.close()
    return preview


class _PretendingWriter:
    def __init__(self, preview: Preview, sync: Sync, on_change: Callable[[Change], object] | None) -> None:
        self.sampled: list[Decision] = []
        self._preview = preview
        self._sync = sync
        self._on_change = on_change
        self._waited: set[bytes] = set()  # They come again once the guard lets go, and their fields count once.

    def write(self, destination: Destination, decisions: list[Decision], on_job: Callable[[str], None]) -> WriteResults:
        self._preview.specs = destination.fields() or {}
        for decision in decisions:
            assert decision.write
            self._report(decision, decision.write)
            if decision.op != "delete" and sum(other.op == decision.op for other in self.sampled) < SAMPLES_OF_EACH:
                self.sampled.append(decision)
            yield decision.write, WriteResult("stored")

    def wait_for(self, destination: Destination, job: str | None) -> None:
        pass

    def _report(self, decision: Decision, write: Write) -> None:
        if write.token in self._waited:
            write = write.replace(values={}, leave=())
        if decision.waits:
            self._waited.add(write.token)
        if self._on_change:
            for change in changes_of(self._sync, decision.replace(write=write)):
                self._on_change(change)
        if not write.found:
            return
        for name, value in write.values.items():
            before = write.found.values.get(name)
            if before != value:
                self._preview.fields[_effect(before, value)][name] += 1


def _effect(before: object, after: object) -> str:
    if after is None:
        return "clears"
    return "fills" if before is None else "overwrites"
