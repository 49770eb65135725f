import pytest

from syncward.core.clock import DAY, MINUTE
from syncward.records.lease import Lease
from tests.support.stored import stored_blobs
from tests.support.stores import FaultyStore
from tests.support.world import crashing, customer, customers, refusal_of


def test_only_changes_are_sent(each_world):
    world, rows = each_world, customers(10)
    world.export(rows)
    assert world.counts() == {"insert": 10}
    rows[3]["City"] = "Nice"
    world.export([*reversed(rows), customer(11)])
    with world.watching() as writes:
        assert world.counts() == {"insert": 1, "update": 1, "unchanged": 9}
    assert [write.body.get("attributes") for write in writes] == [
        {"CITY": "Nice"},
        {"FIRSTNAME": "Name11", "CITY": "Lyon"},
    ]


def test_an_idle_run_asks_brevo_nothing_and_loads_no_ledger(world, monkeypatch):
    world.export(customers(3))
    world.run()
    requests = len(world.brevo.requests)
    monkeypatch.setattr(world.platform.blobs, "get", lambda name: pytest.fail("The ledger was loaded."))
    assert world.counts() == {}
    assert len(world.brevo.requests) == requests


def test_a_second_taker_is_told_at_once_who_holds_the_lease(each_world):
    world, refusals = each_world, []
    world.export(customers(3))
    plan = world.plan()

    def compete():
        refusals.append(refusal_of(world.run))
        refusals.append(world.refusal("syncs_apply", plan_id=plan["plan_id"]))

    world.at_write(1, compete)
    assert world.counts() == {"insert": 3}
    assert [refusal.code for refusal in refusals] == ["lease_held"] * 2
    assert "test holds the lease on 'customers' until 2027-01-15T08:15" in refusals[0].message
    assert not world.status()["lease"]["held"]


def test_a_long_run_renews_its_lease_and_no_call_may_outlast_it(world):
    world.sync["lease_seconds"] = 5
    world.export(customers(20))

    def slow(request, carry_out):
        assert (
            request.extensions["timeout"]["read"] < world.table.get(Lease, "customers").expires_at - world.clock.now()
        )
        world.clock.advance(2)
        return carry_out()

    world.on_request = slow
    assert world.counts() == {"insert": 20}


def test_a_worker_that_lost_its_lease_stores_and_sends_nothing_more(each_world):
    world, seen = each_world, {}
    world.sync["batch_size"] = 2
    world.export(customers(6))

    def pause_while_another_runs():
        world.clock.advance(16 * MINUTE)
        world.export([row | {"City": "Nice"} for row in customers(6)])
        world.run()
        seen.update(cursor=world.cursor(), writes=len(world.writes))

    world.at_write(1, pause_while_another_runs)
    assert refusal_of(world.run).code == "lease_lost"
    assert (world.cursor(), len(world.writes)) == (seen["cursor"], seen["writes"])
    assert {contact.attributes["CITY"] for contact in world.brevo.contacts.values()} == {"Nice"}


def test_without_the_store_a_run_does_not_start(each_world):
    each_world.export(customers(3))
    store = each_world.platform.store = FaultyStore(each_world.platform.store)
    store.fail(times=4)
    assert refusal_of(each_world.run).code == "store_unavailable"
    assert each_world.brevo.requests == []


def test_the_position_moves_batch_by_batch_and_never_past_what_was_not_delivered(each_world):
    world = each_world
    world.sync["batch_size"] = 3
    world.export(customers(10))
    world.brevo.fail("POST", "/contacts", status=402, skip=7)
    summary = world.run()
    assert (summary.outcome, summary.error_code, summary.counts.failed) == ("error", "provider_error", 0)
    assert world.status()["cursors"][0]["position"]["after"] == ["7"]  # Six records, after the header.
    world.run()
    assert len(world.brevo.contacts) == 10
    assert world.status()["cursors"][0]["position"]["complete"]


def test_each_file_has_a_position_of_its_own(each_world):
    each_world.sync["source"]["path"] = "drops/"
    each_world.export(customers(2), "drops/a.csv")
    each_world.run()
    each_world.export(customers(2, start=3), "drops/b.csv")
    assert each_world.counts() == {"insert": 2}
    assert {cursor["scope"] for cursor in each_world.status()["cursors"]} == {"drops/a.csv", "drops/b.csv"}


def test_a_first_run_that_fails_still_fixes_the_starting_point(each_world):
    world = each_world
    world.sync["start"], world.sync["source"]["path"] = "now", "drops/"
    world.export(customers(3), "drops/a.csv")
    world.clock.advance(MINUTE)
    world.brevo.api_key = "wrong"
    assert world.run().outcome == "error"
    world.export(customers(2, start=4), "drops/b.csv")
    world.clock.advance(MINUTE)
    world.brevo.api_key = "sandbox-key"
    assert world.counts() == {"insert": 2, "skipped": 3}
    world.clock.advance(2 * DAY)
    assert world.counts() == {"unchanged": 2, "skipped": 3}  # The full scan does not go back past it.
    world.export([customer(1, City="Nice"), *customers(2, start=2)], "drops/a.csv")
    assert world.counts() == {"insert": 1, "skipped": 2}


@pytest.mark.parametrize("landed", [True, False])
def test_a_crash_sends_one_batch_again_at_most(each_world, landed):
    world = each_world
    world.sync["batch_size"] = 4
    world.export(customers(12))
    world.crash_at_write(6, after=landed)
    crashing(world.run)
    world.clock.advance(16 * MINUTE)
    with world.watching() as writes:
        assert world.counts() == {"insert": 8}
    assert [write.body["email"] for write in writes] == [f"person{n}@example.com" for n in range(6 + landed, 13)]


def test_a_value_that_changed_and_changed_back_around_a_crash_is_put_right(each_world):
    world = each_world
    world.export([customer(1)])
    world.run()
    world.export([customer(1, City="Nice")])
    world.crash_at_write(1)
    crashing(world.run)
    world.export([customer(1)])
    world.clock.advance(16 * MINUTE)
    assert world.counts() == {"update": 1}
    assert world.contact(1).attributes["CITY"] == "Lyon"


@pytest.mark.parametrize("job_id_stored", [True, False])
def test_a_successor_waits_for_the_import_that_a_dead_run_began(make_world, platform, job_id_stored):
    world = make_world(platform, import_seconds=30 * MINUTE)
    world.export(customers(120))
    if job_id_stored:
        assert world.run(seconds=60).outcome == "unfinished"
    else:
        world.crash_at_write(1)
        crashing(world.run)
    assert bool(world.cursor().job) == job_id_stored
    world.clock.advance(16 * MINUTE)
    world.export([customer(1, City="Nice"), *customers(119, start=2)])
    with world.watching() as writes:
        world.counts()
    assert [(write.method, write.body) for write in writes] == [("PUT", {"attributes": {"CITY": "Nice"}})]
    assert len(world.brevo.contacts) == 120


def test_replaced_ledger_segments_are_removed_after_a_day(each_world):
    world = each_world
    world.sync["batch_size"] = 1
    world.export(customers(6))
    world.run()

    def stored():
        return sum(name.startswith("ledger/customers/") for name in stored_blobs(world.platform))

    made = stored()
    world.clock.advance(DAY - 60)
    world.run()
    assert stored() == made > len(world.cursor().segments)
    for _ in range(2):
        world.clock.advance(DAY)
        world.run()
    assert stored() == len(world.cursor().segments)


@pytest.mark.parametrize("harm", ["missing", "damaged"])
def test_a_harmed_ledger_stops_the_sync_until_it_is_rebuilt(each_world, harm):
    world = each_world
    world.export(customers(5))
    world.run()
    name = f"ledger/customers/{world.cursor().segments[0].name}"
    world.platform.blobs.delete([name]) if harm == "missing" else world.platform.blobs.put(name, b"SWLG")
    world.export(customers(6))
    with world.watching() as writes:
        summary = world.run()
    assert (summary.error_code, harm in summary.error, writes) == ("ledger_damaged", True, [])
    assert world.refusal("syncs_dryRun", sync="customers").code == "ledger_damaged"
    assert world.control("resync", rebuild=True)["status"] == "applied"
    assert world.counts() == {"insert": 1, "unchanged": 5}


def test_a_limit_writes_so_many_and_the_next_run_writes_the_rest(world):
    world.export(customers(10))
    summary = world.run(limit=3)
    assert (summary.outcome, len(world.brevo.contacts)) == ("unfinished", 3)
    world.tick()
    assert len(world.brevo.contacts) == 3  # A cautious first try is not finished behind the operator's back.
    assert world.counts() == {"insert": 7, "unchanged": 3}


def test_a_limit_counts_writes_and_not_contacts_that_brevo_already_has(world):
    for row in customers(5):
        world.brevo.add_contact(row["Email"], {"FIRSTNAME": row["Name"], "CITY": "Lyon"}, [2])
    world.export(customers(10))
    counts = world.run(limit=3).counts
    assert (counts.unchanged, counts.insert, world.run(limit=2).outcome) == (5, 3, "complete")
    assert len(world.brevo.contacts) == 10
