import pytest

from syncward.records.erasures import Erasure, record_erasure
from tests.support.stored import everything_stored
from tests.support.world import EMAIL, SMS, Crash, customer

MIRA = "mira@example.com"


def erase(world):
    proposal_id = world.approved("privacy.erase", {"email": MIRA}, reason=f"{MIRA} asked")
    return world.call("brevo_apply", proposal_id=proposal_id)["applied"][-1]["response"]


def rejected(world, action, content, reason=None, comment=""):
    proposal_id = world.propose(action, content, reason=reason)
    world.decide(proposal_id, "reject", comment=comment)
    return proposal_id


def test_erasure_leaves_nothing_that_names_them_and_takes_nothing_else(each_world):
    world = each_world
    world.brevo.add_contact(MIRA, {"SMS": SMS["recipient"]})
    other = {"email": "noor@example.com"}
    theirs = [
        rejected(world, "sms.send", SMS),
        rejected(world, "contacts.delete", {"identifier": 1}),
        rejected(world, "contacts.upsert", other, reason="A friend of MIRA@Example.com."),
        rejected(world, "contacts.upsert", other, comment="Ring 06 39 98 00 01 first"),
        rejected(world, "email.send", EMAIL | {"to": [other], "htmlContent": "?from=mira%40example.com"}),
    ]
    near_misses = {"email": "amira@example.com", "listIds": [1], "attributes": {"TAGS": f"jo.{MIRA} {MIRA}.au"}}
    kept = rejected(world, "contacts.upsert", near_misses)
    erasure, later = world.approved("privacy.erase", {"email": MIRA}), world.approved("email.send", EMAIL)
    [applied] = world.call("brevo_apply")["applied"]
    receipt = applied["response"]
    assert (receipt["contact"], receipt["inputs_erased"], receipt["proposals_cancelled"]) == ("deleted", 6, [later])
    assert "mira" not in str(receipt) and not world.brevo.contacts and not world.brevo.emails
    for proposal_id in (*theirs, erasure, later):
        assert world.proposal(proposal_id).keys().isdisjoint(("input", "reason", "comment"))
    assert world.proposal(kept)["input"] == near_misses
    assert everything_stored(world.platform).lower().count(MIRA.encode()) == 3  # The near misses.


def test_the_digest_is_kept_before_brevo_is_asked_and_a_crash_is_finished_later(world):
    world.brevo.add_contact(MIRA)
    proposal_id = world.approved("privacy.erase", {"email": MIRA})
    world.brevo.block_address = True
    assert world.call("brevo_apply")["stopped"]["status"] == "approved"
    assert len(list(world.table.all(Erasure))) == 1
    world.brevo.block_address = False
    world.crash_at_write(1)
    with pytest.raises(Crash):
        world.call("brevo_apply")
    world.tick(after=120)
    erasures = list(world.table.all(Erasure))  # Of the address, and of the contact's id.
    assert (world.proposal(proposal_id)["status"], len(erasures)) == ("applied", 2)
    assert MIRA.encode() not in everything_stored(world.platform)


def test_in_another_account_an_unknown_send_can_still_be_settled_and_their_erasure_still_runs(world):
    world.brevo.add_contact(MIRA, {"SMS": SMS["recipient"]})
    world.config["connections"]["other"] = world.config["connections"]["brevo"]
    in_doubt = world.approved("sms.send", SMS, connection="other")
    second = world.approved("privacy.erase", {"email": MIRA}, connection="other")
    same_id = world.propose("contacts.update", {"identifier": 1, "listIds": [2]}, connection="other")
    world.brevo.fail("POST", "/transactionalSMS", lose_reply=True)
    world.call("brevo_apply", connection="other")
    world.approved("privacy.erase", {"email": MIRA}, connection="brevo")
    receipt = world.call("brevo_apply", connection="brevo")["applied"][0]["response"]
    assert receipt["inputs_erased_once_ended"] == sorted([in_doubt, second])
    world.decide(in_doubt, "was_sent", comment=f"{MIRA} got it")
    assert world.call("brevo_apply", proposal_id=second)["status"] == "applied"
    stored = everything_stored(world.platform)
    assert MIRA.encode() not in stored and SMS["recipient"].encode() not in stored
    assert world.proposal(same_id)["status"] == "pending"


@pytest.mark.parametrize("opted_out", [False, True])
def test_no_sync_brings_an_erased_person_back(world, opted_out):
    world.sync["recreate"] = True
    world.export([customer(1, Email=MIRA), customer(2)])
    world.run()
    if opted_out:
        world.brevo.unsubscribe(MIRA)
    erase(world)
    world.export([customer(1, Email=MIRA.upper(), City="Nice"), customer(2)])
    world.counts()
    world.control("resync", rebuild=True)
    assert world.counts()["skipped"] == 1
    world.config["syncs"]["second"] = world.sync
    assert world.counts("second")["skipped"] == 1
    assert (world.emails_in_brevo(), world.brevo.resubscribed) == ({"person2@example.com"}, [])


def test_a_plan_made_before_the_erasure_does_not_bring_them_back(world):
    world.export([customer(1, Email=MIRA), customer(2)])
    plan_id = world.plan()["plan_id"]
    assert erase(world)["contact"] == "not_found"
    world.call("syncs_apply", plan_id=plan_id)
    assert world.emails_in_brevo() == {"person2@example.com"}


RETURNS = {
    "contacts.upsert": {"email": MIRA},
    "contacts.update": {"identifier": "noor@example.com", "attributes": {"EMAIL": MIRA}},
    "contacts.blocklist": {"identifier": MIRA, "smsBlacklisted": True},
    "events.create": {"event_name": "visit", "identifiers": {"email_id": MIRA}},
}


@pytest.mark.parametrize("opted_out", [False, True])
@pytest.mark.parametrize("action", RETURNS)
def test_an_erased_address_returns_only_past_a_warned_person_and_never_resubscribed(world, action, opted_out):
    world.brevo.add_contact(MIRA, email_blacklisted=opted_out), world.brevo.add_contact("noor@example.com")
    erase(world)
    world.config["connections"]["brevo"]["auto_approve"] = [action]
    proposal_id = world.propose(action, RETURNS[action])
    assert world.proposal(proposal_id)["status"] == "pending"
    assert "was erased on request" in world.browser.get(world.link(proposal_id)).text
    world.decide(proposal_id)
    world.call("brevo_apply")
    comes_back = not opted_out or action in ("contacts.upsert", "contacts.blocklist")
    assert (bool(world.brevo.contact(MIRA)), world.brevo.resubscribed) == (comes_back, [])


def test_policy_does_not_carry_a_write_whose_proposal_raced_with_the_erasure(world):
    world.config["connections"]["brevo"]["auto_approve"] = ["contacts.upsert"]
    world.propose()
    record_erasure(world.table, world.services().digests.address(MIRA))
    assert (world.call("brevo_apply")["stopped"]["status"], world.writes) == ("failed", [])
