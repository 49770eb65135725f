"""One sync fills several lists, and a field can follow a record out of the sync."""

import pytest

from syncward.sandbox.brevo.schema import Attribute
from tests.support.world import crashing, customer

SILVER, GOLD = 5, 6


def spender(number, spent, **changes):
    return customer(number, Spent=spent, **changes)


def at_least(amount):
    return {"field": "Spent", "op": "gte", "value": amount}


@pytest.fixture
def world(world):
    for list_id in (SILVER, GOLD):
        world.brevo.lists[list_id] = world.brevo.lists[2] | {"id": list_id}
    silver = [at_least(100), {"field": "Spent", "op": "lt", "value": 500}]
    world.sync["destination"]["lists"] = [{"id": SILVER, "filter": silver}, {"id": GOLD, "filter": [at_least(500)]}]
    world.sync["guard"] = {"share": 1}
    return world


def run_with(world, *rows):
    world.export(list(rows))
    world.counts()
    return [contact.list_ids for contact in map(world.contact, (row["id"] for row in rows)) if contact]


def test_people_move_between_lists_as_their_rows_change(world):
    assert run_with(world, spender(1, 0), spender(2, 100), spender(3, 900)) == [{2}, {2, SILVER}, {2, GOLD}]
    assert run_with(world, spender(1, 100), spender(2, 500), spender(3, 0)) == [{2, SILVER}, {2, GOLD}, {2}]
    assert world.status()["runs"][0]["effects"] == {"list_joins": 2, "list_removals": 2}
    with world.watching() as writes:
        run_with(world, spender(1, 101), spender(2, 600), spender(3, 1))
    assert writes == []


@pytest.mark.parametrize("main_list", [2, None])
def test_a_large_load_fills_every_list_in_few_requests(world, main_list):
    world.sync["destination"]["list_id"] = main_list
    lists = run_with(world, *(spender(number, 100 + number % 2 * 400) for number in range(400)))
    assert (sum(SILVER in one for one in lists), sum(GOLD in one for one in lists)) == (200, 200)
    assert len(world.writes) <= 6


def test_a_changed_filter_reaches_rows_that_have_not_changed(world):
    run_with(world, spender(1, 600))
    world.sync["destination"]["lists"] = [
        {"id": SILVER, "filter": [at_least(1)]},
        {"id": GOLD, "filter": [at_least(999)]},
    ]
    world.counts()
    assert world.contact(1).list_ids == {2, SILVER}


def test_what_a_person_did_to_a_list_stands(world):
    world.brevo.add_contact("person1@example.com", list_ids=[GOLD])
    run_with(world, spender(1, 0), spender(2, 500))
    world.contact(2).list_ids.remove(GOLD)
    assert run_with(world, spender(1, 0, Name="New"), spender(2, 500, Name="New")) == [{2, GOLD}, {2}]


@pytest.mark.parametrize("is_filtered_out", [False, True])
def test_without_a_yes_they_leave_the_lists_that_the_sync_put_them_on(world, is_filtered_out):
    del world.sync["destination"]["list_id"]
    world.sync["filter"] = [{"field": "City", "value": "Lyon"}]
    world.brevo.add_contact("person1@example.com", list_ids=[GOLD])
    run_with(world, spender(1, 500), spender(2, 500))
    no = {"Consent": "no", "City": "Paris" if is_filtered_out else "Lyon"}
    assert run_with(world, spender(1, 500, **no), spender(2, 500, **no), spender(3, 500, **no)) == [{GOLD}, set()]
    assert run_with(world, spender(1, 500), spender(2, 500)) == [{GOLD}, {GOLD}]


def test_nobody_who_opted_out_joins_and_those_whose_blocklisting_waits_leave_every_list(world):
    del world.sync["guard"]
    world.brevo.add_contact("person99@example.com", email_blacklisted=True)
    assert run_with(world, spender(99, 500), *(spender(number, 500) for number in range(12)))[0] == set()
    assert not any(run_with(world, *(spender(number, 500, Consent="withdrawn") for number in range(12))))
    assert world.status()["held_blocklistings"]["count"] == 12


def test_a_list_that_another_sync_fills_with_them_is_not_left(world):
    destination = {"connection": "brevo", "object": "contacts", "list_id": GOLD}
    other = {
        "source": {"connection": "exports", "path": "other.csv"},
        "destination": destination,
        "on_missing": "unlink",
    }
    world.config["syncs"]["other"] = world.sync | other
    run_with(world, spender(1, 500), spender(2, 500))
    world.export([customer(1), customer(2)], "other.csv")
    world.counts("other")
    assert run_with(world, spender(1, 0), spender(2, 500)) == [{2, GOLD}, {2, GOLD}]
    world.export([customer(3)], "other.csv")
    world.counts("other")
    assert [world.contact(number).list_ids for number in (1, 2)] == [{2}, {2, GOLD}]


@pytest.mark.parametrize("decision", ["approve", "reject", "recover"])
def test_many_exits_wait_for_a_person_while_the_rest_flows(world, decision):
    del world.sync["guard"]
    run_with(world, *(spender(number, 500) for number in range(20)))
    rows = [spender(number, 100 if number < 3 else 500) for number in range(20)]
    assert run_with(world, *rows)[0] == {2, SILVER, GOLD}
    hold = world.status()["held_list_removals"]
    assert hold["count"] == 3 and "person1@example.com" in world.browser.get(world.link(hold["proposal_id"])).text
    if decision == "recover":
        world.sync["guard"] = {"share": 0.15}
        rows = [spender(number, 500) for number in range(20)]
    else:
        world.decide(hold["proposal_id"], decision)
        world.tick()
    expected = {"approve": {2, SILVER}, "reject": {2, SILVER, GOLD}, "recover": {2, GOLD}}[decision]
    for _ in range(3):
        assert run_with(world, *rows)[0] == expected
    assert (world.status()["health"], world.cursor().guarded) == ("ok", 0)


@pytest.mark.parametrize("after", [False, True])
@pytest.mark.parametrize(("first", "second"), [(None, 500), (100, 500), (500, 0)])
def test_after_a_crash_the_lists_follow_the_row_even_if_it_has_changed_back(world, first, second, after):
    other = spender(2, 0)
    run_with(world, other, *([spender(1, first)] if first else []))
    world.export([other, spender(1, second)])
    world.crash_at_write(1, after=after)
    crashing(world.run)
    world.clock.advance(1000)
    assert run_with(world, other, spender(1, first or 100))[1] == {2, GOLD if first == 500 else SILVER}


def test_a_renamed_sync_still_knows_whom_it_put_there(world):
    run_with(world, spender(1, 500))
    world.config["syncs"] = {"renamed": world.sync}
    world.export([spender(1, 100)])
    world.counts("renamed")
    assert world.contact(1).list_ids == {2, SILVER}


@pytest.mark.parametrize("on_missing", ["unlink", "delete"])
def test_a_record_that_leaves_the_source_leaves_every_list(world, on_missing):
    world.sync["on_missing"] = on_missing
    run_with(world, spender(1, 500), spender(2, 0))
    run_with(world, spender(2, 0))
    assert (world.contact(1).list_ids == set()) if on_missing == "unlink" else not world.contact(1)


def test_a_field_is_cleared_when_its_record_leaves_and_set_when_it_returns(world):
    world.sync["filter"] = [at_least(500)]
    world.sync["fields"]["VIP"] = {"value": True, "on_missing": "clear"}
    run_with(world, spender(1, 500), spender(2, 500), spender(3, 500))
    world.config["syncs"]["other"] = world.sync | {"source": {"connection": "exports", "path": "other.csv"}}
    world.export([spender(3, 500)], "other.csv")
    world.counts("other")
    assert run_with(world, spender(1, 0), spender(4, 500))[0] == {2, GOLD}
    assert [world.contact(number).attributes.get("VIP") for number in (1, 2, 3)] == [None, None, True]
    assert world.contact(1).attributes["CITY"] == "Lyon"
    run_with(world, spender(1, 500), spender(4, 500))
    assert world.contact(1).attributes["VIP"] is True


def test_clearing_a_field_of_many_is_guarded_as_a_removal_is(world):
    del world.sync["guard"]
    world.sync["fields"]["VIP"] = {"value": True, "on_missing": "clear"}
    run_with(world, *(spender(number, 0) for number in range(10)))
    run_with(world, spender(0, 0))
    page = world.browser.get(world.link(world.status()["held_removals"]["proposal_id"])).text
    assert "clear fields of 9" in page and "loses its VIP" in page and world.contact(1).attributes["VIP"]


@pytest.mark.parametrize("brevo_replaces", [False, True])
def test_a_multiple_choice_can_be_added_to(world, brevo_replaces):
    world.brevo.quirks.replaces_choices = brevo_replaces
    world.brevo.attributes["LIKES"] = Attribute("LIKES", "multiple-choice", options=["Tea", "Cocoa", "Coffee"])
    world.brevo.add_contact("person1@example.com", {"LIKES": ["Cocoa"]})
    world.sync["fields"]["LIKES"] = {"from": "Likes", "write": "add"}
    for likes in ("Tea", "coffee", ""):
        run_with(world, spender(1, 0, Likes=likes))
    assert sorted(world.contact(1).attributes["LIKES"]) == ["Cocoa", "Coffee", "Tea"]


@pytest.mark.parametrize(
    ("lists", "rule", "named"),
    [
        ([{"id": 2}], "City", "named once"),
        ([{"id": 77}], "City", "no list 77"),
        ([{"id": 5, "filter": [{"field": "Spnet", "value": 1}]}], "City", "Spnet"),
        ([], {"from": "City", "write": "add"}, "multiple-choice"),
        ([], {"from": "City", "write": "if_empty", "on_missing": "clear"}, "protects"),
    ],
)
def test_a_setting_that_cannot_work_is_named(world, lists, rule, named):
    world.sync["destination"]["lists"], world.sync["fields"]["CITY"] = lists, rule
    world.export([spender(1, 0)])
    assert named in world.refusal("syncs_dryRun", sync="customers").message
