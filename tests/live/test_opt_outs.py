"""Opt-outs made in Brevo reach the shop, and nothing else does."""

import pytest

from syncward.core.clock import DAY, HOUR, iso
from tests.support.endpoint import Endpoint
from tests.support.shopify import add_people
from tests.support.world import nonzero

MIRA = "person1@example.com"


def with_people(loop, count):
    people = add_people(loop.shop, count)
    loop.load("customers", "opt_outs")
    campaign = loop.brevo.mail_everyone()
    loop.world.clock.advance(HOUR)
    return people, campaign


@pytest.mark.parametrize("moves_modified_at", [True, False])
def test_an_unsubscribe_arrives_with_its_own_time_and_the_two_syncs_then_rest(world, loop, moves_modified_at):
    (mira, other), campaign = with_people(loop, 2)
    loop.brevo.opt_out_moves_modified_at = moves_modified_at
    loop.brevo.unsubscribe(MIRA, campaign)
    at = iso(world.clock.now())
    world.clock.advance(200 * DAY)
    assert world.counts("opt_outs") == {"update": 1}
    assert loop.shop.record(mira)["defaultEmailAddress"]["marketingUpdatedAt"] == at
    assert (loop.state(mira), loop.state(other)) == ("UNSUBSCRIBED", "SUBSCRIBED")
    with world.watching() as writes:
        loop.load("customers", "opt_outs", "customers", "opt_outs")
    assert (writes, len(loop.consent_writes), world.status("opt_outs")["health"]) == ([], 1, "ok")


def test_a_complaint_is_a_withdrawal_and_a_bounce_alone_is_none(world, loop):
    people, campaign = with_people(loop, 3)
    loop.brevo.bounce(campaign, MIRA)
    loop.brevo.complain(campaign, "person2@example.com")
    loop.brevo.unsubscribe("person3@example.com", campaign)
    world.clock.advance(100 * DAY)
    loop.brevo.bounce(campaign, "person3@example.com")
    assert world.run("opt_outs").skipped_because == {"only_bounced": 1}
    assert list(map(loop.state, people)) == ["SUBSCRIBED", "UNSUBSCRIBED", "UNSUBSCRIBED"]


def test_an_opt_out_that_is_older_than_the_shops_consent_is_reported_and_not_written(world, loop):
    [mira], campaign = with_people(loop, 1)
    loop.brevo.unsubscribe(MIRA, campaign)
    world.clock.advance(HOUR)
    loop.shop.set_email(mira, MIRA, "SUBSCRIBED")
    assert world.run("opt_outs").noticed == {"consent_is_newer": 1}
    assert (loop.state(mira), loop.consent_writes) == ("SUBSCRIBED", [])


def test_a_no_in_the_shop_does_not_come_back_to_overrule_a_later_yes_there(world, loop):
    [mira], _ = with_people(loop, 1)
    loop.shop.set_email(mira, MIRA, "UNSUBSCRIBED")
    loop.load("customers", "opt_outs")
    loop.shop.set_email(mira, MIRA, "SUBSCRIBED")
    loop.shop.edit(mira, firstName="Changed")
    world.clock.advance(HOUR)
    loop.load("customers")
    assert world.run("opt_outs").noticed == {"opt_out_undated": 1}
    assert (loop.state(mira), loop.consent_writes, world.contact(1).email_blacklisted) == ("SUBSCRIBED", [], True)


def test_a_stop_by_sms_ends_only_sms_even_if_they_subscribed_after_their_contact_was_made(world, loop):
    [mira], _ = with_people(loop, 1)
    loop.shop.set_phone(mira, "+33639980001", "SUBSCRIBED")
    world.clock.advance(HOUR)
    loop.brevo.stop_sms(MIRA)
    assert world.counts("opt_outs") == {"update": 1}
    assert (loop.state(mira), loop.state(mira, "defaultPhoneNumber")) == ("SUBSCRIBED", "UNSUBSCRIBED")


def test_no_customer_is_created_and_one_who_was_never_asked_is_left_so(world, loop):
    unasked = loop.shop.add_customer(MIRA, "NOT_SUBSCRIBED", age=DAY)
    for address in (MIRA, "stranger@example.com"):
        loop.brevo.add_contact(address, email_blacklisted=True)
    assert world.counts("opt_outs") == {"unchanged": 1, "skipped": 1}
    assert (list(loop.shop.records["customers"]), loop.state(unasked)) == ([unasked], "NOT_SUBSCRIBED")


@pytest.mark.parametrize("decision", ["approve", "reject"])
def test_a_mass_opt_out_waits_for_a_person_who_sees_the_names(world, loop, decision):
    people, campaign = with_people(loop, 30)
    for number in range(1, 13):
        loop.brevo.unsubscribe(f"person{number}@example.com", campaign)
    assert world.plan("opt_outs")["held"] == {"blocklistings": 12}
    assert world.run("opt_outs").skipped_because == {"held": 12}
    status = world.status("opt_outs")
    question = status["held_blocklistings"]["proposal_id"]
    page = world.browser.get(world.link(question)).text
    assert "unsubscribe 12 of 30" in page and "Name" in page and "is unsubscribed" in page
    assert (status["health"], loop.consent_writes) == ("held", [])
    world.decide(question, decision)
    world.tick()
    world.run("opt_outs")
    assert list(map(loop.state, people)).count("UNSUBSCRIBED") == (12 if decision == "approve" else 0)
    assert world.status("opt_outs")["health"] == "ok"


def test_the_guards_share_is_of_all_contacts_and_not_of_those_who_opted_out(world, loop):
    _, campaign = with_people(loop, 130)
    for number in range(1, 13):
        loop.brevo.unsubscribe(f"person{number}@example.com", campaign)
    assert world.counts("opt_outs") == {"update": 12}
    before = len(loop.brevo.requests)
    assert world.counts("opt_outs") == {"unchanged": 12}
    assert len(loop.brevo.requests) - before <= 4  # No history is read again.


def test_a_plan_unsubscribes_what_it_showed(world, loop):
    [mira], campaign = with_people(loop, 1)
    loop.brevo.unsubscribe(MIRA, campaign)
    plan = world.plan("opt_outs")
    assert (nonzero(plan["counts"]), loop.consent_writes) == ({"update": 1}, [])
    assert world.call("syncs_apply", plan_id=plan["plan_id"])["status"] == "applied"
    assert loop.state(mira) == "UNSUBSCRIBED"


def test_a_yes_that_comes_between_the_lookup_and_the_write_stands(world, loop):
    [mira], campaign = with_people(loop, 1)
    loop.brevo.unsubscribe(MIRA, campaign)

    def say_yes_first(request, carry_out):
        if b"ConsentUpdate(" in request.content:
            world.clock.advance(5)
            loop.shop.set_email(mira, MIRA, "SUBSCRIBED")
        return carry_out()

    world.on_request = say_yes_first
    assert (world.run("opt_outs").noticed, loop.state(mira)) == ({"consent_is_newer": 1}, "SUBSCRIBED")


def test_a_write_that_shopify_takes_and_does_not_keep_fails(world, loop, monkeypatch):
    _, campaign = with_people(loop, 1)
    loop.brevo.unsubscribe(MIRA, campaign)
    monkeypatch.setattr("syncward.sandbox.shopify.mutations._set_consent", lambda *_: True)
    assert world.counts("opt_outs") == {"failed": 1}
    assert world.status("opt_outs")["failures"][0]["reason"] == "value_not_stored"


def test_a_missing_scope_is_named(world, loop):
    loop.shop.scopes.remove("write_customers")
    loop.brevo.add_contact(MIRA, email_blacklisted=True)
    assert "write_customers" in world.run("opt_outs").error


def test_contacts_and_opt_outs_can_go_anywhere_with_their_attributes_reason_and_time(world, loop):
    _, campaign = with_people(loop, 3)
    endpoint = Endpoint(world)
    loop.brevo.opt_out_moves_modified_at = False
    fields = {"id": "id", "name": "attributes.FIRSTNAME", "out": "emailBlacklisted", "lists": "listIds"}
    loop.syncs["out"] = {
        "source": {"connection": "brevo", "object": "contacts"},
        "destination": {"connection": "hook"},
        "fields": fields,
    }
    assert world.counts("out") == {"insert": 3}
    world.clock.advance(HOUR)
    world.counts("out")
    loop.brevo.unsubscribe(MIRA, campaign)
    loop.brevo.bounce(campaign, "person2@example.com")
    at = iso(world.clock.now())
    assert world.counts("out") == {"update": 2, "unchanged": 1}
    number = world.contact(1).id
    assert endpoint.records[str(number)] == {"id": number, "name": "Name1", "out": True, "lists": [2]}

    only_withdrawals = [{"field": "reason", "op": "ne", "value": "hard_bounce"}]
    loop.syncs["why"] = loop.syncs["out"] | {
        "source": {"connection": "brevo", "object": "opt_outs"},
        "filter": only_withdrawals,
    }
    loop.syncs["why"]["fields"] = {name: name for name in ("id", "reason", "at")}
    assert world.counts("why") == {"insert": 1, "skipped": 1}
    assert endpoint.records[str(number)] == {"id": number, "reason": "unsubscribed", "at": at}


def test_a_long_list_of_opt_outs_is_read_in_slices_and_none_is_missed(world, loop):
    loop.syncs["opt_outs"]["guard"] = {"share": 1}
    people = add_people(loop.shop, 60)
    for number in range(1, 1200):
        loop.brevo.add_contact(
            f"person{number // 20 + 1 if number % 20 == 1 else -number}@example.com", email_blacklisted=number % 20 == 1
        )
    outcomes = [world.run("opt_outs", seconds=8, continues=bool(number)).outcome for number in range(6)]
    assert (outcomes[0], outcomes[-1], set(map(loop.state, people))) == ("unfinished", "complete", {"UNSUBSCRIBED"})


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"source": {"connection": "brevo", "object": "contacts"}}, "bounce"),
        ({"start": "now"}, "start"),
        ({"on_missing": "delete"}, "on_missing"),
        ({"filter": [{"field": "resaon", "value": "x"}]}, "reason"),
    ],
)
def test_a_definition_that_cannot_be_right_is_refused(world, loop, change, named):
    loop.syncs["opt_outs"] |= change
    assert named in world.refusal("syncs_dryRun", sync="opt_outs").message


def test_our_own_blocklisting_overrules_no_later_yes_even_when_it_is_first_read_after_that(world, loop):
    [mira], _ = with_people(loop, 1)
    loop.shop.set_email(mira, MIRA, "UNSUBSCRIBED")
    loop.load("customers")
    world.clock.advance(HOUR)
    loop.shop.set_email(mira, MIRA, "SUBSCRIBED")
    loop.shop.edit(mira, firstName="Changed")
    world.clock.advance(HOUR)
    loop.load("customers", "opt_outs")
    assert loop.state(mira) == "SUBSCRIBED"


def test_a_webhook_brings_an_unsubscribe_that_follows_a_bounce_and_moves_no_time(world, loop):
    [mira], campaign = with_people(loop, 1)
    loop.hooks("install")
    loop.brevo.opt_out_moves_modified_at = False
    loop.brevo.bounce(campaign, MIRA)
    loop.load("opt_outs")
    world.clock.advance(HOUR)
    loop.brevo.unsubscribe(MIRA, campaign)
    loop.deliver()
    assert loop.state(mira) == "UNSUBSCRIBED"


def test_a_stop_by_sms_arrives_after_an_unsubscribe_from_email(world, loop):
    [mira], campaign = with_people(loop, 1)
    loop.shop.set_phone(mira, "+33639980001", "SUBSCRIBED")
    world.clock.advance(HOUR)
    loop.brevo.unsubscribe(MIRA, campaign)
    loop.load("opt_outs")
    world.clock.advance(DAY)
    loop.brevo.stop_sms(MIRA)
    world.run("opt_outs")
    assert loop.state(mira, "defaultPhoneNumber") == "UNSUBSCRIBED"
