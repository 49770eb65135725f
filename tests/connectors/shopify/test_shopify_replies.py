"""Which shop answers, and whether its answer is whole."""

import httpx
import pytest

from syncward.core.clock import Budget
from syncward.sync.open_sync import OpenSync
from tests.support.shopify import add_people
from tests.support.world import refusal_of


def source_of(world):
    services = world.services()
    return OpenSync(services.runtime(Budget(world.clock)), services.syncs.get("customers")).source


def test_identity_is_the_shops_id_and_costs_no_request_of_its_own(world, shopify):
    source = source_of(world)
    first = source.identity()
    start = source.begin("customers", None, None)
    assert len(shopify.requests) == 1
    world.clock.advance(60)
    assert source.begin("customers", None, None).until == start.until + 60
    shopify.shop_id = 2
    assert source_of(world).identity() not in ("", first)


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"{}",
        b'{"data": {"nod',
        b'{"data": {"other": 1}}',
        b'{"data": {"nodes": []}}',
        b'{"data": {"nodes": [{}]}}',
    ],
)
def test_an_empty_or_cut_reply_never_says_that_a_customer_is_gone(world, shopify, content):
    world.on_request = lambda request, carry_out: httpx.Response(200, content=content)
    source = source_of(world)
    assert refusal_of(list, source.fetch("customers", ["1001"])).reason == "no_answer"
    assert refusal_of(list, source.everything("customers")).reason == "no_answer"


@pytest.mark.parametrize(
    "spoil",
    [
        lambda listing: listing["nodes"][0].pop("defaultEmailAddress"),
        lambda listing: listing["pageInfo"].update(hasNextPage=None),
        lambda listing: listing.update(nodes=None),
    ],
)
def test_a_listing_that_lacks_what_was_selected_is_an_error(world, shopify, spoil):
    def spoilt(request):
        reply = shopify.handle(request).json()
        if "customers" in reply["data"]:
            spoil(reply["data"]["customers"])
        return httpx.Response(200, json=reply)

    add_people(shopify, 1)
    world.hosts["shop.test"] = spoilt
    assert refusal_of(list, source_of(world).everything("customers")).reason == "no_answer"
