import pytest

from syncward.core.callers import PERMISSIONS, Caller
from syncward.core.clock import DAY, MINUTE
from syncward.records.proposal import ApprovalLink, Input
from tests.support.stored import everything_stored
from tests.support.world import APPROVER, EMAIL, SMS

YES = {"confirm": "yes", "decision": "approve"}


def test_the_address_given_to_the_agent_shows_no_input_and_cannot_approve(each_world):
    world = each_world
    result = world.call("brevo_propose", action="email.send", input=EMAIL, reason="For Mira")
    page = world.browser.get(result["approval_url"])
    assert (page.status_code, "mira" in page.text.lower(), "parcel" in page.text) == (200, False, False)
    digest = world.proposal(result["proposal_id"])["digest"]
    for token in ("", digest, result["proposal_id"], next(world.table.all(ApprovalLink), Input(key="x", input={})).key):
        assert (
            world.browser.post(result["approval_url"], data=YES | {"digest": digest, "token": token}).status_code == 403
        )
    assert world.proposal(result["proposal_id"])["status"] == "pending"


def test_no_key_can_approve_and_no_tool_shows_a_token(world):
    admin = Caller("admin", list(PERMISSIONS))
    proposal_id = world.propose("sms.send", SMS)
    token = world.token()
    results = [world.call(tool, admin, proposal_id=proposal_id) for tool in ("brevo_apply", "proposals_get")]
    assert token not in str(results)
    assert (results[1]["status"], world.brevo.sms) == ("pending", [])


def test_a_token_is_stored_only_as_a_digest(each_world):
    proposal_id = each_world.propose()
    token = each_world.token()
    [link] = each_world.table.all(ApprovalLink)
    assert token.encode() not in everything_stored(each_world.platform)
    assert each_world.browser.post(f"/approvals/{proposal_id}?token={link.key}", data=YES).status_code == 403


def test_a_get_changes_nothing(world):
    proposal_id = world.propose("sms.send", SMS)
    link = world.link(proposal_id)
    digest, before = world.form(link)["digest"], everything_stored(world.platform)
    assert world.browser.get(f"{link}&decision=approve&confirm=yes&digest={digest}").status_code == 200
    assert everything_stored(world.platform) == before


@pytest.mark.parametrize("decision", ["approve", "reject"])
def test_a_button_pressed_without_the_tick_decides_nothing(world, decision):
    proposal_id = world.propose()
    link = world.link(proposal_id)
    response = world.browser.post(link, data=world.form(link) | {"decision": decision})
    assert (response.status_code, "Tick the box" in response.text) == (400, True)
    assert world.proposal(proposal_id)["status"] == "pending"


def test_a_decision_is_recorded_under_the_links_approver_and_cannot_be_changed(each_world):
    proposal_id = each_world.propose()
    link = each_world.link(proposal_id)
    form = each_world.form(link)
    each_world.browser.post(link, data=form | YES | {"decision": "reject", "comment": "Wrong list.", "approver": "x"})
    assert each_world.browser.post(link, data=form | YES).status_code == 409
    proposal = each_world.proposal(proposal_id)
    assert (proposal["status"], proposal["comment"], proposal["history"][-1]["by"]) == (
        "rejected",
        "Wrong list.",
        APPROVER,
    )


def test_a_decision_counts_only_for_the_input_that_was_shown(each_world):
    proposal_id = each_world.propose("sms.send", SMS)
    link = each_world.link(proposal_id)
    form = each_world.form(link)
    stored = each_world.table.get(Input, proposal_id)
    stored.input["content"] = "Something else"
    each_world.table.save(stored)
    assert each_world.browser.post(link, data=form | YES).status_code == 409
    assert each_world.proposal(proposal_id)["status"] == "pending"


@pytest.mark.parametrize(
    "lapse",
    [lambda world: world.clock.advance(2 * DAY), lambda world: world.config.update(approvers=["new@shop.example"])],
)
def test_a_link_stops_working_when_it_expires_or_its_approver_is_removed(each_world, lapse):
    proposal_id = each_world.propose("sms.send", SMS)
    link = each_world.link(proposal_id)
    form = each_world.form(link)
    lapse(each_world)
    assert "parcel" not in each_world.browser.get(link).text
    assert each_world.browser.post(link, data=form | YES).status_code == 403
    assert each_world.proposal(proposal_id)["status"] == "pending"


def test_the_page_mails_a_fresh_link_to_the_approvers_only_and_not_too_often(each_world):
    world = each_world
    proposal_id = world.propose()
    world.work()
    world.clock.advance(3 * DAY)

    def ask():
        response = world.browser.post(f"/approvals/{proposal_id}", data={"resend": "yes", "to": "agent@example.com"})
        world.work()
        return response.status_code

    assert [ask(), ask()] == [200, 429]
    world.clock.advance(5 * MINUTE)
    assert ask() == 200
    assert [mail["To"] for mail in world.mails()] == [APPROVER] * 3
    world.decide(proposal_id)
    assert world.proposal(proposal_id)["status"] == "approved"


def test_an_agents_text_stays_text_on_the_page(world):
    markup = '<script>alert(1)</script><img src=x onerror="alert(1)">'
    proposal_id = world.propose(
        "email.send", EMAIL | {"subject": markup, "htmlContent": markup}, reason=f"{markup}\u202e"
    )
    page = world.browser.get(world.link(proposal_id)).text
    assert "<script" not in page and "<img" not in page and "\u202e" not in page
    assert "&lt;script&gt;alert(1)" in page and "[U+202E]" in page
