"""One proposal's page: what will happen to whom before the decision, and what did happen after it."""

from itertools import chain

from starlette.responses import HTMLResponse, Response

from syncward.core.errors import OutOfTime, Refusal, invalid
from syncward.proposals.decisions import can_withdraw
from syncward.proposals.gists import account_name
from syncward.records.proposal import Event
from syncward.web.pages import messages
from syncward.web.pages.deciding import passkey_prompt, take_decision
from syncward.web.pages.inbox import waiting_in
from syncward.web.pages.outcomes import event_in_words, failure_in_words, outcome_of
from syncward.web.pages.rendering import HEADERS, csv_file
from syncward.web.pages.review import Review, Reviewer
from syncward.web.pages.sync_previews import HELD_COLUMNS, add_sync_preview, held_rows
from syncward.web.pages.visit import Visit
from syncward.web.pages.write_previews import WritePreviews

FILE_SECONDS = 23


def proposal_page(visit: Visit, proposal_id: str) -> Response:
    services = visit.services
    if visit.form is not None:
        if "prompt" in visit.form:
            return passkey_prompt(visit, visit.form, proposal_id)
        take_decision(visit, visit.form, proposal_id)
    review = Reviewer(services).review(proposal_id)
    view = visit.query.get("view") if visit.form is None else None
    if view == "csv":
        return _held_people(visit, review)
    sightings = _look(visit, review)
    if view == "message":
        return _full_message(review, visit.query.get("step"))
    proposal = review.proposal

    def in_words(event: Event) -> tuple[Event, str, str]:
        return event, event_in_words(event.what), failure_in_words(services, proposal, event.code)

    return visit.render(
        "proposal.html",
        with_script=visit.needs_passkey,
        review=review,
        outcome=outcome_of(visit, review),
        sightings=sightings,
        now=services.clock.now(),
        account=account_name(services.config, proposal.connections[-1]),
        can_withdraw=can_withdraw(proposal, review.status),
        history=list(map(in_words, proposal.history)),
        others=[
            one.proposal_id
            for one in waiting_in(services.proposals.queues.all(), services.clock.now())
            if one.proposal_id != proposal_id
        ],
    )


def _look(visit: Visit, review: Review) -> list[str] | None:
    """Add what the provider can tell. Returns what was found of a write that is in doubt."""
    services, budget = visit.services, visit.budget()
    if review.proposal.kind == "sync":
        if review.status == "pending" and review.action:
            add_sync_preview(services, review, budget)
        return None
    if not (review.action or review.steps):
        return None
    previews = WritePreviews(services, review, budget)
    previews.add_names()
    if review.status in ("pending", "approved"):
        previews.add_what_will_happen()
        return None
    previews.add_messages()
    return previews.sightings() if review.status == "unknown" or review.proposal.was_given_up else None


def _full_message(review: Review, step: str | None) -> Response:
    preview = next((one.preview for one in review.steps if str(one.number) == step), review.preview)
    if not preview.html:
        raise invalid("The message cannot be shown just now. Go back, and reload its page.")
    headers = HEADERS | {"content-security-policy": messages.FULL_VIEW_POLICY}
    return HTMLResponse(messages.full_view(preview.html), headers=headers)


def _held_people(visit: Visit, review: Review) -> Response:
    name = review.proposal.target
    advice = f"They are too many for this page. `syncward preview {name} --csv FILE` lists them all."
    rows = held_rows(visit.services, review, visit.budget(FILE_SECONDS))
    try:
        return csv_file(f"{name}-{review.proposal.action}", chain([list(HELD_COLUMNS)], rows), advice)
    except OutOfTime:
        raise Refusal("too_large", advice) from None
