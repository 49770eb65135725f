"""`ok` means ok: a sync has delivered what it was asked to, or a person has been told that it has not."""

import math
import re

from tests.simulation.checks.convergence import shortfalls, unusable_rows
from tests.simulation.promises import Promise, require

_HEALTH_OF_HEADLINE = {
    "has failed": "failed",
    "is held": "held",
    "has gone stale": "stale",
    "is paused": "paused",
    "has recovered": "ok",
}


def last_told(sim, sync):
    """What a person who has read all of their mail believes."""
    headlines = re.findall(f"The sync {sync.name} (.+)", "\n".join(sim.mailer.subjects))
    return _HEALTH_OF_HEADLINE[headlines[-1]] if headlines else "ok"


def require_delivered_or_told(sim, sync, health):
    if health != "ok":
        told = last_told(sim, sync)
        require(told == health, Promise.DELIVERED_OR_TOLD, f"{sync.name} is {health}, and its last mail said {told}")
        return
    asked_at = math.inf if sync.schedule else sim.observer.runs.asked_at.get(sync, 0)
    if sync.redefined_at >= asked_at:
        return
    for shortfall in (*shortfalls(sim, sync), *unusable_rows(sim, sync)):
        is_excused = shortfall.awaits_full_scan or sync.rows_changed_at[shortfall.person] >= asked_at
        require(is_excused, Promise.DELIVERED_OR_TOLD, f"it is ok, but {shortfall.detail}")
    if sync.published_at < asked_at:
        has_a_use = any(row.consent in ("yes", "withdrawn") for row in sync.rows())
        require(has_a_use, Promise.DELIVERED_OR_TOLD, f"{sync.name} is ok, but can use no row of its source")
