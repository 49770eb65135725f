"""Trying what Syncward assumes about Shopify. It only reads."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice

from syncward.connectors.context import Context
from syncward.connectors.selftest import Finding, Probes, SelfTest, Untried
from syncward.connectors.shopify.client import API_VERSION, ENABLE_PROTECTED_DATA, NotRun, Shopify, refusal
from syncward.connectors.shopify.objects import KINDS, Kind, Node, id_of, updated_at
from syncward.connectors.shopify.paging import Pager, Position
from syncward.connectors.shopify.records import MAX_PER_PAGE, WITHHELD, Records
from syncward.connectors.shopify.settings import ObjectSettings, ShopSettings
from syncward.connectors.shopify.shapes import has_shape, shape_of
from syncward.connectors.sources import DEFAULT_LOOKBACK_SECONDS
from syncward.core.clock import DAY, iso
from syncward.core.errors import ProviderError

SAMPLE_SIZE = 25
PAGES_SEARCHED = 4
PRODUCT_STATUSES = ("active", "archived", "draft", "unlisted")

_SCOPES = "{ currentAppInstallation { accessScopes { handle } } }"
_SCOPES_SHAPE = shape_of(["currentAppInstallation.accessScopes.handle"])


class Shop:
    def __init__(self, context: Context, connection: ShopSettings, sources: Sequence[ObjectSettings]) -> None:
        self.shopify = Shopify(context, connection)
        answer = self.shopify.ask(_SCOPES, lambda data: has_shape(data, _SCOPES_SHAPE))
        self.now = answer.at
        self.scopes = {found["handle"] for found in answer.data["currentAppInstallation"]["accessScopes"]}
        self.kinds = [kind for kind in KINDS.values() if kind.sorts_by_time and self.may_read(kind.name)]
        self.synced = {source.object for source in sources}
        stated = [source.lookback_seconds for source in sources] or [None]
        self.lookback_seconds = min(DEFAULT_LOOKBACK_SECONDS if seconds is None else seconds for seconds in stated)

    def may_read(self, name: str) -> bool:
        return bool(self.scopes & {f"read_{name}", f"write_{name}"})

    def records(self, kind: Kind) -> Records:
        return Records(self.shopify, kind, ["id"])

    @cached_property
    def latest(self) -> dict[str, list[Node]]:
        """By kind, the records that changed last. They are listed with no filter, which does not use the index."""
        latest = {}
        for kind in self.kinds:
            try:
                latest[kind.name] = self.records(replace(kind, filter="")).listed("latest", SAMPLE_SIZE).nodes
            except ProviderError as error:
                if not _is_denial(error):
                    raise
        return latest

    def samples(self, at_least: int) -> list[tuple[Kind, list[Node]]]:
        samples = [(KINDS[name], nodes) for name, nodes in self.latest.items() if len(nodes) >= at_least]
        if not samples:
            raise Untried("The app can read too few records.")
        return samples


def _is_denial(error: ProviderError) -> bool:
    return ENABLE_PROTECTED_DATA in error.message


def _ids(nodes: list[Node]) -> list[str]:
    return list(map(id_of, nodes))


probes = Probes[Shop]()


@probes.copes_without(
    f"Shopify still serves its API {API_VERSION}",
    "The queries are those that Syncward was built for.",
    "A newer version answered. Syncs go on with a warning, until a field that they read is removed. Update Syncward.",
)
def serves_version(shop: Shop) -> bool:
    return shop.shopify.version_served == API_VERSION


@probes.rests_on(
    "The app may read every field of the objects that it syncs",
    "Any field can be mapped.",
    f"Shopify withheld a field or an object. Check the app's scopes. {ENABLE_PROTECTED_DATA}",
)
def reads_every_field(shop: Shop) -> bool:
    if not all(map(shop.may_read, shop.synced)):
        return False
    kinds = [kind for kind in shop.kinds if kind.name in shop.synced] or shop.kinds
    nodes = []
    for kind in kinds:
        fields = [name for name, field in kind.fields.items() if not field.scope or shop.may_read(field.scope)]
        try:
            nodes += Records(shop.shopify, kind, fields).listed("latest", 1).nodes
        except ProviderError as error:
            if isinstance(error, NotRun) or _is_denial(error):
                return False
            raise
    if not nodes:
        raise Untried("The shop has no such records.")
    return not any(WITHHELD in node for node in nodes)


@probes.copes_without(
    "The app sees orders of any age",
    "Old orders are synced too.",
    "It lacks the scope read_all_orders. Orders older than 60 days are not synced, and are not taken as deleted.",
)
def sees_all_orders(shop: Shop) -> bool:
    if not shop.may_read("orders"):
        raise Untried("The app cannot read orders.")
    return "read_all_orders" in shop.scopes


@probes.rests_on(
    "Records can be listed in the order of their last change",
    "A run can stop and go on from a time.",
    "They came in another order. A run that is interrupted can miss records.",
)
def sorts_by_time(shop: Shop) -> bool:
    for kind, latest in shop.samples(at_least=2):
        earliest = shop.records(kind).listed("by_time", SAMPLE_SIZE).nodes
        for nodes in (earliest, latest[::-1]):
            # A record that has just changed may still be listed at its old place.
            times = [time for time in map(updated_at, nodes) if time < shop.now - shop.lookback_seconds]
            if times != sorted(times):
                return False
    return True


@probes.rests_on(
    "A cursor goes on with the very next record",
    "Paging misses nothing.",
    "The second page did not follow the first. Runs can miss records.",
)
def cursor_continues(shop: Shop) -> bool:
    for kind, _ in shop.samples(at_least=2):
        records = shop.records(kind)
        first = records.listed("by_time", 1)
        second = records.listed("by_time", 1, after=first.cursor).nodes if first.has_more else []
        if _ids(first.nodes + second) != _ids(records.listed("by_time", 2).nodes):
            return False
    return True


@probes.rests_on(
    "A search by time finds a change that is older than the look-back",
    "Each run finds what changed.",
    "The record was not found. Changes can wait for the next full scan. Try a longer `lookback_seconds`.",
)
def search_finds_changes(shop: Shop) -> bool:
    answers = []
    for kind, latest in shop.samples(at_least=1):
        settled = [node for node in latest if updated_at(node) < shop.now - shop.lookback_seconds]
        if settled:
            answers.append(_is_found_by_time(shop, kind, max(settled, key=updated_at)))
    if all(answer is None for answer in answers):
        raise Untried("Too many records have changed lately.")
    return False not in answers


def _is_found_by_time(shop: Shop, kind: Kind, node: Node) -> bool | None:
    """By the search that a run makes. None if that gives too many others, or the record has changed meanwhile."""
    records, moment = shop.records(kind), updated_at(node)
    pages = Pager(records, kind, shop.lookback_seconds).pages(Position(moment), moment, MAX_PER_PAGE)
    for listing, _ in islice(pages, PAGES_SEARCHED):
        if id_of(node) in _ids(listing.nodes):
            return True
        if not listing.has_more:
            times_now = [updated_at(found) for nodes in records.by_id([id_of(node)]) for found in nodes]
            return False if times_now == [moment] else None
    return None


@probes.copes_without(
    "A search by time leaves out other records",
    "A run reads little more than what changed.",
    "Shopify did not heed the filter. Every run reads the whole shop, and still sends only what changed.",
)
def search_narrows(shop: Shop) -> bool:
    in_the_future = [f"updated_at:>='{iso(shop.now + 3 * DAY)}'"]
    return not any(shop.records(kind).listed("by_time", 1, in_the_future).nodes for kind, _ in shop.samples(at_least=1))


@probes.rests_on(
    "One search lists products of every status",
    "Drafts and archived products are synced too.",
    "A product was left out. Such products are not synced, and can be taken as deleted.",
)
def lists_every_status(shop: Shop) -> bool:
    if "products" not in shop.latest:
        raise Untried("The app cannot read products.")
    kind = KINDS["products"]
    by_status = [shop.records(replace(kind, filter=f"status:{status}")) for status in PRODUCT_STATUSES]
    one_of_each = [node for records in by_status for node in records.listed("latest", 1).nodes]
    listing = shop.records(kind).listed("latest", MAX_PER_PAGE)
    reaches_back_to = updated_at(listing.nodes[-1]) if listing.has_more else 0
    expected = {id_of(node) for node in one_of_each if updated_at(node) > reaches_back_to}
    if not expected <= set(_ids(listing.nodes)):
        return False
    if len(expected) < 2:
        raise Untried("The latest products do not differ in status.")
    return True


@probes.rests_on(
    "A record can be read again by its id",
    "Failed records are retried, and deletions confirmed.",
    "A listed record was not found. A failed record can be taken as deleted.",
)
def finds_by_id(shop: Shop) -> bool:
    for kind, latest in shop.samples(at_least=1):
        found = [node for nodes in shop.records(kind).by_id(_ids(latest)) for node in nodes]
        if _ids(found) != _ids(latest):
            return False
    return True


@probes.copes_without(
    "Ids are numbers that a search can start from",
    "Any number of records can share one time of change.",
    "They are not. That matters only if over 25,000 records share one time of change: the run then stops and says so.",
)
def filters_by_id(shop: Shop) -> bool:
    for kind, _ in shop.samples(at_least=2):
        records = shop.records(kind)
        highest = _ids(records.listed("last_by_id", 1).nodes)
        if not all(record_id.isdecimal() for record_id in highest):
            return False
        if highest and _ids(records.listed("by_id", 1, [f"id:>={highest[0]}"]).nodes) != highest:
            return False
    return True


class ShopifySelfTest(SelfTest):
    def __init__(self, connection: ShopSettings, sources: Sequence[ObjectSettings]) -> None:
        self._connection = connection
        self._sources = sources

    def plan(self) -> list[str]:
        return ["Read some customers, products and orders in several ways.", "Write nothing, and show none of them."]

    def run(self, context: Context) -> Iterator[Finding]:
        shop = Shop(context, self._connection, self._sources)
        if not shop.kinds:
            raise refusal("The app has none of the scopes read_customers, read_products and read_orders. Add one.")
        for probe in probes:
            try:
                yield probe.finding(shop)
            except NotRun:
                yield probe.not_so("Shopify would not run the query.")
