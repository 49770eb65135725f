import re
from html import unescape

import pytest

from tests.support.stored import everything_stored
from tests.support.world import EMAIL

YES = {"confirm": "yes", "decision": "approve"}
DRAFT = {"name": "Spring", "sender": EMAIL["sender"], "subject": "New teas", "htmlContent": "<p>First flush</p>"}


def words(world, proposal_id):
    page = world.browser.get(world.link(proposal_id)).text.partition("<main>")[2]
    return " ".join(unescape(re.sub(r"<(?!iframe)[^>]*>", " ", page)).split())


def proposed_send(world, **recipients):
    world.approved("campaigns.create", DRAFT | {"recipients": recipients or {"listIds": [2]}})
    world.call("brevo_apply")
    return world.propose("campaigns.send", {"campaignId": 1})


def test_a_contact_is_shown_before_and_after_and_nothing_of_it_is_stored(world):
    world.brevo.add_contact("mira@example.com", {"CITY": "Lyon"}, [2])
    content = {"email": "mira@example.com", "attributes": {"CITY": "Nice", "FNAME": "Mira"}, "listIds": [3]}
    proposal_id = world.propose(content=content, reason="She moved")
    world.token()
    before, shown = everything_stored(world.platform), words(world, proposal_id)
    assert "CITY Lyon Nice" in shown and "Lists Customers Customers, Newsletter" in shown
    assert "own words, not checked She moved" in shown and "This will fail. The account has no attribute" in shown
    assert everything_stored(world.platform) == before


def test_a_campaign_is_shown_with_its_subject_content_and_audience(world):
    for number in range(3):
        world.brevo.add_contact(f"p{number}@example.com", {"VIP": number == 0}, [2])
    shown = words(world, proposed_send(world, listIds=[2], segmentIds=[1], exclusionListIds=[3]))
    assert "Up to 4 contacts Drawn from Customers (3), segment 1 (1) Left out Newsletter" in shown
    assert "Subject New teas" in shown and "First flush" in shown


def test_the_page_says_when_earlier_writes_may_grow_the_audience(world):
    first = proposed_send(world)
    assert "audience may grow" not in words(world, first)
    world.call("proposals_cancel", proposal_id=first)
    world.propose("lists.addMembers", {"listId": 2, "ids": [1]})
    assert "audience may grow" in words(world, world.propose("campaigns.send", {"campaignId": 1}))


def test_a_template_is_shown_with_its_parameters(world):
    shown = words(world, world.propose("email.send", {"to": EMAIL["to"], "templateId": 1, "params": {"name": "Mo"}}))
    assert all(text in shown for text in ("Subject Welcome to the shop", "Welcome, {{ params.name }}", "name Mo"))


@pytest.mark.parametrize("trouble", ["outage", "deleted"])
def test_content_that_cannot_be_read_can_be_rejected_and_not_approved(world, trouble):
    proposal_id = proposed_send(world)
    world.brevo.fail("GET", "/emailCampaigns", times=99) if trouble == "outage" else world.brevo.campaigns.clear()
    link = world.link(proposal_id)
    assert 'value="approve"' not in world.browser.get(link).text
    assert world.browser.post(link, data=world.form(link) | YES).status_code == 400
    world.decide(proposal_id, "reject")


def test_a_decision_binds_the_content_on_the_page_and_not_that_at_the_press(world):
    link = world.link(proposed_send(world))
    form = world.form(link)
    world.brevo.campaigns[1]["subject"] = "Swapped"
    world.browser.post(link, data=form | YES)
    assert (world.call("brevo_apply")["stopped"]["status"], world.brevo.campaigns_sent) == ("failed", [])


def test_hidden_characters_from_brevo_are_made_visible(world):
    proposal_id = proposed_send(world)
    world.brevo.campaigns[1].update(name="<b>a\u200b", htmlContent="<p>b&#x202e;</p>")
    shown = words(world, proposal_id)
    assert "<b>a[U+200B]" in shown and "b[U+202E]" in shown


def test_no_page_can_be_framed_cached_or_named_as_a_referrer(world):
    link = world.link(world.propose())
    for address in (link, link.partition("?")[0], "/approvals/none", f"/approvals?token={world.token()}"):
        headers = world.browser.get(address).headers
        assert (headers["cache-control"], headers["referrer-policy"]) == ("no-store", "no-referrer")
        assert {"default-src 'none'", "frame-ancestors 'none'"} <= set(headers["content-security-policy"].split("; "))
