"""A clock that was a day ahead, and is put right, holds nothing up."""

from syncward.core.clock import DAY, MINUTE
from syncward.proposals.links import request_fresh_link
from tests.support.clock import running_ahead
from tests.support.world import EMAIL, crashing, customers


def test_the_schedule_goes_on(each_world):
    world = each_world
    world.sync["schedule"] = "* * * * *"
    world.export(customers(1))
    with running_ahead(world.clock, DAY):
        world.tick()
    world.export(customers(2))
    world.tick()
    assert len(world.brevo.contacts) == 2


def test_a_dead_claim_lapses_within_one_claim_and_not_at_once(each_world):
    world = each_world
    proposal_id = world.approved()
    with running_ahead(world.clock, DAY):
        world.crash_at_write(1, after=False)
        crashing(world.call, "brevo_apply")
    world.tick()
    assert world.proposal(proposal_id)["status"] == "applying"
    world.tick(after=MINUTE + 1)
    assert world.proposal(proposal_id)["status"] == "applied"


def test_an_idempotency_key_of_unknown_age_is_not_trusted(world):
    proposal_id = world.approved("email.send", EMAIL)
    with running_ahead(world.clock, DAY):
        world.crash_at_write(1)
        crashing(world.call, "brevo_apply")
    world.tick(after=40 * MINUTE)
    world.tick(after=2 * MINUTE)
    assert (world.proposal(proposal_id)["status"], len(world.writes)) == ("unknown", 1)


def test_a_write_that_the_worker_owes_is_sent(each_world):
    world = each_world
    world.config["connections"]["brevo"]["apply_on_approval"] = True
    with running_ahead(world.clock, DAY):
        proposal_id = world.approved()
    assert world.platform.queue.take() and world.proposal(proposal_id)["status"] == "approved"
    world.tick()
    assert world.proposal(proposal_id)["status"] == "applied"


def test_approvers_are_mailed_and_can_ask_for_a_link(each_world):
    world = each_world
    with running_ahead(world.clock, DAY):
        for number in range(3):
            world.propose(content={"email": f"p{number}@example.com"})
            world.work()
        assert request_fresh_link(world.services().proposals, None)
        world.work()
    world.propose()
    world.work()
    assert (len(world.mails()), request_fresh_link(world.services().proposals, None)) == (5, True)
