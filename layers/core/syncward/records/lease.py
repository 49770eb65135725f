"""The lease: one writer per sync. Its record outlives release, and remembers how the last runs went."""

from collections import Counter
from collections.abc import Callable, Sequence
from hashlib import sha256
from typing import Any, Literal

from pydantic import Field

from syncward.core.clock import is_ahead, iso
from syncward.core.errors import Refusal
from syncward.platform.store import Conflict
from syncward.records.activity import Activity, activity_id
from syncward.records.table import Part, Record, Table

RUNS_REMEMBERED = 10
HOOK_RUNS_REMEMBERED = 3  # They come often, and must not push the others out.
RENEW_EVERY_SECONDS = 30
LONGEST_LEASE_SECONDS = 86_400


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
    run_id: str = ""
    kind: Literal["run", "plan", "hook"] = "run"
    by: str = ""
    started_at: float = 0
    ended_at: float = 0
    outcome: Literal["complete", "unfinished", "error"] = "complete"
    counts: Counts = Counts()
    effects: Counter[str] = Counter()  # What the writes did to people, beyond their fields.
    skipped_because: Counter[str] = Counter()
    noticed: Counter[str] = Counter()  # Dropped fields, and what a reconciliation found, by reason.
    findings: list[Finding] = []  # The first few of those.
    accepted: int = 0  # Written, but the destination offers no way to read them back.
    warnings: list[str] = []
    removals_wait: bool = False  # The source could not be read whole, so none was looked for.
    waits_until: float | None = None  # It stopped for a rate limit, which lasts until then.
    # What the consent field held, if it never said yes. It is for whoever started the run, and is not stored.
    consent_values: list[str] = Field([], exclude=True)
    error_code: str | None = None
    error: str | None = None

    def tally(self) -> Counter[str]:
        return Counter(self.counts.model_dump()) + self.effects

    def as_activity(self, sync: str, connections: list[str], config: str) -> Activity:
        return Activity(
            key=activity_id(self.ended_at, self.run_id),
            at=self.ended_at,
            by=self.by,
            kind="run",
            what=self.outcome,
            sync=sync,
            connections=connections,
            action=self.kind,
            subject=self.run_id,
            counts=self.tally(),
            code=self.error_code,
            config=config,
        )


class Lease(Record):
    partition = "lease"

    generation: int = 0
    holder: str | None = None
    token: str | None = None
    expires_at: float = 0
    seconds: float | None = None  # How far ahead each renewal puts the expiry.
    waits_until: float | None = None  # Its holder is waiting for a rate limit.
    runs: list[RunSummary] = []
    progressed_at: float = 0  # When its work last got anywhere.
    source_changed_at: float | None = None
    last_complete_at: float | None = None
    attention: str | None = None  # Why the last run left the sync needing a person, if it did.
    concern: str | None = None  # Why the source gave nothing usable, if it did not.
    format_1_work: tuple[str, float] | None = None  # Unfinished work, and when it is due. See `owed_work`.
    # Runs that are not in the activity log: the one under way, as far as it has got. If it dies, the next holder
    # logs that.
    unlogged: list[Activity] = []

    @classmethod
    def from_format_1(cls, body: dict[str, Any]) -> dict[str, Any]:
        if body["unfinished"]:
            body["format_1_work"] = [body["unfinished"], body["resume_at"]]
        body["unlogged"] = []
        for number, run in enumerate(body["runs"]):
            run["run_id"] = run_id(run["started_at"], sha256(f"{body['key']} {number}".encode()).hexdigest())
            body["unlogged"].append(RunSummary.model_validate(run).as_activity(body["key"], [], "").model_dump())
        return body

    def concerns_scheduler(self) -> bool:
        """What it says of health changes when it is released. A lease whose name has a tilde is no sync's."""
        return self.token is None and not self.key.startswith("~")

    def is_active(self, now: float) -> bool:
        return self.token is not None and now < self.expires_at and not self.is_from_wrong_clock(now)

    def is_from_wrong_clock(self, now: float) -> bool:
        return self.token is not None and is_ahead(self.expires_at, now + (self.seconds or LONGEST_LEASE_SECONDS))


def run_id(started_at: float, unique_hex: str) -> str:
    return f"run_{int(started_at * 1000):011x}{unique_hex[:12]}"


class LeaseLost(Refusal):
    def __init__(self, name: str) -> None:
        super().__init__(
            "lease_lost", f"The lease on {name!r} lapsed or was taken over. Progress is saved; repeat the call."
        )


# Gives records to be saved in the same write as the lease. It is called again if one of them has changed meanwhile.
Companions = Callable[[Lease], Sequence[Record]]


def _alone(lease: Lease) -> Sequence[Record]:
    return ()


class OwnedLease:
    """A lease that this process won. It is the only way to save a cursor or a plan's progress."""

    def __init__(self, table: Table, name: str, holder: str, seconds: float, companions: Companions = _alone) -> None:
        """Take the lease, or refuse at once with who holds it and until when."""
        self._table = table
        self._seconds = seconds
        self.record = table.retrying(lambda: self._acquire(name, holder, companions))

    def new_run_id(self) -> str:
        return run_id(self._table.clock.now(), sha256(str(self.record.token).encode()).hexdigest())

    def save(self, *records: Record) -> None:
        """Renew the lease and write the records, all or nothing."""
        renewed = self.record.model_copy(update={"expires_at": self._table.clock.now() + self._seconds})
        try:
            self._write(renewed, *records)
        except Conflict:
            raise LeaseLost(renewed.key) from None

    def keep_alive(self) -> float:
        """Renew if it is time to, and return the seconds left."""
        if self._seconds - self._seconds_left() >= min(RENEW_EVERY_SECONDS, self._seconds / 5):
            self.save()
        if (seconds := self._seconds_left()) <= 0:  # The process was paused just after it renewed.
            raise LeaseLost(self.record.key)
        return seconds

    def release(self, summary: RunSummary | None = None, companions: Companions = _alone) -> None:
        released = self.record.model_copy(update={"token": None, "holder": None, "expires_at": 0, "unlogged": []})
        if summary:
            released.runs = _remembered([summary, *released.runs])

        def attempt() -> None:
            try:
                self._write(released, *companions(released))
            except Conflict:
                stored = self._table.get(Lease, released.key)
                if not stored or stored.stamps != self.record.stamps:
                    raise LeaseLost(released.key) from None
                raise

        self._table.retrying(attempt)

    def _acquire(self, name: str, holder: str, companions: Companions) -> Lease:
        lease = self._table.get(Lease, name) or Lease(key=name)
        now = self._table.clock.now()
        if lease.is_from_wrong_clock(now):
            # Its holder may be alive. This write stops it at its next one, and it is given a whole lease to get there.
            lease.expires_at = now + (lease.seconds or self._seconds)
            self._table.save(lease)
        if lease.is_active(now):
            raise Refusal(
                "lease_held",
                f"{lease.holder} holds the lease on {name!r} until {iso(lease.expires_at)} at the latest. "
                "Follow that work with syncs_status, and try again when it has ended.",
            )
        lease.generation += 1
        lease.holder = holder
        lease.token = self._table.platform.random_hex(8)
        lease.expires_at = now + self._seconds
        lease.seconds = self._seconds
        lease.waits_until = None
        unlogged, lease.unlogged = lease.unlogged, []
        self._table.save(lease, *companions(lease), *unlogged)
        return lease

    def _seconds_left(self) -> float:
        return self.record.expires_at - self._table.clock.now()

    def _write(self, lease: Lease, *records: Record) -> None:
        # The condition pins the stored lease to the one whose expiry is compared here.
        if self._seconds_left() <= 0:
            raise LeaseLost(lease.key)
        self._table.save(lease, *records)
        self.record = lease


def _remembered(runs: list[RunSummary]) -> list[RunSummary]:
    surplus = [place for place, run in enumerate(runs) if run.kind == "hook"][HOOK_RUNS_REMEMBERED:]
    return [run for place, run in enumerate(runs) if place not in surplus][:RUNS_REMEMBERED]


def break_lease(table: Table, name: str, generation: int) -> None:
    """End that generation's lease, and no later one. Its holder is stopped at its next write."""

    def attempt() -> None:
        lease = table.get(Lease, name)
        if lease and lease.token and lease.generation == generation:
            lease.token, lease.holder, lease.expires_at = None, None, 0
            table.save(lease)

    table.retrying(attempt)
