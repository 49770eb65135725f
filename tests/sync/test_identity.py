"""Which contact a record is, and what happens when the definition changes."""

from syncward.core.clock import DAY
from syncward.sandbox.brevo import BrevoSimulator
from tests.support.world import customer, customers


def test_a_changed_address_updates_the_same_contact(world):
    world.export([customer(1)])
    world.run()
    contact = world.contact(1)
    world.export([customer(1, Email="new@example.com")])
    assert (world.counts(), list(world.brevo.contacts.values())) == ({"update": 1}, [contact])
    assert contact.email == "new@example.com"


def test_of_two_records_with_one_address_the_same_one_always_wins(world):
    first, second = customer(1), customer(2, Email="Person1@example.com")
    for rows in ([first, second], [second | {"City": "Nice"}, first], [second, first | {"City": "Paris"}]):
        world.export(rows)
        assert world.run().counts.failed == 1
        world.clock.advance(DAY)
        assert world.contact(1).attributes["FIRSTNAME"] == "Name1"
    assert world.status()["failures"][0]["reason"] == "duplicate_address"
    world.export([second])
    assert (world.counts(), world.contact(1).attributes["FIRSTNAME"]) == ({"update": 1}, "Name2")


def test_duplicates_are_found_across_pages_and_batches(world):
    world.sync["batch_size"] = 1500
    world.export(
        [*customers(2100), customer(3000, Email="person1100@example.com"), customer(3001, Email="person1@example.com")]
    )
    assert world.counts() == {"insert": 2100, "failed": 2}


def test_an_address_that_one_record_gives_up_goes_to_another_in_the_same_run(world):
    world.export([customer(1)])
    world.run()
    world.export([customer(2, Email="person1@example.com"), customer(1, Email="new@example.com")])
    assert world.counts() == {"insert": 1, "update": 1}
    assert world.contact(1).attributes["FIRSTNAME"] == "Name2"


def test_a_changed_mapping_or_filter_reaches_records_that_have_not_changed(each_world):
    world = each_world
    world.sync["filter"] = [{"field": "id", "op": "lt", "value": 3}]
    world.export(customers(3))
    world.run()
    world.sync["fields"]["LASTNAME"] = "City"
    assert world.counts() == {"update": 2, "skipped": 1}
    world.sync["filter"] = []
    assert world.counts() == {"insert": 1, "unchanged": 2}
    world.sync["fields"] = dict(reversed(world.sync["fields"].items()))
    world.sync["schedule"] = "0 3 * * *"
    assert world.counts() == {}


def test_a_changed_source_is_read_from_its_beginning_against_the_same_ledger(world):
    world.export(customers(3))
    world.export([customer(1, Email="new@example.com"), *customers(3, start=2)], "other.csv")
    world.run()
    world.sync["source"]["path"] = "other.csv"
    assert world.counts() == {"insert": 1, "update": 1, "unchanged": 2}


def test_the_same_id_from_another_system_does_not_take_over_a_contact(world):
    world.export(customers(2))
    world.run()
    world.config["connections"]["exports"]["url"] = "exports/second"
    world.export([customer(1, Email="stranger@example.com"), customer(2, id=77)], "second/customers.csv")
    assert world.counts() == {"insert": 1, "unchanged": 1}
    assert world.contact(1).attributes["FIRSTNAME"] == "Name1"


def test_a_changed_list_is_filled_with_the_same_contacts(world):
    world.export(customers(3))
    world.run()
    world.sync["destination"]["list_id"] = 3
    assert (world.counts(), world.contact(1).list_ids) == ({"update": 3}, {2, 3})


def test_a_key_for_another_account_does_not_reuse_the_ledger_and_a_rotated_key_does(world, monkeypatch):
    world.export(customers(2))
    world.run()
    monkeypatch.setenv("BREVO_API_KEY", "rotated")
    world.brevo.api_key = "rotated"
    assert world.counts() == {}

    other = world.brevo = BrevoSimulator("other", now=world.clock.now)
    monkeypatch.setenv("BREVO_API_KEY", "other")
    other.organization_id = "another"
    stranger = other.add_contact("stranger@example.com")  # It has the id that person1 has in the first account.
    assert (world.counts(), stranger.email, stranger.attributes) == ({"insert": 2}, "stranger@example.com", {})


def test_a_reconciliation_reports_what_was_edited_or_deleted_and_repairs_only_where_configured(world):
    world.export(customers(3))
    world.run()
    world.brevo.edit_contact("person1@example.com", CITY="Edited", ZIP="69001")
    world.brevo.remove_contact("person2@example.com")
    with world.watching() as writes:
        world.call("syncs_run", sync="customers", reconcile=True)
        world.work()
    found = [(f["at"], f.get("field"), f["reason"]) for f in world.status()["runs"][0]["findings"]]
    assert (writes, found) == (
        [],
        [("line 2", "CITY", "edited_at_destination"), ("line 3", None, "removed_at_destination")],
    )

    world.sync["reconcile"] = {"repair": True, "schedule": "0 3 * * *"}
    world.tick()
    world.tick(after=DAY)
    assert (world.contact(1).attributes["CITY"], world.contact(1).attributes["ZIP"], world.contact(2)) == (
        "Lyon",
        "69001",
        None,
    )
    world.sync["recreate"] = True
    assert world.counts(reconcile=True) == {"insert": 1, "unchanged": 2}
