"""How a sync is doing, and what to do next. It needs only the lease and the control, which a tick reads anyway."""

import re
from datetime import datetime
from typing import Literal
from zoneinfo import ZoneInfo

from cronsim import CronSim

from syncward.core.clock import HOUR, iso
from syncward.core.definition import SyncDefinition
from syncward.records.cursor import Control, Cursor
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
    since = max(lease.last_complete_at or 0 if lease else 0, control.scheduled_since or now)
    if definition.schedule:
        second_tick = since
        for _ in range(2):
            second_tick = next_tick(definition.schedule, definition.time_zone, min(second_tick, now))
        if now > second_tick + GRACE_SECONDS:
            return "stale"
    return "held" if lease and lease.attention else "ok"


def next_step(health: Health, control: Control, lease: Lease | None, cursor: Cursor | None, now: float) -> str:
    if health == "paused":
        return 'It is paused. Ask to go on with syncs_propose, action "resume".'
    if lease and lease.is_held(now):
        return (
            f"{lease.holder} is at work, with a lease until {iso(lease.expires_at)}. Call syncs_status again shortly. "
            'If that process has died, wait for the lease to lapse or use syncs_propose, action "release_lease".'
        )
    if control.request:
        return "A run is queued. Call syncs_status again shortly."
    if lease and health == "failed":
        cause = next((run.error for run in lease.runs if run.error), "")
        then = f"It is tried again at {iso(lease.resume_at)}." if lease.unfinished else "Then call syncs_run."
        return f"The last run failed. {cause} {then}"
    if lease and lease.unfinished:
        call = "syncs_run" if lease.unfinished == "run" else f"syncs_apply with plan_id {lease.unfinished}"
        return f"Its last work is unfinished. The scheduler resumes it, or you can call {call}."
    if cursor and cursor.held_removals:
        held = cursor.held_removals
        return f"{held.count:,} removals wait for a person, as {held.proposal_id}. Other changes still flow."
    if cursor and cursor.failed:
        return (
            f"{cursor.failed:,} record(s) failed; the rest still flow. Correct them in the source and call syncs_run, "
            'or use syncs_propose, action "set_aside".'
        )
    if health == "stale":
        return "It has missed its schedule. Call syncs_run, and have the operator check the scheduler and the worker."
    if not cursor:
        return "It has never run. Preview it with syncs_dryRun, or call syncs_run."
    stopped_early = lease and any(run.outcome != "complete" for run in lease.runs[:1])
    if (
        stopped_early
        or cursor.deferred
        or not all(state.ahead and state.ahead.done for state in cursor.scopes.values())
    ):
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
