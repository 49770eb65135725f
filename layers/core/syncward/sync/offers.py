"""Noticing a source that gives nothing usable. Every record is then skipped, which would look like success."""

from typing import get_args

from syncward.records.cursor import Offer, ScopeState
from syncward.sync.mapping import MappedPage
from syncward.sync.open_sync import OpenSync

_LEAST_FIRST: tuple[Offer, ...] = get_args(Offer)

# A file of nothing but withdrawals is of use, so it is not among these.
_CONCERNS: dict[Offer, str] = {
    "nothing": "The source has no records. Check the export, or what the connection may read.",
    "left_out": "Every record is left out: by the filter, as deleted, or for want of an address. Check the definition.",
    "unasked": (
        "No record says yes: none of the values in `consent.subscribed` is in the source. "
        "`syncward check` shows the values that are."
    ),
}


def begin_whole_pass(sync: OpenSync, scope: str) -> None:
    state = sync.cursor.scopes.setdefault(scope, ScopeState())
    state.offer = "nothing"
    state.emptied_list = False


def note_offer(sync: OpenSync, page: MappedPage) -> None:
    state = sync.cursor.scopes.get(page.scope)
    if state and state.offer and state.offer != "usable":
        state.offer = max(state.offer, offer_of(sync, page), key=_LEAST_FIRST.index)


def offer_of(sync: OpenSync, page: MappedPage) -> Offer:
    if not page.keys:
        return "nothing"
    consents = {page.consent_of(row) for row in range(len(page.keys)) if row not in page.left_out}
    if "subscribed" in consents or ("withdrawn" in consents and sync.rules.suppress):
        return "usable"
    if "unasked" in consents:
        return "unasked"
    return "withdrawn" if consents else "left_out"


def concern_about(sync: OpenSync) -> str | None:
    """None unless every scope has been read whole."""
    if sync.cursor.set_aside or sync.ledger.unflushed:
        aside = any(record.state == "set_aside" for record in sync.ledger.undelivered.values())
        if aside and not sync.ledger.people_at_stake():
            return "No record has been delivered, and some are set aside. `syncward status --failures` says why."
    if sync.source.may_be_empty:
        return None
    # A small newest file may well have no subscriber. One that took many off the list has hidden the older files' yes.
    newest = sync.cursor.scopes.get(next(iter(sync.scopes), ""))
    if newest and newest.offer == "unasked" and newest.emptied_list:
        return _CONCERNS["unasked"]
    states = sync.cursor.scopes.values()
    offers = [state.offer for state in states if state.offer and state.ahead and state.ahead.done]
    if not offers or len(offers) < len(states):
        return None
    return _CONCERNS.get(max(offers, key=_LEAST_FIRST.index))


def consent_values_line(values: list[str]) -> str:
    return f"The consent field holds: {', '.join(map(repr, values))}."
