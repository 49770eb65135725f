import pytest

from tests.support.world import customer

MISSING = object()


@pytest.mark.parametrize(
    ("attribute", "rule", "cell", "stored"),
    [
        ("COUNTRY", {"value": "FR"}, "", "FR"),
        ("COUNTRY", {"from": "X", "default": "FR"}, " ", "FR"),
        ("COUNTRY", {"from": "X", "map": {"France": "FR"}}, "FRANCE", "FR"),
        ("COUNTRY", {"from": "X", "map": {"France": "FR"}}, "Peru", "Peru"),
        ("LASTNAME", {"from": ["Name", "X", "City"], "join": ", "}, "", "Name1, Lyon"),
        ("LASTNAME", {"from": "X", "split": " ", "part": "rest"}, "Anne Le Goff", "Le Goff"),
        ("LASTNAME", {"from": "X", "split": " ", "part": "rest"}, "Anne", MISSING),
        ("LASTNAME", "X", "{{ 7 * 7 }} =1+1 ${HOME}", "{{ 7 * 7 }} =1+1 ${HOME}"),
        ("ZIP", "X", "'06000", "06000"),
        ("BIRTHDAY", "X", "25/12/1990", "1990-12-25"),
        ("BIRTHDAY", {"from": "X", "date_format": "%d/%m/%Y"}, "01/02/1990", "1990-02-01"),
        ("TAGS", {"from": "X", "date_format": "%d/%m/%Y"}, "01/02/1990", "1990-02-01"),
        ("TOTAL_SPENT", "X", "12,50", 12.5),
        ("TOTAL_SPENT", {"from": "X", "decimal": ","}, "1.234", 1234),
        ("TOTAL_SPENT", "X", "0", 0),
        ("VIP", "X", "TRUE", True),
        ("VIP", {"from": "X", "map": {"gold": True, "none": False}}, "none", False),
        ("SMS", {"from": "X", "country": "FR"}, "06 39 98 00 01", "33639980001"),
    ],
)
def test_a_value_arrives_shaped_and_in_the_attributes_own_type(world, attribute, rule, cell, stored):
    world.sync["fields"][attribute] = rule
    world.export([customer(1, X=cell)])
    assert world.counts() == {"insert": 1}
    assert world.contact(1).attributes.get(attribute, MISSING) == stored


def test_options_are_matched_by_their_labels(world):
    described = world.call("connections_describe", connection="brevo")["objects"][0]["fields"]
    tier, interests = (described[name].partition(" of ")[2].split(", ") for name in ("TIER", "INTERESTS"))
    world.sync["fields"] |= {"TIER": "Tier", "INTERESTS": {"from": "Likes", "split": ";"}}
    likes = f"{interests[1].upper()}; {interests[0]}"
    world.export([customer(1, Tier=tier[-1].title(), Likes=likes), customer(2, Tier="wood", Likes="")])
    assert world.counts() == {"insert": 1, "failed": 1}
    assert isinstance(world.contact(1).attributes["TIER"], int) and len(world.contact(1).attributes["INTERESTS"]) == 2


@pytest.mark.parametrize(
    ("attribute", "cell", "setting"),
    [
        ("BIRTHDAY", "01/02/1990", "`date_format`"),
        ("TOTAL_SPENT", "1,234", "`decimal"),
        ("SMS", "0639980001", "`country`"),
    ],
)
def test_a_value_with_two_readings_names_the_setting_that_settles_it(world, attribute, cell, setting):
    world.sync["fields"][attribute] = "X"
    world.export([customer(1, X=cell)])
    [failure] = world.plan()["failures"]
    assert (failure["at"], failure["field"], setting in failure["advice"]) == ("line 2", attribute, True)


def test_an_invalid_field_can_be_dropped_and_reported_in_place_of_its_record(world):
    world.sync["fields"]["SMS"] = {"from": "X", "on_invalid": "drop"}
    world.export([customer(1, X="+33 nope")])
    assert world.plan()["dropped_fields"][0]["reason"] == "invalid_phone"
    summary = world.run()
    assert (summary.counts.insert, summary.noticed, summary.findings[0].field) == (1, {"invalid_phone": 1}, "SMS")


@pytest.mark.parametrize("count", [1, 150])
@pytest.mark.parametrize(("clear", "left"), [(False, "Lyon"), (True, MISSING)])
def test_a_blank_clears_only_where_that_is_asked_for(world, count, clear, left):
    world.sync["fields"]["CITY"] = {"from": "City", "clear": clear}
    for city in ("Lyon", ""):
        world.export([customer(number, City=city) for number in range(count)])
        assert world.run().counts.failed == 0
    assert {contact.attributes.get("CITY", MISSING) for contact in world.brevo.contacts.values()} == {left}


def test_if_empty_only_fills_gaps(world):
    world.sync["fields"]["CITY"] = {"from": "City", "write": "if_empty"}
    world.brevo.add_contact("person1@example.com", {"CITY": "Paris"})
    world.brevo.add_contact("person2@example.com")
    for city in ("Lyon", "Nice"):
        world.export([customer(1, City=city), customer(2, City=city)])
        world.run()
    assert [world.contact(number).attributes["CITY"] for number in (1, 2)] == ["Paris", "Lyon"]
