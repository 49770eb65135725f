"""Proposals as the tools show them."""

from typing import TYPE_CHECKING, Any

from syncward.core.callers import Caller, out_of_reach
from syncward.core.clock import iso
from syncward.core.errors import Refusal
from syncward.proposals.chains import CHAIN, StepStatus, progress_of, step_status
from syncward.proposals.links import page_url
from syncward.proposals.repository import Draft
from syncward.records.proposal import NEEDS_A_PERSON, Input, Proposal, Status
from syncward.tools.cap import ENVELOPE_BYTES, size_of
from syncward.tools.tool import Call, Result, Shown

if TYPE_CHECKING:
    from syncward.proposals.applier import Report

_NEXT_STEPS: dict[Status, str] = {
    "pending": "A person must decide, and is being mailed a link. Once proposals_get shows it approved, call {apply}.",
    "approved": "It is approved and not yet sent. Call {apply}.",
    "applying": "It is being sent, or its answer was lost. Call {apply} to find out.",
    "applied": "It is done.",
    "rejected": "A person rejected it. Read any `comment` in proposals_get before you propose anything like it.",
    "cancelled": "It was cancelled, and will not be sent.",
    "expired": "It expired unsent. Propose it again if it is still wanted.",
    "failed": "It failed; its history has the code. Correct the input and propose it again.",
    "unknown": "Nobody can tell whether it was sent. The approvers are asked to settle it. Do not propose it again.",
}
_GIVEN_UP = (
    "It MAY HAVE GONE OUT: its answer was lost, and a person gave up finding out. Do not propose it again, or it may "
    "arrive twice."
)
_WITHDRAWN = "A person withdrew the approval. Read any `comment` in proposals_get before you propose anything like it."
# For a chain that has begun.
_NEXT_STEPS_OF_THE_REST: dict[Status, str] = {
    "approved": "The rest is approved. Call {apply} to go on.",
    "cancelled": "The rest was cancelled.",
    "expired": "The rest expired. Propose only that again, if it is still wanted.",
    "failed": "Then it failed. Propose only what is left, with the ids that `steps` gives.",
}


class ProposalView(Shown):
    proposal_id: str
    status: Status
    action: str
    connection: str | None = None
    sync: str | None = None
    by: str
    created_at: str
    expires_at: str
    approval_url: str | None = None


class Proposed(Result, ProposalView):
    existing: bool  # An earlier call had already made it.


class Event(Shown):
    at: str
    by: str
    what: str
    http_status: int | None = None
    code: str | None = None
    digest: str | None = None
    counts: dict[str, int] | None = None


class StepView(Shown):
    action: str
    status: StepStatus
    id: int | str | None = None  # Of what it created.


class Applied(Shown):
    proposal_id: str
    action: str
    response: Any = None


class Stopped(Shown):
    proposal_id: str
    status: Status
    reason: str
    message: str


def is_open_to(caller: Caller, proposal: Proposal) -> bool:
    if proposal.kind == "sync":
        return caller.may_use_sync(proposal.target, proposal.connections)
    return caller.may_use_connection(proposal.target)


def reachable_proposal(call: Call, proposal_id: str) -> Proposal:
    proposal = call.services.proposals.get(proposal_id)
    if not is_open_to(call.caller, proposal):
        raise out_of_reach()
    return proposal


def view_of(call: Call, proposal: Proposal) -> dict[str, Any]:
    status = proposal.status_at(call.services.clock.now())
    return {
        "proposal_id": proposal.key,
        "status": status,
        "action": proposal.action,
        proposal.kind: proposal.target,
        "by": proposal.by,
        "created_at": iso(proposal.created_at),
        "expires_at": iso(proposal.expires_at),
        "approval_url": page_url(call.services.platform.url, proposal.key) if status in NEEDS_A_PERSON else None,
    }


def history_of(proposal: Proposal) -> list[Event]:
    return [Event(**event.model_dump() | {"at": iso(event.at)}) for event in proposal.history]


def apply_tool_for(call: Call, proposal: Proposal) -> str:
    """For a write to a provider."""
    connection = call.services.config.connections.get(proposal.target)
    return f"{connection.type}_apply" if connection else "its connection's apply tool"


def next_step_for(call: Call, proposal: Proposal) -> str:
    apply = apply_tool_for(call, proposal) if proposal.kind == "connection" else "syncs_apply with its proposal_id"
    status = proposal.status_at(call.services.clock.now())
    if proposal.was_given_up:
        return f"{progress_of(proposal)} {_GIVEN_UP}".lstrip()
    if proposal.last_event("approval_withdrawn"):
        return f"{progress_of(proposal)} {_WITHDRAWN}".lstrip()
    if progress := progress_of(proposal):
        return f"{progress} {_NEXT_STEPS_OF_THE_REST.get(status, _NEXT_STEPS[status]).format(apply=apply)}"
    return _NEXT_STEPS[status].format(apply=apply)


def steps_of(call: Call, proposal: Proposal, stored: Input | None) -> list[StepView] | None:
    if not (proposal.is_chain and stored):
        return None
    status = proposal.status_at(call.services.clock.now())
    return [
        StepView(action=step["action"], status=step_status(proposal, status, number), id=stored.created.get(number))
        for number, step in enumerate(stored.input[CHAIN], 1)
    ]


def propose(call: Call, draft: Draft) -> Proposed:
    if not (draft.approved_in_advance or call.services.config.approvers):
        message = "This needs a person, and the configuration has no `approvers`. Ask the operator to add one."
        raise Refusal("invalid_config", message)
    proposal, is_new = call.services.proposals.submit(draft)
    return Proposed(**view_of(call, proposal), existing=not is_new, next=next_step_for(call, proposal))


def applied_in(call: Call, report: "Report") -> list[Applied]:
    """Every write is named. A response is left out where it would crowd the names out."""
    room = call.services.config.result_bytes - ENVELOPE_BYTES - 100 * len(report.applied)
    applied = []
    for proposal, response in report.applied:
        size = size_of(response)
        if size <= room:
            room -= size
        else:
            response = "Too large to return; read the result from the provider."
        applied.append(Applied(proposal_id=proposal.key, action=proposal.action, response=response))
    return applied


def stopped_in(report: "Report") -> Stopped | None:
    if not (stop := report.stop):
        return None
    said = f" The provider said: {stop.detail[:300]}" if stop.detail else ""
    proposal, message = stop.proposal, stop.message + said
    if proposal.is_chain and proposal.status not in ("pending", "applied"):
        message = f"{progress_of(proposal)} Step {proposal.chain_done + 1}: {message}".lstrip()
    return Stopped(proposal_id=proposal.key, status=proposal.status, reason=stop.reason, message=message)
