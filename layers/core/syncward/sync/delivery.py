"""Gathering changes into batches, and sending each so that a crash costs one batch at most."""

import sys
from collections.abc import Callable

from syncward.connectors.contract import Change
from syncward.core.errors import OutOfTime
from syncward.records.cursor import Mark
from syncward.sync.diff import Differ, PageDiff
from syncward.sync.shift import Shift

LONGEST_GATHERING_SECONDS = 60
MOST_UNSAVED = 25_000

WRITES = ("insert", "update")


class Delivery:
    """`allows` may keep a write back at the last moment. It is then left for later.

    A write past `most_writes` ends the work, as the end of its time would.
    """

    def __init__(
        self,
        shift: Shift,
        differ: Differ,
        allows: Callable[[Change], bool] | None = None,
        most_writes: int | None = None,
    ) -> None:
        self._shift = shift
        self._differ = differ
        self._allows = allows
        self._writes_left = sys.maxsize if most_writes is None else most_writes
        self._scope = ""
        self._batch: list[Change] = []
        self._mark: Mark | None = None  # Where reading stands once the batch is through.
        self._gathering_since = 0.0

    def add(self, scope: str, diff: PageDiff, mark: Mark | None) -> None:
        shift, size = self._shift, self._shift.sync.batch_size
        now = shift.context.table.clock.now()
        shift.summary.counts.unchanged += diff.unchanged
        changes = [change for change in diff.changes if change.op == "update"]
        if scope != self._scope or len(self._batch) + len(changes) > size:
            self.flush()
        if len(changes) < len(diff.changes):
            shift.outcomes.settle(scope, [change for change in diff.changes if change.op != "update"])
        self._scope = scope
        while len(changes) > size:
            self._batch, changes = changes[:size], changes[size:]
            self.flush()
        if not self._batch:
            self._gathering_since = now
        self._batch += changes
        self._mark = mark or self._mark
        overdue = min(now - self._gathering_since, LONGEST_GATHERING_SECONDS) >= min(
            LONGEST_GATHERING_SECONDS, shift.context.budget.remaining() / 4
        )
        if len(self._batch) in (0, size) or overdue:
            self.flush()
        if shift.sync.ledger.unflushed > MOST_UNSAVED:  # Records that need no write still fill the ledger.
            shift.checkpoint()

    def flush(self) -> None:
        batch, self._batch = self._batch, []
        if batch:
            self._send(batch)
        if self._mark:
            self._shift.sync.read_up_to(self._scope, self._mark)
            self._mark = None

    def _send(self, batch: list[Change]) -> None:
        shift, scope = self._shift, self._scope
        outcomes = shift.outcomes
        shift.stop_if_paused()
        writes, others = list[Change](), list[Change]()
        try:
            for change in self._differ.decide(batch):
                if change.op not in WRITES:
                    others.append(change)
                elif self._allows and not self._allows(change):
                    outcomes.defer(scope, change.key, change.locator, "changed_since_plan")
                else:
                    writes.append(change)
        finally:
            outcomes.settle(scope, others)
        if allowed := writes[: self._writes_left]:
            self._writes_left -= len(allowed)
            self._write(allowed)
        if len(allowed) < len(writes):
            raise OutOfTime

    def _write(self, writes: list[Change]) -> None:
        shift, scope = self._shift, self._scope
        cursor, outcomes = shift.sync.cursor, shift.outcomes
        outcomes.mark_in_doubt(scope, writes)
        cursor.in_flight = len(writes)
        # This one write also confirms the batch before, and moves the position past it.
        shift.checkpoint()
        try:
            shift.sync.destination.write(writes, self._remember_job)
        finally:
            outcomes.settle(scope, [change for change in writes if change.done])
        cursor.in_flight, cursor.job = 0, None

    def _remember_job(self, job: str) -> None:
        self._shift.sync.cursor.job = job
        self._shift.checkpoint()


def wait_for_interrupted_batch(shift: Shift) -> None:
    cursor = shift.sync.cursor
    if cursor.in_flight:
        shift.sync.destination.wait_for(cursor.job)
        cursor.in_flight, cursor.job = 0, None
