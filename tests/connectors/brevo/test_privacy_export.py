"""All that is held on one person."""

import orjson
import pytest

from syncward.core.callers import Caller
from syncward.core.clock import HOUR
from tests.support.specs import validate_all_brevo_requests
from tests.support.stored import everything_stored
from tests.support.world import AGENT, EMAIL, customer, customers

PERSON = "person1@example.com"


@pytest.fixture
def world(world):
    world.export(customers(2))
    world.counts()
    return world


def export(world, caller=AGENT, **content):
    return world.call("brevo_read", caller, action="privacy.export", input={"email": PERSON} | content)


def add_orders(world, count):
    for number in range(count):
        world.brevo.orders[str(number)] = {"id": str(number), "contact_id": world.contact(1 + number % 2).id}


def test_it_has_what_both_hold_on_the_person_and_nothing_on_anyone_else(world):
    add_orders(world, 3)
    world.brevo.edit_contact(PERSON, SMS="+33639980001")
    sent = world.approved("email.send", EMAIL | {"to": [{"email": PERSON}]})
    world.call("brevo_apply")
    by_id = world.propose("lists.addMembers", {"listId": 3, "ids": [world.contact(1).id, world.contact(2).id]})
    world.propose("contacts.upsert", {"email": "person2@example.com"})
    selection = world.call("brevo_query", object="contacts", select=True)["selection_id"]
    world.call("brevo_query", object="contacts", select=True, filter=[{"field": "email", "op": "ne", "value": PERSON}])
    world.export([customer(1, Consent="withdrawn"), customer(2)])
    world.counts()
    validate_all_brevo_requests(world)
    with world.watching() as writes:
        data = export(world)["data"]
    assert (data["complete"], data["erased"], data["contact"]["attributes"]["FIRSTNAME"]) == (True, False, "Name1")
    assert [order["id"] for order in data["orders"]] == ["0", "2"]
    assert {event["subject"] for event in data["email_events"]} == {"Your parcel"}
    assert {found["proposal_id"] for found in data["proposals"]} == {sent, by_id}
    assert [found["selection_id"] for found in data["selections"]] == [selection]
    assert [(found["sync"], found["withdrew_consent"]) for found in data["syncs"]] == [("customers", ["email"])]
    assert "person2" not in str(data) and not writes


def test_a_limited_key_sees_no_more_than_it_reaches(world):
    proposal = world.call("syncs_propose", sync="customers", action="resync", input={}, reason=f"For {PERSON}")
    assert [found["proposal_id"] for found in export(world)["data"]["proposals"]] == [proposal["proposal_id"]]
    data = export(world, Caller("narrow", ["read"], connections=["brevo"]))["data"]
    assert (data["contact"]["email"], data["syncs"], data["proposals"]) == (PERSON, [], [])
    only_sync = Caller("narrow", ["read"], syncs=["customers"])
    assert world.refusal("brevo_read", only_sync, action="privacy.export", input={"email": PERSON}).code == "forbidden"


@pytest.mark.parametrize("seconds_a_request", [0, 7])
def test_one_that_is_cut_says_so_and_leads_to_every_record_once(world, seconds_a_request):
    add_orders(world, 900)
    world.config["result_bytes"] = 8000
    world.on_request = lambda request, carry_out: (world.clock.advance(seconds_a_request), carry_out())[1]
    results = [export(world)]
    while following := results[-1].get("next_input"):
        assert not results[-1]["data"]["complete"] and results[-1]["next"].startswith("INCOMPLETE")
        world.clock.advance(HOUR)
        results.append(export(world, **following))
    orders = [int(order["id"]) for result in results for order in result["data"].get("orders", ())]
    assert orders == list(range(0, 900, 2))
    assert len(results) > 1 and all(len(orjson.dumps(result)) <= 8000 for result in results)
    assert PERSON.encode() not in everything_stored(world.platform)


def test_an_erased_person_in_an_account_without_orders(world):
    world.approved("privacy.erase", {"email": PERSON})
    world.call("brevo_apply")
    world.brevo.ecommerce = False
    data = export(world)["data"]
    assert (data["contact"], data["erased"], data["complete"]) == (None, True, True)
    assert data["not_reached"][-1].startswith("orders:")
    wrong = {"email": PERSON, "after": "sealed:x"}
    assert world.refusal("brevo_read", action="privacy.export", input=wrong).code == "invalid_input"
