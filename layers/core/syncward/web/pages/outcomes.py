"""Where a proposal stands after its decision, and what really came of it."""

from collections import Counter
from typing import Literal, NamedTuple

from syncward.connectors.connector import ConnectorWithActions
from syncward.core.clock import moment_in_words
from syncward.core.outcomes import changed_something, counts_in_words, fell_short
from syncward.core.reasons import REASONS
from syncward.proposals import chains
from syncward.records.control import get_control
from syncward.records.cursor import Cursor
from syncward.records.edit_results import results_under
from syncward.records.proposal import NEEDS_A_PERSON, Event, Proposal
from syncward.services import Services
from syncward.sync.controls import GuardQuestion
from syncward.web.pages.review import Review
from syncward.web.pages.visit import Visit

# Syncward's own codes. A connector explains its provider's.
_CAUSES = {
    "content_changed": "The campaign or template was edited after the approval, so it was not sent.",
    "audience_grew": "Its audience had grown by more than a tenth since the approval, so it was not sent.",
    "input_changed": "The stored request was no longer the one that was approved, so it was not sent.",
    "created_id_unknown": "The answer to an earlier step was lost, so nobody knows the id of what that step created.",
    "invalid_input": "It no longer fitted the account or the sync when its turn came.",
    "erased": "It names someone who was erased on request.",
    "person_erased": "It names someone who has since been erased.",
    "dependency_not_applied": "It depended on another request, which was not carried out.",
    "stopped_by_cancel": "Its campaign was cancelled.",
    "source_recovered": "The source was corrected, so there is nothing left to ask.",
    "records_came_back": "The records came back to the source, so there is nothing left to ask.",
    "paused_again": "The sync was paused again.",
    "state_imported": "Syncward's state was moved or restored before it was carried out. Ask for it again if need be.",
    "sync_deleted": "Its sync was deleted.",
    "rate_limited": "The provider's rate limit was used up.",
    "unreachable": "The provider could not be reached.",
    "out_of_time": "The time for one call ran out.",
    "lease_held": "A run of the sync was under way.",
}
_EVENTS = {
    "proposed": "Asked for",
    "approval_withdrawn": "Approval withdrawn",
    "imported": "Syncward's state was moved or restored while it was open",
    "sending": "Sending began",
    "in_doubt": "No answer came",
    "unknown": "Nobody can tell whether it went out",
    "applied": "Ended",
    "carried_out": "The sync acted on it",
    "settled_as_sent": "Settled as having gone out",
    "settled_as_not_sent": "Settled as not having gone out",
    "given_up": "Given up, though it may have gone out",
    "input_erasure_asked": "Its request was marked for erasure",
    "person_taken_out": "An erased person was taken out of it",
}
_DECISIVE = (
    *("approved", "rejected", "approval_withdrawn", "cancelled", "expired"),
    *("settled_as_sent", "settled_as_not_sent", "given_up"),
)


class Outcome(NamedTuple):
    tone: Literal["good", "warn", "bad"]
    label: str
    text: str
    blocker: str | None = None  # The id of the proposal that it waits for.


def failure_in_words(services: Services, proposal: Proposal, code: str | None) -> str:
    if not code:
        return ""
    connector = services.config.connections.get(proposal.target) if proposal.kind == "connection" else None
    known = connector.failure_in_words(code) if isinstance(connector, ConnectorWithActions) else None
    return known or _CAUSES.get(code) or REASONS.get(code) or f"The reason given was {code.replace('_', ' ')}."


def event_in_words(what: str) -> str:
    return _EVENTS.get(what, what.replace("_", " ").capitalize())


def who_settled(visit: Visit, proposal: Proposal) -> str:
    status = proposal.status_at(visit.services.clock.now())
    event = proposal.last_event(*_DECISIVE)
    if status == "expired" or not event:
        return "It had expired." if status == "expired" else "It is waiting for another kind of decision."
    since = " It is being carried out, or has been." if status in ("applying", "applied") else ""
    return f"{_stamped(visit, event)}{since}"


def outcome_of(visit: Visit, review: Review) -> Outcome | None:
    """None while it needs a person."""
    if review.status in NEEDS_A_PERSON:
        return None
    if review.status == "approved":
        outcome = _approved(visit, review)
    elif review.status == "applied":
        return _applied(visit, review)
    else:
        outcome = _not_applied(visit, review)
    return outcome._replace(text=" ".join(f"{outcome.text} {_progress(visit.services, review)}".split()))


def _stamped(visit: Visit, event: Event) -> str:
    by = "you" if event.by == visit.person else event.by
    return f"{event_in_words(event.what)} by {by} on {moment_in_words(event.at, visit.services.platform.time_zone)}."


def _approved(visit: Visit, review: Review) -> Outcome:
    services, proposal = visit.services, review.proposal
    approval = _stamped(visit, proposal.last_event("approved", "settled_as_not_sent") or proposal.history[-1])
    if cause := _why_it_will_fail(review):
        return Outcome("bad", "Approved, but will fail", f"{approval} As things stand it will fail: {cause}")
    if blocker := _blocker(services, proposal):
        text = f"{approval} It cannot go yet: it waits behind an earlier request, which needs a person."
        return Outcome("warn", "Approved, but blocked", text, blocker)
    last = proposal.history[-1]
    if last.what == "stopped" and last.code != "out_of_time":
        cause = failure_in_words(services, proposal, last.code)
        then = "It is tried again within the hour." if proposal.send_unasked else "An agent must apply it again."
        return Outcome("warn", "Approved, but blocked", f"{approval} It was tried, and stopped. {cause} {then}")
    if proposal.send_unasked:
        return Outcome("good", "Approved", f"{approval} It is about to be carried out.")
    return Outcome("good", "Approved", f"{approval} It is carried out when an agent applies it.")


def _why_it_will_fail(review: Review) -> str | None:
    proposal = review.proposal
    approved = proposal.chain_bindings or [proposal.binding]
    for then, now in zip(approved, review.bindings, strict=False):
        if then.content and then.content != now.content:
            return "the campaign or template has been edited since."
        if then.audience is not None and (now.audience or 0) > chains.largest_audience(then.audience):
            return f"its audience has grown from {then.audience:,} to {now.audience:,}."
    previews = [review.preview, *(step.preview for step in review.steps)]
    is_unreadable = review.stored and not (review.action or review.steps)
    return "see the warning below." if is_unreadable or any(preview.will_fail for preview in previews) else None


def _blocker(services: Services, proposal: Proposal) -> str | None:
    now = services.clock.now()
    for entry in services.proposals.queues.entries(proposal.queue):
        if entry.proposal_id == proposal.key:
            break
        if entry.status == "unknown" or (entry.status == "pending" and not entry.is_due(now)):
            return entry.proposal_id
    return next((one.key for one in services.proposals.awaited_by(proposal) if one.status in NEEDS_A_PERSON), None)


def _applied(visit: Visit, review: Review) -> Outcome:
    proposal = review.proposal
    if proposal.is_from_guard:
        return _answered(visit.services, review)
    counts = sum((Counter(event.counts) for event in proposal.history), Counter[str]())
    if not proposal.is_chain and (settled := proposal.last_event("settled_as_sent")):
        return Outcome("good", "Went out", _stamped(visit, settled))
    if counts and not changed_something(counts) and not proposal.is_chain:
        return Outcome("warn", "Nothing changed", f"It ran, and changed nothing there: {counts_in_words(counts)}.")
    if fell_short(counts):
        return Outcome("warn", "Partly done", f"It ran, but not all went as asked: {counts_in_words(counts)}.")
    return Outcome(
        "good", "Done", f"It was carried out: {counts_in_words(counts)}." if counts else "It was carried out."
    )


def _answered(services: Services, review: Review) -> Outcome:
    """The proposal only gives leave. A run then does what the source still asks for."""
    proposal, question = review.proposal, review.action
    size = question.size if isinstance(question, GuardQuestion) else None
    of_all = f"Of the {size:,} that were approved" if size else "Of those that were approved"
    if event := proposal.last_event("carried_out"):
        counts = event.counts or {}
        text = f"{of_all}: {counts_in_words(counts) or 'none was changed'}."
        if sum(counts.values()) >= (size or 0):
            return Outcome("good", "Done", text)
        rest = "The rest were back in the source as before, already gone, kept by another list or sync, or refused."
        return Outcome("warn", "Partly done" if counts else "Nothing changed", f"{text} {rest}")
    cursor = services.table.get(Cursor, proposal.target) or Cursor(key=proposal.target, started_at=0)
    if answer := cursor.answers.get(proposal.key):
        return Outcome("warn", "Under way", f"{of_all}, so far: {counts_in_words(answer.done) or 'none changed'}.")
    if all(hold.proposal_id != proposal.key for hold in cursor.all_holds.values()):
        return Outcome("warn", "Approved", "It was approved. There is no record of how many the sync then changed.")
    if get_control(services.table, proposal.target).paused:
        return Outcome("warn", "Approved, but blocked", "Nothing has been done yet, because the sync is paused.")
    return Outcome("warn", "Approved", "Approved. Nothing has been done yet: the sync's next run acts on it.")


def _not_applied(visit: Visit, review: Review) -> Outcome:
    proposal = review.proposal
    event = proposal.last_event(*_DECISIVE, "failed") or proposal.history[-1]
    cause = failure_in_words(visit.services, proposal, event.code)
    if review.status == "applying":
        is_in_doubt = proposal.history[-1].what == "in_doubt"
        text = "No answer came, so it may have gone out. It is tried again safely." if is_in_doubt else ""
        return Outcome("warn", "Under way", text or "It is being carried out.")
    if proposal.was_given_up:
        text = f"{_stamped(visit, event)} It is not tried again, and the agent is told not to ask for it again."
        return Outcome("warn", "May have gone out", text)
    if review.status == "failed":
        return Outcome("bad", "Failed", f"It failed. {cause}")
    if review.status == "expired":
        when = "after its approval, before it was applied" if proposal.approved_digest else "before anyone decided"
        return Outcome("bad", "Expired", f"It expired {when}.")
    if review.status == "rejected" and isinstance(review.action, GuardQuestion):
        return Outcome("bad", "Rejected", f"{_stamped(visit, event)} {review.action.if_rejected}")
    label = "Withdrawn" if event.what == "approval_withdrawn" else review.status.capitalize()
    return Outcome("bad", label, f"{_stamped(visit, event)} {cause or 'Nothing more is sent.'}")


def _progress(services: Services, review: Review) -> str:
    """What was done of a proposal that has not come to its end."""
    proposal = review.proposal
    edited = results_under(services.table, f"{proposal.key}#{proposal.chain_done:02}#") if proposal.send_unasked else []
    counts = sum((result.tally() for result in edited), Counter[str]()) or proposal.counts
    so_far = f"Done so far: {counts_in_words(counts)}." if counts else ""
    if proposal.is_chain:
        return f"{chains.progress_of(proposal)} {so_far}"
    return so_far or ("Part of it went out." if proposal.steps_done else "")
