import re

from syncward.records.proposal import Input
from tests.support.world import EMAIL, SMS


def inbox(world, query=""):
    return world.browser.get(f"/approvals?token={world.token()}{query}").text


def choices(page):
    return re.findall(r'name="proposal" value="([^"]+)"', page)


def decide(world, chosen, decision="approve", **fields):
    form = {"token": world.token(), "proposal": chosen, "confirm": "yes", "decision": decision}
    return world.browser.post("/approvals", data=form | fields)


def propose_some(world, count):
    return [world.propose(content={"email": f"p{number}@example.com"}) for number in range(count)]


def statuses(world, ids):
    return [world.proposal(proposal_id)["status"] for proposal_id in ids]


def test_the_inbox_lists_what_waits_and_marks_what_blocks_the_queue(world):
    ids = propose_some(world, 4)
    world.decide(ids[0]), world.decide(ids[2])
    page = inbox(world)
    assert [choice.partition(":")[0] for choice in choices(page)] == [ids[1], ids[3]]
    assert re.findall(r"Blocks \d+", page) == ["Blocks 2"]
    assert "p1@" not in world.browser.get("/approvals").text


def test_several_are_decided_at_once_each_bound_to_its_own_digest(world):
    ids = propose_some(world, 4)
    chosen = choices(inbox(world))[:3]
    stored = world.table.get(Input, ids[1])
    stored.input["email"] = "swapped@example.com"
    world.table.save(stored)
    page = decide(world, chosen).text
    assert "2 approved." in page and "not the proposal that the page showed" in page
    assert statuses(world, ids) == ["approved", "pending", "approved", "pending"]


def test_rejecting_several_gives_each_the_comment_even_one_that_depends_on_another(world):
    first = world.propose()
    second = world.propose("sms.send", SMS, depends_on=[first])
    decide(world, choices(inbox(world)), "reject", comment="Not this week.")
    assert {(p["status"], p["comment"]) for p in map(world.proposal, (first, second))} == {
        ("rejected", "Not this week.")
    }


def test_what_its_input_alone_cannot_show_is_approved_only_on_its_own_page(world):
    ids = [
        world.propose("email.send", {"to": EMAIL["to"], "templateId": 1}),
        world.propose("email.send", EMAIL | {"htmlContent": "x" * 30_000}),
        world.propose("privacy.erase", {"email": "mira@example.com"}),
    ]
    assert choices(inbox(world)) == []
    decide(world, [f"{proposal_id}:{world.proposal(proposal_id)['digest']}" for proposal_id in ids], content="any")
    assert statuses(world, ids) == ["pending"] * 3


def test_a_long_inbox_goes_on_to_another_page(world):
    ids = propose_some(world, 52)
    first, second = inbox(world), inbox(world, "&from=50")
    assert "The other 2" in first
    assert [choice.partition(":")[0] for choice in choices(first) + choices(second)] == ids
