"""Runs and plans as the tools show them."""

from pydantic import Field

from syncward.core.callers import out_of_reach
from syncward.core.clock import iso
from syncward.core.digests import Digests
from syncward.core.reasons import REASONS
from syncward.records.lease import Counts, Finding, RunSummary
from syncward.records.plan import Plan, get_plan
from syncward.tools.tool import Call, Shown


class Problem(Shown):
    scope: str | None = None
    at: str = Field(description="The record's line or id")
    field: str | None = None
    reason: str
    advice: str


class RunView(Shown):
    run_id: str | None = None
    kind: str
    by: str
    started_at: str
    ended_at: str | None = None
    outcome: str
    counts: Counts
    effects: dict[str, int] | None = Field(None, description="Blocklistings, list exits, address changes, deletes")
    skipped_because: dict[str, int] | None = None
    noticed: dict[str, int] | None = Field(None, description="Dropped fields, and what a reconciliation found")
    findings: list[Problem] | None = None
    accepted: int | None = Field(None, description="Written, though the destination cannot be read back")
    warnings: list[str] | None = None
    removals_wait: bool | None = None
    waits_until: str | None = Field(None, description="It stopped for a rate limit, which lasts until then")
    error: dict[str, str] | None = None


def problem_of(digests: Digests, finding: Finding, unit: str) -> Problem:
    where = f"{unit} {digests.unseal(finding.locator)}"
    advice = REASONS.get(finding.reason, "")
    return Problem(scope=finding.scope, at=where, field=finding.field, reason=finding.reason, advice=advice)


def run_view(digests: Digests, run: RunSummary, unit: str, *, with_findings: bool = True) -> RunView:
    findings = [problem_of(digests, finding, unit) for finding in run.findings] if with_findings else []
    return RunView(
        run_id=run.run_id or None,
        kind=run.kind,
        by=run.by,
        started_at=iso(run.started_at),
        ended_at=iso(run.ended_at) if run.ended_at else None,
        outcome=run.outcome,
        counts=run.counts,
        effects=dict(run.effects) or None,
        skipped_because=dict(run.skipped_because) or None,
        noticed=dict(run.noticed) or None,
        findings=findings or None,
        accepted=run.accepted or None,
        warnings=run.warnings or None,
        removals_wait=run.removals_wait or None,
        waits_until=optional_time(run.waits_until),
        error={"code": run.error_code, "message": run.error or ""} if run.error_code else None,
    )


def reachable_plan(call: Call, plan_id: str) -> Plan:
    plan = get_plan(call.services.table, plan_id)
    if not call.caller.may_use_sync(plan.sync, plan.connections):
        raise out_of_reach()
    return plan


def result_of(call: Call, plan: Plan) -> RunView | None:
    if not plan.result:
        return None
    sync = call.services.syncs.find(plan.sync)
    return run_view(call.services.digests, plan.result, sync.locator_name if sync else "id")


def next_step_for_plan(plan: Plan, now: float) -> str:
    if plan.status == "ready":
        expired = now >= plan.expires_at
        return "It has expired. Call syncs_dryRun again." if expired else "Call syncs_apply with this plan_id."
    if plan.status == "applying" and plan.result and (until := plan.result.waits_until):
        return f"A rate limit is used up until {iso(until)}. The worker goes on then; follow it with plans_get."
    if plan.status == "applying":
        return "It is not finished. The worker goes on with it; follow it with plans_get, or call syncs_apply again."
    if plan.status == "superseded":
        return "The sync moved on before it was finished; `counts` is what it wrote. Call syncs_dryRun for the rest."
    steps = ["It is written."]
    if plan.result and plan.result.counts.failed:
        steps.append("syncs_status lists the records that failed.")
    if plan.more or plan.deferred:
        steps.append("More records wait: call syncs_dryRun for the next window, or syncs_run for all.")
    return " ".join(steps)


def optional_time(moment: float | None) -> str | None:
    return iso(moment) if moment else None
