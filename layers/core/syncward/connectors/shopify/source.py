"""Shopify customers, products, orders or abandoned checkouts as a source."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace

from syncward.connectors.context import Context
from syncward.connectors.shopify.client import API_VERSION, ENABLE_PROTECTED_DATA, About, Shopify, refusal
from syncward.connectors.shopify.objects import KINDS, PERSONAL_FIELDS, Node, id_of, updated_at
from syncward.connectors.shopify.paging import Pager, Position
from syncward.connectors.shopify.records import MAX_PER_PAGE, WITHHELD, Records
from syncward.connectors.shopify.settings import ObjectSettings, ShopSettings
from syncward.connectors.sources import DEFAULT_LOOKBACK_SECONDS, Page, Source, next_pass
from syncward.core.bookmarks import Bookmark
from syncward.core.clock import DAY
from syncward.core.errors import BadValue, Fault, ProviderError

PAGING_LIMIT = 25_000
VISIBLE_ORDER_DAYS = 60
RECORDS_SAMPLED = 25


class ShopifySource(Source):
    def __init__(
        self, context: Context, connection: ShopSettings, settings: ObjectSettings, fields: Sequence[str]
    ) -> None:
        self._kind = KINDS[settings.object]
        self._shopify = Shopify(context, connection)
        self._records = Records(self._shopify, self._kind, fields)
        self._lag_seconds = max(settings.lookback_seconds or 0, DEFAULT_LOOKBACK_SECONDS)  # Of the search index.
        self._pager = Pager(self._records, self._kind, self._lag_seconds)
        self._context = context
        self._lookback_seconds = settings.lookback_seconds
        if self._kind.is_listed_late:
            self.may_be_empty = True
            self._lookback_seconds = DAY if settings.lookback_seconds is None else settings.lookback_seconds
        self._fields = {name: self._kind.field_named(name) for name in fields}
        self._history_is_cut = False
        self._has_shown_personal_data = False
        self._newest_change: int | None = None  # As the last whole pass saw it.
        self._for_next_pass: About | None = None

    def identity(self) -> str:
        """The shop's own id, which outlasts a change of domain. The same request serves the `begin` that follows."""
        self._for_next_pass = self._shopify.about()
        return self._for_next_pass.shop_id

    def scopes(self) -> list[str]:
        return [self._kind.name]

    def begin(self, scope: str, previous: Bookmark | None, floor: float | None) -> Bookmark:
        about = self._for_next_pass or self._shopify.about()
        self._for_next_pass = None  # A later pass needs a later time.
        granted = about.scopes
        for needed in filter(
            None, (self._kind.scope or self._kind.name, *(field.scope for field in self._fields.values()))
        ):
            if not granted & {f"read_{needed}", f"write_{needed}"}:
                raise refusal(f"The app lacks the scope read_{needed}. Add it, and install the app again.")
        reads_orders = self._kind.name == "orders" or "lastOrderAt" in self._fields
        self._history_is_cut = reads_orders and "read_all_orders" not in granted
        if previous and not previous.done:
            return previous
        return next_pass(previous, floor, about.at, self._lookback_seconds)

    def read(self, scope: str, start: Bookmark, page_size: int) -> Iterator[Page]:
        assert start.until is not None
        since = int(start.since or 0)  # Shopify's times are whole seconds.
        seen: set[str] = set()
        newest = 0
        position = Position.load(self._context, start.after, since)
        for listing, reached in self._pager.pages(position, start.until, page_size):
            # The index is behind and its filter is coarse, so each record's own time decides.
            within = [node for node in listing.nodes if reached.since <= updated_at(node) <= start.until]
            page = self._page(_unseen(within, seen))
            newest = max([newest, *map(updated_at, listing.nodes)])
            if not listing.has_more and not start.after:
                self._newest_change = newest
            after = reached.stored(self._context) if listing.has_more else []
            page.bookmark = start.model_copy(update={"after": after, "done": not listing.has_more})
            yield page

    def fetch(self, scope: str, locators: Sequence[str]) -> Iterator[Page]:
        return map(self._page, self._records.by_id(locators))

    def everything(self, scope: str, after: Bookmark | None = None) -> Iterator[Page]:
        """The index may lack a record that has just changed. A bookmark's `since` is from when that could be so."""
        bookmark = after or Bookmark()
        seen: set[str] = set()
        position = Position.load(self._context, bookmark.after, since=0)
        for listing, reached in self._pager.pages(position, None, MAX_PER_PAGE):
            unsure_from = bookmark.since
            indexed_up_to = listing.at - self._lag_seconds
            is_near_the_end = not listing.has_more or updated_at(listing.nodes[-1]) >= indexed_up_to
            if unsure_from is None and (is_near_the_end or reached.by_id):
                unsure_from = indexed_up_to
            bookmark = Bookmark(since=unsure_from, after=reached.stored(self._context))
            yield replace(self._page(_unseen(listing.nodes, seen)), bookmark=bookmark)
        assert bookmark.since is not None
        listed_at = yield from self._changed_since(bookmark.since, bookmark, seen)
        if listed_at:  # A record that changed meanwhile went to the top of that listing, which had been read.
            yield from self._changed_since(listed_at - 1, bookmark, seen)
        yield Page([], [], Bookmark(done=True))

    def changed_at(self) -> float | None:
        if self._newest_change:
            return self._newest_change
        return max(map(updated_at, self._records.listed("latest", 1).nodes), default=None)

    def warnings(self) -> list[str]:
        warnings = []
        if self._history_is_cut:
            if self._kind.name == "orders":
                effect = "They are not synced, and are not taken as deleted."
            else:
                effect = "`lastOrderAt` is blank for a customer who has ordered nothing since."
            warnings.append(
                f"Shopify hides orders older than {VISIBLE_ORDER_DAYS} days, because the app lacks the scope "
                f"read_all_orders. {effect}"
            )
        if (served := self._shopify.version_served) != API_VERSION:
            warnings.append(f"Shopify has retired its API {API_VERSION}, and answered with {served}. Update Syncward.")
        return warnings

    def _changed_since(self, since: float, bookmark: Bookmark, seen: set[str]) -> Generator[Page, None, float | None]:
        """By a listing with no filter, which does not use the index. Returns when it began, if it took over a page."""
        first = listing = self._records.listed("latest", MAX_PER_PAGE)
        count = 0
        while True:
            recent = [node for node in listing.nodes if updated_at(node) >= since]
            yield replace(self._page(_unseen(recent, seen)), bookmark=bookmark)
            if not listing.has_more or len(recent) < len(listing.nodes):
                return None if listing is first else first.at
            count += len(listing.nodes)
            if count + MAX_PER_PAGE > PAGING_LIMIT:
                break
            listing = self._records.listed("latest", MAX_PER_PAGE, after=listing.cursor)
        yield Page([], [], Bookmark(after=Position(int(since)).stored(self._context)))  # For when the index has them.
        message = "So many records have just changed in Shopify that deletions cannot be told. Try again later."
        raise ProviderError(Fault.CONNECTION, message, reason="in_doubt")

    def _require_personal_data(self, nodes: list[Node]) -> None:
        """An app without level 2 gets an error for such a field in every record. That is not about any one of them."""
        personal = {name: field for name, field in self._fields.items() if name in PERSONAL_FIELDS}

        def shows_any(found: list[Node]) -> bool:
            return any(field.value_in(node) for node in found for field in personal.values())

        if self._has_shown_personal_data or shows_any(nodes):
            self._has_shown_personal_data = True
            return
        withheld = {self._field_at(path) for node in nodes for path in node.get(WITHHELD, ())}
        if names := [name for name in personal if name in withheld]:
            self._has_shown_personal_data = shows_any(self._records.listed("by_id", RECORDS_SAMPLED).nodes)
            if not self._has_shown_personal_data:
                raise refusal(f"It withholds {', '.join(names)} from this app. {ENABLE_PROTECTED_DATA}")

    def _page(self, nodes: list[Node]) -> Page:
        self._require_personal_data(nodes)
        page = Page([], list(map(id_of, nodes)))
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


def _unseen(nodes: list[Node], seen: set[str]) -> list[Node]:
    """Those that are not in `seen`, to which they are added."""
    unseen = [node for node in nodes if node["id"] not in seen]
    seen.update(node["id"] for node in unseen)
    return unseen
