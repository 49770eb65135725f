"""No route through a sync subscribes someone who opted out."""

import pytest

from syncward.core.clock import DAY, MINUTE
from tests.support.world import crashing, customer, customers


@pytest.fixture(autouse=True)
def nobody_is_resubscribed(world):
    yield
    assert not world.brevo.resubscribed
    sent = str([write.body for write in world.writes])
    assert "forceMerge" not in sent and "listed': False" not in sent and "Blacklist': False" not in sent


def test_only_subscribers_are_created_or_join_the_list(world):
    world.brevo.add_contact("person4@example.com")
    world.export([customer(1), customer(2, Consent="no"), customer(3, Consent="withdrawn"), customer(4, Consent="")])
    assert world.counts() == {"insert": 1, "update": 1, "skipped": 2}
    assert (world.contact(1).list_ids, world.contact(2), world.contact(3)) == ({2}, None, None)
    assert (world.contact(4).list_ids, world.contact(4).email_blacklisted) == (set(), False)


def test_someone_who_subscribes_later_is_created_then(world):
    world.export([customer(1, Consent="no")])
    world.run()
    world.export([customer(1, Consent="YES")])
    assert world.counts() == {"insert": 1}


@pytest.mark.parametrize("count", [1, 150])
def test_a_withdrawal_blocklists_and_saying_yes_again_does_not_lift_it(world, count):
    world.sync["guard"] = {"floor": count}
    for consent in ("yes", "withdrawn", "yes"):
        world.export([row | {"Consent": consent} for row in customers(count)])
        world.run()
    assert [contact.email_blacklisted for contact in world.brevo.contacts.values()] == [True] * count


def test_no_longer_saying_yes_leaves_the_list_and_blocklists_nobody(world):
    for consent in ("yes", "no"):
        world.export([customer(1, Consent=consent, City=consent)])
        world.run()
    contact = world.contact(1)
    assert (contact.email_blacklisted, contact.list_ids, contact.attributes["CITY"]) == (False, set(), "no")


@pytest.mark.parametrize("trouble", [{"Email": "broken"}, {"Email": ""}, {"City": "Elsewhere"}, {"Spent": "lots"}])
def test_a_withdrawal_gets_through_whatever_else_is_wrong_with_the_record(world, trouble):
    world.sync["filter"] = [{"field": "City", "value": "Lyon"}]
    world.sync["fields"]["TOTAL_SPENT"] = "Spent"
    world.export([customer(1, Spent="5")])
    world.run()
    world.export([customer(1, Spent="5", Consent="withdrawn") | trouble])
    world.run()
    assert world.contact(1).email_blacklisted
    world.clock.advance(DAY)
    with world.watching() as writes:
        world.run()
    assert writes == []


@pytest.mark.parametrize("count", [5, 300])
def test_a_first_load_leaves_those_who_opted_out_as_they_are(world, count):
    world.brevo.add_contact("person1@example.com", {"CITY": "Paris"}, email_blacklisted=True)
    world.brevo.add_contact("person2@example.com", {"CITY": "Paris", "ZIP": "75011"}, [3])
    world.export(customers(count))
    assert world.counts() == {"insert": count - 2, "update": 2}
    assert (world.contact(1).email_blacklisted, world.contact(1).list_ids) == (True, set())
    assert (world.contact(2).list_ids, world.contact(2).attributes["ZIP"]) == ({2, 3}, "75011")


def test_the_address_of_someone_who_opted_out_is_not_changed(world):
    world.export([customer(1)])
    world.run()
    world.brevo.unsubscribe("person1@example.com")
    world.export([customer(1, Email="new@example.com")])
    assert world.counts() == {"failed": 1}
    assert (world.status()["failures"][0]["reason"], world.emails_in_brevo()) == ("opted_out", {"person1@example.com"})


def test_an_opt_out_that_arrives_during_the_batch_still_stops_the_address_change(world):
    world.export(customers(2))
    world.run()
    world.export([customer(1, City="Nice"), customer(2, Email="new@example.com")])
    world.at_write(1, lambda: world.brevo.unsubscribe("person2@example.com"))
    assert world.counts() == {"update": 1, "failed": 1}


def test_someone_who_opted_out_is_unlisted_and_not_deleted_so_they_cannot_come_back_subscribed(world):
    world.sync["on_missing"] = "delete"
    world.export(customers(20))
    world.run()
    world.brevo.unsubscribe("person20@example.com")
    for count in (19, 20):
        world.export(customers(count))
        world.run()
        assert (world.contact(20).email_blacklisted, world.contact(20).list_ids) == (True, set())


def test_a_contact_that_someone_deleted_is_not_created_again_by_default(world):
    world.export(customers(2))
    world.run()
    world.brevo.unsubscribe("person1@example.com")
    world.brevo.remove_contact("person1@example.com")
    for change in ({"City": "Nice"}, {"City": "Paris"}):
        world.export([customer(1) | change, customer(2)])
        assert world.run().skipped_because == {"removed_at_destination": 1}
    assert world.contact(1) is None
    world.export([customer(1, id=9), customer(2)])  # A yes under a new key is a new sign-up.
    assert world.counts() == {"insert": 1, "unchanged": 1}


def test_a_new_record_cannot_take_over_a_contact_through_its_external_id(world):
    world.brevo.add_contact("old@example.com", {"EXT_ID": "1"}, email_blacklisted=True)
    world.sync["fields"]["EXT_ID"] = "id"
    world.export([customer(1)])
    assert world.counts() == {"failed": 1}
    assert world.emails_in_brevo() == {"old@example.com"}


def test_a_creation_in_doubt_is_found_again_under_its_old_address(world):
    world.export([customer(1)])
    world.crash_at_write(1)
    crashing(world.run)
    world.brevo.unsubscribe("person1@example.com")
    world.clock.advance(16 * MINUTE)
    world.export([customer(1, Email="new@example.com")])
    assert world.counts() == {"failed": 1}
    assert world.emails_in_brevo() == {"person1@example.com"}


def test_someone_taken_off_the_list_in_brevo_is_not_put_back(world):
    world.export([customer(1)])
    world.run()
    world.contact(1).list_ids.clear()
    world.export([customer(1, City="Nice")])
    assert (world.counts(), world.contact(1).list_ids) == ({"update": 1}, set())


def test_a_bad_value_fails_someone_who_was_never_asked_only_if_they_have_a_contact(world):
    world.sync["fields"]["TOTAL_SPENT"] = "City"
    world.brevo.add_contact("person2@example.com")
    world.export([customer(1, Consent="no"), customer(2, Consent="no")])
    assert (world.counts(), world.writes) == ({"skipped": 1, "failed": 1}, [])
    world.export([customer(1), customer(2, Consent="no")])
    assert world.counts() == {"failed": 2}
