from typing import Literal

from pydantic import Field

from syncward.core.clock import iso
from syncward.core.models import Strict
from syncward.records.lease import Counts
from syncward.records.plan import PlanStatus
from syncward.tools.sync_views import RunView, next_step_for_plan, reachable_plan, result_of
from syncward.tools.tool import Call, Id, Result, Tool


class Input(Strict):
    plan_id: Id


class Output(Result):
    plan_id: str
    sync: str
    scope: str
    status: PlanStatus | Literal["expired"]
    by: str
    created_at: str
    expires_at: str
    counts: Counts = Field(description="As planned")
    more: bool
    result: RunView | None = None


def plans_get(call: Call, arguments: Input) -> Output:
    """One plan, and its result once applied."""
    plan, now = reachable_plan(call, arguments.plan_id), call.services.clock.now()
    return Output(
        plan_id=plan.key,
        sync=plan.sync,
        scope=plan.scope,
        status="expired" if plan.status == "ready" and now >= plan.expires_at else plan.status,
        by=plan.by,
        created_at=iso(plan.created_at),
        expires_at=iso(plan.expires_at),
        counts=plan.counts,
        more=plan.more,
        result=result_of(call, plan),
        next=next_step_for_plan(plan, now),
    )


TOOL = Tool(
    Input, Output, plans_get, permission="read", changes="nothing", example={"plan_id": "plan_0193f1c2a4b5e6d7c8f9a0b"}
)
