"""What a person may decide."""

from dataclasses import dataclass
from typing import Literal, get_args

from syncward.config import Config
from syncward.connectors.connector import ConnectorWithActions
from syncward.core.clock import HOUR
from syncward.core.errors import Refusal
from syncward.proposals.chains import bindings_from_text
from syncward.proposals.repository import Proposals
from syncward.records.proposal import NEEDS_A_PERSON, Input, Proposal, Status
from syncward.records.table import Record

Verdict = Literal["approve", "reject", "was_sent", "send_again", "give_up"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)

# The status that each verdict is for, what history calls it, and the status that it leads to.
_OUTCOMES: dict[Verdict, tuple[Status, str, Status]] = {
    "approve": ("pending", "approved", "approved"),
    "reject": ("pending", "rejected", "rejected"),
    "was_sent": ("unknown", "settled_as_sent", "applied"),
    "send_again": ("unknown", "settled_as_not_sent", "approved"),
    "give_up": ("unknown", "given_up", "failed"),
}


@dataclass(frozen=True)
class Decision:
    approver: str
    verdict: Verdict
    shown: str  # From `shown_digest`, as it was on the approver's page.
    content: str | None = None  # The digest of what the input points at, as it was on that page.
    comment: str | None = None


def shown_digest(proposals: Proposals, proposal: Proposal, stored: Input) -> str:
    """The digest that a page's form carries, computed afresh from the stored input.

    For an unknown write it covers the claim too, so that an old form cannot settle a later attempt.
    """
    digest = proposals.digest_of(proposal, stored.input)
    return proposals.digests.of(digest, proposal.claim) if proposal.status == "unknown" else digest


def decide(proposals: Proposals, config: Config, proposal_id: str, decision: Decision) -> Proposal:
    applies_to, what, outcome = _OUTCOMES[decision.verdict]

    def edit(proposal: Proposal) -> list[Record]:
        status = proposal.status_at(proposals.table.clock.now())
        if status != applies_to:
            waits = " Open it again to see what it needs." if status in NEEDS_A_PERSON else ""
            raise Refusal("already_decided", f"This proposal is {status}, so nothing was changed.{waits}")
        stored = proposals.table.get(Input, proposal.key)
        if not stored or decision.shown != shown_digest(proposals, proposal, stored):
            raise Refusal("input_changed", "This is not the proposal that the page showed. Open it again.")
        if decision.verdict == "approve":
            proposal.approved_digest = decision.shown
            if proposal.is_chain and decision.content:
                proposal.chain_bindings = bindings_from_text(decision.content, proposal.chain_length)
            else:
                proposal.approved_content = decision.content
            proposal.send_unasked = _sends_on_approval(config, proposal)
        elif decision.verdict == "send_again":
            proposal.send_unasked = True
            # It may have passed its deadline while it waited for this decision.
            proposal.expires_at = max(proposal.expires_at, proposals.table.clock.now() + HOUR)
        if applies_to == "unknown":
            proposal.claim = proposal.first_sent_at = None
        event = proposals.event(decision.approver, what)
        if decision.verdict == "was_sent":
            proposal.finish_write(event)
        else:
            proposal.record(event, outcome)
        if not decision.comment:
            return []
        stored.comment = decision.comment
        return [stored]

    proposal = proposals.change(proposal_id, edit)
    # The decision may have freed later writes too, so the whole queue is looked at.
    now = proposals.table.clock.now()
    if any(entry.is_due(now) for entry in proposals.queues.entries(proposal.queue)):
        proposals.table.platform.queue.send({"kind": "apply", "name": proposal.queue})
    return proposal


def _sends_on_approval(config: Config, proposal: Proposal) -> bool:
    if proposal.kind == "sync":
        return proposal.is_from_guard  # No agent asked for it, so none would come back to apply it.
    connection = config.connections.get(proposal.target)
    return isinstance(connection, ConnectorWithActions) and connection.apply_on_approval
