"""An erasure ends however it is cut, and costs other people nothing."""

import pytest

from syncward.core.clock import DAY
from syncward.proposals.repository import Draft
from syncward.records.proposal import Input
from tests.support.stored import everything_stored
from tests.support.world import EMAIL, SMS, Crash, crashing

MIRA, NOOR = "mira@example.com", "noor@example.com"


def ended(world, action, content):
    proposals = world.services().proposals
    proposal, _ = proposals.submit(Draft("connection", "brevo", ["brevo"], action, content, "agent"))
    return proposals.cancel(proposal.key, "agent").key


def watch_input_pages(world, monkeypatch, happen):
    query = world.platform.store.query

    def watched(partition, **options):
        rows = query(partition, **options)
        if partition == "input":
            happen(rows)
        return rows

    monkeypatch.setattr(world.platform.store, "query", watched)


@pytest.mark.parametrize("finisher", ["agent", "worker"])
def test_erasure_deletes_the_contact_first_and_clears_many_inputs_in_slices(world, monkeypatch, finisher):
    world.brevo.add_contact(MIRA, {"SMS": SMS["recipient"]})
    for _ in range(100):
        ended(world, "email.send", EMAIL | {"to": [{"email": NOOR}]})
    world.clock.advance(1)
    theirs = [ended(world, "sms.send", SMS), ended(world, "contacts.delete", {"identifier": 1})]
    erasure = world.approved("privacy.erase", {"email": MIRA})
    watch_input_pages(world, monkeypatch, lambda rows: world.clock.advance(len(rows) / 2))
    assert world.call("brevo_apply")["stopped"]["reason"] == "out_of_time"
    assert not world.brevo.contacts and all(world.table.get(Input, key) for key in theirs)
    assert b"639980001" not in world.services().proposals.get(erasure).model_dump_json().encode()
    assert world.refusal("proposals_cancel", proposal_id=erasure).code == "not_cancellable"
    world.clock.advance(8 * DAY)
    for _ in range(3):
        if finisher == "worker":
            world.tick(seconds=25)
        elif applied := world.call("brevo_apply")["applied"]:
            assert (applied[0]["response"]["contact"], applied[0]["response"]["inputs_erased"]) == ("deleted", 2)
    assert world.proposal(erasure)["status"] == "applied"
    assert not any(world.table.get(Input, key) for key in [*theirs, erasure])


def test_a_crash_after_the_delete_still_finds_their_phone(each_world):
    world = each_world
    world.brevo.add_contact(MIRA, {"SMS": SMS["recipient"]})
    ended(world, "sms.send", SMS)
    world.approved("privacy.erase", {"email": MIRA})
    world.crash_at_write(1)
    crashing(world.call, "brevo_apply")
    assert b"639980001" in everything_stored(world.platform)
    world.tick(after=120)
    assert b"639980001" not in everything_stored(world.platform)


def test_an_erasure_that_crashes_in_every_call_still_ends(world, monkeypatch):
    def crash_at_every_other(rows):
        pages.append(rows)
        if len(pages) % 2 == 0:
            raise Crash

    pages = []
    for _ in range(50):
        ended(world, "contacts.upsert", {"email": NOOR})
    world.approved("privacy.erase", {"email": MIRA})
    watch_input_pages(world, monkeypatch, crash_at_every_other)
    for _ in range(3):
        crashing(world.call, "brevo_apply")
        world.clock.advance(120)
    assert len(world.call("brevo_apply")["applied"]) == 1


def test_only_the_erased_person_is_taken_out_of_a_write_that_names_several(each_world):
    world = each_world
    world.brevo.add_contact(MIRA), world.brevo.add_contact(NOOR)
    both = EMAIL | {"to": [{"email": MIRA, "name": "Mira"}, {"email": NOOR}]}
    erasure = world.approved("privacy.erase", {"email": MIRA})
    mail = world.approved("email.send", both, reason=f"{MIRA} asked", idempotency_key="mail")
    by_id = world.approved("lists.addMembers", {"listId": 2, "ids": [1, 2]})
    alone = world.approved("lists.addMembers", {"listId": 2, "emails": [MIRA]})
    about_her = world.approved("email.send", both | {"htmlContent": f"Write to {MIRA}"})
    pending = world.propose("lists.removeMembers", {"listId": 2, "emails": [MIRA, NOOR]})
    old_form, old_digest = world.form(world.link(pending)), world.proposal(mail)["digest"]

    receipt = world.call("brevo_apply", proposal_id=erasure)["applied"][0]["response"]
    assert receipt["proposals_amended"] == sorted([mail, by_id, pending])
    assert receipt["proposals_cancelled"] == sorted([alone, about_her])
    assert MIRA.encode() not in everything_stored(world.platform)
    amended = world.proposal(mail)
    assert amended["history"][-1]["digest"] == amended["digest"] != old_digest
    assert world.propose("email.send", both, idempotency_key="mail") == mail

    world.browser.post(world.link(pending), data=old_form | {"confirm": "yes", "decision": "approve"})
    assert [applied["proposal_id"] for applied in world.call("brevo_apply")["applied"]] == [mail, by_id]
    assert [email["to"] for email in world.brevo.emails] == [[{"email": NOOR}]]
    assert 2 in world.brevo.contact(NOOR).list_ids


def test_taking_someone_out_does_not_approve_an_input_that_was_tampered_with(world):
    world.approved("privacy.erase", {"email": MIRA})
    mail = world.approved("email.send", EMAIL | {"to": [{"email": MIRA}, {"email": NOOR}]})
    stored = world.table.get(Input, mail)
    stored.input["subject"] = "Something else"
    world.table.save(stored)
    world.call("brevo_apply")
    assert (world.proposal(mail)["status"], world.brevo.emails) == ("cancelled", [])


def test_nobody_is_passed_over_when_someone_is_taken_out_of_a_write_that_is_half_sent(world):
    def block_address():
        world.brevo.block_address = True

    world.config["connections"]["other"] = world.config["connections"]["brevo"]
    others = [f"person{number}@example.com" for number in range(150)]
    for address in (MIRA, *others):
        world.brevo.add_contact(address)
    world.approved("lists.addMembers", {"listId": 2, "emails": [MIRA, *others]}, connection="other")
    world.at_write(1, block_address)
    assert world.call("brevo_apply", connection="other")["stopped"]["status"] == "approved"
    world.brevo.block_address = False
    world.approved("privacy.erase", {"email": MIRA}, connection="brevo")
    for connection in ("brevo", "other"):
        assert len(world.call("brevo_apply", connection=connection)["applied"]) == 1
    assert all(2 in world.brevo.contact(address).list_ids for address in others)


def test_the_page_and_the_receipt_say_what_erasure_cannot_reach(world):
    erasure = world.propose("privacy.erase", {"email": MIRA})
    assert "Their orders in Brevo" in world.browser.get(world.link(erasure)).text
    world.decide(erasure)
    assert "Their orders in Brevo" in world.call("brevo_apply")["applied"][0]["response"]["not_reached"][0]
