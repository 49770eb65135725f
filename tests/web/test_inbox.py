import re
from html import unescape

import pytest

from syncward.records.proposal import Input
from tests.support.pages import words_in
from tests.support.world import EMAIL, SMS, customers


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


def ticked(page):
    return re.findall(r'name="proposal" value="([^":]+)[^"]*" checked', page)


def tick_all(page):
    return "/approvals" + unescape(re.search(r'href="([^"]+)">Tick all', page)[1])


def hold_a_deletion(world):
    world.sync["on_missing"] = "delete"
    world.export(customers(40))
    world.run()
    world.export(customers(14))
    world.run()
    return world.status()["held_removals"]["proposal_id"]


def test_ticking_all_takes_in_nothing_that_came_later(world):
    ids = propose_some(world, 3)
    link = tick_all(inbox(world))
    hold_a_deletion(world), world.propose("sms.send", SMS)
    page = world.browser.get(link).text
    assert ticked(page) == ids and len(choices(page)) == 4


def test_going_back_after_a_decision_ticks_nothing(world):
    propose_some(world, 3)
    link = tick_all(inbox(world))
    decide(world, choices(inbox(world))[:2])
    page = world.browser.get(link).text
    assert ticked(page) == [] and "so nothing is ticked" in page


def test_a_refused_form_keeps_its_ticks_and_its_comment(world):
    ids = propose_some(world, 3)
    page = decide(world, choices(inbox(world))[1:], confirm="", comment="Fine by me").text
    assert ticked(page) == ids[1:] and "Fine by me</textarea>" in page


def test_a_guards_question_and_a_rebuild_are_not_decided_in_bulk(world):
    rebuild = world.call("syncs_propose", sync="customers", action="resync", input={"rebuild": True})["proposal_id"]
    question = hold_a_deletion(world)
    assert choices(inbox(world)) == []
    forged = [f"{one}:{world.proposal(one)['digest']}" for one in (rebuild, question)]
    decide(world, forged), decide(world, forged[1:], "reject")
    assert statuses(world, [rebuild, question]) == ["pending"] * 2


def test_reloading_after_a_decision_says_so_once_and_calmly(world):
    propose_some(world, 47)
    chosen = choices(inbox(world))
    decide(world, chosen)
    again = decide(world, chosen)
    assert words_in(again).startswith("47 already approved by you. Nothing waits")
    assert "note bad" not in again.text


@pytest.mark.parametrize("filters_by_ids", [True, False])
def test_fifty_rows_are_told_apart_by_name_for_five_requests(world, filters_by_ids):
    world.brevo.filters_by_ids = filters_by_ids
    for number in range(50):
        contact = world.brevo.add_contact(f"p{number}@example.com", {"FIRSTNAME": f"Name{number}"})
        if number < 20:
            world.propose("lists.addMembers", {"listId": 2 + number % 2, "ids": [contact.id]})
        else:
            world.propose("contacts.update", {"identifier": contact.id, "attributes": {"TIER": 1 + number % 3}})
    token = world.token()
    world.brevo.requests.clear()
    shown = words_in(world.browser.get(f"/approvals?token={token}"))
    assert len(world.brevo.requests) <= 5
    assert "Add Name19 (p19@example.com) to the list \u201cNewsletter\u201d" in shown
    assert "Update Name47 (p47@example.com) TIER: Gold" in shown
    assert all(f"Name{number} (" in shown for number in range(50))


def test_an_sms_has_its_text_and_the_inbox_opens_while_brevo_is_down(world):
    world.propose("sms.send", SMS), world.propose("lists.addMembers", {"listId": 3, "ids": [7]})
    world.brevo.fail("GET", "/contacts", times=99)
    shown = words_in(world.browser.get(f"/approvals?token={world.token()}"))
    assert f"as Shop {SMS['content']}" in shown and "Add contact 7 to list 3" in shown
