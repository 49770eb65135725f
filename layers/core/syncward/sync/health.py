"""How a sync is doing. It needs only the lease and the control."""

import math
from datetime import datetime
from typing import Literal
from zoneinfo import ZoneInfo

from cronsim import CronSim

from syncward.core.clock import HOUR, is_ahead, iso
from syncward.core.definition import SyncDefinition
from syncward.records.control import Control
from syncward.records.lease import Lease

Health = Literal["ok", "paused", "failed", "held", "stale"]

GRACE_SECONDS = HOUR
STALLED_SECONDS = 2 * HOUR  # Longer than any wait for an hourly allowance.


def next_tick(expression: str, zone: str, after: float) -> float:
    moments = CronSim(expression, datetime.fromtimestamp(after, ZoneInfo(zone)))
    return next((moment.timestamp() for moment in moments), float("inf"))


def health_of(definition: SyncDefinition, control: Control, lease: Lease | None, now: float) -> Health:
    if control.paused:
        return "paused"
    if lease and lease.attention == "failed":
        return "failed"
    if why_stale(definition, control, lease, now):
        return "stale"
    return "held" if lease and (lease.attention or lease.concern) else "ok"


def why_stale(definition: SyncDefinition, control: Control, lease: Lease | None, now: float) -> str | None:
    """With what to do about it."""
    if now > _misses_schedule_at(definition, control, lease, now):
        return "It has missed its schedule. Call syncs_run, and have the operator check the scheduler and the worker."
    if has_stalled(control, lease, now):
        return (
            "Its work has made no progress for two hours. Have the operator check the scheduler and the worker's log."
        )
    if control.lost_webhooks:
        return (
            f"The provider has dropped its webhooks for {', '.join(control.lost_webhooks)}, so changes wait for a "
            "run. Have the operator run `syncward hooks install`."
        )
    if now > _source_is_old_at(definition, lease):
        assert lease and lease.source_changed_at is not None
        return (
            f"At its last run, the source had not changed since {iso(lease.source_changed_at)}, which is more than "
            "`max_source_age_hours` ago. Check whatever should update it, and then call syncs_run."
        )
    return None


def has_stalled(control: Control, lease: Lease | None, now: float) -> bool:
    """Whether work is owed, and none of it has got anywhere for a long time."""
    if control.owed_since is None:
        return False
    progressed_at = lease.progressed_at if lease and not is_ahead(lease.progressed_at, now) else 0
    return now - max(control.owed_since, progressed_at) > STALLED_SECONDS


def may_go_stale_at(definition: SyncDefinition, control: Control, lease: Lease | None, now: float) -> float:
    """For a sync that owes no work: the next moment at which time alone can change its health."""
    deadlines = (_misses_schedule_at(definition, control, lease, now), _source_is_old_at(definition, lease))
    return min((at for at in deadlines if at >= now), default=math.inf)


def _source_is_old_at(definition: SyncDefinition, lease: Lease | None) -> float:
    if not (definition.max_source_age_hours and lease) or lease.source_changed_at is None:
        return math.inf
    return lease.source_changed_at + definition.max_source_age_hours * HOUR


def _misses_schedule_at(definition: SyncDefinition, control: Control, lease: Lease | None, now: float) -> float:
    """When two ticks, and an hour after the second, have passed without a complete run."""
    if not definition.schedule:
        return math.inf
    last_complete_at = lease.last_complete_at if lease else None
    tick = max(last_complete_at or 0, control.scheduled_since or now)
    for _ in range(2):
        tick = next_tick(definition.schedule, definition.time_zone, min(tick, now))
    return tick + GRACE_SECONDS
