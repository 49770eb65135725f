import orjson
import pytest

from syncward.core.clock import HOUR, MINUTE
from syncward.records.proposal import Input, Proposal
from tests.support.stores import race
from tests.support.world import EMAIL, SMS, Crash


def person(name):
    return {"email": f"{name}@example.com"}


def applied_ids(result):
    return [write["proposal_id"] for write in result["applied"]]


def test_approved_writes_go_in_order_and_stop_at_the_first_that_waits(each_world):
    first, second, third, fourth = (each_world.propose(content=person(name)) for name in "abcd")
    for proposal_id in (fourth, second, first):
        each_world.decide(proposal_id)
    result = each_world.call("brevo_apply")
    assert applied_ids(result) == [first, second]
    assert (result["stopped"]["proposal_id"], result["stopped"]["reason"]) == (third, "pending")
    each_world.decide(third, "reject")
    assert applied_ids(each_world.call("brevo_apply")) == [fourth]
    assert [write.body["email"][0] for write in each_world.writes] == ["a", "b", "d"]


def test_apply_goes_no_further_than_the_proposal_that_it_names(each_world):
    first, second, third = (each_world.approved(content=person(name)) for name in "abc")
    result = each_world.call("brevo_apply", proposal_id=second)
    assert (applied_ids(result), result["status"]) == ([first, second], "applied")
    assert each_world.proposal(third)["status"] == "approved"


@pytest.mark.parametrize("ending", ["reject", "cancel", "expire", "fail"])
def test_a_write_that_does_not_happen_cancels_all_that_depend_on_it(each_world, ending):
    world = each_world
    first = world.propose(content=person("a") | {"attributes": {"NOPE": "x"}}, not_after="2027-01-15T09:00:00Z")
    second = world.approved(content=person("b"), depends_on=[first])
    third = world.approved(content=person("c"), depends_on=[second])
    unrelated = world.approved(content=person("d"))
    if ending == "cancel":
        world.call("proposals_cancel", proposal_id=first)
    elif ending == "expire":
        world.clock.advance(2 * HOUR)
    else:
        world.decide(first, "reject" if ending == "reject" else "approve")
    world.call("brevo_apply")
    world.call("brevo_apply")
    assert [world.proposal(p)["status"] for p in (second, third, unrelated)] == ["cancelled", "cancelled", "applied"]
    assert world.emails_in_brevo() == {"d@example.com"}


def test_a_write_that_brevo_refuses_fails_and_stops_that_call_only(each_world):
    refused = each_world.approved("email.send", EMAIL | {"sender": {"email": "stranger@example.com"}})
    later = each_world.approved()
    result = each_world.call("brevo_apply")
    assert (result["applied"], result["stopped"]["proposal_id"], result["stopped"]["status"]) == ([], refused, "failed")
    assert applied_ids(each_world.call("brevo_apply")) == [later]


def test_an_input_edited_after_approval_is_not_sent(each_world):
    proposal_id = each_world.approved("sms.send", SMS)
    stored = each_world.table.get(Input, proposal_id)
    stored.input["recipient"] = "+33639980002"
    each_world.table.save(stored)
    assert each_world.call("brevo_apply")["stopped"]["reason"] == "input_changed"
    assert each_world.brevo.sms == []


def test_history_only_grows_and_holds_nothing_of_the_response(each_world):
    world = each_world
    proposal_id = world.approved("email.send", EMAIL)
    before = world.proposal(proposal_id)["history"]
    world.brevo.fail("POST", "/smtp/email", status=402, body={"code": "not_enough_credits", "message": "For Mira O."})
    assert "For Mira O." in world.call("brevo_apply")["stopped"]["message"]
    message_id = world.call("brevo_apply")["applied"][0]["response"]["messageId"]
    history = world.proposal(proposal_id)["history"]
    assert history[:2] == before
    assert [(e["what"], e.get("http_status"), e.get("code")) for e in history[2:]] == [
        ("sending", None, None),
        ("stopped", 402, "not_enough_credits"),
        ("sending", None, None),
        ("applied", None, None),
    ]
    stored = world.table.get(Proposal, proposal_id).model_dump_json()
    assert message_id not in stored and "Mira" not in stored
    assert message_id not in orjson.dumps(world.call("brevo_apply", proposal_id=proposal_id)).decode()


def test_racing_applies_send_each_write_once_and_in_order(each_world):
    for number in range(3):
        each_world.approved("sms.send", SMS | {"content": str(number)})
    each_world.clock.sleep = lambda seconds: None  # One racer's back-off must not use up another's time.
    results = race(8, lambda _: each_world.call("brevo_apply"))
    assert [sms["content"] for sms in each_world.brevo.sms] == ["0", "1", "2"]
    assert sum(len(result["applied"]) for result in results) == 3


def test_a_live_claim_stops_other_callers(each_world):
    each_world.approved("sms.send", SMS)
    each_world.approved()
    meanwhile = []
    each_world.at_write(1, lambda: meanwhile.append(each_world.call("brevo_apply")), after=False)
    each_world.call("brevo_apply")
    assert (meanwhile[0]["applied"], meanwhile[0]["stopped"]["reason"]) == ([], "claimed")
    assert len(each_world.brevo.sms) == 1


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (lambda brevo: setattr(brevo, "api_key", "rotated"), "unauthorized"),
        (lambda brevo: setattr(brevo, "block_address", True), "address_blocked"),
        (lambda brevo: setattr(brevo, "credits", 0), "not_enough_credits"),
        (lambda brevo: brevo.fail("POST", "/smtp", status=429, times=10), "rate_limited"),
    ],
)
def test_trouble_with_the_connection_stops_work_and_keeps_the_approval(world, fault, reason):
    proposal_id = world.approved("email.send", EMAIL)
    fault(world.brevo)
    stopped = world.call("brevo_apply")["stopped"]
    assert (stopped["status"], stopped["reason"]) == ("approved", reason)
    world.brevo.api_key, world.brevo.block_address, world.brevo.credits = "sandbox-key", False, None
    assert applied_ids(world.call("brevo_apply")) == [proposal_id]
    assert len(world.brevo.emails) == 1


def test_with_its_reply_lost_an_email_is_sent_once_and_ends_applied(each_world):
    proposal_id = each_world.approved("email.send", EMAIL)
    each_world.brevo.fail("POST", "/smtp/email", lose_reply=True)
    assert each_world.call("brevo_apply", proposal_id=proposal_id)["status"] == "applied"
    assert len(each_world.brevo.emails) == 1


def test_with_its_reply_lost_an_sms_is_sent_once_ends_unknown_and_holds_the_queue(each_world):
    world = each_world
    proposal_id, later = world.approved("sms.send", SMS), world.approved()
    world.brevo.fail("POST", "/transactionalSMS", lose_reply=True)
    for _ in range(2):
        assert world.call("brevo_apply")["stopped"]["status"] == "unknown"
        world.tick(after=HOUR)
    assert (len(world.brevo.sms), world.proposal(later)["status"]) == (1, "approved")
    assert [mail["Subject"] for mail in world.mails()][2:] == ["Did it go out? Syncward tried to send an SMS in Brevo"]
    world.decide(proposal_id, "was_sent")
    assert applied_ids(world.call("brevo_apply")) == [later]
    assert len(world.brevo.sms) == 1


@pytest.mark.parametrize(("verdict", "status", "sent"), [("send_again", "applied", 1), ("give_up", "failed", 0)])
def test_a_person_settles_a_send_that_never_arrived(world, verdict, status, sent):
    proposal_id = world.approved("sms.send", SMS)
    world.brevo.fail("POST", "/transactionalSMS", status=503)
    world.call("brevo_apply")
    world.decide(proposal_id, verdict)
    world.work()
    assert (world.proposal(proposal_id)["status"], len(world.brevo.sms)) == (status, sent)


def test_a_form_settles_only_the_attempt_that_it_showed(world):
    proposal_id = world.approved("sms.send", SMS)
    world.brevo.fail("POST", "/transactionalSMS", lose_reply=True, times=2)
    world.call("brevo_apply")
    link = world.link(proposal_id)
    form = world.form(link) | {"confirm": "yes", "decision": "send_again"}
    for expected in (200, 409):
        assert world.browser.post(link, data=form).status_code == expected
        world.work()
    assert len(world.brevo.sms) == 2


@pytest.mark.parametrize(
    ("action", "content", "wait", "status"),
    [
        ("contacts.upsert", None, HOUR, "applied"),
        ("email.send", EMAIL, 2 * MINUTE, "applied"),
        ("email.send", EMAIL, HOUR, "unknown"),
        ("sms.send", SMS, 2 * MINUTE, "unknown"),
    ],
)
def test_a_lapsed_claim_is_repeated_only_where_that_cannot_send_twice(each_world, action, content, wait, status):
    world = each_world
    proposal_id = world.approved(action, content)
    world.crash_at_write(1)
    with pytest.raises(Crash):
        world.call("brevo_apply")
    assert world.call("brevo_apply")["stopped"]["reason"] == "claimed"
    world.tick(after=wait)
    assert world.proposal(proposal_id)["status"] == status
    assert len(world.brevo.emails) + len(world.brevo.sms) + len(world.brevo.contacts) == 1


def test_a_caller_that_outlives_its_claim_still_records_what_happened(world):
    proposal_id = world.approved("sms.send", SMS)
    world.at_write(1, lambda: world.tick(after=5 * MINUTE))
    world.call("brevo_apply")
    history = [event["what"] for event in world.proposal(proposal_id)["history"]]
    assert (history[-2:], len(world.brevo.sms)) == (["unknown", "applied"], 1)


def test_apply_stops_when_its_time_is_up_and_the_next_call_goes_on(world):
    for number in range(8):
        world.approved("sms.send", SMS | {"content": str(number)})
    world.on_request = lambda request, carry_out: (world.clock.advance(3), carry_out())[1]
    began = world.clock.now()
    result = world.call("brevo_apply")
    assert (result["stopped"]["reason"], world.clock.now() - began < 25) == ("out_of_time", True)
    assert len(result["applied"]) + len(world.call("brevo_apply")["applied"]) == len(world.brevo.sms) == 8


def test_a_connection_can_send_on_approval_and_does_not_by_default(world):
    waits = world.approved("sms.send", SMS)
    world.tick()
    assert world.proposal(waits)["status"] == "approved"
    world.call("proposals_cancel", proposal_id=waits)
    world.config["connections"]["brevo"]["apply_on_approval"] = True
    first, second = world.propose(), world.approved("sms.send", SMS)
    world.tick()
    assert world.brevo.sms == []
    world.decide(first, "reject")
    world.work()
    assert (world.proposal(second)["status"], len(world.brevo.sms)) == ("applied", 1)
