import pytest

from syncward.core.clock import DAY, HOUR, MINUTE
from syncward.core.errors import StoreUnavailable
from syncward.records.plan import Plan
from tests.support.stored import everything_stored, stored_blobs, stored_rows
from tests.support.stores import race
from tests.support.world import crashing, customer, customers, nonzero


def apply(world, plan):
    return world.call("syncs_apply", plan_id=plan["plan_id"])


def refused(world, plan):
    cursor = world.cursor()
    with world.watching() as writes:
        code = world.refusal("syncs_apply", plan_id=plan["plan_id"]).code
    assert (writes, world.cursor(), world.status()["lease"]["held"]) == ([], cursor, False)
    return code


def test_a_record_that_brevo_already_has_is_not_an_insert(each_world):
    world = each_world
    world.brevo.add_contact("person1@example.com", {"FIRSTNAME": "Name1", "CITY": "Lyon"}, [2])
    world.brevo.add_contact("person2@example.com", {"FIRSTNAME": "Name2", "CITY": "Paris"}, [2])
    world.export([*customers(3), customer(4, Email="nonsense"), customer(5, Email="")])
    plan = world.plan()
    assert plan["counts"] == {"insert": 1, "update": 1, "delete": 0, "unchanged": 1, "skipped": 1, "failed": 1}
    assert plan["samples"][1]["fields"] == {"CITY": {"from": "Paris", "to": "Lyon"}}
    assert [(f["at"], f["field"], f["reason"]) for f in plan["failures"]] == [("line 5", "email", "invalid_email")]
    assert apply(world, plan)["counts"] == plan["counts"]


@pytest.mark.parametrize(("in_brevo", "new", "single_lookups"), [(3000, 2, 2), (3000, 50, 0), (20_000, 6, 6)])
def test_lookups_are_made_singly_or_by_one_listing_whichever_is_cheaper(world, in_brevo, new, single_lookups):
    for number in range(in_brevo):
        world.brevo.add_contact(f"other{number}@example.com")
    world.export(customers(new))
    world.plan()
    assert sum("@" in request.path for request in world.brevo.requests) == single_lookups
    assert len(world.brevo.requests) <= 10


def test_a_dry_run_writes_one_row_and_nothing_else(each_world):
    world = each_world
    world.export(customers(3))
    world.run()
    world.export([customer(1, City="Marseille"), *customers(4, start=2)])
    rows, blobs = stored_rows(world.platform), stored_blobs(world.platform)
    with world.watching() as writes:
        plan = world.plan()
    after = stored_rows(world.platform)
    assert "Marseille" in str(plan["samples"]) and "Marseille" not in after.pop(("plan", plan["plan_id"]))
    assert (after, stored_blobs(world.platform), writes) == (rows, blobs, [])


def test_a_dry_run_needs_no_lease(world):
    world.export(customers(3))
    plans = []
    world.at_write(1, lambda: plans.append(world.plan()))
    world.run()
    assert plans[0]["counts"]["insert"] == 2


def test_a_window_holds_ten_thousand_records_in_under_300_kb_and_the_next_follows_it(world):
    world.export(customers(10_050))
    plan = world.plan()
    assert (plan["counts"]["insert"], plan["more"]) == (10_000, True)
    assert len(stored_rows(world.platform)["plan", plan["plan_id"]]) < 300_000
    assert apply(world, plan)["status"] == "applied"
    plan = world.plan()
    assert (nonzero(plan["counts"]), plan["more"]) == ({"insert": 50}, False)
    apply(world, plan)
    assert len(world.brevo.contacts) == 10_050


def test_a_slow_dry_run_ends_its_window_in_time(world):
    for number in range(60_000):
        world.brevo.add_contact(f"other{number}@example.com")
    world.export(customers(1000))
    began = world.clock.now()
    plan = world.plan()
    assert world.clock.now() - began < 25
    assert plan["more"] and 100 <= plan["counts"]["insert"] < 1000


def test_an_expired_plan_is_refused(each_world):
    each_world.export(customers(3))
    plan = each_world.plan()
    each_world.clock.advance(HOUR)
    assert refused(each_world, plan) == "plan_expired"
    assert each_world.call("plans_get", plan_id=plan["plan_id"])["status"] == "expired"


def test_a_plan_is_refused_once_another_has_moved_the_cursor(each_world):
    each_world.export(customers(3))
    first, second = each_world.plan(), each_world.plan()
    apply(each_world, second)
    assert refused(each_world, first) == "cursor_moved"


def test_a_plan_is_refused_when_the_definition_has_changed(each_world):
    each_world.export(customers(3))
    plan = each_world.plan()
    each_world.sync["fields"]["LASTNAME"] = "Name"
    assert refused(each_world, plan) == "definition_changed"


@pytest.mark.parametrize(
    "drifted",
    [[row | {"City": "Nice"} for row in customers(3)] + customers(97, start=4), customers(103), customers(97)],
)
def test_a_plan_is_refused_when_more_than_its_tolerance_changed_appeared_or_vanished(each_world, drifted):
    each_world.export(customers(100))
    plan = each_world.plan()
    each_world.export(drifted)
    assert refused(each_world, plan) == "plan_drifted"


def test_a_run_that_found_nothing_to_do_leaves_a_plan_good(each_world):
    world = each_world
    world.export([*customers(3), customer(4, Email="nonsense")])
    world.run()
    world.clock.advance(DAY)
    plan = world.plan()
    world.touch(world.exports / "customers.csv")
    assert world.counts() == {"unchanged": 3, "failed": 1}
    assert apply(world, plan)["status"] == "applied"


def test_within_the_tolerance_only_what_was_planned_is_written_and_the_rest_is_not_lost(each_world):
    world = each_world
    world.sync["drift_tolerance"] = 0.1
    world.export(customers(20))
    plan = world.plan()
    world.export([customer(1, City="Nice"), *customers(20, start=2)])
    result = apply(world, plan)
    assert (nonzero(result["counts"]), result["deferred"]) == ({"insert": 19}, 2)
    assert world.contact(1) is None and world.contact(21) is None
    assert "position" not in world.status()["cursors"][0]
    assert nonzero(apply(world, world.plan())["counts"]) == {"insert": 2, "unchanged": 19}
    assert world.contact(1).attributes["CITY"] == "Nice"


def test_a_planned_insert_does_not_overwrite_a_contact_that_appeared_since(world):
    world.export(customers(2))
    plan = world.plan()
    world.brevo.add_contact("person1@example.com", {"CITY": "Paris"})
    assert apply(world, plan)["deferred"] == 1
    assert world.contact(1).attributes["CITY"] == "Paris"
    assert world.plan()["samples"][0]["fields"]["CITY"] == {"from": "Paris", "to": "Lyon"}


def test_a_repeated_apply_returns_the_first_result_even_much_later(each_world):
    world = each_world
    world.export(customers(3))
    plan = world.plan()
    first = apply(world, plan)
    world.export(customers(5))
    world.run()
    world.clock.advance(90 * DAY)
    world.run()
    before = everything_stored(world.platform)
    with world.watching() as writes:
        assert apply(world, plan) == first
    assert (writes, everything_stored(world.platform)) == ([], before)
    assert world.call("plans_get", plan_id=plan["plan_id"])["result"]["counts"] == first["counts"]


def test_racing_applies_write_a_plan_once(each_world):
    world = each_world
    world.export(customers(5))
    plan = world.plan()

    def attempt(_):
        try:
            return apply(world, plan)["status"]
        except Exception as refusal:
            return refusal.code

    assert set(race(6, attempt)) <= {"applied", "lease_held"}
    assert len(world.writes) == len(world.brevo.contacts) == 5


def crashed_half_way(world):
    world.sync["batch_size"] = 3
    world.export(customers(9))
    plan = world.plan()
    world.crash_at_write(5)
    crashing(apply, world, plan)
    return plan


def test_an_apply_that_crashed_is_finished_by_the_next_call_even_after_the_hour(each_world):
    plan = crashed_half_way(each_world)
    each_world.clock.advance(2 * HOUR)
    result = apply(each_world, plan)
    assert (result["status"], nonzero(result["counts"])) == ("applied", {"insert": 9})
    assert len(each_world.writes) == 9


def test_a_plan_that_a_run_overtook_ends_superseded_with_what_it_wrote(each_world):
    plan = crashed_half_way(each_world)
    each_world.clock.advance(16 * MINUTE)
    each_world.run()
    result = apply(each_world, plan)
    assert (result["status"], nonzero(result["counts"])) == ("superseded", {"insert": 3})
    assert len(each_world.writes) == 9


def test_the_worker_finishes_a_half_applied_plan_after_the_store_failed_to_give_its_cursor(world, monkeypatch):
    plan = crashed_half_way(world)
    world.clock.advance(16 * MINUTE)
    store = world.table.platform.store
    get = store.get

    def get_all_but_cursors(partition, key):
        if partition == "cursor":
            raise StoreUnavailable("unreachable")
        return get(partition, key)

    with monkeypatch.context() as patch:
        patch.setattr(store, "get", get_all_but_cursors)
        assert world.refusal("syncs_apply", plan_id=plan["plan_id"]).code == "store_unavailable"
    world.tick()
    assert world.table.get(Plan, plan["plan_id"]).status == "applied"


def test_an_apply_that_needs_longer_than_a_call_says_so_and_the_worker_finishes_it(make_world, platform):
    world = make_world(platform, import_seconds=5 * MINUTE)
    world.export(customers(150))
    plan, began = world.plan(), world.clock.now()
    result = apply(world, plan)
    assert (result["status"], "worker" in result["next"], world.clock.now() - began < 25) == ("applying", True, True)
    world.work()
    assert world.table.get(Plan, plan["plan_id"]).status == "applied"
    assert nonzero(apply(world, plan)["counts"]) == {"insert": 150}
    assert len(world.writes) == 1


def test_an_apply_that_the_provider_stopped_goes_on_where_it_was(world):
    world.export(customers(5))
    plan = world.plan()
    world.brevo.fail("POST", "/contacts", status=402, skip=2)
    assert world.refusal("syncs_apply", plan_id=plan["plan_id"]).code == "provider_error"
    assert nonzero(apply(world, plan)["counts"]) == {"insert": 5}
