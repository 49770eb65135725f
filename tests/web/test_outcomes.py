"""After the decision: a page says what really happened."""

import pytest

from syncward.core.clock import HOUR
from tests.support.chains import DRAFT
from tests.support.pages import YES, link_for, page_of, words_in
from tests.support.stored import everything_stored
from tests.support.world import APPROVER, EMAIL, SMS

OWNER = "owner@shop.example"


def applied(world, action, content):
    proposal_id = world.approved(action, content)
    world.call("brevo_apply")
    return proposal_id


@pytest.mark.parametrize(
    ("action", "content", "told"),
    [
        ("lists.addMembers", {"listId": 3, "emails": ["a@example.com", "b@example.com"]}, "nothing there: 2 not found"),
        ("lists.addMembers", {"listId": 3, "emails": ["a@example.com", "mira@example.com"]}, "1 added, 1 not found"),
        ("lists.addMembers", {"listId": 3, "emails": ["mira@example.com"]}, "It was carried out: 1 added."),
        ("contacts.delete", {"identifier": "a@example.com"}, "nothing there: 1 not found"),
        ("privacy.erase", {"email": "a@example.com"}, "nothing there: 1 not found"),
        ("privacy.erase", {"email": "mira@example.com"}, "It was carried out: 1 deleted"),
        ("contacts.updateMany", {"rows": [{"email": "a@example.com", "attributes": {"CITY": "X"}}]}, "1 failed"),
        ("lists.create", {"name": "New", "folderId": 9}, "It failed. Brevo no longer has something that it names"),
    ],
)
def test_the_page_has_the_counts_or_the_cause(world, action, content, told):
    world.brevo.add_contact("mira@example.com")
    shown = page_of(world, applied(world, action, content))
    assert told in shown and ("It was carried out" in shown) == ("It was carried out" in told)


def approved_send(world):
    world.brevo.add_contact("mira@example.com", {}, [2])
    applied(world, "campaigns.create", DRAFT | {"recipients": {"listIds": [2]}})
    return world.approved("campaigns.send", {"campaignId": 1})


def test_a_decided_page_keeps_the_campaigns_name_and_shows_its_message(world):
    proposal_id = approved_send(world)
    assert "carried out when an agent applies it" in page_of(world, proposal_id)
    world.call("brevo_apply")
    shown = page_of(world, proposal_id)
    assert shown.startswith("Done Send the campaign \u201cWin back\u201d now") and "As plain text Come back" in shown
    rejected = world.propose("email.send", EMAIL)
    assert "<iframe" in world.decide(rejected, "reject").text


@pytest.mark.parametrize(
    ("spoil", "before", "after"),
    [
        (lambda campaigns: campaigns[1].update(subject="Other"), "has been edited since", "was edited after the"),
        (lambda campaigns: campaigns.clear(), "Brevo no longer has the campaign", "Brevo no longer has the campaign"),
    ],
)
def test_an_approved_write_that_is_sure_to_fail_says_so(world, spoil, before, after):
    proposal_id = approved_send(world)
    spoil(world.brevo.campaigns)
    shown = page_of(world, proposal_id)
    assert shown.startswith("Approved, but will fail") and before in shown and "when an agent applies" not in shown
    world.call("brevo_apply")
    assert after in page_of(world, proposal_id)


def test_an_approved_write_that_is_blocked_says_by_what(world):
    first, second = world.propose(), world.propose("sms.send", SMS)
    response = world.decide(second)
    assert "waits behind an earlier request" in words_in(response) and f'href="{first}?' in response.text
    world.decide(first, "reject")
    world.brevo.credits = 0
    world.call("brevo_apply")
    assert "It was tried, and stopped. The Brevo account is out of credits." in page_of(world, second)


def test_a_reload_after_a_decision_is_no_error(each_world):
    link = each_world.link(each_world.propose())
    form = each_world.form(link) | YES | {"comment": "Yes"}
    each_world.browser.post(link, data=form)
    again = each_world.browser.post(link, data=form)
    assert again.status_code == 200 and "note bad" not in again.text
    assert "Approved by you" in words_in(again) and words_in(again).count("Comment by") == 1


def test_whoever_loses_a_race_is_told_who_won_and_their_comment_is_kept(each_world):
    world = each_world
    world.config["approvers"].append(OWNER)
    proposal_id = world.propose()
    mine, theirs = (link_for(world, one).replace("?", f"/{proposal_id}?") for one in (APPROVER, OWNER))
    form = world.form(mine)
    world.browser.post(theirs, data=world.form(theirs) | YES | {"comment": "Go"})
    lost = world.browser.post(mine, data=form | YES | {"decision": "reject", "comment": "Wrong person"})
    shown = words_in(lost)
    assert lost.status_code == 409 and f"came too late. Approved by {OWNER} on" in shown
    assert f"Comment by {OWNER} Go" in shown and "after the decision Wrong person" in shown
    proposal = world.proposal(proposal_id)
    assert (proposal["comment"], proposal["other_comments"]) == ("Go", [f"{APPROVER}: Wrong person"])


def test_an_erasure_reaches_a_late_comment(world):
    proposal_id = world.propose("lists.create", {"name": "New", "folderId": 1})
    link = world.link(proposal_id)
    form = world.form(link) | YES
    world.call("proposals_cancel", proposal_id=proposal_id)
    world.browser.post(link, data=form | {"comment": "Ask noor@example.com"})
    assert b"noor@" in everything_stored(world.platform)
    applied(world, "privacy.erase", {"email": "noor@example.com"})
    assert "other_comments" not in world.proposal(proposal_id)


def test_an_approval_can_be_withdrawn_until_it_is_sent_and_a_reload_does_not_renew_it(each_world):
    world = each_world
    proposal_id = world.propose("sms.send", SMS)
    link = world.link(proposal_id)
    approval = world.form(link) | YES
    world.browser.post(link, data=approval)
    assert proposal_id in world.browser.get(f"/approvals?token={world.token()}").text
    assert words_in(world.decide(proposal_id, "withdraw")).startswith("Withdrawn")
    world.browser.post(link, data=approval)
    assert (world.call("brevo_apply")["applied"], world.brevo.sms) == ([], [])
    assert "withdrew the approval" in world.proposal(proposal_id)["next"]

    link = world.link(world.approved("sms.send", SMS))
    withdrawal = world.form(link) | YES | {"decision": "withdraw"}
    world.call("brevo_apply")
    late = world.browser.post(link, data=withdrawal)
    assert late.status_code == 409 and "came too late" in words_in(late) and "It was carried out" in words_in(late)


def test_a_comments_line_breaks_count_once(world):
    proposal_id = world.propose()
    world.decide(proposal_id, "reject", comment="\r\n".join(["abc"] * 499))
    assert len(world.proposal(proposal_id)["comment"]) == 1995


def unknown(world, action, content, path, **fault):
    proposal_id = world.approved(action, content)
    world.brevo.fail("POST", path, times=3, **fault)
    world.call("brevo_apply")
    world.tick(after=HOUR)
    assert world.proposal(proposal_id)["status"] == "unknown"
    return proposal_id


@pytest.mark.parametrize(
    ("action", "content", "path", "found"),
    [
        ("email.send", EMAIL, "/smtp/email", "\u201cYour parcel\u201d to mira@example.com: delivered, on 15 Jan 2027"),
        ("sms.send", SMS, "/transactionalSMS", "An SMS to +33639980001: delivered, on 15 Jan 2027 at 08:00"),
        ("lists.create", {"name": "New", "folderId": 1}, "/contacts/lists", "\u201cNew\u201d exists"),
        ("campaigns.create", DRAFT, "/emailCampaigns", "\u201cWin back\u201d exists"),
        ("companies.create", {"name": "Acme"}, "/companies", "\u201cAcme\u201d exists"),
        (
            "events.create",
            {"event_name": "won", "identifiers": {"email_id": "a@example.com"}},
            "/events",
            "won for this",
        ),
    ],
)
@pytest.mark.parametrize("arrived", [True, False])
def test_the_page_of_an_unknown_write_looks_for_it(world, action, content, path, found, arrived):
    shown = page_of(world, unknown(world, action, content, path, lose_reply=arrived))
    assert (found in shown, "at 09:00 UTC, and found nothing" in shown) == (arrived, not arrived)
    assert "To see for yourself, look in" in shown and "Logs can lag" in shown
    text = world.mails()[-1].get_body(("plain",)).get_content()
    assert text.startswith("A write may have gone out")


def test_what_was_given_up_is_never_called_failed_and_a_repeat_of_it_needs_a_warned_person(each_world):
    world = each_world
    proposal_id = unknown(world, "email.send", EMAIL, "/smtp/email", lose_reply=True)
    shown = words_in(world.decide(proposal_id, "give_up"))
    assert shown.startswith("May have gone out") and "ailed" not in shown
    assert "Do not propose it again" in world.proposal(proposal_id)["next"]
    assert "failed" not in words_in(world.browser.get(f"/approvals/{proposal_id}"))
    world.config["connections"]["brevo"]["auto_approve"] = ["email.send"]
    again = world.propose("email.send", EMAIL | {"subject": "Your parcel, again"})
    assert world.proposal(again)["status"] == "pending" and "it may arrive twice" in page_of(world, again)
    assert 'name="proposal"' not in world.browser.get(f"/approvals?token={world.token()}").text
    other = world.propose("email.send", EMAIL | {"to": [{"email": "noor@example.com"}]})
    assert world.proposal(other)["status"] == "approved"
