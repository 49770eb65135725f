"""Opaque ids, cursors that Shopify refuses, and pages that are too large."""

import httpx
import pytest

from syncward.connectors.shopify import source as shopify_source
from syncward.core.bookmarks import Bookmark
from syncward.core.clock import Budget
from syncward.sync.open_sync import OpenSync
from tests.support.shopify import DAY, add_people
from tests.support.world import refusal_of


@pytest.fixture(autouse=True)
def small_pages(monkeypatch):
    monkeypatch.setattr(shopify_source, "MAX_PER_PAGE", 4)


def opened(world):
    services = world.services()
    return OpenSync(services.runtime(Budget(world.clock)), services.syncs.get("customers")).source


def keys_in(pages):
    return {key for page in pages for key in page.locators}


def a_page_at_a_time(read, bookmark, between=lambda: None):
    pages = []
    while not (bookmark and bookmark.done):
        reading = read(bookmark)
        for page in reading:  # A slice stores what it has, and goes on while that has not changed.
            pages.append(page)
            if page.bookmark != bookmark:
                break
        bookmark = Bookmark.model_validate_json(page.bookmark.model_dump_json())
        between()
        assert len(pages) < 100
    return pages


@pytest.mark.parametrize(("id_style", "days_apart"), [("text", 1), ("long", 0), ("random", 0)])
def test_both_readings_get_past_the_limit_on_paging_however_they_are_cut(world, shopify, id_style, days_apart):
    shopify.id_style, shopify.paging_limit, shopify.filters_by_id = id_style, 12, not days_apart
    keys = {str(shopify.add_customer(None, age=(1 + days_apart * number) * DAY)) for number in range(30)}
    start = opened(world).begin("customers", None, None)
    assert keys_in(a_page_at_a_time(lambda after: opened(world).read("customers", after, 4), start)) == keys
    assert keys_in(a_page_at_a_time(lambda after: opened(world).everything("customers", after), None)) == keys


def test_ids_that_a_filter_would_leave_out_stop_a_complete_read(world, shopify):
    shopify.paging_limit = 8
    add_people(shopify, 10)
    shopify.id_style = "text"
    add_people(shopify, 1)
    assert "order asked for" in refusal_of(list, opened(world).everything("customers")).message


def test_a_cursor_that_has_expired_costs_no_record(world, shopify):
    keys = set(map(str, add_people(shopify, 10)))
    first = next(opened(world).everything("customers"))
    refusals = [httpx.Response(200, json={"errors": [{"message": "Invalid cursor"}]})]
    world.hosts["shop.test"] = lambda request: refusals.pop() if refusals else shopify.handle(request)
    assert keys_in([first, *opened(world).everything("customers", first.bookmark)]) == keys


def test_a_complete_read_misses_no_record_that_is_edited_and_hidden_from_the_index(world, shopify):
    shopify.paging_limit, shopify.index_lag_seconds = 12, 300
    ids = [shopify.add_customer(None, age=(30 - number) * DAY) for number in range(20)]
    unedited = ids[10:]

    def edit():
        world.clock.advance(100)
        if unedited:
            shopify.edit(unedited.pop())

    pages = a_page_at_a_time(lambda after: opened(world).everything("customers", after), None, edit)
    assert keys_in(pages) == set(map(str, ids))


@pytest.mark.parametrize("filters_by_id", [True, False])
def test_a_bookmark_of_format_1_is_an_id(world, shopify, filters_by_id):
    shopify.filters_by_id = filters_by_id
    keys = list(map(str, sorted(add_people(shopify, 9))))
    start = Bookmark(until=world.clock.now(), after=[keys[2]])
    assert keys_in(opened(world).read("customers", start, 2)) == set(keys[3:] if filters_by_id else keys)


@pytest.mark.parametrize("id_style", ["random", "long", "text"])
def test_every_id_is_the_end_of_the_global_id(world, shopify, endpoint, id_style):
    shopify.id_style = id_style
    (customer,) = add_people(shopify, 1)
    product = shopify.add_product("Tea", ["1.00"] * 6)
    order = shopify.add_order(None, [product], customer=shopify.record(customer))
    world.counts("orders")
    world.counts("products")
    sent, variants = endpoint.records[str(order)], endpoint.records[str(product)]["variants"]
    assert (sent["customerId"], sent["lineItems"][0]["productId"]) == (str(customer), str(product))
    assert [variant["id"] for variant in variants] == [str(one["key"]) for one in shopify.record(product)["variants"]]


def test_what_cannot_be_an_id_costs_no_other_record(world, shopify):
    first, second = map(str, add_people(shopify, 2))
    pages = opened(world).fetch("customers", [second, "no id", first])
    assert [key for page in pages for key in page.locators] == [second, first]


def test_a_page_of_wide_records_is_short(world, shopify):
    keys = {str(shopify.add_customer(None, firstName="x" * 180_000)) for _ in range(30)}
    source = opened(world)
    for reading in (source.read("customers", source.begin("customers", None, None), 250), source.fetch("", list(keys))):
        pages = list(reading)
        assert keys_in(pages) == keys
        assert max(len(page.rows) for page in pages) <= 22


def test_the_last_change_costs_a_request_only_if_the_pass_did_not_show_it(world, shopify):
    assert opened(world).changed_at() is None
    add_people(shopify, 5, age=9 * DAY)
    add_people(shopify, 1, age=5 * DAY)
    for floor, requests in ((None, 0), (world.clock.now(), 1)):
        source = opened(world)
        list(source.read("customers", source.begin("customers", None, floor), 4))
        shopify.requests.clear()
        assert (source.changed_at(), len(shopify.requests)) == (world.clock.now() - 5 * DAY, requests)
