"""With `undo_days`, what a run or a bulk edit replaced can be put back."""

import pytest

from syncward.core.clock import DAY
from syncward.core.errors import OutOfTime
from syncward.platform.aws.clients import client
from syncward.records.undo import KeptValues
from tests.support.aws import BUCKET
from tests.support.stored import everything_stored, stored_blobs
from tests.support.world import crashing, customer, customers


def loaded(world, count=3):
    world.config["connections"]["brevo"]["undo_days"] = 7
    world.export(customers(count))
    return world.run().run_id


def spoil(world):
    """A wrong mapping: it overwrites one field and adds another."""
    right = world.sync["fields"]
    world.sync["fields"] = right | {"FIRSTNAME": {"value": "Wrong"}, "LASTNAME": "City"}
    run_id = world.run().run_id
    world.sync["fields"] = right
    return run_id


def values(world, name):
    return [contact.attributes.get(name) for contact in world.brevo.contacts.values()]


def kept(world):
    return [name for name in stored_blobs(world.platform) if name.startswith("undo/")]


def test_an_undo_restores_what_people_typed_spares_later_edits_and_pauses_the_sync(each_world):
    world = each_world
    loaded(world)
    world.brevo.edit_contact("person1@example.com", FIRSTNAME="Typed by hand")
    run_id = spoil(world)
    world.brevo.edit_contact("person2@example.com", FIRSTNAME="Mended by hand")
    proposal = world.call("syncs_propose", sync="customers", action="undo", input={"run_id": run_id})["proposal_id"]
    page = world.browser.get(world.link(proposal)).text
    for shown in (
        "Up to 6 fields of 3 contacts",
        "Typed by hand",
        "person1@example.com",
        "FIRSTNAME (1)",
        "0 opt-outs",
    ):
        assert shown in page
    world.decide(proposal)
    [applied] = world.call("syncs_apply", proposal_id=proposal)["applied"]
    assert (applied["response"]["updated"], applied["response"]["left_as_edited"]) == (3, 1)
    assert values(world, "FIRSTNAME") == ["Typed by hand", "Mended by hand", "Name3"]
    assert (values(world, "LASTNAME"), world.status()["health"]) == ([None] * 3, "paused")


def test_after_a_resume_the_mapping_reaches_every_record_even_if_only_the_source_was_wrong(world):
    loaded(world)
    world.export([row | {"City": "Paris"} for row in customers(3)])
    world.control("undo", run_id=world.run().run_id)
    assert values(world, "CITY") == ["Lyon"] * 3
    world.control("resume")
    assert (world.counts(), values(world, "CITY")) == ({"update": 3}, ["Paris"] * 3)


@pytest.mark.parametrize("deletes", [False, True])
def test_those_whom_it_created_leave_its_list_and_are_deleted_only_on_request_and_by_the_rules(world, deletes):
    world.brevo.add_contact("person5@example.com")
    run_id = loaded(world, 5)
    world.brevo.unsubscribe("person2@example.com")
    world.contact(3).list_ids.add(3)
    world.config["syncs"]["other"] = world.sync | {"source": {"connection": "exports", "path": "other.csv"}}
    world.export([customer(4)], "other.csv")
    world.counts("other")
    world.control("undo", run_id=run_id, delete_created=deletes)
    lists = [contact and contact.list_ids for contact in map(world.contact, range(1, 6))]
    assert lists == [None if deletes else set(), set(), {3}, {2}, set()]
    world.control("resume")
    world.counts()
    assert [world.contact(number).list_ids for number in range(1, 6)] == [{2}, set(), {2, 3}, {2}, {2}]


def test_nothing_that_was_taken_away_for_want_of_consent_comes_back(world):
    world.sync["fields"]["SMS"] = "Phone"
    world.sync |= {
        "sms_consent": {"field": "Texts", "subscribed": ["yes"]},
        "on_missing": "unlink",
        "guard": {"share": 1},
    }
    world.config["connections"]["brevo"]["undo_days"] = 7
    world.brevo.clears_sms = True
    rows = [customer(number, Phone=f"+3363998000{number}", Texts="yes") for number in range(1, 8)]
    world.export(rows)
    world.run()
    changes = [
        {"Consent": "withdrawn"},
        {"Consent": "no"},
        {"Texts": "no"},
        {"Email": "new4@example.com"},
        {"Phone": "+33639980099"},
    ]
    world.export([row | change for row, change in zip(rows, changes, strict=False)])
    run_id = world.run().run_id
    world.brevo.unsubscribe("new4@example.com")
    world.brevo.stop_sms("person5@example.com")
    world.brevo.unsubscribe("person6@example.com")
    world.control("undo", run_id=run_id)
    assert (world.contact(1).email_blacklisted, world.contact(2).list_ids, world.contact(4)) == (True, set(), None)
    assert [world.contact(number).attributes.get("SMS") for number in (3, 5)] == [None, "33639980099"]
    assert ([world.contact(number).list_ids for number in (6, 7)], world.brevo.resubscribed) == ([set(), {2}], [])


def test_an_address_goes_back(world):
    loaded(world, 1)
    world.export([customer(1, Email="wrong@example.com")])
    world.control("undo", run_id=world.run().run_id)
    world.export(customers(1))
    world.control("resume")
    assert (world.emails_in_brevo(), world.counts()) == ({"person1@example.com"}, {"unchanged": 1})


def test_a_run_in_slices_is_undone_whole_by_any_of_its_ids_and_a_crash_repeats_nothing(world):
    world.sync["batch_size"] = 20
    loaded(world, 60)
    world.sync["fields"]["FIRSTNAME"] = {"value": "Wrong"}
    first = world.run(seconds=6)
    assert first.outcome == "unfinished"
    assert (
        "pause"
        in world.refusal("syncs_propose", sync="customers", action="undo", input={"run_id": first.run_id}).message
    )
    last = world.run(continues=True).run_id
    proposal = world.call("syncs_propose", sync="customers", action="undo", input={"run_id": last})["proposal_id"]
    world.decide(proposal)
    with world.watching() as writes:
        world.crash_at_write(30)
        crashing(world.call, "syncs_apply", proposal_id=proposal)
        world.tick(after=120)
    assert (world.proposal(proposal)["status"], len(writes)) == ("applied", 60)
    assert values(world, "FIRSTNAME") == [f"Name{number}" for number in range(1, 61)]


def test_a_resume_waits_for_an_earlier_undo(world):
    loaded(world)
    world.control("pause")
    world.call("syncs_propose", sync="customers", action="undo", input={"run_id": world.status()["runs"][0]["run_id"]})
    assert world.control("resume")["status"] == "approved" and world.status()["health"] == "paused"


def test_a_bulk_edit_is_undone_by_its_proposal(world):
    loaded(world)
    selection = world.call("brevo_query", object="contacts", select=True)["selection_id"]
    edit = world.approved(
        "contacts.updateMany", {"selection_id": selection, "attributes": {"CITY": "", "TOTAL_SPENT": 9.5}}
    )
    assert "not ended" in world.refusal("brevo_propose", action="contacts.undo", input={"proposal_id": edit}).message
    world.call("brevo_apply")
    undo = world.propose("contacts.undo", {"proposal_id": edit})
    assert "Up to 6 fields" in world.browser.get(world.link(undo)).text
    world.decide(undo)
    world.call("brevo_apply")
    assert (values(world, "CITY"), values(world, "TOTAL_SPENT"), world.status()["health"]) == (
        ["Lyon"] * 3,
        [None] * 3,
        "ok",
    )


def test_it_is_off_unless_asked_for(world):
    world.export(customers(3))
    run_id = world.run().run_id
    assert (
        "undo_days" in world.refusal("syncs_propose", sync="customers", action="undo", input={"run_id": run_id}).message
    )
    assert kept(world) == []


def test_a_preview_says_whether_it_could_be_undone_and_keeps_nothing(shop):
    shop.syncward("run", "customers")
    shop.edit(shop.config, '"Default Address City"', '"Last Name"')
    assert "cannot be put back" in shop.syncward("preview", "customers").out
    shop.edit(shop.config, 'type = "brevo"', 'type = "brevo"\nundo_days = 7')
    assert "for 7 days" in shop.syncward("preview", "customers").out
    assert not (shop.folder / ".syncward/blobs/undo").exists()


def test_the_values_are_unreadable_and_gone_after_their_days_with_every_version(each_world):
    world = each_world
    is_s3 = "Dynamo" in type(world.platform.store).__name__
    if is_s3:
        client("s3").put_bucket_versioning(Bucket=BUCKET, VersioningConfiguration={"Status": "Enabled"})
    loaded(world)
    run_id = spoil(world)
    stored = everything_stored(world.platform)
    assert kept(world) and not any(value in stored for value in (b"Name1", b"Wrong", b"example.com", b"Lyon"))
    world.tick(after=6 * DAY)
    assert len(kept(world)) == 2
    world.tick(after=DAY)
    assert kept(world) == []
    assert world.refusal("syncs_propose", sync="customers", action="undo", input={"run_id": run_id}).code == "not_found"
    if is_s3:
        assert not client("s3").list_object_versions(Bucket=BUCKET, Prefix="undo/").keys() & {
            "Versions",
            "DeleteMarkers",
        }


def test_erasure_reaches_them_at_once_even_under_an_earlier_address(world):
    first = loaded(world)
    run_id = spoil(world)
    world.brevo.edit_contact("person1@example.com", EMAIL="later@example.com")
    for address in ("later@example.com", "person2@example.com"):
        world.approved("privacy.erase", {"email": address})
    world.call("brevo_apply")
    store = KeptValues(world.table, world.services().digests)
    assert [write.address for write in store.read(run_id, 1)] == ["person3@example.com"]
    assert "person2@example.com" not in str(store.read(first, 1)) and len(kept(world)) == 2
    world.control("undo", run_id=run_id)
    assert values(world, "FIRSTNAME") == ["Name3"]


def test_another_account_is_not_written_to(world, monkeypatch):
    loaded(world)
    run_id = spoil(world)
    world.brevo.api_key, world.brevo.organization_id = "other-key", "2"
    monkeypatch.setenv("BREVO_API_KEY", "other-key")
    with world.watching() as writes:
        assert "another account" in world.control("undo", run_id=run_id)["stopped"]["message"]
    assert writes == []


def test_a_created_contact_is_found_by_its_record_though_someone_else_has_its_address_now(world):
    first = loaded(world, 1)
    moved = customer(1, Email="new@example.com")
    world.export([moved])
    world.run()
    world.export([moved, customer(2, Email="person1@example.com")])
    world.run()
    world.control("undo", run_id=first, delete_created=True)
    assert world.emails_in_brevo() == {"person1@example.com"}


def test_an_unlinking_is_not_undone_for_someone_whose_record_came_back_without_a_yes(world):
    world.sync |= {"on_missing": "unlink", "guard": {"share": 1}}
    loaded(world)
    world.export(customers(2))
    unlinking = world.run().run_id
    world.export([*customers(2), customer(3, Consent="no")])
    world.run()
    world.control("undo", run_id=unlinking)
    assert world.contact(3).list_ids == set()


def test_a_contact_that_an_undo_did_not_delete_stays_deleted_once_someone_else_has(world):
    first = loaded(world, 2)
    world.contact(1).list_ids.add(3)
    world.control("undo", run_id=first, delete_created=True)
    world.brevo.remove_contact("person1@example.com")
    world.control("resume")
    world.run()
    assert world.emails_in_brevo() == {"person2@example.com"}


def test_an_erasure_reaches_what_is_kept_under_an_earlier_address(world):
    first = loaded(world, 2)
    world.export([customer(1, Email="new@example.com"), customer(2)])
    world.run()
    world.approved("privacy.erase", {"email": "new@example.com"})
    world.call("brevo_apply")
    kept = KeptValues(world.table, world.services().digests).read(first, 1)
    assert [write.address for write in kept] == ["person2@example.com"]


def test_a_step_that_a_call_has_no_time_to_repeat_goes_to_the_worker_at_once(world, monkeypatch):
    loaded(world)
    undo = world.call("syncs_propose", sync="customers", action="undo", input={"run_id": spoil(world)})["proposal_id"]
    world.decide(undo)
    world.crash_at_write(1)
    crashing(lambda: world.call("syncs_apply", proposal_id=undo))
    world.clock.advance(120)

    def take_too_long(*arguments, **options):
        raise OutOfTime

    with monkeypatch.context() as patch:
        patch.setattr("syncward.sync.undo.undo_part", take_too_long)
        world.call("syncs_apply", proposal_id=undo)
    world.tick()
    world.work()
    assert world.call("proposals_get", proposal_id=undo)["status"] == "applied"
