import httpx
import pytest

from syncward.records.erasures import record_erasure
from tests.support.commerce import add_sync, allow_anonymous_orders, order
from tests.support.stored import everything_stored
from tests.support.world import crashing, customers

MIRA = "person1@example.com"


@pytest.fixture(autouse=True)
def sync(world):
    allow_anonymous_orders(world)
    return add_sync(world, "orders", order(1))


def synced(world, rows):
    world.export(rows, "orders.csv")
    return world.counts("orders")


def test_a_backfill_is_read_back_and_fires_no_automations(world):
    world.brevo.import_seconds = 20
    world.export([order(number) for number in range(1, 1201)], "orders.csv")
    summary = world.run("orders")
    assert (summary.counts.insert, summary.accepted, len(world.brevo.orders)) == (1200, 0, 1200)
    assert (len(world.writes), world.brevo.automations_fired) == (2, [])
    assert len(world.brevo.requests) < 30


def test_orders_that_a_listing_cannot_reach_are_reported_as_accepted(world):
    rows = [order(number) for number in range(1, 701)]
    synced(world, rows)
    rows[0]["status"] = rows[350]["status"] = "refunded"
    world.export(rows, "orders.csv")
    summary = world.run("orders")
    assert (summary.counts.update, summary.accepted) == (2, 1)
    assert world.brevo.orders["351"]["status"] == "refunded"


def test_an_order_creates_no_contact_and_names_its_buyer_once_there_is_one(world):
    assert synced(world, [order(1, email=MIRA)]) == {"insert": 1}
    assert not world.brevo.contacts
    world.clock.advance(86_400)
    with world.watching() as writes:
        assert world.counts("orders") == {"unchanged": 1}
    assert not writes
    world.export(customers(1))
    world.counts()
    world.clock.advance(86_400)
    assert world.counts("orders") == {"update": 1}
    assert world.brevo.orders["1"]["contact_id"] == world.contact(1).id
    assert not world.contact(1).email_blacklisted


def test_an_order_does_not_make_a_contact_mailable(world):
    contact = world.brevo.add_contact(MIRA, email_blacklisted=True)
    synced(world, [order(1, email=MIRA)])
    assert world.brevo.orders["1"]["contact_id"] == contact.id
    assert (contact.email_blacklisted, contact.list_ids) == (True, set())


def test_an_erased_person_does_not_come_back_through_an_order(world):
    record_erasure(world.table, world.services().runtime(None).digests.address(MIRA))
    assert synced(world, [order(1, email=MIRA.upper()), order(2)]) == {"insert": 1, "skipped": 1}
    assert MIRA not in str(world.brevo.requests)


@pytest.mark.parametrize("ending", ["returns", "crashes", "loses its reply", "runs out of time"])
def test_a_slow_older_batch_never_overwrites_a_newer_one(world, sync, ending):
    def lose_reply():
        raise httpx.ReadTimeout("lost")

    sync["lease_seconds"], world.brevo.import_seconds = 5, 200
    world.export([order(1, status="earlier", email=MIRA)], "orders.csv")
    world.brevo.add_contact(MIRA)
    if ending == "crashes":
        world.crash_at_write(1)
        crashing(world.run, "orders")
    else:
        if ending == "loses its reply":
            world.at_write(1, lose_reply)
        world.run("orders", seconds=20 if ending == "runs out of time" else 3600)
    assert not any(value in everything_stored(world.platform) for value in (b"earlier", b"example.com", b"2027-01-01"))
    world.clock.advance(6)
    world.brevo.import_seconds = 0
    synced(world, [order(1, status="newer", email=MIRA)])
    world.brevo.settle()
    assert world.brevo.orders["1"]["status"] == "newer"


def test_an_order_that_never_shows_up_fails_and_is_sent_again(world):
    world.at_write(1, lambda: world.brevo.jobs.clear())
    assert synced(world, [order(1)]) == {"failed": 1}
    assert world.counts("orders") == {"insert": 1}


def test_a_batch_that_was_refused_for_the_key_is_not_waited_for(world):
    world.brevo.fail("POST", "/orders", status=401)
    world.export([order(1)], "orders.csv")
    assert world.run("orders").outcome == "error"
    assert world.counts("orders", seconds=20) == {"insert": 1}


@pytest.mark.parametrize("lines", ["[]", "nonsense", "7", '[{"productId": 1}]', '[{"quantity": 1, "price": 1}]', "[1]"])
def test_bad_lines_fail_their_order_before_it_is_sent(world, lines):
    assert synced(world, [order(1, products=lines), order(2)]) == {"insert": 1, "failed": 1}
    assert world.status("orders")["failures"][0]["reason"] == "invalid_order_lines"
    assert len(world.writes) == 1


def test_billing_coupons_and_part_quantities_arrive(world, sync):
    sync["fields"] |= {"billing.city": {"value": "Lyon"}, "coupons": {"from": "codes", "split": ","}}
    synced(world, [order(1, codes="b,a", products='[{"productId": "7", "quantity": 0.5, "price": 19}]')])
    stored = world.brevo.orders["1"]
    assert (stored["billing"], stored["coupons"]) == ({"city": "Lyon"}, ["A", "B"])
    assert stored["products"] == [{"productId": "7", "quantityFloat": 0.5, "price": 19}]
