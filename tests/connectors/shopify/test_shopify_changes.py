"""No change in a shop is missed, and nothing else is sent."""

import random
from itertools import pairwise

import httpx
import pytest

from syncward.connectors.shopify import source
from tests.support.commerce import allow_anonymous_orders
from tests.support.shopify import DAY, add_people
from tests.support.world import nonzero


def names_in(shopify):
    return {str(key): record.get("firstName") for key, record in shopify.records["customers"].items()}


@pytest.mark.parametrize("by_day", [True, False])
def test_a_shop_edited_all_through_several_runs_ends_equal_and_an_idle_run_writes_nothing(world, shopify, by_day):
    shopify.customers_by_day, shopify.index_lag_seconds = by_day, 8
    world.sync["batch_size"] = 10
    ids, chance = add_people(shopify, 40), random.Random(6)

    def edit(request, carry_out):
        if request.url.host == "shop.test":
            world.clock.advance(chance.choice([0, 0, 3]))
            shopify.edit(chance.choice(ids), firstName=f"Edit{chance.random()}")
            ids.extend(add_people(shopify, chance.random() < 0.3, age=0))
        return carry_out()

    world.on_request = edit
    for limit in (15, None, 2, None, None):
        assert world.run(limit=limit).outcome != "error"
        world.clock.advance(chance.choice([1, 5 * 3600]))
    world.on_request = None
    world.clock.advance(8)
    world.counts()
    stored = {contact.email: contact.attributes["FIRSTNAME"] for contact in world.brevo.contacts.values()}
    records = shopify.records["customers"].values()
    assert stored == {record["defaultEmailAddress"]["emailAddress"]: record["firstName"] for record in records}
    with world.watching() as writes:
        world.counts()
    assert not writes


def test_an_order_changed_earlier_on_the_day_of_the_upper_bound_is_read(world, shopify, endpoint):
    world.clock.advance(3 * 3600)
    product = shopify.add_product("Tea")
    world.counts("orders")
    order = shopify.add_order(None, [product])
    world.clock.advance(1800)
    assert world.counts("orders") == {"insert": 1}
    assert endpoint.records.keys() == {str(order)}


@pytest.mark.parametrize("hour", range(0, 24, 3))
def test_a_filter_that_works_by_the_shops_day_misses_no_customer_and_brings_no_old_one(world, shopify, endpoint, hour):
    world.clock.advance(hour * 3600)
    changed, _ = add_people(shopify, 2, age=3600)
    world.counts()
    shopify.edit(changed, firstName="New")
    world.clock.advance(60)
    assert world.counts() == {"update": 1}


def test_a_throttled_page_is_asked_for_again_after_the_wait_that_shopify_names(world, shopify, endpoint):
    add_people(shopify, 500)
    assert world.counts() == {"insert": 500}
    asked = [request["variables"] for request in shopify.requests]
    repeats = sum(this == following for this, following in pairwise(asked))
    assert repeats == shopify.throttled > 0
    assert shopify.throttled < len(asked) / 2


def test_throttling_past_the_budget_is_not_taken_for_the_end(world, shopify, endpoint):
    add_people(shopify, 500)
    shopify.bucket.restored_per_second = 1
    summary = world.run(seconds=60)
    assert summary.outcome == "unfinished" and summary.waits_until > world.clock.now()
    shopify.bucket.restored_per_second = 100
    world.counts()
    assert endpoint.column("firstName") == names_in(shopify)


def test_a_resumed_run_loses_no_record_that_changed_in_between(world, shopify, endpoint):
    world.sync["batch_size"] = 4
    ids = add_people(shopify, 12)
    assert world.run(limit=8).outcome == "unfinished"
    world.clock.advance(3600)
    shopify.edit(ids[6], firstName="Seven")
    world.clock.advance(3600)
    assert world.counts() == {"insert": 4, "update": 1}


def test_more_records_on_one_timestamp_than_a_run_takes_all_arrive(world, shopify, endpoint):
    world.config["syncs"]["products"]["batch_size"] = 2
    world.counts("products")
    for number in range(5):
        shopify.add_product(f"Tea {number}")
    for _ in range(3):
        world.run("products", limit=2)
    assert len(endpoint.received) == len(endpoint.records) == 5


def test_a_pass_goes_beyond_the_limit_on_paging(world, shopify, endpoint):
    shopify.paging_limit, world.sync["batch_size"] = 20, 10
    add_people(shopify, 45)
    assert world.counts() == {"insert": 45}


def test_touching_every_customer_sends_nothing(world, shopify):
    ids = add_people(shopify, 30)
    world.counts()
    for customer in ids:
        shopify.edit(customer)
    with world.watching() as writes:
        assert world.counts() == {"unchanged": 30}
    assert not writes


@pytest.mark.parametrize(("lag", "wait"), [(300, 300), (3 * 3600, DAY)])
def test_a_change_that_the_index_shows_late_arrives(world, shopify, endpoint, lag, wait):
    shopify.index_lag_seconds = lag
    shopify.add_product("Tea")
    world.clock.advance(lag - 1)
    assert world.counts("products") == {}
    world.clock.advance(wait)
    assert world.counts("products") == {"insert": 1}


def test_a_pass_is_bounded_by_shopifys_clock(world, shopify, endpoint):
    shopify.now = lambda: world.clock.now() - 3600
    world.counts("products")
    shopify.add_product("Tea")
    assert world.counts("products") == {"insert": 1}


def test_a_plan_applies_while_other_records_keep_changing(world, shopify):
    ids = add_people(shopify, 120)
    plan = world.plan()
    world.clock.advance(5)
    shopify.edit(ids[3], firstName="Changed")

    def keep_selling(request, carry_out):
        if request.url.host == "shop.test":
            add_people(shopify, 10, age=0)
        return carry_out()

    world.on_request = keep_selling
    assert nonzero(world.call("syncs_apply", plan_id=plan["plan_id"])["counts"]) == {"insert": 119}
    world.on_request = None
    world.counts()
    assert len(world.brevo.contacts) == len(shopify.records["customers"]) > 130


def test_a_plan_that_time_cut_short_applies_although_a_record_has_left_its_window(world, shopify, endpoint):
    ids = add_people(shopify, 400)

    def slowly(request, carry_out):
        world.clock.advance(7)
        return carry_out()

    world.on_request = slowly
    plan = world.plan()
    world.on_request = None
    assert plan["counts"]["insert"] < 300
    shopify.edit(ids[0], firstName="Changed")
    assert world.call("syncs_apply", plan_id=plan["plan_id"])["status"] == "applied"
    world.counts()
    assert endpoint.column("firstName") == names_in(shopify)


def test_a_first_run_from_now_that_fails_misses_nothing_and_its_full_scan_does_not_backfill(world, shopify):
    world.sync["start"] = "now"
    add_people(shopify, 3, age=60)
    world.clock.advance(0.5)
    world.hosts["shop.test"] = lambda request: httpx.Response(503)
    began = world.clock.now()
    assert world.run().outcome == "error"
    add_people(shopify, 1, age=world.clock.now() - began)  # In the very second that the run began.
    world.hosts["shop.test"] = shopify.handle
    world.clock.advance(3 * 3600)
    assert world.counts() == {"insert": 1}
    world.clock.advance(DAY)
    assert world.counts() == {"unchanged": 1}
    assert world.emails_in_brevo() == {"person4@example.com"}


def test_the_full_scan_finds_deleted_and_merged_customers(world, shopify):
    world.sync["on_missing"] = "delete"
    ids = add_people(shopify, 30)
    world.counts()
    shopify.delete(ids[0])
    shopify.merge(lost=ids[1], survivor=shopify.add_customer(None, firstName="Survivor"))
    world.clock.advance(DAY)
    world.counts()
    assert world.contact(1) is None
    assert world.contact(2).attributes["FIRSTNAME"] == "Survivor"
    assert (len(world.brevo.contacts), world.status()["failed"]) == (29, 0)


def test_a_customer_that_the_index_lacks_is_not_taken_as_deleted(world, shopify):
    world.sync |= {"on_missing": "delete", "start": "2026-01-15T00:00:00Z"}  # With a start, a scan has a filter.
    ids = add_people(shopify, 30)
    world.counts()
    world.clock.advance(DAY)
    shopify.index_lag_seconds = 300
    shopify.edit(ids[0])
    assert world.counts() == {"unchanged": 29}
    assert world.contact(1)


def test_no_deletion_is_decided_while_too_many_records_have_just_changed(world, shopify, monkeypatch):
    monkeypatch.setattr(source, "PAGING_LIMIT", 250)
    world.sync |= {"on_missing": "delete", "filter": [{"field": "firstName", "value": "Name1"}]}
    add_people(shopify, 260, age=0)
    assert "deletions cannot be told" in world.run().error


def test_old_orders_are_said_to_be_hidden_and_are_never_taken_as_deleted(world, shopify):
    allow_anonymous_orders(world)
    product = shopify.add_product("Tea")
    shopify.add_order(None, [product], age=90 * DAY)
    shopify.add_order(None, [product], age=10 * DAY)
    world.config["syncs"]["orders"]["start"] = "2026-01-15T00:00:00Z"
    plan = world.plan("orders")
    assert plan["counts"]["insert"] == 1
    assert "read_all_orders" in plan["warnings"][0]
    world.counts("orders")
    world.clock.advance(60 * DAY)
    assert (world.counts("orders"), len(world.brevo.orders)) == ({}, 1)
    shopify.scopes.add("read_all_orders")
    world.clock.advance(DAY)
    summary = world.run("orders")
    assert (summary.counts.insert, summary.warnings) == (1, [])
    world.sync |= {"source": {"connection": "shop", "object": "orders"}, "on_missing": "delete"}
    assert "would look deleted" in world.refusal("syncs_dryRun", sync="customers").message
