"""Consent is a fact about a person and an account, whichever sync learns it."""

import copy

import httpx
import pytest

from syncward.core.clock import DAY
from tests.support.world import crashing, customer, customers

NO = {"Consent": "withdrawn"}


def second_sync(world, rows, list_id=3, **settings):
    other = world.config["syncs"]["other"] = copy.deepcopy(world.sync) | settings
    other["source"]["path"] = "other.csv"
    other["destination"]["list_id"] = list_id
    world.export(rows, "other.csv")


def run_with(world, *rows):
    world.export(list(rows))
    return world.run()


def test_someone_who_stops_saying_yes_leaves_the_list_and_joins_again_with_a_yes(world):
    world.brevo.add_contact("person2@example.com", list_ids=[2])
    for consent, lists in (("yes", {2}), ("no", set()), ("yes", {2})):
        run_with(world, customer(1, Consent=consent), customer(2, Consent=consent))
        assert (world.contact(1).list_ids, world.contact(2).list_ids) == (
            lists,
            {2},
        )  # The sync did not add the second.


@pytest.mark.parametrize("after", [True, False])
def test_a_crash_while_leaving_the_list_does_not_keep_a_later_yes_off_it(world, after):
    run_with(world, customer(1))
    world.crash_at_write(1, after=after)
    crashing(run_with, world, customer(1, Consent="no"))
    world.clock.advance(1000)
    run_with(world, customer(1))
    assert world.contact(1).list_ids == {2}


def test_a_no_outside_the_filter_takes_a_contact_off_the_list_after_a_creation_in_doubt(world):
    world.sync["filter"] = [{"field": "City", "value": "Lyon"}]
    world.crash_at_write(1)
    crashing(run_with, world, customer(1))
    world.clock.advance(1000)
    run_with(world, customer(1, City="Nice", Consent="no"))
    assert world.contact(1).list_ids == set()
    run_with(world, customer(1))
    assert world.contact(1).list_ids == {2}


def test_someone_unlisted_for_another_records_held_withdrawal_joins_again_once_it_is_taken_back(world):
    world.sync["guard"] = {"floor": 1}
    run_with(world, *customers(4))
    twins = [customer(number + 4, Email=f"person{number}@example.com") for number in (1, 2)]
    run_with(world, *customers(4), *(twin | NO for twin in twins))
    assert (world.contact(1).list_ids, world.contact(1).email_blacklisted) == (set(), False)
    run_with(world, *(customer(key, City="Nice") for key in range(1, 5)), *twins)
    assert (world.contact(1).list_ids, world.contact(2).list_ids) == ({2}, {2})


def test_a_withdrawal_with_no_contact_stops_every_sync_until_that_record_says_yes(each_world):
    world = each_world
    run_with(world, customer(1, **NO))
    second_sync(world, [customer(1, id=70)])
    assert (world.run("other").skipped_because, world.contact(1)) == ({"withdrawn_elsewhere": 1}, None)
    assert world.call("syncs_explain", sync="other", email="Person1@example.com")["withdrawn_in"] == ["customers"]
    run_with(world, customer(1))
    world.clock.advance(DAY)
    world.run("other")
    assert world.contact(1).list_ids == {2, 3}
    assert world.call("syncs_explain", sync="other", key=70)["also_in"] == ["customers"]


def test_a_withdrawal_that_overtakes_another_syncs_creation_undoes_it(world):
    second_sync(world, [customer(1)])
    world.at_write(1, lambda: run_with(world, customer(1, **NO)), after=False)
    assert (world.run("other").skipped_because, world.contact(1)) == ({"withdrawn_elsewhere": 1}, None)


@pytest.mark.parametrize(
    "fault", [{"City": "Nice"}, {"Born": "never"}, {"id": ""}], ids=["filtered", "invalid", "no key"]
)
def test_a_withdrawal_counts_whatever_else_is_true_of_its_row(world, fault):
    world.brevo.add_contact("person1@example.com")
    world.sync["filter"] = [{"field": "City", "value": "Lyon"}]
    world.sync["fields"]["BIRTHDAY"] = "Born"
    run_with(world, customer(1, Born="", **NO) | fault)
    assert (world.contact(1).email_blacklisted, world.contact(1).attributes) == (True, {})


@pytest.mark.parametrize("key", ["id", "Email"])
@pytest.mark.parametrize("order", [1, -1])
def test_of_two_rows_for_one_address_the_no_wins(world, key, order):
    world.sync.update(key=key, on_failure="set_aside")
    for _ in range(2):
        run_with(world, *[customer(1), customer(2, Email="Person1@example.com", **NO)][::order])
        assert world.contact(1) is None


def test_a_withdrawal_with_a_new_address_blocklists_both_contacts(world):
    run_with(world, customer(1))
    other = world.brevo.add_contact("new@example.com")
    run_with(world, customer(1, Email="new@example.com", **NO))
    assert (world.contact(1).email_blacklisted, other.email_blacklisted) == (True, True)


def test_a_withdrawal_with_a_new_address_blocklists_both_contacts_after_a_creation_in_doubt(world):
    world.sync["batch_size"] = 1
    world.crash_at_write(1)
    crashing(run_with, world, customer(1))
    world.clock.advance(1000)
    other = world.brevo.add_contact("new@example.com")
    run_with(world, customer(1, Email="new@example.com", **NO))
    assert (world.contact(1).email_blacklisted, other.email_blacklisted) == (True, True)


def test_a_withdrawal_is_delivered_once_and_a_new_sign_up_is_reported(world):
    run_with(world, customer(1))
    run_with(world, customer(1, **NO))
    world.contact(1).email_blacklisted = False
    world.control("resync")
    assert (world.run().noticed, world.contact(1).email_blacklisted) == ({"subscribed_again": 1}, False)


def test_a_yes_after_a_blocklisting_is_reported(world):
    run_with(world, customer(1))
    run_with(world, customer(1, **NO))
    assert (run_with(world, customer(1)).noticed, world.contact(1).email_blacklisted) == (
        {"stays_blocklisted": 1},
        True,
    )


def test_suppress_stores_a_withdrawn_address_and_nothing_else(world):
    world.sync["consent"]["suppress"] = True
    run_with(world, customer(1, **NO))
    contact = world.contact(1)
    assert (contact.email_blacklisted, contact.attributes, contact.list_ids) == (True, {}, set())


@pytest.mark.parametrize("change", ["sync", "connection", "list", "rebuild"])
def test_someone_deleted_in_brevo_stays_deleted_until_a_person_allows_them(world, change):
    run_with(world, *customers(2))
    world.brevo.remove_contact("person1@example.com")
    name = "renamed" if change == "sync" else "customers"
    world.config["syncs"] = {name: world.sync}
    if change == "connection":
        world.config["connections"]["crm"] = world.config["connections"].pop("brevo")
        world.sync["destination"]["connection"] = "crm"
    elif change == "list":
        world.sync["destination"]["list_id"] = 3
    elif change == "rebuild":
        world.control("resync", rebuild=True)
    world.export([customer(1, City="Nice"), customer(2)])
    assert (world.run(name).skipped_because, world.contact(1)) == ({"removed_at_destination": 1}, None)
    world.control("allow_again", name, email="person1@example.com")
    assert world.counts(name) == {"insert": 1, "unchanged": 1}


def test_allowing_someone_again_does_not_end_a_withdrawal_that_came_after_the_question(world):
    second_sync(world, [customer(1)])
    run_with(world, customer(1, **NO))
    asked = world.call("syncs_propose", sync="customers", action="allow_again", input={"email": "person1@example.com"})
    world.decide(asked["proposal_id"])
    world.export([customer(1, **NO)], "other.csv")
    world.run("other")
    result = world.call("syncs_apply", proposal_id=asked["proposal_id"])
    assert result["status"] == "failed" and "said no again" in result["next"]
    assert run_with(world, customer(1)).skipped_because == {"withdrawn_elsewhere": 1}


@pytest.mark.parametrize("first_left", [1, 2], ids=["the row stays", "the row goes"])
def test_someone_erased_while_their_import_was_queued_is_deleted_when_it_ends(world, first_left):
    world.brevo.import_seconds = 3000
    world.export(customers(300))
    world.run(seconds=870)
    world.approved("privacy.erase", {"email": "person1@example.com"})
    world.call("brevo_apply")
    world.clock.advance(3000)
    world.brevo.import_seconds = 0
    run_with(world, *customers(300)[first_left - 1 :])
    assert (world.contact(1), len(world.brevo.contacts)) == (None, 299)


@pytest.mark.parametrize("consent", ["yes", "withdrawn"])
def test_someone_erased_under_an_address_that_was_never_sent_is_not_mailed_at_the_old_one(world, consent):
    run_with(world, *customers(2))
    world.approved("privacy.erase", {"email": "new@example.com"})
    world.call("brevo_apply")
    run_with(world, customer(1, Email="new@example.com", Consent=consent), customer(2))
    contact = world.contact(1)
    assert contact.email_blacklisted if consent == "withdrawn" else not contact.list_ids
    assert world.brevo.contact("new@example.com") is None


@pytest.mark.parametrize("has_opted_out", [False, True])
def test_an_erasure_does_not_delete_what_a_crashed_run_created_under_another_address(world, has_opted_out):
    world.crash_at_write(1, after=True)
    crashing(run_with, world, customer(1))
    world.contact(1).email_blacklisted = has_opted_out
    world.clock.advance(1000)
    world.approved("privacy.erase", {"email": "new@example.com"})
    world.call("brevo_apply")
    run_with(world, customer(1, Email="new@example.com"))
    assert (world.contact(1).email_blacklisted, world.contact(1).list_ids) == (has_opted_out, set())
    assert run_with(world, customer(1, Email="new@example.com", City="Nice")).skipped_because == {"erased": 1}
    assert world.brevo.contact("new@example.com") is None


def test_a_withdrawal_arrives_though_its_records_earlier_address_was_erased(world):
    run_with(world, customer(1))
    world.approved("privacy.erase", {"email": "person1@example.com"})
    world.call("brevo_apply")
    run_with(world, customer(1, Email="new@example.com"))
    contact = world.brevo.add_contact("new@example.com")
    run_with(world, customer(1, Email="new@example.com", **NO))
    assert (contact.email_blacklisted, contact.attributes) == (True, {})


def test_an_erasure_never_ends_and_is_not_called_a_deletion(world):
    run_with(world, customer(1))
    world.approved("privacy.erase", {"email": "person1@example.com"})
    world.call("brevo_apply")
    world.control("allow_again", email="person1@example.com")
    assert (run_with(world, customer(1, id=9)).skipped_because, world.contact(1)) == ({"erased": 1}, None)
    assert "erased" in world.call("syncs_explain", sync="customers", email="person1@example.com")["why"]


@pytest.mark.parametrize(("list_id", "lists"), [(3, {3}), (2, {2})])
def test_a_removal_spares_what_another_sync_holds(world, list_id, lists):
    world.sync["on_missing"] = "delete"
    run_with(world, *customers(20))
    second_sync(world, customers(20), list_id, on_missing="unlink")
    world.run("other")
    run_with(world, *customers(19))
    assert world.contact(20).list_ids == lists
    world.export(customers(19), "other.csv")
    world.run("other")
    assert world.contact(20).list_ids == set()


def test_a_field_typed_in_brevo_during_a_long_run_is_not_overwritten(world):
    world.sync.update(batch_size=100)
    world.sync["fields"]["CITY"] = {"from": "City", "write": "if_empty"}
    for row in customers(300):
        world.brevo.add_contact(row["Email"])

    def type_it():
        world.clock.advance(600)
        world.brevo.edit_contact("person300@example.com", CITY="Typed")

    world.at_write(1, type_it)
    run_with(world, *customers(300))
    assert (world.contact(299).attributes["CITY"], world.contact(300).attributes["CITY"]) == ("Lyon", "Typed")


@pytest.fixture
def sms(world):
    world.sync["fields"]["SMS"] = {"from": "Phone", "on_invalid": "drop"}
    world.sync["sms_consent"] = {"field": "Texts", "subscribed": ["yes"], "withdrawn": ["stop"]}
    return lambda number, texts: customer(number, Phone=f"+3363998000{number}", Texts=texts)


def test_only_a_subscribers_number_is_written_and_a_withdrawal_blocklists_for_sms_alone(world, sms):
    run_with(world, sms(1, "yes"), sms(2, "no"))
    assert ["SMS" in world.contact(number).attributes for number in (1, 2)] == [True, False]
    run_with(world, sms(1, "stop"), sms(2, "no"))
    assert (world.contact(1).sms_blacklisted, world.contact(1).email_blacklisted) == (True, False)


@pytest.mark.parametrize("clears", [True, False])
def test_without_sms_consent_our_number_is_cleared_or_the_record_fails(world, sms, clears):
    world.brevo.clears_sms = clears
    world.brevo.add_contact("person2@example.com", {"SMS": "+33639980002"})
    run_with(world, sms(1, "yes"), sms(2, "no"))
    summary = run_with(world, sms(1, "no"), sms(2, "no"))
    assert ("SMS" in world.contact(1).attributes, summary.counts.failed) == (not clears, int(not clears))
    assert "SMS" in world.contact(2).attributes  # Someone else wrote that one.


def readdress_in_brevo(world, number, address):
    body, headers = {"attributes": {"EMAIL": address}}, {"api-key": "sandbox-key"}
    url = f"https://brevo.test/v3/contacts/{world.contact(number).id}"
    assert world.brevo.handle(httpx.Request("PUT", url, json=body, headers=headers)).is_success


@pytest.mark.parametrize("runs_between", [True, False])
@pytest.mark.parametrize("change", ["rename", "rebuild", "list"])
def test_a_no_leaves_the_list_though_the_ledger_that_put_them_there_is_gone(world, change, runs_between):
    run_with(world, *customers(3))
    name = "renamed" if change == "rename" else "customers"
    world.config["syncs"] = {name: world.sync}
    if change == "rebuild":
        world.control("resync", rebuild=True)
    if change == "list":
        world.sync["destination"]["list_id"] = 3
        world.run()
        world.sync["destination"]["list_id"] = 2
    if runs_between:
        world.run(name)
    world.export([customer(1, Consent="no"), *customers(2, 2)])
    world.run(name)
    assert [2 in world.contact(number).list_ids for number in (1, 2)] == [False, True]


def test_a_no_leaves_a_list_that_another_sync_had_put_them_on(world):
    world.sync["on_missing"] = "unlink"
    run_with(world, *customers(20))
    second_sync(world, customers(20), list_id=2)
    world.run("other")
    run_with(world, *customers(19))
    world.export([*customers(19), customer(20, Consent="no")], "other.csv")
    world.run("other")
    assert world.contact(20).list_ids == set()


@pytest.mark.parametrize("setting", ["values", "path"])
def test_what_a_record_said_outlives_a_new_file_name_or_consent_rule(world, setting):
    run_with(world, customer(2))
    run_with(world, customer(1, **NO), customer(2, **NO))
    world.contact(2).email_blacklisted = False  # They have signed up anew.
    if setting == "path":
        world.sync["source"]["path"] = "june.csv"
    else:
        world.sync["consent"]["subscribed"].append("ok")
    world.export([customer(1), customer(2, City="Nice", **NO)], world.sync["source"]["path"])
    world.run()
    assert (world.contact(1).list_ids, world.contact(2).email_blacklisted) == ({2}, False)


def test_someone_erased_under_an_address_that_the_source_lacks_is_not_created_again(world):
    world.sync["recreate"] = True
    run_with(world, customer(1))
    readdress_in_brevo(world, 1, "new@example.com")
    world.approved("privacy.erase", {"email": "new@example.com"})
    world.call("brevo_apply")
    for city in ("Nice", "Metz"):
        run_with(world, customer(1, City=city))
    assert not world.brevo.contacts


def test_an_old_duplicate_row_is_no_new_sign_up_of_someone_deleted(world):
    world.sync["on_failure"] = "set_aside"
    duplicate = customer(2, Email="person1@example.com")
    run_with(world, customer(1), duplicate)
    world.brevo.remove_contact("person1@example.com")
    run_with(world, duplicate)
    world.clock.advance(2 * DAY)
    world.run()
    assert not world.contact(1)


def test_a_withdrawal_covers_a_new_contact_at_its_address_after_the_first_was_readdressed(world):
    run_with(world, customer(1))
    readdress_in_brevo(world, 1, "new@example.com")
    world.brevo.add_contact("person1@example.com", list_ids=[2])
    run_with(world, customer(1, **NO))
    assert [contact.email_blacklisted for contact in world.brevo.contacts.values()] == [True, True]


def overrule_before_it_is_sent(world, withdrawal):
    world.export([withdrawal])
    world.crash_at_write(1, after=False)
    crashing(world.run)
    world.clock.advance(DAY)
    world.control("allow_again", email="person1@example.com")


@pytest.mark.parametrize("changes", [{}, {"City": "Nice"}], ids=["the row stays as it was", "the row changes"])
def test_someone_allowed_again_before_being_blocklisted_still_leaves_the_list_that_they_refused(world, changes):
    second_sync(world, [customer(1)])
    run_with(world, customer(1))
    overrule_before_it_is_sent(world, customer(1, **NO))
    world.run("other")
    run_with(world, customer(1, **NO, **changes))
    assert (world.contact(1).list_ids, world.contact(1).email_blacklisted) == ({3}, False)


def test_someone_allowed_again_before_being_blocklisted_still_loses_the_number_that_they_withdrew(world, sms):
    world.brevo.clears_sms = True
    run_with(world, sms(1, "yes"))
    overrule_before_it_is_sent(world, sms(1, "stop"))
    world.run()
    contact = world.contact(1)
    assert ("SMS" in contact.attributes, contact.sms_blacklisted, contact.list_ids) == (False, False, {2})
