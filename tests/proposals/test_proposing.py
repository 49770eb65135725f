import pytest

from syncward.core.clock import DAY, iso
from syncward.proposals import repository
from syncward.records.proposal import Input, Proposal, QueueRow
from tests.support.stores import FaultyStore, race
from tests.support.world import EMAIL, SMS


def test_proposing_sends_nothing_and_needs_no_provider_key(each_world, monkeypatch):
    monkeypatch.delenv("BREVO_API_KEY")
    result = each_world.call("brevo_propose", action="email.send", input=EMAIL)
    assert result["status"] == "pending"
    assert result["approval_url"] == f"http://127.0.0.1:8787/approvals/{result['proposal_id']}"
    assert each_world.brevo.requests == []


@pytest.mark.parametrize(
    ("action", "content", "named"),
    [
        ("contacts.upsert", {"email": "mira@example.com", "emailBlacklisted": False}, "emailBlacklisted"),
        ("contacts.upsert", {"email": "mira@example.com", "forceMerge": True}, "forceMerge"),
        ("contacts.upsert", {"email": "mira@example.com", "attributes": {"email": "a@example.com"}}, "EMAIL"),
        ("contacts.upsert", {"email": "not an address"}, "input.email"),
        ("contacts.upsert", {"email": "mira@example.com", "listids": [2]}, "Did you mean 'listIds'"),
        ("email.send", EMAIL | {"scheduledAt": "2030-01-01T00:00:00Z"}, "scheduledAt"),
        ("email.send", EMAIL | {"to": [{"email": "mira@example.com", "bcc": "x"}]}, "input.to.0"),
        ("sms.send", SMS | {"recipient": "06 12"}, "input.recipient"),
        ("contacts.upsrt", {}, "Did you mean 'contacts.upsert'"),
        ("contacts.get", {"identifier": "1"}, "brevo_read"),
    ],
)
def test_an_input_that_the_action_does_not_declare_is_refused_by_name(world, action, content, named):
    refusal = world.refusal("brevo_propose", action=action, input=content)
    assert (refusal.code, named in refusal.message) == ("invalid_input", True)
    assert list(world.table.all(Proposal)) == []


def test_only_the_actions_that_policy_names_need_no_person(each_world):
    each_world.config["connections"]["brevo"]["auto_approve"] = ["contacts.upsert"]
    upsert, mail = each_world.propose(), each_world.propose("email.send", EMAIL)
    assert [event["by"] for event in each_world.proposal(upsert)["history"]] == ["agent", "policy"]
    result = each_world.call("brevo_apply")
    assert [write["proposal_id"] for write in result["applied"]] == [upsert]
    assert result["stopped"]["proposal_id"] == mail
    assert each_world.brevo.emails == []


def test_with_no_approver_a_write_that_needs_one_is_refused(world):
    world.config["approvers"] = []
    assert "approvers" in world.refusal("brevo_propose", action="sms.send", input=SMS).message


def test_the_same_input_as_the_queues_tail_returns_that_proposal(each_world):
    first = each_world.propose(content={"email": "mira@example.com", "attributes": {"CITY": "Lyon", "ZIP": "1"}})
    same = {"attributes": {"ZIP": "1", "CITY": "Lyon"}, "email": "Mira@Example.com"}
    assert each_world.propose(content=same) == first
    each_world.propose(content={"email": "mira@example.com", "attributes": {"CITY": "Nice"}})
    assert each_world.propose(content=same) != first  # Going back to Lyon is a new write.


def test_an_idempotency_key_returns_its_proposal_also_after_it_has_ended(each_world):
    first = each_world.approved("sms.send", SMS, idempotency_key="order-17")
    each_world.call("brevo_apply")
    each_world.tick(after=40 * DAY)
    again = each_world.call("brevo_propose", action="sms.send", input=SMS, idempotency_key="order-17")
    assert (again["proposal_id"], again["status"], again["existing"]) == (first, "applied", True)
    assert each_world.propose("sms.send", SMS) != first


def test_an_idempotency_key_cannot_be_used_for_another_input(world):
    world.propose("sms.send", SMS, idempotency_key="order-17")
    other = SMS | {"content": "Something else"}
    assert (
        world.refusal("brevo_propose", action="sms.send", input=other, idempotency_key="order-17").code
        == "invalid_input"
    )


def test_racing_proposals_of_one_input_make_one(each_world):
    assert len(set(race(8, lambda _: each_world.propose("sms.send", SMS)))) == 1


def test_a_proposal_and_its_place_in_the_queue_are_stored_together(each_world):
    store = each_world.platform.store = FaultyStore(each_world.platform.store)
    store.fail(times=4)
    assert each_world.refusal("brevo_propose", action="sms.send", input=SMS).code == "store_unavailable"
    assert [list(each_world.table.all(kind)) for kind in (Proposal, QueueRow, Input)] == [[], [], []]
    store.lose_reply()
    proposal_id = each_world.propose("sms.send", SMS)
    assert [entry.proposal_id for row in each_world.table.all(QueueRow) for entry in row.entries] == [proposal_id]


@pytest.mark.parametrize("lifetime", [3600, 7 * DAY])
def test_a_proposal_expires_after_a_week_or_at_its_own_deadline(each_world, lifetime):
    deadline = iso(each_world.clock.now() + (lifetime if lifetime < DAY else 30 * DAY))
    proposal_id = each_world.approved("sms.send", SMS, not_after=deadline)
    each_world.clock.advance(lifetime - 5)
    assert each_world.proposal(proposal_id)["status"] == "approved"
    each_world.clock.advance(5)
    assert each_world.proposal(proposal_id)["status"] == "expired"
    assert each_world.call("brevo_apply")["passed_over"] == [proposal_id]
    assert each_world.brevo.sms == []


def test_a_deadline_in_the_past_is_refused(world):
    assert "not_after" in world.refusal("brevo_propose", action="sms.send", input=SMS, not_after="2020-01-01").message


def test_the_input_is_erased_thirty_days_after_the_end_and_the_history_stays(each_world):
    proposal_id = each_world.approved("sms.send", SMS, reason="Mira asked")
    each_world.call("brevo_apply")
    each_world.tick(after=29 * DAY)
    before = each_world.proposal(proposal_id)
    each_world.tick(after=DAY + 60)
    after = each_world.proposal(proposal_id)
    assert (before["input"], before["reason"]) == (SMS, "Mira asked")
    assert after == {key: value for key, value in before.items() if key not in ("input", "reason")}


def test_an_input_of_over_256_kb_is_refused(world):
    world.propose("email.send", EMAIL | {"htmlContent": "x" * 250_000})
    assert (
        world.refusal("brevo_propose", action="email.send", input=EMAIL | {"htmlContent": "x" * 263_000}).code
        == "too_large"
    )


def test_a_full_queue_refuses_more_until_one_ends(world):
    ids = [world.propose(content={"email": f"p{number}@example.com"}) for number in range(2)]
    proposals = world.services().proposals
    for number in range(repository.MAX_OPEN - 3):
        proposals.submit(repository.Draft("connection", "brevo", ["brevo"], "sms.send", {"n": number}, "agent"))
    world.propose(content={"email": "last@example.com"})
    assert world.refusal("brevo_propose", action="sms.send", input=SMS).code == "queue_full"
    world.call("proposals_cancel", proposal_id=ids[0])
    assert world.propose("sms.send", SMS)


def test_a_write_that_was_sent_cannot_be_cancelled(world):
    proposal_id = world.approved()
    world.call("brevo_apply")
    assert world.refusal("proposals_cancel", proposal_id=proposal_id).code == "not_cancellable"
