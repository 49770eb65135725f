from datetime import UTC, datetime

from syncward.core.clock import DAY, HOUR, MINUTE
from syncward.jobs.scheduler import tick
from tests.support.world import crashing, customer, customers

SYNC_JOB = {"kind": "sync", "name": "customers"}


def runs(world):
    return len(world.status()["runs"])


def subjects(world):
    return [mail["Subject"].removeprefix("The sync customers ") for mail in world.mails()]


def test_a_schedule_fires_at_its_time_in_its_own_zone(each_world):
    world = each_world
    world.sync.update(schedule="30 9 * * *", time_zone="Europe/Paris")
    world.export(customers(1))
    fired = [
        datetime.fromtimestamp(world.clock.now(), UTC) for _ in range(12) if SYNC_JOB in world.tick(after=5 * MINUTE)
    ]
    assert ([f"{moment:%H:%M}" for moment in fired], len(world.brevo.contacts)) == (["08:30"], 1)


def test_an_hour_that_the_clocks_repeat_or_skip_fires_once(world):
    world.sync.update(schedule="30 2 * * *", time_zone="Europe/Paris")
    world.export(customers(1))
    for night in ("2027-03-27T22:00:00+00:00", "2027-10-30T22:00:00+00:00"):
        world.tick(after=datetime.fromisoformat(night).timestamp() - world.clock.now())
        assert sum(SYNC_JOB in world.tick(after=10 * MINUTE) for _ in range(36)) == 1


def test_missed_ticks_are_made_up_once(each_world):
    each_world.sync["schedule"] = "*/15 * * * *"
    each_world.export(customers(1))
    each_world.tick(after=2 * MINUTE)
    each_world.tick(after=5 * HOUR)
    each_world.tick()
    assert runs(each_world) == 1


def test_a_tick_or_a_job_that_is_delivered_twice_runs_once(each_world):
    world = each_world
    world.sync["schedule"] = "* * * * *"
    world.export(customers(1))
    for _ in range(2):
        tick(world.services())
        world.platform.queue.send(SYNC_JOB)
        world.work()
    assert runs(world) == 1


def test_a_run_whose_job_was_lost_is_asked_for_again(world):
    world.export(customers(1))
    world.call("syncs_run", sync="customers")
    world.platform.queue.take()
    world.tick()
    assert (runs(world), world.tick()) == (1, [])


def test_a_worker_saves_and_releases_before_its_deadline_and_the_next_tick_goes_on(each_world):
    world = each_world
    world.sync["batch_size"] = 10
    world.export(customers(40))
    world.on_request = lambda request, carry_out: (world.clock.advance(1), carry_out())[1]
    world.call("syncs_run", sync="customers")
    began = world.clock.now()
    world.work(seconds=25)  # It returns only because the worker queued no job for itself.
    status = world.status()
    assert (world.clock.now() - began <= 25, status["lease"]["held"], status["runs"][0]["outcome"]) == (
        True,
        False,
        "unfinished",
    )
    while world.tick(seconds=25):
        pass
    assert len(world.writes) == len(world.brevo.contacts) == 40


def test_a_run_that_died_is_resumed_once_its_lease_has_lapsed(world):
    world.export(customers(3))
    world.crash_at_write(2)
    crashing(world.run)
    assert (world.tick(), world.tick(after=15 * MINUTE), len(world.brevo.contacts)) == ([], [SYNC_JOB], 3)


def test_an_outage_is_retried_ever_more_slowly_and_a_bad_key_is_not(world):
    world.export(customers(1))
    world.brevo.fail("GET", "/", status=503, times=10**6)
    world.run()
    assert 4 <= sum(SYNC_JOB in world.tick() for _ in range(60)) <= 6
    world.brevo.api_key = "rotated"
    assert sum(SYNC_JOB in world.tick(after=HOUR) for _ in range(5)) == 1


def test_the_operator_is_mailed_once_per_change_of_state_and_not_once_per_run(each_world):
    world = each_world
    world.config["operators"] = ["admin@shop.example"]
    world.sync["schedule"] = "* * * * *"

    def some_runs():
        for _ in range(3):
            world.tick()

    some_runs()  # There is no file yet.
    world.export([customer(1, Email="broken")])
    some_runs()
    world.export([customer(1)])
    some_runs()
    assert subjects(world) == ["has failed", "is held", "has recovered"]
    assert {mail["To"] for mail in world.mails()} == {"admin@shop.example"}
    assert "customers.csv cannot be read" in world.mails()[0].get_body(("plain",)).get_content()


def test_a_sync_whose_worker_never_comes_goes_stale(world):
    world.sync["schedule"] = "0 * * * *"
    world.export(customers(1))
    world.tick()
    world.clock.advance(DAY)
    tick(world.services())
    assert (world.platform.queue.take(), world.status()["health"]) == (SYNC_JOB, "stale")
    world.work()
    world.tick()
    world.tick()
    assert subjects(world) == ["has gone stale", "has recovered"]
