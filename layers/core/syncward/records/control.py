"""What a sync is asked to do, and what it still owes. Unlike the cursor, this is changed without the lease."""

from collections.abc import Callable
from typing import Any, Final, Literal

from syncward.core.clock import HOUR, MINUTE, is_ahead
from syncward.core.errors import Refusal
from syncward.records.lease import Lease
from syncward.records.table import Part, Record, Table

# Owed work is named by one of these, or by the id of a plan. A run does all of these.
RUN: Final = "run"
RECONCILE: Final = "reconcile"
REMOVALS: Final = "removals"
RETRY: Final = "retry"  # Of refused records, however recently they were tried.
HINTS: Final = "hints"  # The records that webhooks have named.
RunWork = Literal["run", "reconcile", "removals", "retry", "hints"]

LONGEST_DELAY_SECONDS = HOUR


class Owed(Part):
    """Work that stays on record until it is finished or cancelled."""

    by: str
    started: bool = False  # A worker has taken it up since it was last asked for.
    due_at: float | None = 0  # None: it failed for a cause that will not pass, and waits to be asked for again.

    def is_due(self, now: float) -> bool:
        if self.due_at is None:
            return False
        return self.due_at <= now or is_ahead(self.due_at, now + LONGEST_DELAY_SECONDS)


class Control(Record):
    partition = "control"

    definition: dict[str, Any] | None = None  # Only for a sync that an agent defined.
    paused: bool = False
    paused_by: str | None = None
    owed: dict[str, Owed] = {}
    owed_since: float | None = None  # Since when it has had work to do, without a break and without a pause.
    ticked_at: float | None = None
    scheduled_since: float | None = None
    reported_health: str = "ok"
    notice: str | None = None  # For the operators, until it has been mailed.
    lost_webhooks: list[str] = []  # Topics that were installed for its source, and that the provider no longer has.

    @classmethod
    def from_format_1(cls, body: dict[str, Any]) -> dict[str, Any]:
        asked = {RUN: body.get("request"), RECONCILE: body.get("reconcile")}
        body["owed"] = {name: {"by": body["requested_by"]} for name, was_asked in asked.items() if was_asked}
        return body

    def concerns_scheduler(self) -> bool:
        return True

    @property
    def is_queued(self) -> bool:
        """Whether a run has been asked for that no worker has taken up."""
        return any(not owed.started for owed in self.owed.values())

    def ask_for(self, work: RunWork, by: str) -> None:
        self.owed = self.owed | {work: Owed(by=by)}

    def nudge(self, work: RunWork, by: str, now: float) -> None:
        """Like `ask_for`, for something that may ask very often. Work that has failed is not hurried."""
        due_at = self.owed[work].due_at if work in self.owed else 0
        self.owed = self.owed | {work: Owed(by=by, due_at=now + MINUTE if due_at is None else due_at)}

    def time_owed_work(self, now: float) -> None:
        if self.paused or all(owed.due_at is None for owed in self.owed.values()):
            self.owed_since = None
        elif self.owed_since is None or is_ahead(self.owed_since, now):
            self.owed_since = now


def is_plan(work: str) -> bool:
    return work not in (RUN, RECONCILE, REMOVALS, RETRY, HINTS)


def owed_work(control: Control, lease: Lease | None) -> dict[str, Owed]:
    """Format 1 kept unfinished work in the lease. It moves to the control when the lease is next taken."""
    if not (lease and lease.format_1_work):
        return control.owed
    work, due_at = lease.format_1_work
    return {work: Owed(by="worker", started=True, due_at=due_at)} | control.owed


def get_control(table: Table, name: str) -> Control:
    return table.get(Control, name) or Control(key=name)


def update_control(table: Table, name: str, change: Callable[[Control], object]) -> Control:
    def attempt() -> Control:
        control = get_control(table, name)
        before = control.model_dump()
        change(control)
        control.time_owed_work(table.clock.now())
        if control.model_dump() != before:
            table.save(control)
        return control

    return table.retrying(attempt)


def request_run(table: Table, name: str, by: str, work: RunWork = RUN) -> None:
    """Put the request on record first, so that it outlives a job that gets lost."""
    update_control(table, name, lambda control: control.ask_for(work, by))
    table.platform.queue.send({"kind": "sync", "name": name})


def require_not_paused(control: Control) -> None:
    if control.paused:
        raise Refusal("sync_paused", f'{control.key!r} is paused. Ask to go on with syncs_propose, action "resume".')
