"""The inbox: all that waits for a person."""

from collections import defaultdict
from typing import NamedTuple

from starlette.responses import Response

from syncward.connectors.actions import WriteAction
from syncward.proposals.gists import gist_of
from syncward.records.proposal import NEEDS_A_PERSON, QueueEntry
from syncward.web.pages.deciding import INBOX_PAGE, passkey_prompt, take_decision
from syncward.web.pages.review import Review, Reviewer
from syncward.web.pages.visit import Note, Visit
from syncward.web.pages.write_previews import add_names

NAMES_SECONDS = 8
APPROVED_SHOWN = 10
_TICK_CHARACTERS = 8  # So much of an id's random end tells a page's rows apart.


class Waiting(NamedTuple):
    proposal_id: str
    writes_behind: int  # How many later writes it holds up.


def waiting_in(queues: dict[str, list[QueueEntry]], now: float) -> list[Waiting]:
    waiting = []
    for entries in queues.values():
        # A pending entry that is due has expired, though the scheduler may not have stored that yet.
        live = [entry for entry in entries if not (entry.status == "pending" and entry.is_due(now))]
        undecided = [index for index, entry in enumerate(live) if entry.status in NEEDS_A_PERSON]
        for index in undecided:
            # The queue stops at the first of them, so only that one is said to hold up the rest.
            waiting.append(Waiting(live[index].proposal_id, len(live) - index - 1 if index == undecided[0] else 0))
    return waiting


def inbox_page(visit: Visit) -> Response:
    services = visit.services
    if visit.form is not None:
        if "prompt" in visit.form:
            return passkey_prompt(visit, visit.form, None)
        take_decision(visit, visit.form, None)
    queues = services.proposals.queues.all()
    waiting = waiting_in(queues, services.clock.now())
    asked_start = visit.query.get("from", "")
    start = int(asked_start) if asked_start.isdecimal() and len(asked_start) < 8 else 0
    start = start if start < len(waiting) else 0
    shown, reviewer = waiting[start : start + INBOX_PAGE], Reviewer(services)
    reviews = [reviewer.review(one.proposal_id) for one in shown]
    _add_names(visit, reviews)
    choosable = [review for review in reviews if visit.can_decide and not review.needs_own_page]
    approved = [entry.proposal_id for entries in queues.values() for entry in entries if entry.status == "approved"]
    return visit.render(
        "inbox.html",
        with_script=visit.needs_passkey,
        rows=[(review, one.writes_behind) for review, one in zip(reviews, shown, strict=True)],
        choosable=[review.proposal.key for review in choosable],
        ticked=_ticked(visit, choosable),
        all_ticks=".".join(map(_tick_of, choosable)),
        total=len(waiting),
        start=start,
        following=start + INBOX_PAGE if start + INBOX_PAGE < len(waiting) else None,
        approved=[
            (one, gist_of(services.config, one)) for one in map(services.proposals.get, approved[-APPROVED_SHOWN:])
        ],
        approved_total=len(approved),
    )


def _add_names(visit: Visit, reviews: list[Review]) -> None:
    by_connection: defaultdict[str, list[Review]] = defaultdict(list)
    for review in reviews:
        if isinstance(review.action, WriteAction):
            by_connection[review.proposal.target].append(review)
    budget = visit.budget(NAMES_SECONDS)
    for connection, its_reviews in by_connection.items():
        add_names(visit.services, visit.services.client_for_page(connection, budget), its_reviews)


def _tick_of(review: Review) -> str:
    return review.proposal.key[-_TICK_CHARACTERS:]


def _ticked(visit: Visit, choosable: list[Review]) -> list[str]:
    """The link that ticks all names the rows that its page had, so it cannot take in one that came later."""
    if visit.form is not None:  # Those that a refused form had ticked.
        chosen = visit.form.getlist("proposal") if visit.status != 200 else []
        return [one.proposal.key for one in choosable if f"{one.proposal.key}:{one.digest}" in chosen]
    wanted = set(filter(None, visit.query.get("tick", "").split(".")))
    ticked = [review.proposal.key for review in choosable if _tick_of(review) in wanted]
    if len(ticked) == len(wanted):
        return ticked
    # The Back button leads here after a decision, when the rows that are left are those that were unticked.
    visit.notes.append(Note("warn", "The inbox has changed since you ticked them all, so nothing is ticked."))
    return []
