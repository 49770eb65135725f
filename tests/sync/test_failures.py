"""One bad record costs one record."""

import pytest

from syncward.core.clock import DAY
from tests.support.world import customer, customers, nonzero


def reasons(world):
    return [(failure["at"], failure.get("field"), failure["reason"]) for failure in world.status()["failures"]]


@pytest.mark.parametrize("address", ["no-at-sign", "refused@example.com"])
def test_with_one_bad_row_in_five_thousand_the_rest_arrive_and_mending_it_sends_one(world, address):
    world.brevo.refused_addresses.add("refused@example.com")
    world.sync["batch_size"] = 1000
    rows = customers(5000)
    world.export([*rows[:1499], rows[1499] | {"Email": address}, *rows[1500:]])
    assert world.counts() == {"insert": 4999, "failed": 1}
    assert len(world.brevo.contacts) == 4999
    [cursor] = world.status()["cursors"]
    assert int(cursor["position"]["after"][0]) <= 1500 and cursor["read_ahead"]["complete"]
    world.export(rows)
    with world.watching() as writes:
        assert world.counts() == {"insert": 1, "unchanged": 4999}
    assert [write.body["email"] for write in writes] == ["person1500@example.com"]
    assert (world.status()["cursors"][0]["position"]["complete"], world.status()["failures"]) == (True, [])


def test_with_two_percent_refused_the_requests_grow_only_with_the_rows(make_world, local_platform):
    def requests_for(count):
        world = make_world(local_platform)
        world.brevo.organization_id = str(count)
        world.config["syncs"] = {f"s{count}": world.sync}
        world.sync["fields"]["SMS"] = "Phone"
        rows = [customer(n, Phone=f"+336{n:08d}") for n in range(count)]
        world.brevo.refused_addresses.update(row["Email"] for row in rows[::50])
        for number in range(25, count, 50):
            world.brevo.add_contact(f"rival{number}@example.com", {"SMS": f"+337{number:08d}"})
        world.export(rows)
        assert world.counts(f"s{count}") == {"insert": count * 0.98, "failed": count * 0.02}
        load = len(world.brevo.requests)
        world.export([row | {"Phone": row["Phone"].replace("+336", "+337")} for row in rows])
        assert world.counts(f"s{count}") == {"update": count * 0.96, "failed": count * 0.04}
        return load, len(world.brevo.requests) - load

    small, large = requests_for(500), requests_for(2000)
    assert large[0] <= 4 * small[0] and large[0] < 100
    assert large[1] <= 4.2 * small[1] and large[1] < 2000 / 3


def test_a_retry_sends_the_sources_current_value_and_never_a_stored_one(world):
    world.export([customer(1)])
    world.run()
    world.export([customer(1, City="Older")])
    world.brevo.fail("PUT", "/contacts", status=400, body={"code": "invalid_parameter", "message": "No"}, times=5)
    assert world.counts() == {"failed": 1}
    world.export([customer(1, City="Newer")])
    for _ in range(6):
        world.clock.advance(DAY)
        world.run()
    assert world.contact(1).attributes["CITY"] == "Newer"
    assert "Older" not in str([write.body for write in world.writes if write.status < 400])


def test_later_runs_try_a_failed_record_again_though_the_file_is_unchanged(each_world):
    world = each_world
    world.brevo.refused_addresses.add("person2@example.com")
    world.export(customers(3))
    assert [world.counts(), world.counts()] == [{"insert": 2, "failed": 1}, {"failed": 1}]
    assert (world.status()["health"], "set_aside" in world.status()["next"]) == ("held", True)
    world.brevo.refused_addresses.clear()
    world.clock.advance(300)
    assert (world.counts(), world.status()["health"]) == ({"insert": 1}, "ok")


def test_a_failure_does_not_starve_later_plans(world):
    world.export([customer(0, Email="broken"), *customers(10_100)])
    for expected in ({"insert": 9999, "failed": 1}, {"insert": 101, "failed": 1}):
        plan = world.plan()
        assert nonzero(plan["counts"]) == expected
        assert world.call("syncs_apply", plan_id=plan["plan_id"])["counts"] == plan["counts"]


@pytest.mark.parametrize("by", ["a person", "the configuration"])
def test_a_record_set_aside_lets_the_position_pass_and_is_tried_when_it_changes_or_at_a_full_scan(world, by):
    world.brevo.refused_addresses.add("person2@example.com")
    world.sync["on_failure"] = "hold" if by == "a person" else "set_aside"
    world.export(customers(3))
    world.run()
    if by == "a person":
        assert world.control("set_aside", locators=["line 3"])["applied"][0]["response"] == {"set_aside": 1}
    status = world.status()
    assert (status["cursors"][0]["position"]["complete"], status["set_aside"], status["health"]) == (True, 1, "ok")

    def tries():
        with world.watching() as writes:
            world.run()
        return sum(write.body.get("email") == "person2@example.com" for write in writes)

    world.export(customers(4))
    assert tries() == 0
    world.clock.advance(DAY)
    assert (tries() > 0, world.status()["failed"]) == (True, 0)
    world.brevo.refused_addresses.clear()
    world.export([customer(1), customer(2, City="Nice")])
    assert (tries(), world.status()["set_aside"]) == (1, 0)


def test_a_failed_record_that_leaves_the_source_stops_holding_the_sync(world):
    world.export([customer(1, Email="broken"), customer(2)])
    world.run()
    world.export([customer(2)])
    assert (world.counts(), world.status()["health"], reasons(world)) == ({"unchanged": 1}, "ok", [])


def test_no_address_and_filtered_out_are_skipped_and_not_failed(world):
    world.sync["filter"] = [{"field": "City", "op": "ne", "value": "Paris"}]
    world.export([customer(1, Email=" "), customer(2, City="paris", Email="broken"), customer(3)])
    summary = world.run()
    assert (summary.counts.failed, summary.skipped_because) == (0, {"no_address": 1, "filtered": 1})


def test_a_missing_or_repeated_key_and_an_oversized_value_fail_those_rows_alone(world):
    rows = [customer(1), customer(2, id=""), customer(3, id=1), customer(4, Name="x" * 100_001), customer(5)]
    world.export(rows)
    assert world.counts() == {"insert": 2, "failed": 3}
    assert reasons(world) == [
        ("line 3", "id", "missing_key"),
        ("line 4", "id", "duplicate_key"),
        ("line 5", "FIRSTNAME", "value_too_long"),
    ]


def test_trouble_with_the_connection_fails_no_record(world):
    world.export(customers(3))
    world.brevo.block_address = True
    summary = world.run()
    assert ("IP address" in summary.error, reasons(world), world.status()["health"]) == (True, [], "failed")


@pytest.mark.parametrize("count", [3, 150])
@pytest.mark.parametrize("fault", [{"lose_reply": True}, {"status": 502}])
def test_a_write_in_doubt_ends_with_each_contact_there_once(world, count, fault):
    world.export(customers(count))
    world.brevo.fail("POST", "/contacts", **fault)
    world.run()
    world.tick(after=300)
    assert (len(world.brevo.contacts), world.status()["health"]) == (count, "ok")


def test_an_import_that_fails_is_made_good_by_single_calls(world):
    world.brevo.fail_imports = True
    world.export(customers(100))
    assert (world.counts(), len(world.brevo.contacts)) == ({"insert": 100}, 100)
