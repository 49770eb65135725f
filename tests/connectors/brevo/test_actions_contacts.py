"""Contacts and list membership, where Brevo's users have reported surprises."""

import pytest

from tests.support.world import Crash

MIRA, NOOR = "mira@example.com", "noor@example.com"


@pytest.fixture
def do(world):
    """Apply one write. Gives its response, or the code that it failed with."""

    def apply(action, **content):
        world.config["connections"]["brevo"]["auto_approve"] = [action]
        proposal_id = world.propose(action, content)
        applied = world.call("brevo_apply")["applied"]
        return applied[0].get("response") if applied else world.proposal(proposal_id)["history"][-1]["code"]

    return apply


def test_an_upsert_creates_and_then_updates_one_contact_whatever_the_case(world, do):
    assert do("contacts.upsert", email=MIRA) == {"id": 1}
    assert do("contacts.upsert", email=" Mira@Example.com", attributes={"VIP": "true"}) is None
    assert [contact.attributes for contact in world.brevo.contacts.values()] == [{"VIP": True}]


def test_an_empty_value_clears_an_attribute(world, do):
    mira = world.brevo.add_contact(MIRA, {"CITY": "Lyon"})
    do("contacts.upsert", email=MIRA, attributes={"CITY": ""})
    assert mira.attributes == {}


@pytest.mark.parametrize(
    ("attributes", "code"),
    [
        ({"FNAME": "Mira"}, "unknown_attribute"),
        ({"VIP": "perhaps"}, "invalid_boolean"),
        ({"SMS": "+33639980001"}, "phone_taken"),
        ({"EXT_ID": "7"}, "ext_id_taken"),
    ],
)
def test_a_value_that_brevo_would_drop_or_that_is_someone_elses_fails_the_write(world, do, attributes, code):
    world.brevo.add_contact(NOOR, {"SMS": "+33639980001", "EXT_ID": "7"}, email_blacklisted=True)
    assert do("contacts.upsert", email=MIRA, attributes=attributes) == code
    assert (world.emails_in_brevo(), world.brevo.resubscribed) == ({NOOR}, [])


def test_a_taken_address_is_reported_and_not_merged(world, do):
    world.brevo.add_contact(MIRA), world.brevo.add_contact(NOOR)
    assert do("contacts.update", identifier=MIRA, attributes={"EMAIL": NOOR}) == "address_taken"
    assert len(world.writes) == 1


def test_an_address_change_whose_reply_is_lost_is_recognised(world, do):
    mira = world.brevo.add_contact(MIRA)
    world.brevo.fail("PUT", "/contacts", lose_reply=True)
    assert (do("contacts.update", identifier=MIRA, attributes={"EMAIL": NOOR}), mira.email) == (None, NOOR)


def test_an_unchanged_address_is_not_sent(world, do):
    world.brevo.add_contact(MIRA, email_blacklisted=True)
    do("contacts.update", identifier=1, attributes={"EMAIL": "Mira@example.com", "CITY": "Nice"})
    assert [write.body for write in world.writes] == [{"attributes": {"CITY": "Nice"}}]


def test_an_opt_out_that_comes_after_approval_survives_an_address_change_and_a_delete(world):
    mira = world.brevo.add_contact(MIRA, list_ids=[2, 3])
    world.approved("contacts.update", {"identifier": MIRA, "attributes": {"EMAIL": NOOR}})
    world.approved("contacts.delete", {"identifier": MIRA})
    world.approved("contacts.upsert", {"email": MIRA})
    world.brevo.unsubscribe(MIRA)
    assert "opted out" in world.call("brevo_apply")["stopped"]["message"]
    assert world.call("brevo_apply")["applied"][0]["response"]["contact"] == "taken_off_lists"
    assert (world.brevo.contact(MIRA), mira.email_blacklisted, mira.list_ids) == (mira, True, set())


def test_a_missing_contact_is_deleted_already_cannot_be_updated_and_can_be_blocklisted(world, do):
    assert do("contacts.delete", identifier=MIRA) == {"contact": "not_found"}
    assert do("contacts.update", identifier=MIRA, listIds=[2]) == "no_such_contact"
    do("contacts.blocklist", identifier=MIRA, smsBlacklisted=True)
    assert world.writes[0].body == {"email": MIRA, "smsBlacklisted": True, "updateEnabled": True}


def counts(response):
    return {name: value for name, value in response.items() if value}


def test_a_member_is_told_apart_from_a_contact_that_does_not_exist(world, do):
    missing = {"not_found": 1, "first_not_found": [MIRA]}
    assert counts(do("lists.addMembers", listId=2, emails=[MIRA])) == missing
    assert counts(do("lists.removeMembers", listId=2, emails=[MIRA])) == missing
    world.brevo.add_contact(MIRA)
    assert counts(do("lists.addMembers", listId=2, emails=[MIRA, MIRA.upper()])) == {"added": 1}
    assert counts(do("lists.addMembers", listId=2, emails=[MIRA])) == {"unchanged": 1}


def test_another_refusal_under_the_same_code_fails_the_write(world, do):
    world.brevo.add_contact(MIRA)
    world.brevo.fail("POST", "/contacts/lists", status=400)
    assert do("lists.addMembers", listId=2, emails=[MIRA]) == "invalid_parameter"


def people(world, count, list_ids=()):
    return [world.brevo.add_contact(f"p{number}@example.com", list_ids=list_ids).email for number in range(count)]


def test_many_who_are_members_already_cost_one_listing_and_not_a_request_each(world, do):
    emails = people(world, 400, [2])
    world.brevo.add_contact(MIRA)
    response = do("lists.addMembers", listId=2, emails=[*emails, MIRA, NOOR])
    assert counts(response) == {"added": 1, "unchanged": 400, "not_found": 1, "first_not_found": [NOOR]}
    assert len(world.brevo.requests) < 15


def test_a_look_up_that_fails_does_not_hide_the_write_before_it(world, do):
    world.brevo.add_contact(MIRA)
    world.brevo.fail("GET", "/contacts", times=9)
    assert counts(do("lists.addMembers", listId=2, emails=[MIRA, NOOR])) == {"added": 1, "unchanged_or_not_found": 1}


def test_membership_stops_when_time_is_up_reports_its_part_and_goes_on_from_there(world):
    world.approved("lists.addMembers", {"listId": 2, "emails": [NOOR, *people(world, 599)]})
    world.on_request = lambda request, carry_out: (world.clock.advance(8 * (request.method == "POST")), carry_out())[1]
    first, second = world.call("brevo_apply"), world.call("brevo_apply")
    assert (first["stopped"]["status"], first["stopped"]["reason"]) == ("approved", "out_of_time")
    assert counts(first["partial_response"]) == {"added": 299, "not_found": 1, "first_not_found": [NOOR]}
    assert counts(second["applied"][0]["response"]) == {"added": 300}
    assert [len(write.body["emails"]) for write in world.writes] == [150] * 4


def test_after_a_crash_membership_repeats_one_chunk_at_most(world):
    proposal_id = world.approved("lists.removeMembers", {"listId": 2, "emails": people(world, 400, [2])})
    world.crash_at_write(2)
    with pytest.raises(Crash):
        world.call("brevo_apply")
    world.tick(after=120)
    assert (world.proposal(proposal_id)["status"], len(world.writes)) == ("applied", 4)
    assert not any(contact.list_ids for contact in world.brevo.contacts.values())


def test_throttling_loses_no_member(world, do):
    world.brevo.fail("POST", "/contacts/lists", status=429, skip=1, times=2)
    assert counts(do("lists.addMembers", listId=2, emails=people(world, 400))) == {"added": 400}
