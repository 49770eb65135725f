"""The lease: one writer per sync. Its record outlives release, and remembers how the last runs went."""

from collections import Counter
from typing import Literal

from syncward.core.clock import iso
from syncward.core.errors import Refusal
from syncward.platform.store import Conflict
from syncward.records.table import Part, Record, Table

RUNS_REMEMBERED = 10
RENEW_EVERY_SECONDS = 30


class Counts(Part):
    insert: int = 0
    update: int = 0
    delete: int = 0
    unchanged: int = 0
    skipped: int = 0
    failed: int = 0


class Finding(Part):
    """Something to know about one record: where it is, which field and why. Never its value."""

    scope: str
    locator: str
    field: str | None = None
    reason: str


class RunSummary(Part):
    kind: Literal["run", "plan"] = "run"
    by: str = ""
    started_at: float = 0
    ended_at: float = 0
    outcome: Literal["complete", "unfinished", "error"] = "complete"
    counts: Counts = Counts()
    skipped_because: Counter[str] = Counter()
    noticed: Counter[str] = Counter()  # Dropped fields, and what a reconciliation found, by reason.
    findings: list[Finding] = []  # The first few of those.
    accepted: int = 0  # Written, but the destination offers no way to read them back.
    warnings: list[str] = []
    removals_wait: bool = False  # The source could not be read whole, so none was looked for.
    error_code: str | None = None
    error: str | None = None


class Lease(Record):
    partition = "lease"

    generation: int = 0
    holder: str | None = None
    token: str | None = None
    expires_at: float = 0
    # "run" or a plan's id, from the start of that work to its end, so that the scheduler can resume it.
    unfinished: str | None = None
    resume_at: float = 0
    runs: list[RunSummary] = []
    last_complete_at: float | None = None
    attention: str | None = None  # Why the last run left the sync needing a person, if it did.

    def is_held(self, now: float) -> bool:
        return self.token is not None and now < self.expires_at


class LeaseLost(Refusal):
    def __init__(self, name: str) -> None:
        super().__init__(
            "lease_lost", f"The lease on {name!r} lapsed or was taken over. Progress is saved; repeat the call."
        )


class HeldLease:
    """A lease that this process won. It is the only way to save a cursor or a plan's progress."""

    def __init__(self, table: Table, name: str, holder: str, seconds: float, work: str | None = None) -> None:
        """Take the lease, or refuse at once with who holds it and until when."""
        self._table = table
        self._seconds = seconds
        self.interrupted: str | None = None  # The work that the last holder left unfinished.
        self.record = table.retrying(lambda: self._acquire(name, holder, work))

    def save(self, *records: Record) -> None:
        """Renew the lease and write the records, all or nothing."""
        self._write(self.record.model_copy(update={"expires_at": self._table.clock.now() + self._seconds}), *records)

    def keep_alive(self) -> float:
        """Renew if it is time to, and return the seconds left."""
        if self._seconds - self._seconds_left() >= min(RENEW_EVERY_SECONDS, self._seconds / 5):
            self.save()
        if (seconds := self._seconds_left()) <= 0:  # The process was paused just after it renewed.
            raise LeaseLost(self.record.key)
        return seconds

    def release(self, summary: RunSummary | None = None) -> None:
        released = self.record.model_copy(update={"token": None, "holder": None, "expires_at": 0})
        if summary:
            released.runs = [summary, *released.runs[: RUNS_REMEMBERED - 1]]
        self._write(released)

    def _acquire(self, name: str, holder: str, work: str | None) -> Lease:
        lease = self._table.get(Lease, name) or Lease(key=name)
        now = self._table.clock.now()
        if lease.is_held(now):
            raise Refusal(
                "lease_held",
                f"{lease.holder} holds the lease on {name!r} until {iso(lease.expires_at)} at the latest. "
                "Follow that work with syncs_status, and try again when it has ended.",
            )
        lease.generation += 1
        lease.holder, lease.token, lease.expires_at = holder, self._table.platform.random_hex(8), now + self._seconds
        self.interrupted = lease.unfinished
        lease.unfinished, lease.resume_at = work, 0
        self._table.save(lease)
        return lease

    def _seconds_left(self) -> float:
        return self.record.expires_at - self._table.clock.now()

    def _write(self, lease: Lease, *records: Record) -> None:
        # The condition pins the stored lease to the one whose expiry is compared here.
        if self._seconds_left() <= 0:
            raise LeaseLost(lease.key)
        try:
            self._table.save(lease, *records)
        except Conflict:
            raise LeaseLost(lease.key) from None
        self.record = lease


def break_lease(table: Table, name: str, generation: int) -> None:
    """End that generation's lease, and no later one. Its holder is stopped at its next write."""

    def attempt() -> None:
        lease = table.get(Lease, name)
        if lease and lease.token and lease.generation == generation:
            lease.token, lease.holder, lease.expires_at = None, None, 0
            table.save(lease)

    table.retrying(attempt)
