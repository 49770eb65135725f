"""What a query needs beside a listing: an order's buyer, or an old campaign's own report.

What was read can go along in a continuation, so that a query that is cut does not pay for it twice.
"""

import math
from abc import ABC, abstractmethod
from itertools import accumulate, pairwise
from typing import Any

from syncward.connectors.brevo.by_id import IDS_PER_REQUEST, ContactsById
from syncward.connectors.brevo.client import Brevo
from syncward.connectors.brevo.pager import CONTACTS_PER_PAGE, Position, Reply, contact_pager
from syncward.core.clock import DAY
from syncward.core.errors import BadValue
from syncward.core.filters import Condition
from syncward.core.paths import picked, value_at
from syncward.core.values import to_moment

MAX_KEPT = 100_000
LISTED_STATISTICS_SECONDS = 180 * DAY  # A listing counts the events of the last six months only.


class Details(ABC):
    field: str  # Where they go in the record.

    def __init__(self, brevo: Brevo, paths: list[str], memo: dict[str, Any]) -> None:
        self._brevo = brevo
        self._paths = [path.partition(".")[2] for path in paths if path.partition(".")[0] == self.field]
        self._known: dict[int, Any] = dict(zip(accumulate(memo.get("steps", ())), memo.get("values", ()), strict=True))
        self._wanted: list[int] = memo.get("wanted", [])  # For the rest of the page in hand, in its order.

    def memo(self) -> dict[str, Any]:
        ids = sorted(self._known)
        steps = [later - earlier for earlier, later in pairwise([0, *ids])]  # These compress far better than ids.
        return {"steps": steps, "values": [self._known[one] for one in ids], "wanted": self.unread}

    @property
    def unread(self) -> list[int]:
        return [one for one in self._wanted if one not in self._known]

    def catch_up(self) -> None:
        """Finish with the page at which the last call stopped, before that page is read again."""
        while self.unread:
            self._read_some()

    def expect(self, page: list[Reply], records_left: int) -> None:
        if len(self._known) > MAX_KEPT:
            self._known.clear()
        self._wanted = list(dict.fromkeys(filter(None, map(self._id_for, page))))

    def add_to(self, record: Reply) -> None:
        if wanted := self._id_for(record):
            while wanted not in self._known:
                self._read_some()
            record[self.field] = self._known[wanted]

    @abstractmethod
    def _id_for(self, record: Reply) -> int | None: ...

    @abstractmethod
    def _read_some(self) -> None:
        """Get further with what is unread."""

    def _picked(self, reply: Reply) -> Reply:
        return picked(reply, self._paths) if all(self._paths) else reply


class Buyers(Details):
    """Read by id, or from one listing of all contacts where that takes fewer requests."""

    field = "contact"

    def __init__(self, brevo: Brevo, paths: list[str], memo: dict[str, Any], *, may_list: bool) -> None:
        super().__init__(brevo, paths, memo)
        self._by_id = ContactsById(brevo, memo.get("per_request", IDS_PER_REQUEST))
        self._listing = Position(*memo["listing"]) if memo.get("listing") else None  # One that is under way.
        self._contacts: int | None = memo.get("contacts")  # How many the account has.
        self._orders_left: int = memo.get("orders_left", 0)
        # False once a listing has been cut. Were its memo too large to carry, it would begin again in every call.
        self.may_list = may_list
        self._has_listed: bool = memo.get("has_listed", False)

    def memo(self) -> dict[str, Any]:
        return super().memo() | {
            "per_request": self._by_id.per_request,
            "listing": self._listing and list(self._listing),
            "contacts": self._contacts,
            "orders_left": self._orders_left,
            "has_listed": self._has_listed,
        }

    def expect(self, page: list[Reply], records_left: int) -> None:
        super().expect(page, records_left)
        self._orders_left = records_left

    def _id_for(self, record: Reply) -> int | None:
        return record.get("contact_id")

    def _read_some(self) -> None:
        if self._listing or self._listing_is_cheaper():
            self._list_all()
            return
        ids = self.unread[: self._by_id.per_request]
        replies = self._by_id.read(ids)
        if replies is not None:
            self._known |= dict.fromkeys(ids)
            self._keep(replies)

    def _listing_is_cheaper(self) -> bool:
        lookups = self._orders_left / self._by_id.per_request
        if lookups <= 3 or self._has_listed or not self.may_list:
            return False
        if self._contacts is None:
            self._contacts = int(self._brevo.get("/contacts", limit=1).get("count", 0))
        return self._contacts < MAX_KEPT and math.ceil(self._contacts / CONTACTS_PER_PAGE) < lookups

    def _list_all(self) -> None:
        is_from_start = self._listing is None
        self.may_list = False
        pager = contact_pager(self._brevo)
        pager.position = self._listing = self._listing or Position()
        for page in pager.pages():
            self._keep(page)
            self._listing = pager.position.after(page)
        self._listing = None
        self._has_listed = True
        self.may_list = is_from_start

    def _keep(self, contacts: list[Reply]) -> None:
        self._known |= {contact["id"]: self._picked(contact) for contact in contacts}


class BuyerAddresses(Buyers):
    """Only the buyers of orders that have no address of their own."""

    path = f"{Buyers.field}.email"

    def _id_for(self, record: Reply) -> int | None:
        return None if record.get("email") else record.get("contact_id")


class CampaignReports(Details):
    """The statistics of campaigns that are too old for the listing's to be whole."""

    field = "statistics"

    def __init__(self, brevo: Brevo, paths: list[str], memo: dict[str, Any], conditions: list[Condition]) -> None:
        super().__init__(brevo, paths, memo)
        # A report is dear, so none is read for a campaign that the query leaves out whatever its figures.
        self._tests = [(one.field, one.compile()) for one in conditions if not one.field.startswith(self.field)]

    def _id_for(self, record: Reply) -> int | None:
        sent = record.get("sentDate") or record.get("scheduledAt")
        if not sent and record.get("status") != "draft":
            sent = record.get("createdAt")
        try:
            is_old = sent and to_moment(sent).timestamp() < self._brevo.context.now() - LISTED_STATISTICS_SECONDS
            is_wanted = is_old and all(test(value_at(record, path)) for path, test in self._tests)
        except BadValue:
            return None
        return record["id"] if is_wanted else None

    def _read_some(self) -> None:
        campaign_id = self.unread[0]
        report = self._brevo.find(f"/emailCampaigns/{campaign_id}", statistics="globalStats") or {}
        self._known[campaign_id] = self._picked(report.get("statistics") or {})
