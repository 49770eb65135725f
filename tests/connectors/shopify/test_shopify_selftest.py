"""Shopify's self-test notices the other side of each assumption."""

import pytest

from tests.support.selftest import named, noticed, self_test
from tests.support.shopify import DAY

SCOPES = {"read_customers", "read_products", "read_orders"}

OTHER_SIDES = [
    ("serves_version", "oldest_version", "2027-01", "differs"),
    ("reads_every_field", "protected_data_level", 1, "mismatch"),
    ("reads_every_field", "protected_data_level", 0, "mismatch"),
    ("reads_every_field", "scopes", {"read_products", "read_orders", "read_all_orders"}, "mismatch"),
    ("sees_all_orders", "scopes", SCOPES, "differs"),
    ("sorts_by_time", "sorts_by_time", False, "mismatch"),
    ("cursor_continues", "skipped_by_cursor", 1, "mismatch"),
    ("search_finds_changes", "index_lag_seconds", 2 * DAY, "mismatch"),
    ("search_narrows", "filters_by_time", False, "differs"),
    ("lists_every_status", "takes_several_statuses", False, "mismatch"),
    ("finds_by_id", "finds_by_id", False, "mismatch"),
    ("filters_by_id", "filters_by_id", False, "differs"),
]


def stock(world, shopify):
    shopify.scopes = SCOPES | {"read_all_orders"}
    for age, status in ((1, "ACTIVE"), (3, "DRAFT"), (4, "ACTIVE"), (5, "ARCHIVED"), (6, "ACTIVE")):
        product = shopify.add_product(f"Tea {age}", status=status, age=(age + 3) * DAY)
        shopify.add_customer(f"person{age}@example.com", firstName="Mira", age=(age + 3) * DAY)
        shopify.add_order(f"person{age}@example.com", [product], age=(age + 3) * DAY)
    shopify.edit(next(iter(shopify.records["products"])))
    world.clock.advance(DAY)


@pytest.mark.parametrize("by_day", [True, False])
def test_all_holds_whichever_way_customers_are_filtered_and_it_only_reads(world, shopify, by_day):
    stock(world, shopify)
    shopify.customers_by_day = by_day
    report = self_test(world, "shop")
    assert (named(report), report.exit_code) == ({}, 0)
    assert {finding.name for finding in report.findings} == {name for name, *_ in OTHER_SIDES}
    assert not any("mutation" in request["query"] for request in shopify.requests)
    assert not world.brevo.requests


@pytest.mark.parametrize(("name", "switch", "value", "result"), OTHER_SIDES)
def test_the_other_side_of_each_assumption_is_noticed(world, shopify, name, switch, value, result):
    stock(world, shopify)
    setattr(shopify, switch, value)
    report = self_test(world, "shop")
    assert noticed(report) == {name: result}
    assert report.exit_code == (3 if result == "mismatch" else 0)


def test_ids_that_are_text_cost_only_the_search_by_id(world, shopify):
    shopify.id_style = "text"
    stock(world, shopify)
    assert named(self_test(world, "shop")) == {"filters_by_id": "differs"}


def test_an_empty_shop_proves_nothing_about_its_records(world, shopify):
    assert named(self_test(world, "shop"), "holds", "mismatch") == {"serves_version": "holds"}
