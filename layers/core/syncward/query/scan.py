"""Paging through one kind of Brevo record, with the filters that Brevo can apply itself."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from syncward.connectors.brevo.client import Brevo
from syncward.connectors.brevo.directory import IDS_PER_REQUEST, SECONDS_PER_PAGE
from syncward.core.errors import BadValue, ProviderError
from syncward.core.paths import picked
from syncward.core.values import to_moment
from syncward.query.model import Query

MOST_JOINED = 100_000
CONTACT_OVERLAP = 20

# Path and page size. Each reply lists its records under the object's name.
_LISTINGS = {
    "contacts": ("/contacts", 1000),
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


@dataclass
class Position:
    offset: int = 0
    last_ids: list[int] = field(default_factory=list)
    shifted: bool = False  # So many contacts were deleted meanwhile that some may have been passed over.


def provider_filters(query: Query) -> dict[str, Any]:
    """Only those that cannot leave out a record that matches. Every condition is tested again here."""
    filters: dict[str, Any] = {}
    for condition in query.filter:
        path, op, value = condition.field, condition.op, condition.value
        if op in ("gt", "gte") and (name := _SINCE.get(query.object, {}).get(path)):
            with suppress(BadValue):
                since = to_moment(value)
                if len(str(value)) == 10:  # A date is compared in each record's own offset.
                    since = since.fromtimestamp(since.timestamp() - 86_400, since.tzinfo)
                filters[name] = since.isoformat(timespec="milliseconds").replace("+00:00", "Z")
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


class Scan:
    def __init__(self, brevo: Brevo, query: Query, position: Position) -> None:
        self.position = position
        self.total: int | None = None
        self._brevo = brevo
        self._query = query
        self._path, self._page_size = _LISTINGS[query.object]
        self._filters = provider_filters(query)
        if query.object == "campaigns":
            self._filters |= {"statistics": "globalStats", "excludeHtmlContent": "htmlContent" not in query.paths}
        self._contacts: dict[int, dict[str, Any] | None] = {}

    def counted_by_provider(self) -> int | None:
        """The answer in one request, where Brevo's own count is exactly what is asked for."""
        query = self._query
        filtered_exactly = len(query.filter) == ("listIds" in self._filters)
        if query.columns != ["count"] or not query.aggregates or not filtered_exactly or self.position.offset:
            return None
        count = self._brevo.get(self._path, limit=1, **self._filters).get("count")
        return count if isinstance(count, int) else None

    def records(self) -> Iterator[dict[str, Any]]:
        """`position` is always just after the record last yielded."""
        position = self.position
        while True:
            back = min(position.offset, CONTACT_OVERLAP) if position.last_ids else 0
            start = position.offset - back
            reply = self._page(start)
            page, self.total = reply.get(self._query.object) or [], reply.get("count")
            first_new = self._first_new(page) if back else 0
            self._join(page)
            for number, record in enumerate(page[first_new:], first_new + 1):
                position.offset = start + number
                if self._query.object == "contacts":
                    position.last_ids = [*position.last_ids[-2:], record["id"]]
                yield record
            if len(page) < self._page_size or (self.total is not None and start + len(page) >= self.total):
                return

    def _page(self, offset: int) -> Any:
        try:
            return self._brevo.get(self._path, limit=self._page_size, offset=offset, sort="asc", **self._filters)
        except ProviderError as error:
            # Brevo refuses a filter on an attribute that it lacks. Read without it, the answer names the nearest.
            if error.status != 400 or not self._filters.pop("filter", None):
                raise
            return self._page(offset)

    def _first_new(self, page: list[dict[str, Any]]) -> int:
        """A deletion moves later contacts to smaller offsets, so each page starts inside the last."""
        seen = [number for number, record in enumerate(page, 1) if record["id"] in self.position.last_ids]
        self.position.shifted |= not seen
        return max(seen, default=0)

    def _join(self, orders: list[dict[str, Any]]) -> None:
        if not (paths := self._query.joined_paths):
            return
        if len(self._contacts) > MOST_JOINED:
            self._contacts.clear()
        elif not self._contacts:
            self._list_contacts_if_cheaper(paths)
        ids = sorted({order["contact_id"] for order in orders if order.get("contact_id")} - self._contacts.keys())
        for start in range(0, len(ids), IDS_PER_REQUEST):
            some = ids[start : start + IDS_PER_REQUEST]
            found = self._brevo.get("/contacts", ids=some, limit=IDS_PER_REQUEST).get("contacts") or []
            self._contacts |= dict.fromkeys(some) | {contact["id"]: picked(contact, paths) for contact in found}
        for order in orders:
            order["contact"] = self._contacts.get(order.get("contact_id") or 0)

    def _list_contacts_if_cheaper(self, paths: list[str]) -> None:
        lookups = ((self.total or 0) - self.position.offset) / IDS_PER_REQUEST
        size = self._brevo.get("/contacts", limit=1).get("count", 0) if lookups > 3 else MOST_JOINED
        pages = math.ceil(size / 1000)
        if (
            size < MOST_JOINED
            and pages < lookups
            and pages * SECONDS_PER_PAGE < self._brevo.context.budget.remaining() / 2
        ):
            for number in range(pages):  # Any that this misses is asked for by its id.
                found = self._brevo.get("/contacts", limit=1000, offset=number * 1000, sort="asc").get("contacts") or []
                self._contacts |= {contact["id"]: picked(contact, paths) for contact in found}
