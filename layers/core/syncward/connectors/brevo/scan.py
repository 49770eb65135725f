"""Paging through one kind of Brevo record, with the filters that Brevo can apply itself."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from syncward.connectors.brevo.client import Brevo
from syncward.connectors.brevo.details import BuyerAddresses, Buyers, CampaignReports, Details
from syncward.connectors.brevo.pager import PRODUCTS_PER_PAGE, Pager, Position, Reply, contact_pager, timestamp
from syncward.connectors.brevo.query_fields import field_names
from syncward.connectors.scans import Cost, Scan, ScanRequest
from syncward.core.clock import DAY
from syncward.core.errors import BadValue, ProviderError, invalid
from syncward.core.paths import value_at
from syncward.core.values import to_moment

SOME_MISSED = "Many contacts were deleted during the query, so some others may have been missed."

# Path and page size. Each reply lists its records under the object's name.
_LISTINGS = {
    "orders": ("/orders", 100),
    "products": ("/products", PRODUCTS_PER_PAGE),
    "campaigns": ("/emailCampaigns", 100),
}
_SINCE = {
    "contacts": {"createdAt": "createdSince", "modifiedAt": "modifiedSince"},
    "products": {"createdAt": "createdSince", "modifiedAt": "modifiedSince"},
    "orders": {"createdAt": "createdSince"},
}
_CONTACT_IDS = {"contacts": "id", "orders": "contact_id"}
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
    def __init__(self, brevo: Brevo, request: ScanRequest, *, fills_email: bool = False) -> None:
        """With `fills_email`, an order that has no address of its own gets its contact's."""
        _refuse_questions_about_lines(request)
        self.has_contacts = request.object in _CONTACT_IDS
        self.page: list[Reply] = []  # The one in hand.
        self._fills_email = fills_email
        self._brevo = brevo
        self._request = request
        position = dict(request.position)
        self._filters = provider_filters(request)
        self._filter_refused = position.pop("filter_refused", False)
        if self._filter_refused:
            del self._filters["filter"]
        if request.object == "campaigns":
            self._filters |= {"statistics": "globalStats", "excludeHtmlContent": "htmlContent" not in request.paths}
        self._details = _details_for(brevo, request, may_list=position.pop("may_list", True), fills_email=fills_email)
        self.total = position.pop("total", None)
        self._position = Position(**position)
        self._read_up_to = self._position.offset  # The end of the page in hand.

    def position(self) -> dict[str, Any]:
        position = self._position._asdict() | {"total": self.total, "filter_refused": self._filter_refused}
        if isinstance(self._details, Buyers):
            position["may_list"] = self._details.may_list
        return position

    def memo(self) -> dict[str, Any] | None:
        return self._details.memo() if self._details else None

    def cost(self) -> Cost | None:
        if self._request.object not in _LISTINGS:
            return None
        path, page_size = _LISTINGS[self._request.object]
        requests = math.ceil(max(0, (self.total or 0) - self._read_up_to) / page_size)
        allowance = self._brevo.allowance(f"GET {path}")
        if allowance and isinstance(self._details, CampaignReports):
            requests += len(self._details.unread)
            allowance = min(allowance, self._brevo.allowance(f"GET {path}/*") or allowance)
        return Cost(requests, allowance) if allowance else None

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
            self._filter_refused = True
            yield from self._records()

    def contact_of(self, record: Reply) -> str | None:
        contact_id = record.get(_CONTACT_IDS[self._request.object])
        return str(contact_id) if contact_id else None

    def field_names(self) -> list[str]:
        return field_names(self._brevo, self._request.object)

    def may_have_missed(self) -> bool:
        return self._position.shifted

    def warnings(self) -> list[str]:
        return [SOME_MISSED] if self.may_have_missed() else []

    def _pager(self) -> Pager:
        name = self._request.object
        if name == "contacts":
            return contact_pager(self._brevo, **self._filters)
        path, page_size = _LISTINGS[name]
        return Pager(self._brevo, path, name, page_size, self._filters)

    def _records(self) -> Iterator[Reply]:
        details, pager = self._details, self._pager()
        if details:
            details.catch_up()
        pager.position = self._position
        for page in pager.pages():
            self.page = page
            self.total = pager.total
            self._position = pager.position
            self._read_up_to = pager.position.offset + len(page)
            if details:
                details.expect(page, records_left=(self.total or 0) - pager.position.offset)
            for record in page:
                if details:
                    details.add_to(record)
                if self._fills_email and not record.get("email"):
                    record["email"] = value_at(record, BuyerAddresses.path)
                self._position = self._position.after([record])
                yield record


def _refuse_questions_about_lines(request: ScanRequest) -> None:
    compares = any(condition.field == "products" and condition.value is not None for condition in request.filter)
    if request.object == "orders" and (compares or any(path.startswith("products.") for path in request.paths)):
        raise invalid(
            "An order's `products` is a list of lines, which no condition or path can look into. "
            'Query the object order_lines instead, as with {"field": "productId", "value": "1007"}.'
        )


def _details_for(brevo: Brevo, request: ScanRequest, *, may_list: bool, fills_email: bool) -> Details | None:
    memo = request.memo or {}
    if fills_email:
        kind = Buyers if request.paths else BuyerAddresses
        return kind(brevo, [*request.paths, BuyerAddresses.path], memo, may_list=may_list)
    if any(path.startswith(f"{Buyers.field}.") for path in request.paths):
        if request.object != "orders":
            raise invalid("only orders, their lines and campaign recipients have `contact.` fields.")
        return Buyers(brevo, request.paths, memo, may_list=may_list)
    if request.object == "campaigns" and any(path.startswith(CampaignReports.field) for path in request.paths):
        return CampaignReports(brevo, request.paths, memo, request.filter)
    return None
