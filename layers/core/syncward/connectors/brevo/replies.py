"""What a whole reply from Brevo holds. One that holds less must not be read as "no such record", or as "done"."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple


class _Listing(NamedTuple):
    name: str  # The key under which its records are.
    each_has: tuple[str, ...] = ("id",)
    # Brevo's description requires a `count` of some listings. Any other may be `{}` when it is empty.
    always_counts: bool = False


# Without its flag, a contact who opted out would be read as one who had not.
_CONTACT = ("id", "createdAt", "emailBlacklisted")

_LISTINGS = {
    r"GET /contacts(/lists/[^/]+/contacts)?": _Listing("contacts", _CONTACT, always_counts=True),
    r"GET /contacts/lists": _Listing("lists"),
    r"GET /contacts/folders": _Listing("folders"),
    r"GET /contacts/segments": _Listing("segments"),
    r"GET /products": _Listing("products", always_counts=True),
    r"GET /orders": _Listing("orders"),
    r"GET /processes": _Listing("processes", ("id", "status")),
    r"GET /emailCampaigns": _Listing("campaigns"),
    r"GET /smtp/templates": _Listing("templates"),
    r"GET /webhooks": _Listing("webhooks"),
    r"GET /senders": _Listing("senders"),
    r"GET /(companies|crm/deals)": _Listing("items"),
    r"GET /(events|\w+/statistics/events)": _Listing("events", ()),
}

# The first that matches counts. A write is here only if its reply is used: for any other, the status is the answer.
_REQUIRED_KEYS = {
    r"GET /contacts/attributes": ("attributes",),
    r"GET /contacts/[^/]+": _CONTACT,
    r"GET /processes/[^/]+": ("id", "status"),
    r"GET /account": ("email",),
    r"GET /(contacts/lists|products|emailCampaigns|smtp/templates|companies|crm/deals)/[^/]+": ("id",),
    r"GET .*": (),
    r"POST /(contacts|contacts/lists|contacts/folders|emailCampaigns|smtp/templates|companies|crm/deals)": ("id",),
    r"POST /contacts/import": ("processId",),
    r"POST /emailCampaigns/[^/]+/exportRecipients": ("processId",),
    r"POST /contacts/lists/[^/]+/contacts/(add|remove)": ("contacts",),
}


def is_whole(request: str, query: Mapping[str, Any], reply: Any) -> bool:
    """`request` is a method and a path, such as "GET /contacts"."""
    for pattern, listing in _LISTINGS.items():
        if re.fullmatch(pattern, request):
            return _is_whole_listing(listing, int(query.get("offset", 0)), reply)
    for pattern, keys in _REQUIRED_KEYS.items():
        if re.fullmatch(pattern, request):
            return _has(reply, keys)
    return True


def _is_whole_listing(listing: _Listing, offset: int, reply: Any) -> bool:
    if not isinstance(reply, dict):
        return False
    count, records = reply.get("count"), reply.get(listing.name)
    if listing.always_counts and not isinstance(count, int):
        return False
    if records is not None:
        return isinstance(records, list) and all(_has(record, listing.each_has) for record in records)
    # The records may be left out only where there are none.
    if isinstance(count, int):
        return count <= offset
    return reply.keys() <= {listing.name, "count"}


def _has(record: Any, keys: tuple[str, ...]) -> bool:
    return isinstance(record, dict) and None not in map(record.get, keys)
