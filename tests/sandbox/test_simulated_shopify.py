"""The simulator has the faults that the connector is tested against."""

import httpx
import pytest

from syncward.sandbox.shopify import ShopifySimulator
from tests.support.clock import VirtualClock


@pytest.fixture
def clock():
    return VirtualClock()


@pytest.fixture
def shopify(clock):
    clock.advance(2.5 * 3600)  # 10:30 UTC.
    return ShopifySimulator(now=clock.now)


def ask(shopify, query):
    url, headers = "https://shop.test/admin/api/2026-07/graphql.json", {"x-shopify-access-token": "sandbox-key"}
    response = shopify.handle(httpx.Request("POST", url, headers=headers, json={"query": query}))
    assert response.status_code == 200
    return response.json()


def count(shopify, kind, search=""):
    return len(ask(shopify, f'{{ {kind}(first: 9, query: "{search}") {{ nodes {{ id }} }} }}')["data"][kind]["nodes"])


@pytest.mark.parametrize(
    ("kind", "search", "found"),
    [
        ("orders", "updated_at:<='2027-01-15T11:00:00Z'", 1),
        ("orders", "updated_at:<=2027-01-15T11:00:00Z", 0),
        ("orders", "updated_at:>'2027-01-15T10:30:00Z'", 1),
        ("orders", "updated_at:>='2027-01-15T10:30:01Z'", 0),
        ("customers", "updated_at:>='2027-01-15T23:00:00Z'", 1),
        ("customers", "updated_at:>='2027-01-16T00:00:00Z'", 0),
        ("customers", "unknown:1", 1),
        ("products", "", 0),
        ("products", "status:active,draft", 1),
    ],
)
def test_filters_are_as_loose_as_reported(shopify, kind, search, found):
    shopify.add_customer(None)
    shopify.add_order(None, [shopify.add_product("Tea", status="DRAFT")])
    assert count(shopify, kind, search) == found


def test_only_a_filter_depends_on_the_index(shopify, clock):
    shopify.index_lag_seconds = 10
    shopify.add_customer(None)
    assert (count(shopify, "customers", "id:>=1"), count(shopify, "customers")) == (0, 1)
    clock.advance(10)
    assert count(shopify, "customers", "id:>=1") == 1


def test_refusals_arrive_as_http_200(shopify):
    def code(query):
        return ask(shopify, query)["errors"][0].get("extensions", {}).get("code")

    assert code("{ customers(first: 1) { nodes { invented } } }") is None
    assert code("{ orders(first: 250) { nodes { lineItems(first: 9) { nodes { sku } } } } }") == "MAX_COST_EXCEEDED"
    shopify.scopes.clear()
    assert code("{ orders(first: 1) { nodes { id } } }") == "ACCESS_DENIED"
    shopify.bucket.spend(shopify.bucket.size)
    assert code("{ orders(first: 1) { nodes { id } } }") == "THROTTLED"


def test_paging_ends_at_the_limit(shopify):
    shopify.paging_limit = 3
    for _ in range(5):
        shopify.add_customer(None)
    cursor = ask(shopify, "{ customers(first: 2) { pageInfo { endCursor } } }")["data"]["customers"]["pageInfo"]
    assert "errors" in ask(shopify, f'{{ customers(first: 2, after: "{cursor["endCursor"]}") {{ nodes {{ id }} }} }}')
