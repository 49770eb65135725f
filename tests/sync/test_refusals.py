"""What the destination refuses is tried less and less often, and holds up nothing else."""

import httpx
import pytest

from syncward.core.clock import DAY, HOUR, MINUTE
from tests.support.endpoint import Endpoint
from tests.support.shopify import add_people, open_shop
from tests.support.world import customer, customers


def refuse(world, rows):
    world.brevo.refused_addresses.update(row["Email"] for row in rows)


def writes_in_run(world, **options):
    with world.watching() as writes:
        world.run(**options)
    return len(writes)


def test_a_refused_record_is_tried_at_the_next_run_and_then_after_waits_that_double_to_a_day(each_world):
    world = each_world
    world.sync["full_scan_hours"] = 10_000
    refuse(world, [customer(2)])
    world.export(customers(2))
    world.run()
    assert writes_in_run(world) == 1
    for wait in (5 * MINUTE, 10 * MINUTE, 20 * MINUTE):
        world.clock.advance(wait - 30)
        world.export(customers(2))
        assert writes_in_run(world) == 0
        assert (world.status()["health"], world.status()["runs"][0]["counts"]["failed"]) == ("held", 1)
        world.clock.advance(30)
        assert writes_in_run(world) == 1
    assert "wait until" in world.status()["next"]
    for _ in range(8):
        world.run(retry=True)
    assert world.cursor().retry_at == pytest.approx(world.clock.now() + DAY, abs=5)


@pytest.mark.parametrize("how", ["changed", "retry", "tool"])
def test_a_refused_record_does_not_wait_once_it_changes_or_someone_asks(world, how):
    refuse(world, [customer(2)])
    world.export(customers(2))
    world.run()
    world.run()
    world.brevo.refused_addresses.clear()
    if how == "changed":
        world.export([customer(1), customer(2, City="Nice")])
    if how == "tool":
        world.call("syncs_run", sync="customers", retry=True)
        world.work()
    else:
        world.run(retry=how == "retry")
    assert (bool(world.contact(2)), world.status()["health"]) == (True, "ok")


def test_a_refused_opt_out_is_tried_at_every_run(world):
    world.export(customers(2))
    world.run()
    world.export([customer(1), customer(2, Consent="withdrawn")])
    world.brevo.fail("PUT", "/contacts/", status=400, times=3)
    for _ in range(4):
        world.run()
    assert world.contact(2).email_blacklisted


def test_a_withdrawal_behind_many_refused_rows_arrives_though_each_slice_has_a_new_export(world):
    world.export([customer(0)])
    world.run()
    refused = customers(900)
    refuse(world, refused)
    outcomes = []
    while "complete" not in outcomes and len(outcomes) < 10:
        world.export([*refused, customer(0, Consent="withdrawn")])
        outcomes.append(world.run(seconds=40).outcome)
    assert set(outcomes) == {"unfinished", "complete"}
    assert world.contact(0).email_blacklisted
    assert world.status()["failed"] == 900
    assert len(world.writes) < 1000


@pytest.fixture
def endpoint(world):
    del world.sync["consent"]
    world.sync |= {"destination": {"connection": "hook"}, "fields": {"id": "id", "name": "Name"}}
    return Endpoint(world)


def answer(world, status_for):
    bodies = []

    def on_request(request, carry_out):
        bodies.append(request.content)
        return httpx.Response(status_for(request.content))

    world.on_request = on_request
    return bodies


@pytest.mark.parametrize("on_failure", ["hold", "set_aside"])
def test_an_endpoint_that_refuses_everything_stops_the_run_within_a_hundred_requests(world, endpoint, on_failure):
    world.sync["on_failure"] = on_failure
    world.export(customers(2000))
    bodies = answer(world, lambda body: 400)
    assert world.run().error_code == "provider_error"
    assert len(bodies) <= 100
    assert world.status()["health"] == "failed" and "took none" in world.status()["next"]
    bodies.clear()
    world.run()
    assert len(bodies) <= 100 and not any(b'"id":"1"' in body for body in bodies)
    world.on_request = None
    world.run(retry=True)
    status = world.status()
    assert (status["health"], status["failed"], status["set_aside"]) == ("ok", 0, 0)


@pytest.mark.parametrize("by", ["run", "plan"])
def test_refused_rows_at_the_top_do_not_pass_for_a_broken_connection(world, endpoint, by):
    world.export([row | {"Name": "Bad"} for row in customers(50)] + customers(50, start=51))
    answer(world, lambda body: 400 if b"Bad" in body else 204)
    if by == "run":
        world.run()
    else:
        world.call("syncs_apply", plan_id=world.plan()["plan_id"])
        world.work()
    status = world.status()
    assert (status["runs"][0]["outcome"], status["failed"], status["health"]) == ("complete", 50, "held")


def test_an_import_that_stays_queued_is_reported_and_holds_up_no_withdrawal(world):
    world.export([customer(0)])
    world.run()
    world.brevo.import_seconds = 30 * HOUR
    world.export(customers(151, start=0))
    world.call("syncs_run", sync="customers")
    world.work(seconds=870)
    world.export([customer(0, Consent="withdrawn"), customer(1, Consent="withdrawn"), *customers(149, start=2)])
    world.tick(seconds=870)
    assert world.contact(0).email_blacklisted
    for _ in range(10):
        world.tick(seconds=870)
    assert world.status()["health"] == "failed" and "two hours" in world.status()["next"]
    assert [mail["subject"] for mail in world.mails() if "has failed" in mail["subject"]]
    world.tick(after=30 * HOUR)
    assert (world.status()["health"], len(world.brevo.contacts)) == ("ok", 151)
    assert world.contact(1).email_blacklisted


@pytest.mark.parametrize("depth", [250, 252, 254, 300])
def test_a_deeply_nested_value_costs_one_record_at_most(world, endpoint, depth):
    world.sync["source"]["path"] = "customers.jsonl"
    path = world.exports / "customers.jsonl"
    path.write_text(f'{{"id": 1, "Name": {"[" * depth}1{"]" * depth}}}\n{{"id": 2, "Name": "Bo"}}\n')
    world.touch(path)
    counts = world.counts()
    assert counts in ({"insert": 2}, {"insert": 1, "failed": 1})
    assert depth < 300 or counts["failed"]


def test_a_batch_is_bounded_by_its_bytes(world, endpoint, monkeypatch):
    monkeypatch.setattr("syncward.sync.delivery.MAX_BATCH_BYTES", 30_000)
    monkeypatch.setattr("syncward.sync.run.PAGE_ROWS", 10)
    world.export([row | {"Name": "x" * 1000} for row in customers(100)])
    assert world.counts() == {"insert": 100}
    assert max(len(request.content) for request in endpoint.requests) < 30_000


def test_a_refused_row_that_is_deleted_stops_failing_at_once(world):
    refuse(world, [customer(2)])
    world.export(customers(3))
    world.run()
    world.run()
    world.export([customer(1), customer(3)])
    world.run()
    assert world.status()["health"] == "ok"


def test_nothing_is_set_aside_while_the_destination_takes_nothing(world, endpoint):
    world.sync["on_failure"] = "set_aside"
    world.export(customers(30))
    answer(world, lambda body: 400)
    for _ in range(3):
        world.run()
    assert (world.status()["health"], world.status()["failed"]) == ("held", 30)


def test_a_withdrawal_in_an_older_file_passes_refused_rows_unless_a_newer_file_has_that_record(world):
    world.sync["source"]["path"] = "in/"
    world.export(customers(2), "in/a.csv")
    world.run()
    refuse(world, customers(200, 10))
    world.export([customer(1, Consent="withdrawn"), customer(2, Consent="withdrawn")], "in/a.csv")
    world.export([*customers(200, 10), customer(2)], "in/b.csv")
    world.run()
    assert [world.contact(number).email_blacklisted for number in (1, 2)] == [True, False]


def test_a_withdrawal_made_after_a_pass_began_passes_its_stuck_import(world, monkeypatch):
    shopify = open_shop(world, monkeypatch)
    world.sync["batch_size"] = 250
    ids = add_people(shopify, 520)

    def stick_after_the_first_import(request, carry_out):
        world.brevo.import_seconds = 30 * HOUR if world.brevo.contacts else 0
        return carry_out()

    world.on_request = stick_after_the_first_import
    world.run(seconds=870)
    assert len(world.brevo.contacts) == 250
    number = next(number for number in range(1, 521) if world.contact(number))
    shopify.set_email(ids[number - 1], f"person{number}@example.com", "UNSUBSCRIBED")
    world.tick(after=15 * MINUTE, seconds=870)
    assert world.cursor().in_flight and world.contact(number).email_blacklisted
