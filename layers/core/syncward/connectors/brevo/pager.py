"""Paging through one of Brevo's listings."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from syncward.connectors.brevo.client import Brevo

CONTACTS_PER_PAGE = 1000
CONTACT_OVERLAP = 20
PRODUCTS_PER_PAGE = 1000
IDS_REMEMBERED = 3

Reply = dict[str, Any]  # One record, as Brevo gives it.


class Position(NamedTuple):
    offset: int = 0
    last_ids: Sequence[object] = ()
    shifted: bool = False  # So many records were deleted meanwhile that some may have been passed over.

    def after(self, records: Sequence[Reply]) -> "Position":
        ids = [record["id"] for record in records[-IDS_REMEMBERED:]]
        return Position(self.offset + len(records), [*self.last_ids, *ids][-IDS_REMEMBERED:], self.shifted)


class Pager:
    """Brevo pages by offset, so a deletion moves later records forward and could hide one.

    With an `overlap`, each page therefore starts inside the last, and is joined to it by the ids that both have.
    """

    def __init__(
        self, brevo: Brevo, path: str, name: str, page_size: int, filters: dict[str, Any], overlap: int = 0
    ) -> None:
        self.position = Position()  # Just before the page that was last yielded.
        self.total: int | None = None
        self._filters = {"sort": "asc"} | filters
        self._brevo = brevo
        self.path = path
        self._name = name  # The key under which a reply lists its records.
        self._page_size = page_size
        self._overlap = overlap

    def pages(self) -> Iterator[list[Reply]]:
        while True:
            start, page, first_new = self._next_page()
            self.position = self.position._replace(offset=start + first_new)
            yield page[first_new:]
            self.position = self.position.after(page[first_new:])
            reached_total = self.total is not None and start + len(page) >= self.total
            if len(page) < self._page_size or reached_total:
                return

    def pages_left(self) -> float:
        """Counting the one that was last yielded."""
        return ((self.total or 0) - self.position.offset) / self._page_size

    def _next_page(self) -> tuple[int, list[Reply], int]:
        """Its offset, its records, and how many of them were read before."""
        offset, last_ids = self.position.offset, self.position.last_ids
        if not (self._overlap and last_ids):
            return offset, self._fetch(offset), 0
        for steps_back in (self._overlap, self._page_size // 2):
            start = max(0, offset - steps_back)
            page = self._fetch(start)
            known = [number for number, record in enumerate(page, 1) if record["id"] in last_ids]
            if known:
                return start, page, known[-1]
        self.position = self.position._replace(shifted=True)
        return offset, self._fetch(offset), 0

    def _fetch(self, offset: int) -> list[Reply]:
        reply = self._brevo.get(self.path, limit=self._page_size, offset=offset, **self._filters)
        self.total = reply.get("count")
        return reply.get(self._name) or []


def contact_pager(brevo: Brevo, **filters: Any) -> Pager:
    """Oldest first, unless `sort` says otherwise."""
    return Pager(brevo, "/contacts", "contacts", CONTACTS_PER_PAGE, filters, CONTACT_OVERLAP)


def product_pager(brevo: Brevo) -> Pager:
    return Pager(brevo, "/products", "products", PRODUCTS_PER_PAGE, {})


def moment_of(reply: Reply, name: str) -> float:
    return datetime.fromisoformat(reply[name]).timestamp()


def timestamp(moment: float) -> str:
    """In the form that Brevo's filters take."""
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def just_after(moment: float) -> str:
    """Brevo's filters include their boundary, and the time that it showed may have been rounded to a millisecond."""
    return timestamp(moment + 0.0025)
