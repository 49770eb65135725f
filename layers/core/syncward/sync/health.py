"""How a sync is doing, and what to do next. It needs only the lease and the control, which a tick reads anyway."""

import re
from datetime import datetime
from typing import Literal
from zoneinfo import ZoneInfo

from cronsim import CronSim

from syncward.core.clock import HOUR, iso
from syncward.core.definition import SyncDefinition
from syncward.records.control import Control, is_plan, owed_work
from syncward.records.cursor import Cursor
from syncward.records.lease import Lease

Health = Literal["ok", "paused", "failed", "held", "stale"]

GRACE_SECONDS = HOUR


def next_tick(expression: str, zone: str, after: float) -> float:
    moments = CronSim(expression, datetime.fromtimestamp(after, ZoneInfo(zone)))
    return next((moment.timestamp() for moment in moments), float("inf"))


def health_of(definition: SyncDefinition, control: Control, lease: Lease | None, now: float) -> Health:
    if control.paused:
        return "paused"
    if lease and lease.attention == "failed":
        return "failed"
    if _has_missed_its_schedule(definition, control, lease, now):
        return "stale"
    return "held" if lease and lease.attention else "ok"


def _has_missed_its_schedule(definition: SyncDefinition, control: Control, lease: Lease | None, now: float) -> bool:
    """Whether two ticks, and an hour after the second, have passed without a complete run."""
    if not definition.schedule:
        return False
    last_complete_at = lease.last_complete_at if lease else None
    tick = max(last_complete_at or 0, control.scheduled_since or now)
    for _ in range(2):
        tick = next_tick(definition.schedule, definition.time_zone, min(tick, now))
    return now > tick + GRACE_SECONDS


def next_step(health: Health, control: Control, lease: Lease | None, cursor: Cursor | None, now: float) -> str:
    if health != "paused" and lease and lease.is_active(now):
        return (
            f"{lease.holder} is at work, with a lease until {iso(lease.expires_at)}. Call syncs_status again shortly. "
            'If that process has died, wait for the lease to lapse or use syncs_propose, action "release_lease".'
        )
    if health != "paused" and control.is_queued:
        return "A run is queued. Call syncs_status again shortly."
    return next_step_at_rest(health, control, lease, cursor)


def next_step_at_rest(health: Health, control: Control, lease: Lease | None, cursor: Cursor | None) -> str:
    """The step as if no run were queued or under way."""
    if health == "paused":
        return 'It is paused. Ask to go on with syncs_propose, action "resume".'
    unfinished = {work: owed.due_at for work, owed in owed_work(control, lease).items() if owed.started}
    if lease and health == "failed":
        cause = next((run.error for run in lease.runs if run.error), "")
        retry_at = max(filter(None, unfinished.values()), default=None)
        then = f"It is tried again at {iso(retry_at)}." if retry_at else "Then call syncs_run."
        return f"The last run failed. {cause} {then}"
    if unfinished:
        plan_id = next(filter(is_plan, unfinished), None)
        call = f"syncs_apply with plan_id {plan_id}" if plan_id else "syncs_run"
        return f"Its last work is unfinished. The scheduler resumes it, or you can call {call}."
    if not cursor and health != "stale":
        return "It has never run. Preview it with syncs_dryRun, or call syncs_run."
    return _step_for_held(cursor) or _step_when_idle(health, lease, cursor)


def _step_for_held(cursor: Cursor | None) -> str | None:
    if cursor and cursor.has_holds:
        steps = [
            f"{hold.count:,} {kind.replace('_', ' ')} wait for a person, as {hold.proposal_id}."
            for kind, hold in cursor.all_holds.items()
        ]
        return f"{' '.join(steps)} Other changes still flow."
    if cursor and cursor.failed:
        return (
            f"{cursor.failed:,} record(s) failed; the rest still flow. Correct them in the source and call syncs_run, "
            'or use syncs_propose, action "set_aside".'
        )
    return None


def _step_when_idle(health: Health, lease: Lease | None, cursor: Cursor | None) -> str:
    if health == "stale" or not cursor:
        return "It has missed its schedule. Call syncs_run, and have the operator check the scheduler and the worker."
    stopped_early = lease and lease.runs and lease.runs[0].outcome != "complete"
    has_read_all = all(state.ahead and state.ahead.done for state in cursor.scopes.values())
    if stopped_early or cursor.deferred or not has_read_all:
        return "More records wait. Call syncs_dryRun to see what comes next, or syncs_run to send them all."
    return "Nothing waits. Call syncs_dryRun to see what has changed in the source since."


def for_a_person(step: str, sync: str) -> str:
    """The same step, with commands in place of tools."""
    commands = {
        r'syncs_propose, action ("\w+")': rf"""call syncs_propose '{{"sync": "{sync}", "action": \1}}'""",
        r"syncs_apply with plan_id (\w+)": r"""call syncs_apply '{"plan_id": "\1"}'""",
        "syncs_run": f"run {sync}",
        "syncs_dryRun": f"preview {sync}",
        "syncs_status": "status",
    }
    step = step.replace("Call syncs_", "Use syncs_").replace("call syncs_", "use syncs_")
    for tool, command in commands.items():
        step = re.sub(tool, f"`syncward {command}`", step)
    return step
