"""Where Brevo's documents leave room, the simulator takes the inconvenient side, and the connector copes."""

import pytest

from syncward.core.clock import DAY
from tests.support.commerce import add_sync, allow_anonymous_orders, order, product
from tests.support.stored import stored_rows
from tests.support.world import customer, customers


def orders_of(world, buyers):
    add_sync(world, "orders", order(1))
    world.export([order(number, email=f"person{number}@example.com") for number in buyers], "orders.csv")


def hourly_requests(world):
    return sum(not request.path.startswith("/contacts") for request in world.brevo.requests)


def test_an_order_is_held_back_until_its_buyer_is_a_contact(world):
    orders_of(world, range(1, 201))
    world.brevo.add_contact("person1@example.com")
    plan = world.plan("orders")
    assert (plan["counts"]["insert"], plan["skipped_because"]) == (1, {"waits_for_contact": 199})
    summary = world.run("orders")
    assert (summary.counts.insert, summary.skipped_because) == (1, {"waits_for_contact": 199})
    assert (list(world.brevo.orders), len(world.brevo.contacts), len(world.writes)) == (["1"], 1, 1)

    spent = hourly_requests(world)
    world.clock.advance(DAY)
    assert world.counts("orders") == {"unchanged": 1, "skipped": 199}
    assert hourly_requests(world) == spent < 10

    world.export(customers(200))
    world.counts()
    world.clock.advance(DAY)
    assert world.counts("orders") == {"unchanged": 1, "insert": 199}
    assert world.brevo.orders["200"]["contact_id"] == world.contact(200).id


def test_a_change_to_an_order_whose_buyer_has_gone_is_sent_once_they_are_back(world):
    orders_of(world, [1])
    world.brevo.add_contact("person1@example.com")
    world.counts("orders")
    world.brevo.remove_contact("person1@example.com")
    world.export([order(1, email="person1@example.com", status="refunded"), order(2)], "orders.csv")
    assert world.counts("orders") == {"skipped": 2}
    world.brevo.add_contact("person1@example.com")
    world.clock.advance(DAY)
    assert world.counts("orders") == {"update": 1, "skipped": 1}
    assert world.brevo.orders["1"]["status"] == "refunded"


def test_a_refused_batch_of_orders_is_not_halved_down_to_every_order(world):
    allow_anonymous_orders(world)
    world.brevo.takes_anonymous_orders = False
    orders_of(world, range(1, 201))
    summary = world.run("orders")
    assert summary.counts.insert == 0 and len(world.writes) < 30
    assert "batch_refused" in {failure["reason"] for failure in world.status("orders")["failures"]}


@pytest.mark.parametrize("filters_by_ids", [False, True])
def test_contacts_are_found_by_id_whether_or_not_brevo_heeds_the_filter(world, filters_by_ids):
    world.brevo.filters_by_ids = filters_by_ids
    world.export(customers(60))
    assert world.counts() == {"insert": 60}
    world.export([customer(number, City="Nice") for number in range(1, 61)])
    before = len(world.brevo.requests)
    assert world.counts() == {"update": 60}
    assert sum(request.method == "GET" for request in world.brevo.requests[before:]) < 60


def test_an_account_without_ecommerce_is_told_to_activate_it(world):
    world.brevo.ecommerce = False
    add_sync(world, "products", product(1))
    world.export([product(1)], "products.csv")
    error = world.run("products").error
    assert "eCommerce" in error and "key" not in error


def test_the_limit_of_one_endpoint_is_not_taken_for_the_others(world):
    for _ in range(3):
        world.call("brevo_read", action="senders.list")
    began = world.clock.now()
    for _ in range(10):
        world.call("brevo_read", action="senders.list")
        world.call("brevo_read", action="campaigns.list")
    assert world.clock.now() - began < 15


def test_the_name_of_an_endpoints_limit_holds_no_identifier(world):
    world.refusal("brevo_read", action="campaigns.get", input={"campaignId": 4711})
    assert [key for _, key in stored_rows(world.platform)] == ["brevo/GET /emailCampaigns/*"]
