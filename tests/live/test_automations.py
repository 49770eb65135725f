"""What can make Brevo send a message goes once at most, and only for what is new."""

from dataclasses import replace

import pytest

from syncward.connectors.shopify.source import ShopifySource
from syncward.core.clock import DAY, HOUR, iso
from tests.cli.test_state import exported, imported, move_to_new_folder
from tests.support.shopify import add_people
from tests.support.world import crashing

MIRA = "person1@example.com"


@pytest.fixture
def mira(loop):
    [mira] = add_people(loop.shop, 1)
    loop.shop.add_order(MIRA, [loop.tea])
    loop.shop.add_checkout(mira, [loop.tea], age=700)
    loop.load()
    loop.hooks("install")
    assert (len(loop.brevo.orders), loop.brevo.automations_fired) == (1, [])
    return mira


def abandon_cart(loop, customer):
    cart = loop.shop.add_checkout(customer, [loop.tea])
    loop.world.clock.advance(900)
    return cart


def test_a_new_order_is_live_once_and_edits_resyncs_and_rebuilds_are_not(world, loop, mira):
    order = loop.shop.add_order(MIRA, [loop.tea])
    assert "1 record live" in " ".join(world.plan("orders")["warnings"])
    loop.deliver()
    assert loop.live_orders == [str(order)]
    world.clock.advance(60)
    loop.shop.edit(order, displayFinancialStatus="REFUNDED")
    loop.deliver()
    assert loop.brevo.orders[str(order)]["status"] == "refunded"
    for rebuild in (False, True):
        loop.brevo.orders.clear()
        world.control("resync", "orders", rebuild=rebuild)
        world.counts("orders")
    assert (loop.live_orders, len(loop.brevo.orders)) == ([str(order)], 2)


def test_without_the_setting_nothing_is_live_and_turning_it_on_sends_nothing_again(world, loop):
    add_people(loop.shop, 1)
    del loop.syncs["orders"]["destination"]["automations"]
    loop.load()
    loop.shop.add_order(MIRA, [loop.tea])
    loop.load("orders")
    loop.shop.add_order(MIRA, [loop.tea])
    loop.syncs["orders"]["destination"]["automations"] = True
    assert (world.counts("orders"), loop.live_orders) == ({"insert": 1, "unchanged": 1}, [])


def test_an_order_that_was_imported_is_a_day_late_or_is_there_already_is_historical(world, loop, mira):
    loop.shop.add_order(MIRA, [loop.tea], processedAt=iso(world.clock.now() - 300 * DAY))
    known = str(loop.shop.add_order(MIRA, [loop.tea]))
    now = iso(world.clock.now())
    loop.brevo.orders[known] = {
        "id": known,
        "createdAt": now,
        "updatedAt": now,
        "status": "x",
        "amount": 1,
        "products": [],
    }
    world.counts("orders")
    loop.shop.add_order(MIRA, [loop.tea])
    world.clock.advance(DAY + 60)
    world.counts("orders")
    assert (len(loop.brevo.orders), loop.live_orders) == (4, [])


@pytest.mark.parametrize("anonymous", [False, True])
def test_a_first_order_waits_for_its_buyer_and_then_goes_by_itself(world, loop, mira, anonymous):
    loop.brevo.takes_anonymous_orders = world.config["connections"]["brevo"]["anonymous_orders"] = anonymous
    order = loop.shop.add_order("new@example.com", [loop.tea])
    loop.deliver()
    assert (loop.live_orders, loop.brevo.contact("new@example.com")) == ([], None)
    loop.shop.add_customer("new@example.com")
    loop.deliver()
    assert loop.live_orders == [str(order)]
    assert not loop.brevo.contact("new@example.com").email_blacklisted


def test_a_buyer_who_appears_just_after_the_lookup_is_not_missed(world, loop, mira):
    order = loop.shop.add_order("new@example.com", [loop.tea])

    def appear(request, carry_out):
        response = carry_out()
        if "new@example.com" in request.url.path and not loop.brevo.contact("new@example.com"):
            loop.brevo.add_contact("new@example.com")
        return response

    world.on_request = appear
    loop.deliver()
    assert loop.live_orders == [str(order)]


def test_a_buyer_who_signs_up_in_brevo_is_found_by_the_next_run(world, loop, mira):
    order = loop.shop.add_order("new@example.com", [loop.tea])
    for _ in range(2):
        world.clock.advance(HOUR)
        assert world.counts("orders")["skipped"] == 1
    loop.brevo.add_contact("new@example.com")
    world.counts("orders")
    assert loop.live_orders == [str(order)]


def test_a_cart_is_started_once_and_ended_once(world, loop, mira):
    cart = abandon_cart(loop, mira)
    world.counts("carts")
    [event] = loop.brevo.events
    assert (event["event_name"], event["identifiers"]) == ("cart_updated", {"email_id": MIRA})
    assert (event["event_properties"]["total"], event["event_properties"]["items"][0]["name"]) == (10, "Tea")
    loop.shop.edit(cart, abandonedCheckoutUrl="https://shop.example/other")
    world.counts("carts")
    loop.shop.complete_checkout(cart)
    loop.deliver()
    for rebuild in (False, True):
        world.control("resync", "carts", rebuild=rebuild)
        world.counts("carts")
    assert (loop.events, world.status("carts")["health"]) == (["cart_updated", "order_completed"], "ok")


def test_a_cart_that_shopify_lists_late_is_not_missed(world, loop, mira):
    loop.shop.add_checkout(mira, [loop.tea])
    loop.shop.index_lag_seconds = HOUR
    for _ in range(3):
        world.clock.advance(HOUR / 2)
        world.counts("carts")
    assert loop.events == ["cart_updated"]


def test_a_cart_event_goes_only_to_a_subscriber_and_creates_nobody(world, loop, mira):
    loop.syncs["carts"]["filter"] = [{"field": "total", "op": "gt", "value": 1}]
    loop.load("carts")
    loop.brevo.add_contact("unasked@example.com")
    loop.brevo.unsubscribe(MIRA)
    unasked = loop.shop.add_customer("unasked@example.com", "NOT_SUBSCRIBED")
    for customer in (mira, unasked, loop.shop.add_customer("no.contact@example.com"), None):
        abandon_cart(loop, customer)
    assert world.run("carts").skipped_because == {"filtered": 2, "waits_for_contact": 2}
    assert (loop.events, len(loop.brevo.contacts)) == ([], 2)


@pytest.mark.parametrize("fault", ["reply lost", "500", "crash before", "crash after"])
@pytest.mark.parametrize(("sync", "path"), [("orders", "/orders/status"), ("carts", "/events")])
def test_one_in_doubt_is_reported_and_not_repeated_and_costs_no_other(world, loop, mira, sync, path, fault):
    for _ in range(3):
        loop.shop.add_order(MIRA, [loop.tea]) if sync == "orders" else abandon_cart(loop, mira)
    if fault.startswith("crash"):
        world.crash_at_write(1, after=fault == "crash after")
        crashing(world.run, sync)
    else:
        loop.brevo.fail("POST", path, lose_reply=fault == "reply lost")
        assert world.run(sync).outcome == "error"
    world.clock.advance(HOUR)
    assert world.run(sync).noticed == {"sent_in_doubt": 1}
    assert world.run(sync).noticed == {}
    world.work()
    assert len(loop.brevo.automations_fired) == (3 if fault in ("reply lost", "crash after") else 2)
    assert sum("cannot tell whether" in mail.get_body(("plain",)).get_content() for mail in world.mails()) == 1
    assert len(loop.brevo.orders) == (4 if sync == "orders" else 1)


@pytest.mark.parametrize("status", [400, 401, 429])
@pytest.mark.parametrize(("sync", "path"), [("orders", "/orders/status"), ("carts", "/events")])
def test_one_that_was_plainly_refused_keeps_its_one_live_send(world, loop, mira, sync, path, status):
    loop.shop.add_order(MIRA, [loop.tea]) if sync == "orders" else abandon_cart(loop, mira)
    loop.brevo.fail("POST", path, status=status)
    world.run(sync)
    assert (world.run(sync).noticed, len(loop.brevo.automations_fired)) == ({}, 1)


def test_events_from_a_file_are_sent_only_if_they_are_news(world, loop, mira):
    fields = {"email": "Email", "event_name": "What", "event_date": "When", "event_properties.seat": "Seat"}
    source = {"connection": "exports", "path": "visits.csv"}
    loop.syncs["visits"] = loop.syncs["carts"] | {"source": source, "key": "id", "fields": fields}

    def visit(number, age=0, name="visited"):
        return {"id": number, "Email": MIRA, "What": name, "When": iso(world.clock.now() - age), "Seat": number}

    rows = [visit(1, age=-HOUR)]
    world.export(rows, "visits.csv")
    world.counts("visits")
    world.export([*rows, visit(2), visit(3, age=HOUR), visit(4, name="not a name")], "visits.csv")
    assert world.counts("visits") == {"insert": 1, "unchanged": 1, "skipped": 1, "failed": 1}
    assert [event["event_properties"] for event in loop.brevo.events] == [{"seat": "2"}]


@pytest.mark.parametrize("name", ["carts", "orders"])
def test_an_agents_sync_that_can_send_messages_says_so_to_the_approver(world, loop, mira, name):
    proposal = world.call("syncs_propose", sync="mine", action="define", input={"definition": loop.syncs[name]})
    page = world.browser.get(world.link(proposal["proposal_id"])).text
    assert "can start automations" in page and "High risk" in page and loop.brevo.automations_fired == []


def test_a_cart_that_the_source_gives_twice_in_one_pass_is_sent_once(world, loop, mira, monkeypatch):
    for _ in range(30):
        loop.shop.add_checkout(mira, [loop.tea])
    world.clock.advance(900)
    read = ShopifySource.read

    def read_twice(*arguments):
        pages = list(read(*arguments))
        yield from (replace(page, bookmark=None) for page in pages)
        yield from pages

    monkeypatch.setattr(ShopifySource, "read", read_twice)
    world.run("carts")
    assert len(loop.events) == 30


def test_a_cart_that_was_sent_after_an_export_is_not_sent_again_after_its_import(world, loop, mira):
    content = exported(world)
    cart = abandon_cart(loop, mira)
    world.run("carts")
    move_to_new_folder(world)
    imported(world, content)
    world.control("resume", "carts")
    world.clock.advance(60)
    loop.shop.edit(cart, abandonedCheckoutUrl="https://shop.example/edited")
    world.clock.advance(900)
    world.run("carts")
    assert loop.events == ["cart_updated"]
