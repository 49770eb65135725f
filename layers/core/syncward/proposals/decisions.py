"""What a person may decide."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

from syncward.config import Config
from syncward.connectors.connector import ConnectorWithActions
from syncward.core.clock import HOUR
from syncward.core.errors import Refusal
from syncward.proposals.chains import bindings_from_text
from syncward.proposals.repository import Proposals
from syncward.records.proposal import Comment, Input, Proposal, Status
from syncward.records.table import Record

Verdict = Literal["approve", "reject", "withdraw", "was_sent", "send_again", "give_up"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
MAX_LATE_COMMENTS = 5


class _Outcome(NamedTuple):
    applies_to: Status
    what: str  # In the history.
    leads_to: Status


_OUTCOMES: dict[Verdict, _Outcome] = {
    "approve": _Outcome("pending", "approved", "approved"),
    "reject": _Outcome("pending", "rejected", "rejected"),
    # Not back to pending, where a reload of the page that approved it would approve it again.
    "withdraw": _Outcome("approved", "approval_withdrawn", "cancelled"),
    "was_sent": _Outcome("unknown", "settled_as_sent", "applied"),
    "send_again": _Outcome("unknown", "settled_as_not_sent", "approved"),
    "give_up": _Outcome("unknown", "given_up", "failed"),
}


@dataclass(frozen=True)
class Decision:
    approver: str
    verdict: Verdict
    shown: str  # From `shown_digest`, as it was on the approver's page.
    content: str | None = None  # From `bindings_as_text`: what that page showed beside the input.
    comment: str | None = None
    passkey: str | None = None  # The id of the one that signed it.


class TooLate(Refusal):
    """The proposal no longer takes this verdict."""

    def __init__(self, proposal: Proposal, status: Status, decision: Decision) -> None:
        super().__init__("already_decided", f"This proposal is {status}, so nothing was changed.")
        self.proposal = proposal
        earlier = proposal.last_event(_OUTCOMES[decision.verdict].what)
        self.is_repeat = earlier is not None and earlier.by == decision.approver  # As when a page is reloaded.


def shown_digest(proposals: Proposals, proposal: Proposal, stored: Input) -> str:
    """The digest that a page's form carries, computed afresh from the stored input.

    For an unknown write it covers the claim too, so that an old form cannot settle a later attempt.
    """
    digest = proposals.digest_of(proposal, stored.input)
    return proposals.digests.of(digest, proposal.claim) if proposal.status == "unknown" else digest


def can_withdraw(proposal: Proposal, status: Status) -> bool:
    """An erasure that has begun is carried to its end."""
    return status == "approved" and not proposal.erasure


def decide(proposals: Proposals, config: Config, proposal_id: str, decision: Decision) -> Proposal:
    if config.require_passkey and not decision.passkey:
        raise Refusal("passkey_refused", "Nothing was decided. This needs an approver's passkey.")

    def edit(proposal: Proposal) -> list[Record]:
        status = proposal.status_at(proposals.table.clock.now())
        is_too_far = decision.verdict == "withdraw" and not can_withdraw(proposal, status)
        if status != _OUTCOMES[decision.verdict].applies_to or is_too_far:
            raise TooLate(proposal, status, decision)
        stored = proposals.table.get(Input, proposal.key)
        if not stored or decision.shown != shown_digest(proposals, proposal, stored):
            raise Refusal("input_changed", "This is not the proposal that the page showed. Open it again.")
        _record(proposals, config, proposal, decision)
        if not decision.comment:
            return []
        stored.comments.append(Comment(by=decision.approver, text=decision.comment))
        return [stored]

    proposal = proposals.change(proposal_id, edit)
    # The decision may have freed later writes too, so the whole queue is looked at.
    now = proposals.table.clock.now()
    if any(entry.is_due(now) for entry in proposals.queues.entries(proposal.queue)):
        proposals.table.platform.queue.send({"kind": "apply", "name": proposal.queue})
    return proposal


def keep_late_comment(proposals: Proposals, proposal_id: str, approver: str, text: str) -> bool:
    """False if there is no place for it: the input has been erased, or has many such comments."""
    is_kept = False

    def edit(proposal: Proposal) -> list[Record]:
        nonlocal is_kept
        stored = proposals.table.get(Input, proposal.key)
        comments = stored.comments if stored else []
        is_kept = any((one.by, one.text) == (approver, text) for one in comments)
        if not stored or is_kept or sum(one.is_late for one in comments) >= MAX_LATE_COMMENTS:
            return []
        is_kept = True
        comments.append(Comment(by=approver, text=text, is_late=True))
        return [stored]

    proposals.change(proposal_id, edit)
    return is_kept


def _record(proposals: Proposals, config: Config, proposal: Proposal, decision: Decision) -> None:
    outcome = _OUTCOMES[decision.verdict]
    if decision.verdict == "approve":
        _bind(proposal, decision)
        proposal.send_unasked = _sends_on_approval(config, proposal)
    elif decision.verdict == "send_again":
        proposal.send_unasked = True
        # It may have passed its deadline while it waited for this decision.
        proposal.expires_at = max(proposal.expires_at, proposals.table.clock.now() + HOUR)
    if outcome.applies_to == "unknown":
        proposal.claim = proposal.first_sent_at = None
    event = proposals.event(decision.approver, outcome.what)
    if decision.verdict == "was_sent":
        proposal.finish_write(event)
    else:
        proposal.record(event, outcome.leads_to)


def _bind(proposal: Proposal, decision: Decision) -> None:
    proposal.approved_digest = decision.shown
    if not decision.content:
        return
    bindings = bindings_from_text(decision.content, proposal.chain_length or 1)
    if proposal.is_chain:
        proposal.chain_bindings = bindings
    else:
        proposal.approved_content = bindings[0].content
        proposal.approved_audience = bindings[0].audience


def _sends_on_approval(config: Config, proposal: Proposal) -> bool:
    if proposal.kind == "sync":
        return proposal.is_from_guard  # No agent asked for it, so none would come back to apply it.
    connection = config.connections.get(proposal.target)
    return isinstance(connection, ConnectorWithActions) and connection.apply_on_approval
