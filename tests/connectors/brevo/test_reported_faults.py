"""Faults that people who sync with Brevo have reported in other tools, each as a sync meets it."""

import pytest

from syncward.core.clock import Budget
from tests.support.world import customer, customers


def failures(world):
    return [(failure.get("field"), failure["reason"]) for failure in world.status()["failures"]]


def test_an_address_that_became_a_contact_just_before_its_creation_ends_as_one_contact(world):
    world.export([customer(1)])
    world.at_write(1, lambda: world.brevo.add_contact("person1@example.com"), after=False)
    assert (world.counts(), len(world.brevo.contacts)) == ({"update": 1}, 1)
    assert world.contact(1).attributes["CITY"] == "Lyon"


def test_a_lookup_that_finds_nobody_plans_an_insert(world):
    world.export([customer(1)])
    assert (world.plan()["counts"]["insert"], world.brevo.requests[-1].status) == (1, 404)


def test_an_update_is_answered_with_no_body_and_its_contact_is_still_known_by_id(world):
    contact = world.brevo.add_contact("person1@example.com")
    for address in ("person1@example.com", "new@example.com"):
        world.export([customer(1, Email=address)])
        assert (world.counts(), world.writes[-1].status, contact.email) == ({"update": 1}, 204, address)


def test_one_missing_contact_does_not_sink_its_batch(world):
    world.export(customers(150))
    world.run()
    world.brevo.remove_contact("person7@example.com")
    world.export([row | {"City": "Nice"} for row in customers(150)])
    with world.watching() as writes:
        assert world.counts() == {"update": 149, "skipped": 1}
    assert [len(write.body["jsonBody"]) for write in writes if write.path == "/contacts/import"] == [149]
    assert {contact.attributes["CITY"] for contact in world.brevo.contacts.values()} == {"Nice"}


@pytest.mark.parametrize("code", ["duplicate_parameter", "invalid_parameter"])
def test_a_taken_address_is_a_conflict_under_either_code_and_is_not_retried(world, code):
    world.export([customer(1)])
    world.run()
    world.export([customer(1, Email="noor@example.com")])
    body = {"code": code, "message": "Unable to update", "metadata": {"duplicate_identifiers": ["email"]}}
    world.brevo.fail("PUT", "/contacts", status=400, body=body)
    with world.watching() as writes:
        world.run()
    assert (failures(world), len(writes)) == ([("email", "address_taken")], 1)


@pytest.mark.parametrize("count", [2, 150])
@pytest.mark.parametrize("on_invalid", ["fail", "drop"])
def test_a_shared_phone_shows_in_the_plan_and_fails_the_row_or_only_the_field(world, count, on_invalid):
    world.sync["fields"]["SMS"] = {"from": "Phone", "on_invalid": on_invalid}
    world.export([customer(n, Phone=f"+336399{max(n, 1):05d}") for n in range(count)])
    plan = world.plan()
    assert [found["reason"] for found in plan["failures" if on_invalid == "fail" else "dropped_fields"]] == [
        "phone_taken"
    ]
    summary = world.run()
    assert (summary.counts.failed, summary.noticed["phone_taken"]) == ((1, 0) if on_invalid == "fail" else (0, 1))
    assert len(world.brevo.contacts) == count - summary.counts.failed


def test_booleans_that_an_import_loses_are_read_back_and_repaired(world):
    world.sync["fields"]["VIP"] = "Vip"
    world.export([customer(number, Vip=str(number % 2 == 0)) for number in range(120)])
    assert world.counts() == {"insert": 120}
    assert [write.path for write in world.writes] == ["/contacts/import", *(f"/contacts/{n}" for n in range(1, 121))]
    assert [world.contact(number).attributes["VIP"] for number in range(120)] == [True, False] * 60


def test_a_boolean_is_sent_as_one_and_text_that_is_not_one_fails_in_the_plan(world):
    world.sync["fields"]["VIP"] = "Vip"
    world.export([customer(1, Vip="true"), customer(2, Vip="perhaps")])
    assert world.plan()["failures"][0]["reason"] == "invalid_boolean"
    world.run()
    assert world.contact(1).attributes["VIP"] is True


def test_an_attribute_that_the_account_lacks_is_refused_before_any_write(make_world, local_platform):
    world = make_world(local_platform, language="fr")
    world.export([customer(1)])
    assert "fields.FIRSTNAME: the destination has no such field" in world.run().error
    assert (world.refusal("syncs_dryRun", sync="customers").code, world.writes) == ("invalid_input", [])


def test_a_value_that_brevo_accepts_and_drops_does_not_count_as_delivered(world):
    world.export([customer(1)])
    world.at_write(1, lambda: world.brevo.add_attribute("CITY", "float"), after=False)
    assert (world.counts(), failures(world)) == ({"failed": 1}, [("CITY", "value_not_stored")])
    world.brevo.add_attribute("CITY", "text")
    world.run()
    assert (world.contact(1).attributes["CITY"], failures(world)) == ("Lyon", [])


@pytest.mark.parametrize("key", ["id", "Email"])
def test_capitals_in_an_address_change_nothing(world, key):
    world.sync["key"] = key
    world.export([customer(1)])
    world.run()
    world.export([customer(1, Email=" Person1@Example.COM")])
    assert world.counts() == {"unchanged": 1}


def test_unlisting_someone_who_is_already_off_the_list_is_done(world):
    world.sync["on_missing"] = "unlink"
    world.export(customers(10))
    world.run()
    world.export(customers(9))
    world.at_write(1, world.contact(10).list_ids.clear, after=False)
    assert (world.counts()["delete"], world.writes[-1].status) == (1, 400)


def test_workers_share_one_limit_and_reads_count_toward_it(each_world):
    world = each_world
    workers = [world.services().client("brevo", Budget(world.clock)) for _ in range(3)]
    for turn in range(60):
        if turn % 2:
            workers[turn % 3].get("/contacts", limit=1)
        else:
            workers[turn % 3].send("POST", "/contacts", {"email": f"p{turn}@example.com"})
    assert [request.status for request in world.brevo.requests].count(429) == 0


def test_throttling_is_waited_out_and_loses_no_row(world):
    world.export(customers(6))
    world.brevo.fail("POST", "/contacts", status=429, skip=2, times=3)
    assert (world.counts(), len(world.brevo.contacts)) == ({"insert": 6}, 6)


def test_a_contact_deleted_during_a_listing_hides_no_other(world):
    for number in range(2100):
        world.brevo.add_contact(f"person{number}@example.com", {"FIRSTNAME": f"Name{number}", "CITY": "Lyon"}, [2])
    world.export(customers(2000, start=100))

    def delete_after_first_page(request, carry_out):
        response = carry_out()
        if request.url.params.get("offset") == "0" and world.contact(0):
            for number in range(50):
                world.brevo.remove_contact(f"person{number}@example.com")
        return response

    world.on_request = delete_after_first_page
    assert world.plan()["counts"]["unchanged"] == 2000


def test_the_address_is_among_the_attributes_only_when_it_changes(world):
    for change in ({}, {"City": "Nice"}, {"Email": "new@example.com"}):
        world.export([customer(1) | change])
        world.run()
    assert ["EMAIL" in write.body["attributes"] for write in world.writes] == [False, False, True]


def test_only_the_records_that_were_written_are_read_back(world):
    world.export(customers(5000))
    world.run()
    world.clock.advance(60)
    world.export([row | {"City": "Nice"} if row["id"] % 25 == 0 else row for row in customers(5000)])
    read = []

    def note_what_is_read(request, carry_out):
        response = carry_out()
        if request.url.path.endswith("/import"):
            read.clear()  # What came before was the lookup.
        read.append(response)
        return response

    world.on_request = note_what_is_read
    assert world.counts()["update"] == 200
    assert sum(len(response.json().get("contacts", ())) for response in read if response.content) <= 220
