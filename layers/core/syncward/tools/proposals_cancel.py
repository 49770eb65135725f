from syncward.core.errors import Refusal
from syncward.core.models import Strict
from syncward.tools.needs import Needs
from syncward.tools.proposal_views import Event, ProposalView, history_of, next_step_for, reachable_proposal, view_of
from syncward.tools.tool import Call, Id, Result, Tool


class Input(Strict):
    proposal_id: Id


class Output(Result, ProposalView):
    history: list[Event]


def proposals_cancel(call: Call, arguments: Input) -> Output:
    """Withdraw a proposal that has not been sent, and any that depend on it."""
    proposal = reachable_proposal(call, arguments.proposal_id)
    proposal = call.services.proposals.cancel(proposal.key, call.caller.owner)
    if (status := proposal.status_at(call.services.clock.now())) != "cancelled":
        raise Refusal("not_cancellable", f"It is {status}, so it cannot be cancelled. {next_step_for(call, proposal)}")
    return Output(**view_of(call, proposal), history=history_of(proposal), next=next_step_for(call, proposal))


TOOL = Tool(
    Input,
    Output,
    proposals_cancel,
    permission="propose",
    changes="records",
    destructive=True,
    example={"proposal_id": "prop_0193f1c2a4b5e6d7c8f9a0b"},
    needs=Needs(writes=("proposal", "queue", "expiry"), ends_proposals=True),
)
