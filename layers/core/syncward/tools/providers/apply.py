from typing import Any

from pydantic import Field

from syncward.core.errors import invalid
from syncward.core.models import Strict
from syncward.jobs.writes import apply_queue
from syncward.proposals.repository import connection_queue
from syncward.records import proposal as records
from syncward.records.proposal import Proposal, Status
from syncward.tools.needs import Needs
from syncward.tools.proposal_views import (
    Applied,
    StepView,
    Stopped,
    applied_in,
    next_step_for,
    reachable_proposal,
    steps_of,
    stopped_in,
)
from syncward.tools.providers.provider import ConnectionName, Provider
from syncward.tools.tool import Call, Id, Result, Tool


class Input(Strict):
    connection: ConnectionName = None
    proposal_id: Id | None = Field(None, description="Stop after this one")


class Output(Result):
    applied: list[Applied] = Field(description="Sent by this call. Each response is returned only this once.")
    passed_over: list[str]
    stopped: Stopped | None = None
    partial_response: Any = Field(None, description="To what this call sent of the write at which it stopped")
    status: Status | None = Field(None, description="Of the proposal that was named. Only `applied` means sent.")
    waits_for: str | None = Field(None, description="The earlier proposal that kept the named one from being sent")
    steps: list[StepView] | None = Field(None, description="Of the chain at which it stopped")


def _run(provider: Provider, call: Call, arguments: Input) -> Output:
    """Send approved {title} writes in the order proposed, stopping at one that waits for a person. Safe to repeat."""
    last = reachable_proposal(call, arguments.proposal_id) if arguments.proposal_id else None
    if last and last.kind == "sync":
        raise invalid("proposal_id: this proposal is about a sync. Use syncs_apply for it.")
    if last and arguments.connection not in (None, last.target):
        raise invalid(f"connection: this proposal is for {last.target!r}. Leave `connection` out.")
    name, _ = provider.connection(call, last.target if last else arguments.connection)
    up_to = last.number if last else None
    queue = last.queue if last else connection_queue(name)
    report = apply_queue(call.services, queue, call.budget, call.caller.owner, up_to)
    stopped = stopped_in(report)
    if last:
        ended = (proposal for proposal, _ in report.applied if proposal.key == last.key)
        last = next(ended, None) or call.services.proposals.get(last.key)
    result = Output(
        applied=applied_in(call, report),
        passed_over=[proposal.key for proposal in report.passed_over],
        stopped=stopped,
        status=last.status_at(call.services.clock.now()) if last else None,
        next=next_step_for(call, last) if last else "No approved write is left.",
    )
    if not (report.stop and stopped):
        return result
    at = report.stop.proposal
    result.partial_response = report.stop.responses[0] if report.stop.responses else None
    result.next = f"It stopped at {at.key}. {stopped.message}"
    if at.is_chain and at.status != "pending":
        result.steps = steps_of(call, at, call.services.table.get(records.Input, at.key))
    if last and result.status == "approved":
        result.waits_for = at.key if at.key != last.key and at.status in records.OPEN else None
        result.next = _why_not_sent(last, at, result.next)
    return result


def _why_not_sent(named: Proposal, at: Proposal, stop: str) -> str:
    if at.key == named.key:
        return f"{named.key} is approved, but is not done yet. {stop}"
    start = f"{named.key} is approved, but was NOT sent: writes go in the order proposed."
    if at.status == "pending":
        return (
            f"{start} It waits behind {at.key} ({at.action}), which no person has decided. "
            "Have that one decided, or withdraw it with proposals_cancel, then call again."
        )
    if at.status in records.OPEN:
        return f"{start} {stop}"
    return f"{start} {stop} That one is out of the way now, so call again."


def tool_for(provider: Provider) -> Tool[Input, Output]:
    return Tool(
        Input,
        Output,
        provider.bind("apply", _run),
        permission="apply",
        changes="provider",
        reaches_provider=True,
        when_cut="proposals_list shows all that were applied.",
        example={},
        needs=Needs(
            writes=("proposal", "input", "queue", "expiry", "erasure", "pace", "lease", "cursor", "edited"),
            ends_proposals=True,
            provider_keys=True,
            ledgers="write",  # A bulk edit is carried out by the sync engine.
            undo_values=True,
            queues=("mail",),
            memory_mb=2048,
        ),
    )
