from pydantic import Field

from syncward.core.errors import Refusal, invalid
from syncward.core.models import Strict
from syncward.jobs.writes import apply_queue
from syncward.records.lease import Counts
from syncward.sync.apply import ENDED, apply_plan
from syncward.tools.needs import Needs
from syncward.tools.proposal_views import (
    Applied,
    Stopped,
    applied_in,
    apply_tool_for,
    next_step_for,
    reachable_proposal,
    stopped_in,
)
from syncward.tools.sync_views import RunView, next_step_for_plan, reachable_plan, result_of
from syncward.tools.tool import Call, Id, Result, Tool


class Input(Strict):
    plan_id: Id | None = None
    proposal_id: Id | None = Field(None, description="From syncs_propose, instead of a plan")


class Output(Result):
    status: str
    counts: Counts
    plan_id: str | None = None
    deferred: int | None = Field(None, description="Changed since the dry run, and left for a later window")
    more: bool | None = None
    result: RunView | None = None
    proposal_id: str | None = None
    applied: list[Applied] | None = None
    stopped: Stopped | None = None


def syncs_apply(call: Call, arguments: Input) -> Output:
    """Write a plan, once; a repeat returns the first result. Or carry out an approved syncs_propose."""
    if arguments.plan_id and not arguments.proposal_id:
        return _apply_plan(call, arguments.plan_id)
    if arguments.proposal_id and not arguments.plan_id:
        return _apply_proposal(call, arguments.proposal_id)
    raise invalid("Pass either `plan_id`, from syncs_dryRun, or `proposal_id`, from syncs_propose.")


def _apply_plan(call: Call, plan_id: str) -> Output:
    services, plan = call.services, reachable_plan(call, plan_id)
    if plan.status not in ENDED:
        sync = services.syncs.get(plan.sync, call.caller)
        plan = apply_plan(services.runtime(call.budget), sync, plan_id, call.caller.owner)
    if plan.status == "applying":
        if plan.result and plan.result.error_code:
            resume = "What was written is on record; call syncs_apply again to finish."
            raise Refusal(plan.result.error_code, f"{plan.result.error} {resume}")
        services.platform.queue.send({"kind": "sync", "name": plan.sync})
    return Output(
        status=plan.status,
        counts=plan.result.counts if plan.result else Counts(),
        plan_id=plan.key,
        deferred=plan.deferred,
        more=plan.more,
        result=result_of(call, plan),
        next=next_step_for_plan(plan, services.clock.now()),
    )


def _apply_proposal(call: Call, proposal_id: str) -> Output:
    proposal = reachable_proposal(call, proposal_id)
    if proposal.kind != "sync":
        raise invalid(f"proposal_id: this is a write to a provider. Use {apply_tool_for(call, proposal)} for it.")
    report = apply_queue(call.services, proposal.queue, call.budget, call.caller.owner, proposal.number)
    proposal, stopped = call.services.proposals.get(proposal_id), stopped_in(report)
    step = next_step_for(call, proposal)
    if proposal.status == "applied" and proposal.action == "delete":
        step += " The sync is gone, and its contacts stay as they are. syncs_list shows the syncs that remain."
    elif proposal.status == "applied" and proposal.action == "undo":
        step += ' The sync is paused. Once it is mended, go on with syncs_propose, action "resume".'
    elif proposal.status == "applied" and proposal.action != "pause":
        step += " No record is written until the next run: call syncs_dryRun or syncs_run."
    return Output(
        status=proposal.status_at(call.services.clock.now()),
        counts=Counts(),
        proposal_id=proposal.key,
        applied=applied_in(call, report),
        stopped=stopped,
        next=f"It stopped at {stopped.proposal_id}. {stopped.message}" if stopped else step,
    )


TOOL = Tool(
    Input,
    Output,
    syncs_apply,
    permission="apply",
    changes="provider",
    reaches_provider=True,
    example={"plan_id": "plan_0193f1c2a4b5e6d7c8f9a0b"},
    needs=Needs(
        writes=(
            "lease",
            "cursor",
            "people",
            "control",
            "plan",
            "pace",
            "proposal",
            "input",
            "queue",
            "idempotency",
            "expiry",
            "edited",
        ),
        ends_proposals=True,
        provider_keys=True,
        source_buckets=True,
        ledgers="write",
        undo_values=True,
        queues=("work", "mail"),
        memory_mb=2048,
    ),
)
