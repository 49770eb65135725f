"""The places in which Brevo keeps something about one person, beside their contact."""

from collections.abc import Callable, Iterator
from typing import Any

from syncward.connectors.brevo.client import Brevo
from syncward.connectors.brevo.pager import Reply
from syncward.connectors.person import Section
from syncward.core.errors import invalid
from syncward.core.paths import value_at

PAGE = 100
LOG_DAYS = 90  # The most that Brevo's logs of messages give at once.


def sections_on(brevo: Brevo, email: str, contact: Reply | None) -> dict[str, Section]:
    """Orders come last, since Brevo cannot search them and all must be read."""
    contact_id = contact["id"] if contact else None
    phone = value_at(contact or {}, "attributes.SMS")

    def listing(path: str, name: str, by: str, value: object, **query: Any) -> Section:
        if value is None:
            return lambda place: iter(())
        return _paged(lambda offset: brevo.get(path, **{by: value}, **query, **_at(path, offset)).get(name) or [])

    def orders(offset: int) -> list[Reply]:
        return brevo.get("/orders", sort="asc", limit=PAGE, offset=offset).get("orders") or []

    def is_theirs(order: Reply) -> bool:
        if contact_id is not None and order.get("contact_id") == contact_id:
            return True
        return email in (str(value_at(order, path)).lower() for path in ("email", "identifiers.email_id"))

    return {
        "email_events": listing("/smtp/statistics/events", "events", "email", email, days=LOG_DAYS, sort="asc"),
        "sms_events": listing(
            "/transactionalSMS/statistics/events", "events", "phoneNumber", phone, days=LOG_DAYS, sort="asc"
        ),
        "events": listing("/events", "events", "contact_id", contact_id),
        "companies": listing("/companies", "items", "linkedContactsIds", contact_id, sort="asc"),
        "deals": listing("/crm/deals", "items", "filters[linkedContactsIds]", contact_id, sort="asc"),
        "orders": _paged(orders, is_theirs),
    }


def _at(path: str, offset: int) -> dict[str, int]:
    if path == "/companies":  # They page by number.
        return {"limit": PAGE, "page": offset // PAGE + 1}
    return {"limit": PAGE, "offset": offset}


def _paged(page_at: Callable[[int], list[Reply]], is_theirs: Callable[[Reply], bool] = bool) -> Section:
    def section(place: str) -> Iterator[tuple[str, Reply | None]]:
        if place and not place.isdecimal():
            raise invalid("input.after: is not from an earlier call. Leave it out to start again.")
        done = int(place or 0)
        offset = done - done % PAGE
        while True:
            page = page_at(offset)
            for number, record in enumerate(page, offset + 1):
                if number > done:
                    yield str(number), record if is_theirs(record) else None
            if len(page) < PAGE:
                return
            offset += PAGE

    return section
