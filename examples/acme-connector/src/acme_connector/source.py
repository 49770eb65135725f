"""Acme's people, as a source."""

from collections.abc import Iterator, Sequence

from acme_connector.client import Acme, Json
from syncward.connectors.api import Bookmark, Page, Source, next_pass


class PeopleSource(Source):
    def __init__(self, acme: Acme, fields: Sequence[str]) -> None:
        self._acme = acme
        self._fields = fields

    def scopes(self) -> list[str]:
        return ["people"]

    def field_names(self, scope: str) -> list[str]:
        return ["id", "email", "name", "blocked"]

    def begin(self, scope: str, previous: Bookmark | None, floor: float | None) -> Bookmark:
        if previous and not previous.done:
            return previous
        now = self._acme.call("GET", "/account")["now"]  # Acme dates each change by its own clock.
        return next_pass(previous, floor, now, lookback_seconds=None)

    def read(self, scope: str, start: Bookmark, page_size: int) -> Iterator[Page]:
        cursor = start.after[0] if start.after else None
        for reply in self._acme.pages(page_size, cursor, start.since):
            after = [reply["next_cursor"]] if reply["next_cursor"] else []
            page = self._page(reply["people"])
            page.bookmark = start.model_copy(update={"after": after, "done": not after})
            yield page

    def fetch(self, scope: str, locators: Sequence[str]) -> Iterator[Page]:
        for locator in locators:
            if person := self._acme.find(id=locator):
                yield self._page([person])

    def everything(self, scope: str, after: Bookmark | None = None) -> Iterator[Page]:
        return self.read(scope, after or Bookmark(), page_size=100)  # A pass with no bounds.

    def _page(self, people: list[Json]) -> Page:
        return Page(
            rows=[[person.get(field) for field in self._fields] for person in people],
            locators=[person["id"] for person in people],
        )
