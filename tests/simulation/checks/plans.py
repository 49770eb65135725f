"""A plan is written once, as it was shown, and only while it is still true."""

from dataclasses import dataclass

from tests.simulation.promises import Promise, require
from tests.simulation.syncs import Sync

ENDED = ("applied", "superseded")
LIFETIME_SECONDS = 3600
MAX_SKEW_SECONDS = 10


@dataclass
class PlanNote:
    sync: Sync
    made_at: float
    towns: set  # All that its dry run can have read.
    status: str = "ready"
    result: dict | None = None
    stale_at: float | None = None  # When other work first wrote after the dry run.


class PlanChecks:
    def __init__(self, sim):
        self._sim = sim
        self._plans = {}

    def note_plan(self, plan_id, sync, towns):
        self._plans[plan_id] = PlanNote(sync, self._sim.loop.time, towns)

    def note_result(self, plan_id, result):
        plan = self._plans[plan_id]
        plan.result = plan.result or result
        require(plan.result == result, Promise.PLAN_WRITTEN_ONCE, f"{plan.result} became {result}")

    def on_plan(self, turn, before, after):
        if not before:
            return
        plan = self._plans[after.id]
        require(plan.status not in ENDED, Promise.PLAN_WRITTEN_ONCE, f"a plan that was {plan.status} was written")
        if plan.status == "ready" and after.status in ("applying", "applied"):
            in_time = turn.began_at < plan.made_at + LIFETIME_SECONDS + MAX_SKEW_SECONDS
            require(in_time, Promise.EXPIRED_PLAN_REFUSED, f"it became {after.status}")
        if after.status == "applied":
            require(not plan.stale_at, Promise.STALE_PLAN_REFUSED, "it ended as applied")
        if after.status == "applying":
            turn.plan_id = after.id
        plan.status = after.status

    def before_write(self, turn, written):
        plan = self._plans.get(turn.plan_id)
        if not (plan and written):
            return
        require(plan.status == "applying", Promise.PLAN_WRITTEN_ONCE, f"a plan that is {plan.status} wrote")
        require(not plan.stale_at, Promise.STALE_PLAN_REFUSED, "it wrote to Brevo")
        towns = {town.removesuffix("-area") for town in written.values() if town}
        require(towns <= plan.towns, Promise.ONLY_PLANNED_WRITTEN, f"it wrote {sorted(towns - plan.towns)}")

    def on_effect(self, turn, effect):
        own = self._plans.get(turn.plan_id)
        if own and own.stale_at:
            require(turn.began_at < own.stale_at, Promise.STALE_PLAN_REFUSED, "it changed a contact")
        if effect.after and effect.after.blocklisted:
            return  # A withdrawal may be sent without a checkpoint before it.
        if not (effect.after or effect.before.lists):
            return  # So may the clean-up after an import that brought a deleted contact back.
        for plan_id, plan in self._plans.items():
            if plan.sync is turn.sync and plan_id != turn.plan_id and plan.made_at < turn.began_at:
                plan.stale_at = plan.stale_at or self._sim.loop.time

    def require_finished(self):
        for plan in self._plans.values():
            require(plan.status != "applying", Promise.PLAN_FINISHED, f"a plan of {plan.sync.name} is still applying")
