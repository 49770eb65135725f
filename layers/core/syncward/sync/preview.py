"""What a whole run would do: the real run, on scratch records, against a destination that only pretends to write."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, cast

from syncward.connectors.brevo.contact_rules import BLOCK, JOIN
from syncward.connectors.contract import Change, Context, Destination
from syncward.platform.scratch import scratch_copy
from syncward.records.cursor import Control, Cursor, update_control
from syncward.records.lease import Lease, RunSummary, break_lease
from syncward.records.ledger import CREATED, Entry
from syncward.records.table import Table
from syncward.sync.catalog import Sync
from syncward.sync.run import RunOptions, run_sync
from syncward.sync.samples import Sample, sample_of
from syncward.sync.state import OpenSync

SAMPLES_OF_EACH = 3


@dataclass
class Preview:
    summary: RunSummary = field(default_factory=RunSummary)
    cursor: Cursor | None = None  # As the run would leave it.
    # By effect (fills, overwrites, clears), how often it befalls each field of an existing record.
    fields: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    effects: Counter[str] = field(default_factory=Counter)
    samples: list[Sample] = field(default_factory=list)


def preview_run(context: Context, sync: Sync, on_progress: Callable[[RunSummary], None] | None = None) -> Preview:
    preview, platform = Preview(), scratch_copy(context.platform)
    table, sampled = Table(platform), list[Change]()
    scratch = replace(context, platform=platform, table=table)
    control = table.get(Control, sync.name)
    update_control(table, sync.name, lambda control: setattr(control, "paused", False))
    if lease := table.get(Lease, sync.name):
        break_lease(table, sync.name, lease.generation)
    pretending = replace(scratch, stand_in=lambda real: cast(Destination, _Pretender(real, preview, sampled)))
    preview.summary = run_sync(pretending, sync, "preview", RunOptions(on_progress=on_progress))
    if control and control.paused:
        preview.summary.warnings.append("The sync is paused, so a run is refused until it is resumed.")
    preview.cursor = table.get(Cursor, sync.name)
    opened = OpenSync(scratch, sync)
    preview.samples = [sample_of(opened, change) for change in sampled]
    opened.close()
    return preview


class _Pretender:
    def __init__(self, real: Destination, preview: Preview, sampled: list[Change]) -> None:
        self._preview = preview
        self._sampled = sampled
        self._compare = real.compare
        # Named one by one, so that no method that writes can be reached by accident.
        self.batch_size, self.by_address = real.batch_size, real.by_address
        self.fields, self.credential, self.account, self.current = (
            real.fields,
            real.credential,
            real.account,
            real.current,
        )

    def compare(self, changes: list[Change]) -> Iterator[Change]:
        for change in changes:
            change.must_read = True
        return self._compare(changes)

    def write(self, changes: list[Change], on_job: Callable[[str], None]) -> None:
        for change in changes:
            change.done = "refused" if change.problem else "delivered"
            if sum(other.op == change.op for other in self._sampled) < SAMPLES_OF_EACH:
                self._sampled.append(change)
            self._tally(change, change.values if change.writes is None else change.writes)

    def wait_for(self, job: str | None) -> None:
        pass

    def remove(self, entries: list[Entry], delete: bool) -> Iterator[tuple[Entry, bool]]:
        for entry in entries:
            deleted = delete and bool(entry.flags & CREATED)
            self._preview.effects["deletes" if deleted else "list_removals"] += 1
            yield entry, deleted

    def _tally(self, change: Change, writes: dict[str, Any]) -> None:
        for name, value in writes.items():
            if self.by_address and name in (JOIN, BLOCK):
                self._preview.effects["list_joins" if name == JOIN else "blocklistings"] += 1
            elif change.op == "update" and change.before is not None and change.before.get(name) != value:
                had_value = change.before.get(name) is not None
                self._preview.fields["clears" if value is None else "overwrites" if had_value else "fills"][name] += 1
