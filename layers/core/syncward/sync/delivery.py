"""The second half of the engine's line: guard, write, confirm, record. It is the only way to a destination.

Records are gathered into batches, and each batch is stored as in doubt before it is sent. So a crash costs one batch.
"""

from operator import attrgetter

from syncward.core.bookmarks import Bookmark
from syncward.core.errors import BadValue, OutOfTime
from syncward.sync.leased_sync import LeasedSync
from syncward.sync.pipeline import Pipeline, Prepared
from syncward.sync.steps.confirm import confirm
from syncward.sync.steps.guard import Guard
from syncward.sync.steps.write import Group, RealWriter, Writer, sending_order
from syncward.sync.values import Candidate, Decision

LONGEST_GATHERING_SECONDS = 60
MAX_UNSAVED = 25_000
WRITE_ATTEMPTS = 5


class Delivery:
    def __init__(self, leased: LeasedSync, pipeline: Pipeline, guard: Guard, writer: Writer | None = None) -> None:
        self._leased = leased
        self._sync = leased.sync
        self._recorder = leased.recorder
        self._pipeline = pipeline
        self._guard = guard
        self._writer = writer or RealWriter()
        self._scope = ""
        self._batch: dict[bytes, Candidate] = {}  # By key, since a source may give a record twice in one pass.
        self._bookmark: Bookmark | None = None  # Where reading stands once the batch is through.
        self._gathering_since = 0.0

    def wait_for_interrupted_batch(self) -> None:
        """Its background job could otherwise end after a newer write, and overwrite it."""
        cursor = self._sync.cursor
        if cursor.in_flight:
            job = self._sync.runtime.digests.unseal(cursor.job) if cursor.job else None
            self._writer.wait_for(self._sync.destination, job)
            cursor.in_flight = 0
            cursor.job = None

    def add(self, page: Prepared) -> None:
        scope, candidates, size = page.mapped.scope, page.candidates, self._sync.batch_size
        self._leased.summary.counts.unchanged += page.unchanged
        if scope != self._scope or len(self._batch) + len(candidates) > size:
            self.flush()
        self._scope = scope
        self._recorder.record(scope, page.settled)
        while len(candidates) > size:
            self.send(candidates[:size])
            candidates = candidates[size:]
        if not self._batch:
            self._gathering_since = self._sync.runtime.now()
        self._batch.update(zip(map(attrgetter("key"), candidates), candidates, strict=True))
        self._bookmark = page.bookmark or self._bookmark
        if len(self._batch) in (0, size) or self._has_gathered_too_long():
            self.flush()
        if self._sync.ledger.unflushed > MAX_UNSAVED:  # Records that need no write still fill the ledger.
            self._leased.checkpoint()

    def flush(self) -> None:
        batch = list(self._batch.values())
        self._batch = {}
        if batch:
            self.send(batch)
        if self._bookmark:
            self._sync.read_up_to(self._scope, self._bookmark)
            self._bookmark = None

    def send(self, batch: list[Candidate]) -> None:
        """Take one batch down the rest of the line."""
        self._leased.stop_if_paused()
        guarded = self._guard.check(self._decide(batch))
        for decision in guarded.unplanned:
            self._recorder.defer(self._scope, decision.record.key, decision.record.locator, "changed_since_plan")
        if guarded.allowed:
            cursor = self._sync.cursor
            self._recorder.mark_in_doubt(guarded.allowed)
            cursor.in_flight = len(guarded.allowed)
            # This one write also stores the outcome of the batch before, and moves the position past it.
            self._leased.checkpoint()
            self._write(guarded.allowed, WRITE_ATTEMPTS)
            cursor.in_flight = 0
            cursor.job = None
        if guarded.limit_reached:
            raise OutOfTime

    def _has_gathered_too_long(self) -> bool:
        """A batch that waits for more records must still have the time to be sent."""
        runtime = self._sync.runtime
        longest = min(LONGEST_GATHERING_SECONDS, runtime.budget.remaining() / 4)
        return runtime.now() - self._gathering_since >= longest

    def _decide(self, records: list[Candidate]) -> list[Decision]:
        """Returns the decisions that have a write. The others are recorded, even if a lookup fails half-way."""
        writes: list[Decision] = []
        others: list[Decision] = []
        try:
            for decision in self._pipeline.decide(records):
                (writes if decision.write else others).append(decision)
        finally:
            self._recorder.record(self._scope, others)
        return writes

    def _write(self, decisions: list[Decision], attempts_left: int) -> None:
        if not attempts_left:
            self._recorder.record(self._scope, list(map(_given_up, decisions)))
            return
        for group in sending_order(decisions) if self._sync.rules.people else [Group(decisions)]:
            ready = self._decide_again(group.decisions) if group.needs_last_look else group.decisions
            narrowed, conflicts = self._write_once(ready)
            if again := narrowed + self._decide_again(conflicts):
                self._write(again, attempts_left - 1)

    def _write_once(self, decisions: list[Decision]) -> tuple[list[Decision], list[Decision]]:
        """Records those that end. Returns those of which a part is left to send, and those that met a conflict."""
        by_next_step: dict[str, list[Decision]] = {"record": [], "write": [], "look_up": []}
        if not decisions:
            return [], []
        by_key = {decision.record.key: decision for decision in decisions}
        rules = self._sync.rules
        try:
            for write, result in self._writer.write(self._sync.destination, decisions, self._remember_job):
                next_step, decision = confirm(by_key.pop(write.token), result, rules)
                by_next_step[next_step].append(decision)
        finally:
            self._recorder.record(self._scope, by_next_step["record"])
        # A write that the connector passed over in silence must not pass for delivered.
        return by_next_step["write"], [*by_next_step["look_up"], *by_key.values()]

    def _decide_again(self, decisions: list[Decision]) -> list[Decision]:
        """Start these records anew from the lookup, since the destination may no longer be as it was found."""
        if not decisions:
            return []
        ledger = self._sync.ledger
        records = [one.record.replace(known=ledger.get(one.record.key), replaces=None) for one in decisions]
        writes = self._decide(records)
        if self._recorder.mark_in_doubt(writes):
            self._leased.checkpoint()
        return writes

    def _remember_job(self, job: str) -> None:
        self._sync.cursor.job = self._sync.runtime.digests.seal(job) if job else None
        self._leased.checkpoint()


def _given_up(decision: Decision) -> Decision:
    return decision.replace(op="failed", record=decision.record.replace(problem=BadValue("refused")))
