"""Shopify customers, products or orders as a source.

A pass goes by id inside its time bounds. An edit cannot move a record in that order, ties do not matter, and each
request starts afresh from an id, so Shopify's limit of 25,000 on paging is never met.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from syncward.connectors.context import Context
from syncward.connectors.shopify.client import API_VERSION, Answer, Shopify, refusal
from syncward.connectors.shopify.objects import KINDS, Node
from syncward.connectors.shopify.records import MAX_PER_PAGE, WITHHELD, Records
from syncward.connectors.shopify.settings import ObjectSettings, ShopSettings
from syncward.connectors.shopify.shapes import has_shape, shape_of
from syncward.connectors.sources import DEFAULT_LOOKBACK_SECONDS, Page, Source, next_pass
from syncward.core.bookmarks import Bookmark
from syncward.core.clock import DAY, HOUR, iso
from syncward.core.errors import BadValue, Fault, ProviderError

PAGING_LIMIT = 25_000
VISIBLE_ORDER_DAYS = 60

_ABOUT = "{ shop { id } currentAppInstallation { accessScopes { handle } } }"
_ABOUT_SHAPE = shape_of(["shop.id", "currentAppInstallation.accessScopes.handle"])


class ShopifySource(Source):
    def __init__(
        self, context: Context, connection: ShopSettings, settings: ObjectSettings, fields: Sequence[str]
    ) -> None:
        self._kind = KINDS[settings.object]
        self._shopify = Shopify(context, connection)
        self._records = Records(self._shopify, self._kind, fields)
        self._settings = settings
        self._fields = {name: self._kind.fields[name] for name in fields}
        self._history_is_cut = False
        self._for_next_pass: Answer | None = None

    def identity(self) -> str:
        """The shop's own id, which outlasts a change of domain. The same request serves the `begin` that follows."""
        self._for_next_pass = self._ask_about_shop()
        return str(self._for_next_pass.data["shop"]["id"])

    def scopes(self) -> list[str]:
        return [self._kind.name]

    def begin(self, scope: str, previous: Bookmark | None, floor: float | None) -> Bookmark:
        answer = self._for_next_pass or self._ask_about_shop()
        self._for_next_pass = None  # A later pass needs a later time.
        granted = {found["handle"] for found in answer.data["currentAppInstallation"]["accessScopes"]}
        for needed in filter(None, (self._kind.name, *(field.scope for field in self._fields.values()))):
            if not granted & {f"read_{needed}", f"write_{needed}"}:
                raise refusal(f"The app lacks the scope read_{needed}. Add it, and install the app again.")
        self._history_is_cut = self._kind.name == "orders" and "read_all_orders" not in granted
        if previous and not previous.done:
            return previous
        return next_pass(previous, floor, answer.at, self._settings.lookback_seconds)

    def read(self, scope: str, start: Bookmark, page_size: int) -> Iterator[Page]:
        assert start.until is not None
        since = int(start.since or 0)  # Shopify's times are whole seconds.
        last = int(start.after[0]) if start.after else 0
        for nodes, more in self._beyond(last, self._window(since, start.until) if since else [], page_size):
            # The index is behind and its filter is coarse, so each record's own time decides.
            page = self._page([node for node in nodes if since <= _updated(node) <= start.until])
            after = [nodes[-1]["legacyResourceId"]] if more else []
            page.bookmark = start.model_copy(update={"after": after, "done": not more})
            yield page

    def fetch(self, scope: str, locators: Sequence[str]) -> Iterator[Page]:
        ids = [locator for locator in locators if locator.isascii() and locator.isdigit() and len(locator) < 19]
        return map(self._page, self._records.by_id(ids))

    def everything(self, scope: str, after: Bookmark | None = None) -> Iterator[Page]:
        """The index may lack a record that has just changed. A listing with no filter does not use it, and has it."""
        lag = max(self._settings.lookback_seconds or 0, DEFAULT_LOOKBACK_SECONDS)
        bookmark = after or Bookmark(since=self._ask_about_shop().at - lag, after=["0"])
        seen = set[str]()
        for nodes, _ in self._beyond(int(bookmark.after[0]), [], MAX_PER_PAGE):
            seen.update(node["legacyResourceId"] for node in nodes)
            if nodes:
                bookmark = bookmark.model_copy(update={"after": [nodes[-1]["legacyResourceId"]]})
            yield replace(self._page(nodes), bookmark=bookmark)
        cursor, count = None, 0
        while count + MAX_PER_PAGE <= PAGING_LIMIT:
            nodes, cursor = self._records.latest(cursor)
            recent = [node for node in nodes if _updated(node) >= (bookmark.since or 0)]
            page = self._page([node for node in recent if node["legacyResourceId"] not in seen])
            done = not cursor or _updated(nodes[-1]) < (bookmark.since or 0)
            yield replace(page, bookmark=bookmark.model_copy(update={"done": done}))
            if done:
                return
            count += len(nodes)
        message = "So many records have just changed in Shopify that deletions cannot be told. Try again later."
        raise ProviderError(Fault.CONNECTION, message, reason="in_doubt")

    def warnings(self) -> list[str]:
        warnings = []
        if self._history_is_cut:
            warnings.append(
                f"Shopify hides orders older than {VISIBLE_ORDER_DAYS} days, because the app lacks the scope "
                "read_all_orders. They are not synced, and are not taken as deleted."
            )
        if (served := self._shopify.version_served) != API_VERSION:
            warnings.append(f"Shopify has retired its API {API_VERSION}, and answered with {served}. Update Syncward.")
        return warnings

    def _ask_about_shop(self) -> Answer:
        return self._shopify.ask(_ABOUT, lambda data: has_shape(data, _ABOUT_SHAPE))

    def _window(self, since: float, until: float) -> list[str]:
        """Times are quoted, or Shopify would drop the time of day."""
        if self._kind.filters_by_day:  # In the shop's own zone, where a day begins up to 12 hours after ours.
            return [f"updated_at:>='{iso((since - 12 * HOUR) // DAY * DAY)}'"]
        return [f"updated_at:>='{iso(since)}'", f"updated_at:<='{iso(until)}'"]

    def _beyond(self, last: int, terms: list[str], page_size: int) -> Iterator[tuple[list[Node], bool]]:
        while True:
            search = " AND ".join(filter(None, [f"id:>={last + 1}", *terms, self._kind.filter]))
            nodes, following = self._records.listed(search, page_size)
            ids = [last, *(int(node["legacyResourceId"]) for node in nodes)]
            # A filter that Shopify does not understand is ignored without an error.
            if ids != sorted(set(ids)) or (following and not nodes):
                raise refusal("It did not list its records in the order asked for, so some could be missed.")
            yield nodes, bool(following)
            if not following:
                return
            last = ids[-1]

    def _page(self, nodes: list[Node]) -> Page:
        page = Page([], [node["legacyResourceId"] for node in nodes])
        for index, node in enumerate(nodes):
            self._records.complete(node)
            page.rows.append([field.value_in(node) for field in self._fields.values()])
            if WITHHELD in node:
                page.problems[index] = BadValue("unreadable_field", self._field_at(node[WITHHELD][0]))
        return page

    def _field_at(self, withheld: str) -> str | None:
        for name, field in self._fields.items():
            if any(f"{path}.".startswith(f"{withheld}.") or withheld.startswith(f"{path}.") for path in field.paths):
                return name
        return None


def _updated(node: Node) -> int:
    return int(datetime.fromisoformat(node["updatedAt"]).timestamp())
