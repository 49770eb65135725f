"""How many a campaign would mail. Brevo tells only the sizes of lists, so a small audience is counted here."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from syncward.connectors.actions import Preview
from syncward.connectors.brevo.actions.foresight import is_foreseen
from syncward.connectors.brevo.actions.lists import MAX_LISTS_LOOKED_UP, find_list, list_names, missing_list_warnings
from syncward.connectors.brevo.client import Brevo, BrevoError
from syncward.connectors.brevo.pager import Reply, contact_pager
from syncward.core.errors import Fault
from syncward.core.text import counted

MAX_COUNTED = 10_000  # Each thousand takes a request, and a person is waiting for the page.

Recipients = dict[str, Any]  # As Brevo gives a campaign's.


@dataclass
class Audience:
    most: int = 0
    is_counted: bool = True  # If not, `most` includes people whom Brevo will leave out.
    left_out: Counter[str] = field(default_factory=Counter)  # By what is true of them.


def audience_of(brevo: Brevo, recipients: Recipients) -> Audience:
    audience = Audience()
    lists = recipients.get("lists") or []
    settled = [list_id for list_id in lists if not _will_change(brevo, list_id)]
    for list_id in set(lists).difference(settled):
        audience.most += (find_list(brevo, list_id) or {}).get("uniqueSubscribers", 0)
        audience.is_counted = False
    searches: list[dict[str, Any]] = [{"listIds": settled}] if settled else []
    searches += [{"segmentId": segment_id} for segment_id in recipients.get("segments") or ()]
    listings = [_members(brevo, search) for search in searches]
    if (size := sum(size for size, _ in listings)) > MAX_COUNTED:
        return Audience(audience.most + size, is_counted=False)
    members = {contact["id"]: contact for _, contacts in listings for contact in contacts}
    excluded = {list_id for list_id in recipients.get("exclusionLists") or () if not _will_change(brevo, list_id)}
    for contact in members.values():
        if reason := _why_left_out(contact, excluded):
            audience.left_out[reason] += 1
        else:
            audience.most += 1
    if recipients.get("excludedSegments") or len(excluded) < len(recipients.get("exclusionLists") or ()):
        audience.is_counted = False
    return audience


def show_audience(brevo: Brevo, preview: Preview, recipients: Recipients) -> None:
    lists, segments = recipients.get("lists") or [], recipients.get("segments") or []
    if not (lists or segments):
        preview.people = 0
        preview.facts["Audience"] = "Nobody: it has no recipients"
        return
    audience = audience_of(brevo, recipients)
    preview.people = audience.most
    preview.facts["Audience"] = _in_words(audience)
    names = list_names(brevo, [*lists, *(recipients.get("exclusionLists") or ())])
    preview.warnings += missing_list_warnings(names.values())
    preview.facts["Drawn from"] = [*_lists_with_sizes(brevo, lists, names), *_segments_with_sizes(brevo, segments)]
    left_out = [names[list_id] for list_id in recipients.get("exclusionLists") or ()]
    left_out += _segments_with_sizes(brevo, recipients.get("excludedSegments") or [])
    if left_out:
        preview.facts["Left out"] = left_out
    if not audience.most:
        preview.warnings.append("As things stand, nobody would get this campaign.")


def _in_words(audience: Audience) -> str:
    size = counted(audience.most, "contact")
    if not audience.is_counted:
        return f"Up to {size}. It may be far fewer: opt-outs and exclusions are not all taken off this figure"
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in audience.left_out.items())
    return f"Up to {size}, not counting {reasons}" if reasons else f"Up to {size}"


def _will_change(brevo: Brevo, list_id: int) -> bool:
    return is_foreseen(brevo, f"/contacts/lists/{list_id}")


def _size_of(brevo: Brevo, search: dict[str, Any]) -> int:
    return int((brevo.find("/contacts", limit=1, **search) or {}).get("count", 0))


def _members(brevo: Brevo, search: dict[str, Any]) -> tuple[int, Iterator[Reply]]:
    """How many there are, and each of them. Only the first page is read until they are asked for."""
    pager = contact_pager(brevo, **search)
    pages = pager.pages()
    try:
        first = next(pages)
    except BrevoError as error:
        if error.status == 404 and error.fault is Fault.RECORD:  # The segment has been deleted.
            return 0, iter(())
        raise
    return pager.total or 0, chain(first, chain.from_iterable(pages))


def _why_left_out(contact: Reply, excluded_lists: set[int]) -> str | None:
    if contact.get("emailBlacklisted"):
        return "who opted out"
    if not contact.get("email"):
        return "with no email address"
    return "on a list that is left out" if excluded_lists.intersection(contact.get("listIds") or ()) else None


def _lists_with_sizes(brevo: Brevo, ids: list[int], names: dict[int, str]) -> list[str]:
    sizes = {one: (find_list(brevo, one) or {}).get("uniqueSubscribers", 0) for one in ids[:MAX_LISTS_LOOKED_UP]}
    return [f"{names[one]} ({sizes[one]:,})" if one in sizes else names[one] for one in ids]


def _segments_with_sizes(brevo: Brevo, ids: list[int]) -> list[str]:
    newest = (brevo.get("/contacts/segments", limit=50).get("segments") or ()) if ids else ()
    names = {segment["id"]: segment.get("segmentName") for segment in newest}
    return [f"the segment {names.get(one) or one} ({_size_of(brevo, {'segmentId': one}):,})" for one in ids]
