"""Where passkeys are required, a link alone decides nothing and enrols nobody."""

import html
import re

import httpx
import pytest

from syncward.config import Config
from syncward.core.clock import DAY, MINUTE
from syncward.core.models import parse
from syncward.platform.ports import MailError
from syncward.proposals.decisions import Decision, decide
from syncward.proposals.links import issue_link
from syncward.records.passkeys import PasskeyNotice
from syncward.web.passkeys.enrolment import enrolment_link
from syncward.web.passkeys.register import list_passkeys, revoke_passkey
from syncward.web.passkeys.site import site_of
from tests.support.passkeys import SoftPasskey, enrolled
from tests.support.stored import everything_stored
from tests.support.world import APPROVER, SMS, refusal_of

OTHER = "owner@shop.example"


def require(world):
    world.config |= {"require_passkey": True, "approvers": [APPROVER, OTHER]}
    return enrolled(world, APPROVER)


@pytest.fixture
def passkey(world):
    return require(world)


def token(world, person=APPROVER):
    return issue_link(world.services().proposals, person)


def page(world, proposal_id, decision="approve", person=APPROVER):
    link = f"/approvals/{proposal_id}?token={token(world, person)}"
    return link, world.form(link) | {"confirm": "yes", "decision": decision}


def status(world, proposal_id):
    return world.proposal(proposal_id)["status"]


def proposals(world, count):
    return [world.propose(content={"email": f"person{number}@example.com"}) for number in range(count)]


@pytest.mark.parametrize("decision", ["approve", "reject"])
def test_the_link_alone_decides_nothing_and_with_the_passkey_it_does(world, passkey, decision):
    link, form = page(world, proposal_id := world.propose(), decision)
    refused = world.browser.post(link, data=form)
    assert refused.status_code == 403 and "needs your passkey" in refused.text
    assert status(world, proposal_id) == "pending"
    assert passkey.submit(world.browser, link, form | {"comment": "Two\r\nlines"}).status_code == 200
    assert status(world, proposal_id) == {"approve": "approved", "reject": "rejected"}[decision]


def test_code_that_passes_the_pages_by_decides_nothing_either(world, passkey):
    _, form = page(world, proposal_id := world.propose())
    services, decision = world.services(), Decision(APPROVER, "approve", form["digest"])
    assert refusal_of(decide, services.proposals, services.config, proposal_id, decision).code == "passkey_refused"


def test_an_answer_is_accepted_once(each_world):
    passkey, address = require(each_world), f"/passkeys?token={token(each_world)}"
    signed = passkey.signed(each_world.browser, address, {})
    assert "?enrol=" in each_world.browser.post(address, data=signed).text
    again = each_world.browser.post(address, data=signed)
    assert again.status_code == 403 and "already used" in again.text and "?enrol=" not in again.text


def test_an_answer_covers_the_verdict_the_proposal_the_comment_the_approver_and_five_minutes(world, passkey):
    first, second = proposals(world, 2)
    link, form = page(world, first, "reject")
    signed = passkey.signed(world.browser, link, form)
    proof = {"nonce": signed["nonce"], "answer": signed["answer"]}
    second_link, second_form = page(world, second, "reject")
    others_link, others_form = page(world, first, "reject", OTHER)
    for address, changed in (
        (link, signed | {"decision": "approve"}),
        (link, signed | {"comment": "Added later"}),
        (link, signed | {"content": "00"}),
        (link, signed | {"nonce": "9" + signed["nonce"]}),
        (link, signed | {"answer": '{"id": 1}'}),
        (second_link, second_form | proof),
        (others_link, others_form | proof),
    ):
        assert world.browser.post(address, data=changed).status_code == 403
    world.clock.advance(5 * MINUTE)
    assert "too late" in world.browser.post(link, data=signed).text
    assert status(world, first) == status(world, second) == "pending"


@pytest.mark.parametrize("fault", ["another's", "revoked", "unverified", "origin", "forged", "cloned", "new host"])
def test_a_passkey_that_is_not_right_decides_nothing(world, passkey, fault):
    link, form = page(world, proposal_id := world.propose())
    spare = enrolled(world, APPROVER)
    if fault == "another's":
        passkey = enrolled(world, OTHER)
    elif fault == "unverified":
        passkey.verifies = False
    elif fault == "origin":
        passkey.origin = "http://localhost:9999"
    elif fault == "forged":
        passkey.private_key = spare.private_key
    elif fault == "cloned":
        passkey.count = 5
        assert passkey.submit(world.browser, f"/passkeys?token={token(world)}", {}).status_code == 200
    signed = passkey.signed(world.browser, link, form)
    if fault == "revoked":
        revoke_passkey(world.services(), passkey.id, "cli:test")
    elif fault == "new host":
        world.config["public_url"] = "https://syncward.shop.example"
    assert world.browser.post(link, data=signed).status_code == 403
    assert status(world, proposal_id) == "pending"


def test_one_answer_decides_a_batch_and_only_what_was_ticked(world, passkey):
    ids, link = proposals(world, 3), f"/approvals?token={token(world)}"
    ticks = re.findall(r'name="proposal" value="([^"]+)"', world.browser.get(link).text)
    form = {"confirm": "yes", "decision": "approve", "proposal": ticks[:2]}
    signed = passkey.signed(world.browser, link, form)
    assert world.browser.post(link, data=form).status_code == 403
    assert world.browser.post(link, data=signed | {"proposal": ticks}).status_code == 403
    assert world.browser.post(link, data=signed).status_code == 200
    assert [status(world, one) for one in ids] == ["approved", "approved", "pending"]


def test_settling_an_unknown_write_needs_it_and_pausing_does_not(world):
    def lose_the_reply():
        raise httpx.ReadTimeout("lost")

    proposal_id = world.approved("sms.send", SMS)
    world.at_write(1, lose_the_reply)
    world.call("brevo_apply")
    passkey = require(world)
    link, form = page(world, proposal_id, "was_sent")
    assert world.browser.post(link, data=form).status_code == 403 and status(world, proposal_id) == "unknown"
    passkey.submit(world.browser, link, form)
    assert status(world, proposal_id) == "applied"
    world.browser.post("/syncs", data={"token": token(world), "pause": "customers"})
    assert world.status()["health"] == "paused"


def test_the_mailed_link_enrols_nobody(world, passkey):
    mailed, before = token(world, OTHER), list_passkeys(world.services())
    assert world.browser.post(f"/passkeys?enrol={mailed}", data={"prompt": "yes"}).status_code == 403
    for person in (OTHER, APPROVER):
        reply = world.browser.post(f"/passkeys?token={token(world, person)}", data={})
        assert reply.status_code == 403 and "?enrol=" not in reply.text
    assert list_passkeys(world.services()) == before


def test_a_printed_link_survives_being_opened_and_enrols_one_verified_passkey(each_world):
    world = each_world
    link, first, second = enrolment_link(world.services(), APPROVER, "cli:test"), SoftPasskey(), SoftPasskey()
    assert link.startswith("http://localhost:8787/") and world.browser.get(link).status_code == 200
    first.verifies = False
    assert first.submit(world.browser, link, {}).status_code == 403
    first.verifies, late = True, second.signed(world.browser, link, {})
    assert first.submit(world.browser, link, {"name": "<b>Phone"}).status_code == 200
    assert world.browser.post(link, data=late).status_code == 403
    assert [one.key for one in list_passkeys(world.services())] == [first.id]
    assert link.rpartition("=")[2].encode() not in everything_stored(world.platform)


def test_a_printed_link_ends_after_a_day_or_with_its_approver(world):
    link = enrolment_link(world.services(), APPROVER, "cli:test")
    world.config["approvers"] = [OTHER]
    assert world.browser.get(link).status_code == 403
    world.config["approvers"] = [APPROVER]
    world.clock.advance(DAY)
    assert world.browser.get(link).status_code == 403


def test_a_passkey_signs_for_another_and_its_links_end_with_it(world, passkey):
    def vouch():
        reply = passkey.submit(world.browser, f"/passkeys?token={token(world)}", {})
        return html.unescape(re.search(r'href="([^"]+\?enrol=\w+)"', reply.text)[1])

    second, unused = SoftPasskey(), vouch()
    assert second.submit(world.browser, vouch(), {}).status_code == 200
    revoke_passkey(world.services(), passkey.id, "cli:test")
    assert world.browser.get(unused).status_code == 403
    assert passkey.submit(world.browser, enrolment_link(world.services(), APPROVER, "cli:test"), {}).status_code == 403
    second.submit(world.browser, *page(world, proposal_id := world.propose()))
    assert status(world, proposal_id) == "approved"


def test_enrolment_and_revocation_are_logged_and_mailed_to_all_approvers_once(world, passkey, monkeypatch):
    def fail_for_one(message, send=world.platform.mailer.send):
        if message["To"] == OTHER:
            raise MailError("down")
        send(message)

    with monkeypatch.context() as patch:
        patch.setattr(world.platform.mailer, "send", fail_for_one)
        revoke_passkey(world.services(), passkey.id, "cli:test")
        world.work()
    world.tick()
    world.tick()
    subjects = [f"A passkey of {APPROVER} was {what}" for what in ("enrolled", "revoked")]
    told = sorted((mail["To"], mail["Subject"]) for mail in world.mails())
    assert told == [(person, subject) for person in (APPROVER, OTHER) for subject in subjects]
    assert not list(world.table.all(PasskeyNotice))
    entries = [entry for entry in world.call("activity_list")["entries"] if entry.get("key_id") == passkey.id]
    assert [entry["what"] for entry in entries] == ["passkey_revoked", "passkey_enrolled"]
    assert f"{passkey.id} of {APPROVER} was revoked" in world.browser.get(f"/activity?token={token(world)}").text


def test_only_the_setting_brings_a_script_and_a_move_to_localhost(world):
    link = f"http://127.0.0.1:8787{world.link(world.propose())}"
    plain = world.browser.get(link, follow_redirects=False)
    assert plain.status_code == 200 and "<script" not in plain.text
    assert "script-src" not in plain.headers["content-security-policy"]
    require(world)
    moved = world.browser.get(link)
    assert str(moved.url) == link.replace("127.0.0.1", "localhost") and moved.text.count("<script") == 1


@pytest.mark.parametrize(
    ("url", "origin"),
    [("https://Sync.Shop.example:443/pages", "https://sync.shop.example"), ("http://[::1]:90", "http://localhost:90")],
)
def test_the_origin_is_spelt_as_a_browser_spells_it(url, origin):
    assert site_of(url).origin == origin


def test_passkeys_cannot_be_required_where_no_browser_would_use_one():
    settings = {"require_passkey": True, "public_url": "https://192.0.2.1"}
    assert "host name" in refusal_of(parse, Config, settings).message
