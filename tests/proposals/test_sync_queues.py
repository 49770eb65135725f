"""What stops, frees or deletes a sync does not wait for what it would free."""

import pytest

from syncward.core.clock import HOUR
from syncward.proposals import repository
from syncward.records.control import get_control, request_run
from syncward.records.lease import Lease, OwnedLease
from tests.support.stored import stored_blobs
from tests.support.world import Crash, crashing, customer, customers


def propose(world, action, sync="customers", **content):
    return world.call("syncs_propose", sync=sync, action=action, input=content)["proposal_id"]


def apply(world, proposal_id):
    return world.call("syncs_apply", proposal_id=proposal_id)


def hand_to_an_agent(world):
    world.export(customers(3))
    world.config["syncs"] = {}
    world.control("define", definition=world.sync)


def hold_removals(world):
    world.export(customers(3))
    world.run()
    world.export(customers(1))
    world.run()
    return world.cursor().held_removals.proposal_id


def test_a_release_waits_neither_for_a_change_that_needs_the_lease_nor_for_a_resume(each_world):
    world = each_world
    hand_to_an_agent(world)
    OwnedLease(world.table, "customers", "dead", HOUR)
    world.decide(define := propose(world, "define", definition=world.sync | {"batch_size": 5}))
    assert apply(world, define)["stopped"]["reason"] == "lease_held"
    propose(world, "resume")
    assert [world.control("release_lease")["status"], apply(world, define)["status"]] == ["applied"] * 2


def test_a_resume_does_not_wait_for_a_pending_removal(each_world):
    each_world.sync["on_missing"] = "unlink"
    removal = hold_removals(each_world)
    each_world.control("pause")
    assert (each_world.control("resume")["status"], each_world.proposal(removal)["status"]) == ("applied", "pending")


@pytest.mark.parametrize(("decision", "applied"), [("approve", ["define", "resume"]), ("reject", ["resume"])])
def test_a_resume_waits_for_an_earlier_definition(each_world, decision, applied):
    world = each_world
    hand_to_an_agent(world)
    world.control("pause")
    define = propose(world, "define", definition=world.sync | {"batch_size": 5})
    world.decide(resume := propose(world, "resume"))
    assert define in apply(world, resume)["next"] and world.status()["health"] == "paused"
    world.decide(define, decision)
    assert [done["action"] for done in apply(world, resume)["applied"]] == applied


@pytest.mark.parametrize(("is_approved", "ending"), [(True, "applied"), (False, "cancelled")])
def test_an_earlier_resume_neither_holds_up_a_pause_nor_undoes_it(each_world, is_approved, ending):
    world = each_world
    resume = propose(world, "resume")
    if is_approved:
        world.decide(resume)
    assert world.control("pause")["status"] == "applied"
    assert (apply(world, resume)["status"], world.status()["health"]) == (ending, "paused")


def test_a_resume_that_format_1_put_among_the_other_changes_still_works(world, monkeypatch):
    world.control("pause")
    with monkeypatch.context() as earlier:
        earlier.setattr(repository, "OWN_QUEUES", {"pause": "pause"})
        resume = propose(world, "resume")
    world.decide(resume)
    assert (apply(world, resume)["status"], world.status()["health"]) == ("applied", "ok")


def test_a_deleted_sync_leaves_only_its_generation_and_what_is_known_of_people(each_world):
    world = each_world
    world.sync["on_missing"] = "unlink"
    hand_to_an_agent(world)
    world.export([*customers(3), customer(4, Consent="withdrawn")])
    world.run()
    removal, resume = hold_removals(world), propose(world, "resume")
    request_run(world.table, "customers", "agent")
    generation = world.table.get(Lease, "customers").generation

    delete = propose(world, "delete")
    assert "Its contacts stay as they are" in world.browser.get(world.link(delete)).text
    world.decide(delete)
    with world.watching() as writes:
        assert apply(world, delete)["status"] == "applied"
        world.tick()
    assert (writes, world.tick(), world.call("syncs_list")["syncs"]) == ([], [], [])
    assert [world.proposal(one)["status"] for one in (removal, resume)] == ["cancelled"] * 2
    assert (world.cursor(), get_control(world.table, "customers").owed) == (None, {})
    assert not any(name.startswith("ledger/customers/") for name in stored_blobs(world.platform))
    assert world.table.get(Lease, "customers").generation > generation

    world.brevo.remove_contact("person3@example.com")
    world.export(customers(4))
    world.control("define", definition=world.sync | {"consent": "assume"})
    assert (world.status()["health"], world.status()["runs"]) == ("ok", [])
    world.run()
    assert (world.contact(3), world.contact(4)) == (None, None)


def test_a_deletion_that_is_cut_short_is_finished_by_the_worker(world, monkeypatch):
    def crash(names):
        raise Crash

    hand_to_an_agent(world)
    world.run()
    world.decide(delete := propose(world, "delete"))
    with monkeypatch.context() as fault:
        fault.setattr(world.platform.blobs, "delete", crash)
        crashing(apply, world, delete)
    world.tick(after=120)
    assert (world.proposal(delete)["status"], world.platform.blobs.names("ledger/customers")) == ("applied", [])


def test_a_sync_of_the_operators_is_never_deleted(world):
    assert world.refusal("syncs_propose", sync="customers", action="delete").code == "forbidden"
    hand_to_an_agent(world)
    world.run()
    world.decide(delete := propose(world, "delete"))
    world.config["syncs"]["customers"] = world.sync
    assert apply(world, delete)["status"] == "failed" and world.cursor()
