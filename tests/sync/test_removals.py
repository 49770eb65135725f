import pytest

from syncward.core.clock import DAY, MINUTE
from tests.support.world import crashing, customer, customers


@pytest.fixture
def loaded(world):
    world.sync["on_missing"] = "delete"
    world.export(customers(100))
    world.run()
    return world


def held(world):
    return world.status()["held_removals"]["proposal_id"]


@pytest.mark.parametrize(("on_missing", "lists"), [("keep", {2}), ("unlink", set()), ("delete", None)])
def test_a_record_that_left_the_source_is_removed_only_as_configured(each_world, on_missing, lists):
    world = each_world
    world.sync["on_missing"] = on_missing
    world.export(customers(10))
    world.run()
    world.export(customers(9))
    assert world.run().counts.delete == (on_missing != "keep")
    assert getattr(world.contact(10), "list_ids", None) == lists
    world.clock.advance(DAY)
    assert world.run().counts.delete == 0
    world.export(customers(10))
    world.run()
    assert world.contact(10).list_ids == {2}


def test_a_contact_that_the_sync_did_not_create_is_only_taken_off_the_list(loaded):
    loaded.brevo.add_contact("person101@example.com", list_ids=[3])
    for count in (101, 100):
        loaded.export(customers(count))
        loaded.run()
    assert loaded.contact(101).list_ids == {3}


def test_a_contact_that_another_live_record_maps_to_is_handed_over_and_not_deleted(loaded):
    contact_id = loaded.contact(100).id
    loaded.export([*customers(99), customer(100, id=555, City="Nice")])
    assert loaded.counts() == {"update": 1, "unchanged": 99}
    assert (loaded.contact(100).id, loaded.contact(100).attributes["CITY"]) == (contact_id, "Nice")
    loaded.export(customers(99))
    assert (loaded.run().counts.delete, loaded.contact(100)) == (1, None)


def test_a_source_cut_to_one_row_deletes_nothing_until_a_person_decides(world):
    world.sync["on_missing"] = "delete"
    world.export(customers(1000))
    world.run()
    world.export([customer(1, City="Nice")])
    assert world.counts() == {"update": 1}
    assert (len(world.brevo.contacts), world.status()["held_removals"]["count"]) == (1000, 999)
    assert "delete 999 of its 1,000 contacts" in world.browser.get(world.link(held(world))).text
    assert world.call("syncs_apply", proposal_id=held(world))["status"] == "pending"
    world.export([customer(1, City="Paris"), customer(1001)])
    assert world.counts() == {"insert": 1, "update": 1}  # Other changes flow meanwhile.


def test_approval_removes_those_that_were_approved_and_are_still_missing(loaded):
    loaded.export(customers(80))
    loaded.run()
    first = held(loaded)
    loaded.export([*customers(79), customer(90)])  # One comes back, and one more goes.
    loaded.run()
    assert held(loaded) == first
    loaded.decide(first)
    loaded.work()
    assert loaded.emails_in_brevo() == {row["Email"] for row in [*customers(80), customer(90)]}
    assert (held(loaded) != first, loaded.status()["held_removals"]["count"]) == (True, 1)


def test_rejected_removals_are_neither_made_nor_asked_again(loaded):
    loaded.export(customers(50))
    loaded.run()
    loaded.decide(held(loaded), "reject")
    for _ in range(2):
        loaded.run()
        loaded.clock.advance(DAY)
    assert (len(loaded.brevo.contacts), loaded.status()["health"]) == (100, "ok")


def test_removals_that_nobody_answered_are_asked_again_and_not_made(loaded):
    loaded.export(customers(50))
    loaded.run()
    first = held(loaded)
    loaded.call("proposals_cancel", proposal_id=first)
    loaded.run()
    assert (held(loaded) != first, len(loaded.brevo.contacts)) == (True, 100)


def test_the_question_is_withdrawn_when_the_records_come_back(loaded):
    loaded.export(customers(50))
    loaded.run()
    proposal_id = held(loaded)
    loaded.export(customers(100))
    assert loaded.counts() == {"unchanged": 100}
    assert (loaded.proposal(proposal_id)["status"], loaded.status()["health"]) == ("cancelled", "ok")


@pytest.mark.parametrize("on_missing", ["delete", "unlink"])
@pytest.mark.parametrize(("wait", "removed"), [(DAY / 2, 0), (DAY + MINUTE, 6)])
def test_the_guard_counts_over_a_rolling_day(loaded, on_missing, wait, removed):
    loaded.sync["on_missing"] = on_missing
    loaded.export(customers(94))
    assert loaded.run().counts.delete == 6
    loaded.clock.advance(wait)
    loaded.export(customers(88))
    assert loaded.run().counts.delete == removed


def test_over_a_thousand_removals_wait_however_large_the_ledger(world):
    world.sync["on_missing"] = "unlink"
    world.export(customers(11_000))
    world.run()
    world.export(customers(9999))
    assert (world.run().counts.delete, world.status()["held_removals"]["count"]) == (0, 1001)


@pytest.mark.parametrize("ending", [b"99,person99@exa", b'99,person99@example.com,"Na', b"\xff\xfe\x00"])
def test_a_cut_off_or_unreadable_file_is_never_a_complete_read(loaded, ending):
    path = loaded.exports / "customers.csv"
    loaded.export(customers(98))
    path.write_bytes(path.read_bytes() + ending)
    summary = loaded.run()
    assert (len(loaded.brevo.contacts), bool(summary.error or summary.removals_wait)) == (100, True)
    loaded.export(customers(98))
    assert loaded.run().counts.delete == 2


def test_with_several_files_a_record_is_missing_only_when_none_has_it(world):
    world.sync["on_missing"], world.sync["source"]["path"] = "delete", "drops/"
    world.export(customers(20), "drops/2026-01.csv")
    world.export([customer(1, City="Nice"), customer(21)], "drops/2026-02.csv")
    assert world.counts() == {"insert": 21, "skipped": 1}
    world.export(customers(20), "drops/2026-01.csv")
    assert (world.counts(), world.contact(1).attributes["CITY"]) == ({"unchanged": 19, "skipped": 1}, "Nice")
    (world.exports / "drops/2026-02.csv").unlink()
    assert (world.counts(), world.contact(1).attributes["CITY"]) == (
        {"update": 1, "delete": 1, "unchanged": 19},
        "Lyon",
    )


def test_a_record_that_leaves_the_newer_file_takes_the_older_files_values(world):
    world.sync["source"]["path"] = "drops/"
    world.export(customers(2), "drops/2026-01.csv")
    for rows, city in (([customer(1, City="Nice")], "Nice"), ([customer(3)], "Lyon")):
        world.export(rows, "drops/2026-02.csv")
        world.run()
        assert world.contact(1).attributes["CITY"] == city


def test_a_record_that_left_the_newer_file_and_returns_in_the_older_is_delivered(world):
    world.sync["source"]["path"] = "drops/"
    world.export([customer(2)], "drops/2026-01.csv")
    for rows in ([customer(1), customer(3)], [customer(3)]):
        world.export(rows, "drops/2026-02.csv")
        world.run()
    world.export([customer(1, City="Nice"), customer(2)], "drops/2026-01.csv")
    world.run()
    assert world.contact(1).attributes["CITY"] == "Nice"


def test_a_no_that_moves_to_the_older_file_counts_while_its_removal_is_held(world):
    world.sync["source"]["path"] = "drops/"
    world.sync.update(on_missing="unlink", filter=[{"field": "City", "value": "Lyon"}])
    world.export([customer(2)], "drops/2026-01.csv")
    world.export([customer(1), customer(3)], "drops/2026-02.csv")
    world.run()
    world.export([customer(1, City="Nice", Consent="no"), customer(2)], "drops/2026-01.csv")
    world.export([customer(3)], "drops/2026-02.csv")
    world.run()
    assert world.contact(1).list_ids == set()


def test_a_plan_shows_its_removals_and_makes_those_alone(loaded):
    loaded.export(customers(97))
    plan = loaded.plan()
    loaded.export(customers(96))
    assert plan["counts"]["delete"] == loaded.call("syncs_apply", plan_id=plan["plan_id"])["counts"]["delete"] == 3
    assert (loaded.contact(97) is not None, loaded.run().counts.delete) == (True, 1)


def test_a_plan_cannot_get_round_the_guard(loaded):
    loaded.export(customers(10))
    plan = loaded.plan()
    assert "wait for a person" in plan["warnings"][0]
    assert loaded.call("syncs_apply", plan_id=plan["plan_id"])["counts"]["delete"] == 0
    assert (len(loaded.brevo.contacts), loaded.status()["held_removals"]["count"]) == (100, 90)


def test_removals_that_a_crash_interrupted_are_finished_and_a_record_that_returns_is_restored(loaded):
    loaded.export(customers(92))
    loaded.crash_at_write(8)
    crashing(loaded.run)
    loaded.clock.advance(16 * MINUTE)
    loaded.export(customers(93))
    assert loaded.counts() == {"insert": 1, "delete": 7, "unchanged": 92}
    assert loaded.emails_in_brevo() == {row["Email"] for row in customers(93)}


def test_a_record_that_returns_after_a_crash_during_its_unlinking_joins_the_list_again(loaded):
    loaded.sync["on_missing"] = "unlink"
    loaded.export(customers(99))
    loaded.crash_at_write(1)
    crashing(loaded.run)
    loaded.clock.advance(16 * MINUTE)
    loaded.export(customers(100))
    loaded.run()
    assert loaded.contact(100).list_ids == {2}


def test_a_contact_unlinked_while_its_creation_was_in_doubt_is_still_known_by_its_id(loaded):
    loaded.export(customers(101))
    loaded.crash_at_write(1)
    crashing(loaded.run)
    loaded.clock.advance(16 * MINUTE)
    for rows in (customers(100), [*customers(100), customer(101, Email="new@example.com", Consent="withdrawn")]):
        loaded.export(rows)
        loaded.run()
    assert loaded.contact(101).email_blacklisted
