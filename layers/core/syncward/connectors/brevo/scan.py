"""Paging through one kind of Brevo record, with the filters that Brevo can apply itself."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from syncward.connectors.batches import chunks
from syncward.connectors.brevo.client import Brevo
from syncward.connectors.brevo.directory import IDS_PER_REQUEST, listing_is_cheaper
from syncward.connectors.brevo.pager import Pager, Position, Reply, contact_pager, timestamp
from syncward.connectors.scans import Scan, ScanRequest
from syncward.core.clock import DAY
from syncward.core.errors import BadValue, ProviderError, invalid
from syncward.core.paths import picked
from syncward.core.values import to_moment

JOINED = "contact."  # The prefix by which a query on orders names a field of the buyer's contact.
MAX_JOINED = 100_000

# Path and page size. Each reply lists its records under the object's name.
_LISTINGS = {
    "orders": ("/orders", 100),
    "products": ("/products", 1000),
    "campaigns": ("/emailCampaigns", 100),
}
_SINCE = {
    "contacts": {"createdAt": "createdSince", "modifiedAt": "modifiedSince"},
    "products": {"createdAt": "createdSince", "modifiedAt": "modifiedSince"},
    "orders": {"createdAt": "createdSince"},
}
_CASELESS_EQUALS = r"contacts attributes\.([A-Z0-9_]+) eq [1-9]\d+"
_STATUS_FILTERS = ("draft", "sent", "queued", "suspended", "archive")


def provider_filters(query: ScanRequest) -> dict[str, Any]:
    """Only those that cannot leave out a record that matches. The query tests every condition again."""
    filters: dict[str, Any] = {}
    for condition in query.filter:
        path, op, value = condition.field, condition.op, condition.value
        if op in ("gt", "gte") and (name := _SINCE.get(query.object, {}).get(path)):
            with suppress(BadValue):
                since = to_moment(value).timestamp()
                if len(str(value)) == 10:  # A date is compared in each record's own offset.
                    since -= DAY
                filters[name] = timestamp(since)
        elif query.object == "contacts" and (path, op) == ("listIds", "contains") and str(value).isdecimal():
            filters["listIds"] = [value]
        elif query.object == "campaigns" and (path, op) == ("status", "eq") and value in _STATUS_FILTERS:
            filters["status"] = value
        # Whether Brevo's `equals` minds case is not documented, so it is given only text that has none.
        elif isinstance(value, str) and (
            found := re.fullmatch(_CASELESS_EQUALS, f"{query.object} {path} {op} {value}")
        ):
            filters["filter"] = f'equals({found[1]},"{value}")'
    return filters


class BrevoScan(Scan):
    def __init__(self, brevo: Brevo, request: ScanRequest) -> None:
        self._brevo = brevo
        self._request = request
        self._joined_paths = [path.removeprefix(JOINED) for path in request.paths if path.startswith(JOINED)]
        if self._joined_paths and request.object != "orders":
            raise invalid("only orders have `contact.` fields.")
        self._filters = provider_filters(request)
        if request.object == "campaigns":
            self._filters |= {"statistics": "globalStats", "excludeHtmlContent": "htmlContent" not in request.paths}
        self._position = Position(**request.position)
        self._contacts: dict[int, dict[str, Any] | None] = {}

    def position(self) -> dict[str, Any]:
        return self._position._asdict()

    def count(self) -> int | None:
        exact_filters = 1 if "listIds" in self._filters else 0
        if len(self._request.filter) > exact_filters:
            return None
        count = self._brevo.get(self._pager().path, limit=1, **self._filters).get("count")
        return count if isinstance(count, int) else None

    def records(self) -> Iterator[Reply]:
        try:
            yield from self._records()
        except ProviderError as error:
            # Brevo refuses a filter on an attribute that it lacks. Read without it, the answer names the nearest.
            if error.status != 400 or not self._filters.pop("filter", None):
                raise
            yield from self._records()

    def warnings(self) -> list[str]:
        if self._position.shifted:
            return ["Many contacts were deleted during the query, so some others may have been missed."]
        return []

    def _pager(self) -> Pager:
        name = self._request.object
        if name == "contacts":
            return contact_pager(self._brevo, **self._filters)
        path, page_size = _LISTINGS[name]
        return Pager(self._brevo, path, name, page_size, self._filters)

    def _records(self) -> Iterator[Reply]:
        pager = self._pager()
        pager.position = self._position
        for page in pager.pages():
            self.total = pager.total
            self._position = pager.position
            if self._joined_paths:
                self._join_contacts(page)
            for record in page:
                self._position = self._position.after([record])
                yield record

    def _join_contacts(self, orders: list[Reply]) -> None:
        if len(self._contacts) > MAX_JOINED:
            self._contacts.clear()
        elif not self._contacts:
            self._list_contacts_if_cheaper()
        ids = sorted({order["contact_id"] for order in orders if order.get("contact_id")} - self._contacts.keys())
        for some in chunks(ids, IDS_PER_REQUEST):
            found = self._brevo.get("/contacts", ids=some, limit=IDS_PER_REQUEST).get("contacts") or []
            self._contacts |= dict.fromkeys(some)
            self._keep(found)
        for order in orders:
            order["contact"] = self._contacts.get(order.get("contact_id") or 0)

    def _list_contacts_if_cheaper(self) -> None:
        lookups = ((self.total or 0) - self._position.offset) / IDS_PER_REQUEST
        if lookups <= 3:
            return
        size = self._brevo.get("/contacts", limit=1).get("count", 0)
        if size < MAX_JOINED and listing_is_cheaper(self._brevo, size, lookups):
            for page in contact_pager(self._brevo).pages():
                self._keep(page)

    def _keep(self, contacts: list[Reply]) -> None:
        self._contacts |= {contact["id"]: picked(contact, self._joined_paths) for contact in contacts}
