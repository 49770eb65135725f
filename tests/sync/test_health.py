"""`ok` means that there is nothing to do and nothing to look at."""

import pytest

from syncward.core.clock import DAY, HOUR, MINUTE, iso
from syncward.records.erasures import record_erasure
from syncward.records.plan import Plan
from tests.support.stored import everything_stored
from tests.support.world import Crash, crashing, customer, customers


def told(world):
    return [mail["subject"].rpartition("customers ")[2] for mail in world.mails() if "The sync" in mail["subject"]]


def health_after_ticks(world):
    world.tick()
    world.tick()
    return world.status()["health"]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([customer(1, Consent="Oui!"), customer(2, Consent="withdrawn")], "No record says yes"),
        ([], "has no records"),
        ([customer(1, Email="")], "Every record is left out"),
    ],
)
def test_a_source_that_gives_nothing_usable_is_not_ok_until_it_does(each_world, rows, cause):
    world = each_world
    world.export(rows)
    world.run()
    world.run()
    assert (health_after_ticks(world), told(world)) == ("held", ["is held"])
    assert cause in world.status()["next"]
    world.export(customers(1))
    world.run()
    assert (health_after_ticks(world), told(world)) == ("ok", ["is held", "has recovered"])


def test_consent_values_that_mean_nothing_are_shown_and_not_stored(world):
    world.export([customer(1, Consent="Oui!"), customer(2, Consent="Non!")])
    assert any("'Oui!', 'Non!'" in warning for warning in world.plan()["warnings"])
    assert world.run().consent_values == ["Oui!", "Non!"]
    assert b"Oui!" not in everything_stored(world.platform)


def test_a_file_of_nothing_but_withdrawals_is_of_use(world):
    world.export([customer(1, Consent="withdrawn")])
    world.run()
    assert world.status()["health"] == "ok"


def test_an_old_export_shows_its_age_and_is_stale_past_the_limit(world):
    world.export(customers(1))
    exported_at = iso(world.clock.now())
    world.clock.advance(90 * DAY)
    world.run()
    assert (world.status()["health"], world.status()["source_changed_at"]) == ("ok", exported_at)
    world.sync["max_source_age_hours"] = 48
    assert (health_after_ticks(world), told(world)) == ("stale", ["has gone stale"])
    assert exported_at in world.status()["next"]
    world.export(customers(1))
    world.run()
    assert world.status()["health"] == "ok"


@pytest.mark.parametrize("trouble", ["no worker", "slices too short", "crashes"])
def test_work_that_gets_nowhere_is_stale_though_it_has_no_schedule(world, trouble):
    world.export(customers(1))
    world.call("syncs_run", sync="customers")
    for _ in range(10):
        world.clock.advance(16 * MINUTE)
        if trouble == "slices too short":
            world.tick(after=0, seconds=1)
        if trouble == "crashes":
            world.crash_at_write(1, after=False)
            crashing(world.run)
    assert world.status()["health"] == "stale" and "no progress" in world.status()["next"]
    world.clock.advance(16 * MINUTE)
    assert health_after_ticks(world) == "ok"


def test_long_work_that_gets_somewhere_stays_ok(world):
    world.sync["batch_size"] = 1
    world.export(customers(40))
    world.on_request = lambda request, carry_out: (world.clock.advance(1), carry_out())[1]
    world.call("syncs_run", sync="customers")
    world.work(seconds=15)
    for _ in range(5):
        world.tick(after=HOUR, seconds=15)
    assert (world.status()["runs"][0]["outcome"], told(world)) == ("unfinished", [])


def test_an_agents_sync_that_becomes_invalid_is_failed_and_raises_no_job(world):
    definition = world.config["syncs"].pop("customers")
    world.export(customers(3))
    world.control("define", definition=definition)
    assert world.run(seconds=1).outcome == "unfinished"
    del world.config["connections"]["exports"]
    assert world.status()["health"] == "failed" and "cannot start" in world.status()["next"]
    assert "failed" in [sync["health"] for sync in world.call("syncs_list")["syncs"]]
    assert (health_after_ticks(world), told(world), world.tick()) == ("failed", ["has failed"], [])


def throttle(world, seconds):
    runtime = world.services().runtime(None)
    connection = world.services().config.connections["brevo"]
    runtime.context_for("brevo", connection).rate_limiter("contacts", 10, 1).learn(None, 0, seconds)


def test_a_slice_that_ends_throttled_has_not_failed_and_says_until_when(world):
    world.export(customers(1))
    throttle(world, 1800)
    until = iso(world.clock.now() + 1800)
    assert world.run(seconds=870).outcome == "unfinished"
    assert world.status()["health"] == "ok" and until in world.status()["next"]
    assert world.tick(after=1700) == []
    world.tick(after=101)
    assert (bool(world.contact(1)), told(world)) == (True, [])


def test_a_run_that_waits_for_a_rate_limit_says_so_meanwhile(world, monkeypatch):
    world.export(customers(1))
    throttle(world, 600)
    until, steps = iso(world.clock.now() + 600), []

    def sleep(seconds):
        steps.append(None if steps else world.status()["next"])
        world.clock.advance(seconds)

    monkeypatch.setattr(world.clock, "sleep", sleep)
    world.run()
    assert f"waiting for a rate limit until {until}" in steps[0]


@pytest.mark.parametrize("decision", ["approve", "reject"])
def test_removals_that_a_person_has_decided_are_not_said_to_wait(world, decision):
    world.sync["on_missing"] = "unlink"
    world.export(customers(10))
    world.run()
    world.export(customers(1))
    world.run()
    world.decide(world.status()["held_removals"]["proposal_id"], decision)
    status = world.status()
    assert "wait for a person" not in status["next"] and not status.get("held_removals")


@pytest.mark.parametrize("ending", ["crash", "error", "complete"])
def test_a_clock_that_was_a_day_ahead_for_one_run_stops_nothing_for_longer_than_a_lease(each_world, ending):
    world = each_world
    world.sync |= {"schedule": "*/5 * * * *", "start": "now"}
    world.export(customers(1))
    world.clock.advance(DAY)
    world.export(customers(1))
    if ending == "crash":
        world.on_request = lambda request, carry_out: (_ for _ in ()).throw(Crash())
        crashing(world.run)
        world.on_request = None
    else:
        world.brevo.fail("GET", "/", status=500, times=3 * (ending == "error"))
        world.tick()
    world.clock.advance(-DAY)
    for _ in range(21):
        world.tick()
    world.export(customers(2))
    for _ in range(6):
        world.tick()
    assert (bool(world.contact(2)), world.status()["health"]) == (True, "ok")


def test_a_plan_that_has_ended_keeps_its_result_and_drops_its_digests(world):
    world.export(customers(50))
    plan_id = world.plan()["plan_id"]
    first = world.call("syncs_apply", plan_id=plan_id)
    assert world.table.get(Plan, plan_id).records == b""
    assert world.call("syncs_apply", plan_id=plan_id) == first


def test_a_run_reads_only_the_erasures_since_its_copy_and_honours_them_all(world, monkeypatch):
    digests = world.services().digests
    for number in range(1, 151):
        record_erasure(world.table, digests.address(f"person{number}@example.com"))
    world.clock.advance(2 * HOUR)
    world.export([customer(1), customer(200)])
    world.run()
    world.clock.advance(-DAY)  # A slow clock must not hide an erasure behind the copy.
    record_erasure(world.table, digests.address("person201@example.com"))
    world.clock.advance(DAY)
    rows_read, query = [], world.platform.store.query

    def counting(partition, **options):
        rows = query(partition, **options)
        rows_read.extend(rows if partition == "erasure" else ())
        return rows

    monkeypatch.setattr(world.platform.store, "query", counting)
    world.export([customer(2), customer(201), customer(202)])
    world.run()
    assert world.emails_in_brevo() == {"person200@example.com", "person202@example.com"}
    assert len(rows_read) < 5


def test_a_source_of_which_everything_is_set_aside_is_not_ok(world):
    world.sync["on_failure"] = "set_aside"
    world.sync["fields"]["email"] = "Name"
    world.export(customers(3))
    for _ in range(2):
        world.run()
        assert world.status()["health"] == "held"


def test_a_newest_file_that_takes_everyone_off_the_list_is_not_excused_by_older_ones(world):
    world.sync["source"]["path"] = "in/"
    world.export(customers(30), "in/a.csv")
    world.run()
    world.export([customer(31, Consent="no")], "in/b.csv")
    world.run()
    assert world.status()["health"] == "ok"
    world.export([row | {"Consent": "SUBSCRIBED"} for row in customers(30)], "in/c.csv")
    world.run()
    assert "No record says yes" in world.status()["next"]


def test_a_crash_just_after_an_alert_does_not_leave_it_as_the_last_word(world, monkeypatch):
    def crash(*args, **kwargs):
        raise Crash

    world.export([])
    world.run()
    with monkeypatch.context() as patch, pytest.raises(Crash):
        patch.setattr("syncward.jobs.alerts.Alerts.told_health", crash)
        health_after_ticks(world)
    world.clock.advance(5 * MINUTE)
    world.export(customers(1))
    world.run()
    assert (health_after_ticks(world), told(world)) == ("ok", ["is held", "has recovered"])
