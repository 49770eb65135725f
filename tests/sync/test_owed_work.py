"""What a sync owes stays on record until it is finished or cancelled, and the scheduler works from that."""

from syncward.core.clock import MINUTE
from syncward.records.control import get_control
from tests.support.world import crashing, customers


def owed(world):
    return set(get_control(world.table, "customers").owed)


def slow_down(world):
    world.on_request = lambda request, carry_out: (world.clock.advance(1), carry_out())[1]


def test_a_plan_applied_between_two_slices_does_not_make_the_run_be_forgotten(each_world, monkeypatch):
    world = each_world
    monkeypatch.setattr("syncward.sync.window.MAX_RECORDS", 5)
    monkeypatch.setattr("syncward.sync.window.PAGE_ROWS", 5)
    world.sync["batch_size"] = 5
    world.export(customers(30))
    slow_down(world)
    assert world.run(seconds=20).outcome == "unfinished"
    assert world.call("syncs_apply", plan_id=world.plan()["plan_id"])["status"] == "applied"
    assert owed(world) == {"run"}
    world.tick()
    assert (len(world.brevo.contacts), owed(world)) == (30, set())


def test_a_plan_that_a_pause_stopped_ends_after_the_resume(each_world):
    world = each_world
    world.sync["batch_size"] = 2
    world.export(customers(6))
    plan_id = world.plan()["plan_id"]
    world.at_write(1, lambda: world.control("pause"))
    assert world.refusal("syncs_apply", plan_id=plan_id).code == "sync_paused"
    assert ([job["kind"] for job in world.tick()], owed(world)) == (["mail"], {plan_id})
    world.control("resume")
    world.tick()
    assert (world.call("plans_get", plan_id=plan_id)["status"], owed(world)) == ("applied", set())


def test_a_run_asked_for_during_a_run_is_still_owed_after_it(each_world):
    world = each_world
    world.export(customers(2))

    def export_and_ask():
        world.export(customers(3))
        world.call("syncs_run", sync="customers")
        world.platform.queue.take()

    world.at_write(1, export_and_ask)
    world.run()
    assert world.status()["queued"]
    world.tick()
    assert (len(world.brevo.contacts), owed(world)) == (3, set())


def test_a_reconciliation_in_slices_ends(world):
    world.sync["batch_size"] = 2
    world.export(customers(30))
    world.run()
    world.brevo.edit_contact("person30@example.com", CITY="Edited")
    world.call("syncs_run", sync="customers", reconcile=True)
    slow_down(world)
    slices = sum(bool(world.tick(seconds=10)) for _ in range(10))
    assert (1 < slices < 10, owed(world)) == (True, set())
    assert any(run.get("noticed") == {"edited_at_destination": 1} for run in world.status()["runs"])


def test_work_that_a_bad_key_stopped_stays_owed_and_waits_to_be_asked_for(world):
    world.export(customers(1))
    world.brevo.api_key = "rotated"
    world.run()
    world.brevo.api_key = "sandbox-key"
    world.tick(after=120 * MINUTE)
    assert (owed(world), len(world.brevo.contacts)) == ({"run"}, 0)
    world.call("syncs_run", sync="customers")
    world.work()
    assert (owed(world), len(world.brevo.contacts)) == (set(), 1)


def test_a_run_with_a_limit_is_not_finished_by_the_scheduler_even_after_a_crash(world):
    world.export(customers(10))
    world.crash_at_write(1)
    crashing(world.run, limit=3)
    assert (world.tick(after=16 * MINUTE), len(world.brevo.contacts)) == ([], 1)
