import orjson
import pytest

from syncward.core.callers import Caller
from syncward.core.clock import DAY, HOUR
from syncward.query import fold
from tests.support.specs import validate_all_brevo_requests
from tests.support.stored import stored_blobs, stored_rows

COUNT = [{"fn": "count"}]
SPENT = "attributes.TOTAL_SPENT"
CITIES = ("Lyon", "Paris", "LYON", None)


def fill(world, contacts=2400, orders=0):
    for number in range(contacts):
        attributes = {"CITY": CITIES[number % 4], "TOTAL_SPENT": number / 10, "ZIP": str(69000 + number % 3)}
        world.brevo.add_contact(f"p{number}@example.com", attributes, [2, 3][: number % 3])
    for number in range(orders):
        at = f"2026-0{1 + number % 2}-01T00:30:00+02:00"
        order = {"id": str(number), "amount": 0.1, "createdAt": at, "updatedAt": at, "status": "paid"}
        world.brevo.orders[order["id"]] = order | {"contact_id": 1 + number % (contacts + 1)}


def query(world, object="contacts", **arguments):
    return world.call("brevo_query", object=object, **arguments)


def to_the_end(world, **arguments):
    results = [query(world, **arguments)]
    while token := results[-1].get("continuation"):
        assert not results[-1]["complete"] and results[-1]["next"].startswith("INCOMPLETE")
        world.clock.advance(HOUR)
        results.append(query(world, **arguments, continuation=token))
    assert all(len(orjson.dumps(result)) <= 24_000 for result in results)
    return results


def slow_down(world, seconds=12):
    world.on_request = lambda request, carry_out: (world.clock.advance(seconds), carry_out())[1]


def test_aggregates_fold_every_page_and_nothing_is_stored_but_the_pace(world):
    fill(world)
    functions = [{"fn": fn, "field": SPENT} for fn in ("sum", "min", "max", "mean")]
    result = query(world, filter=[{"field": "attributes.CITY", "value": "lyon"}], aggregates=[*COUNT, *functions])
    assert (result["complete"], list(result["rows"][0].values())) == (True, [1200, 143_880, 0, 239.8, 119.9])
    assert ({kind for kind, _ in stored_rows(world.platform)}, stored_blobs(world.platform), world.writes) == (
        {"pace"},
        {},
        [],
    )


def test_groups_sort_with_blanks_last_and_a_list_counts_under_each_value(world):
    fill(world, 10)
    by_city = query(world, group=["attributes.CITY"], sort=["-attributes.CITY", "count"])["rows"]
    assert [tuple(row.values()) for row in by_city] == [("Paris", 3), ("LYON", 2), ("Lyon", 3), (None, 2)]
    assert [tuple(row.values()) for row in query(world, group=["listIds"])["rows"]] == [(2, 6), (3, 3), (None, 4)]


def test_the_top_few_come_from_all_pages_and_the_answer_says_that_there_are_more(world):
    fill(world)
    result = query(world, fields=["email"], sort=[f"-{SPENT}"], limit=2)
    assert result["rows"] == [
        {"email": "p2399@example.com", SPENT: 239.9},
        {"email": "p2398@example.com", SPENT: 239.8},
    ]
    assert (result["complete"], result["more"], result["matched"]) == (True, True, 2400)


@pytest.mark.parametrize(("orders", "most_requests"), [(30, 3), (1000, 16)])
def test_orders_join_their_contacts_by_lookup_or_by_listing(world, orders, most_requests):
    fill(world, 2400, orders)
    world.brevo.filters_by_ids = True
    aggregates = [{"fn": "sum", "field": "amount"}]
    rows = query(world, "orders", group=["contact.attributes.CITY"], aggregates=aggregates)["rows"]
    expected = {city: round(len(range(turn, orders, 4)) * 0.1, 1) for turn, city in enumerate(CITIES)}
    assert dict(tuple(row.values()) for row in rows) == expected
    assert len(world.brevo.requests) <= most_requests


def test_an_order_whose_contact_is_gone_still_counts_and_periods_are_in_utc(world):
    fill(world, 2, orders=3)
    rows = query(world, "orders", group=["createdAt:month", "contact.email"])["rows"]
    assert [tuple(row.values())[:2] for row in rows] == [
        ("2025-12", "p0@example.com"),
        ("2025-12", None),
        ("2026-01", "p1@example.com"),
    ]


def test_brevo_is_handed_the_filters_that_it_supports(world):
    fill(world, 1200)
    world.clock.advance(3 * DAY)
    world.brevo.edit_contact("p1@example.com", CITY="Nice")
    checked = validate_all_brevo_requests(world)
    conditions = {
        "listIds": ({"field": "listIds", "op": "contains", "value": 3}, 400),
        "filter": ({"field": "attributes.ZIP", "value": "69001"}, 400),
        "modifiedSince": ({"field": "modifiedAt", "op": "gte", "value": "2027-01-17"}, 1),
    }
    for parameter, (condition, count) in conditions.items():
        assert query(world, filter=[condition], aggregates=COUNT)["rows"] == [{"count": count}]
        assert parameter in world.brevo.requests[-1].query
    for kind in ("orders", "products", "campaigns"):
        assert query(world, kind, sort=["id"])["rows"] == []
    assert len(checked) == len(world.brevo.requests) == 6


@pytest.mark.parametrize("shape", [{"group": ["attributes.ZIP"]}, {"sort": [f"-{SPENT}"], "limit": 5}])
def test_an_answer_that_ran_out_of_time_says_so_and_its_continuation_finishes_it(world, shape):
    fill(world, 4500)
    whole = query(world, **shape)
    slow_down(world)
    results = to_the_end(world, **shape)
    assert (len(results), results[-1]) == (3, whole)


def test_a_rate_limit_ends_the_call_with_a_continuation(world):
    fill(world, 1, orders=10_050)
    results = to_the_end(world, object="orders", aggregates=[{"fn": "sum", "field": "amount"}])
    assert ("rate limit" in results[0]["next"], results[-1]["rows"]) == (True, [{"sum(amount)": 1005}])


def test_plain_rows_that_do_not_fit_go_on_where_they_stopped(world):
    fill(world)
    results = to_the_end(world, fields=["email"], limit=2000)
    assert [row["email"] for result in results for row in result["rows"]] == [f"p{n}@example.com" for n in range(2000)]
    assert len(results) > 1 and results[-1]["more"]


def test_totals_too_large_to_carry_never_end_as_complete(world):
    fill(world, 7000)
    slow_down(world, 4)
    results = to_the_end(world, group=["email", "id"], sort=["-count"], limit=3)
    assert len(results) == 2 and not results[-1]["complete"] and "leave out the first" in results[-1]["next"]


def test_a_continuation_is_bound_to_its_caller_its_query_and_its_time(world):
    fill(world)
    slow_down(world)
    asked = {"object": "contacts", "group": ["attributes.ZIP"]}
    token = world.call("brevo_query", **asked)["continuation"]
    refusals = [
        world.refusal("brevo_query", Caller("other", ["read"]), **asked, continuation=token),
        world.refusal("brevo_query", **asked | {"group": ["email"]}, continuation=token),
        world.refusal("brevo_query", **asked, continuation=token[:-6] + "AAAA=="),
        world.refusal("brevo_query", **asked, continuation="é"),
    ]
    world.clock.advance(4 * HOUR)
    refusals.append(world.refusal("brevo_query", **asked, continuation=token))
    assert {(refusal.code, refusal.message[:13]) for refusal in refusals} == {("invalid_input", "continuation:")}


@pytest.mark.parametrize(("deleted", "warned"), [(5, False), (50, False), (1500, True)])
def test_contacts_deleted_between_pages_hide_no_other_without_a_warning(world, deleted, warned):
    fill(world)
    slow_down(world)
    first = query(world, aggregates=[{"fn": "count", "field": "email"}])
    for number in range(deleted):
        world.brevo.remove_contact(f"p{number}@example.com")
    world.on_request = None
    last = query(world, aggregates=[{"fn": "count", "field": "email"}], continuation=first["continuation"])
    assert ("warnings" in last, last["matched"] == 2400) == (warned, not warned)


def test_a_misspelt_field_or_a_sum_of_words_is_pointed_out(world):
    fill(world, 4)
    result = query(world, group=["attributes.CTY"], aggregates=[{"fn": "sum", "field": "email"}])
    assert "'email' are not of the type" in result["warnings"][0]
    assert "Did you mean 'attributes.CITY'" in result["warnings"][1]


def test_groups_are_bounded(world, monkeypatch):
    monkeypatch.setattr(fold, "MAX_GROUPS", 10)
    fill(world, 11)
    assert world.refusal("brevo_query", object="contacts", group=["email"]).code == "too_large"


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"aggregates": [{"fn": "sum"}]}, "needs a `field`"),
        ({"group": ["email"], "sort": ["-cuont"]}, "Did you mean 'count'"),
        ({"group": ["createdAt:week"]}, ":month"),
        ({"fields": ["contact.email"]}, "only orders"),
        ({"fields": ["email"], "aggregates": COUNT}, "fields:"),
        ({"filter": [{"field": "email", "op": "matches", "value": ".*"}]}, "filter.0.op"),
    ],
)
def test_a_query_that_makes_no_sense_is_refused_before_any_request(world, arguments, named):
    assert named in world.refusal("brevo_query", object="contacts", **arguments).message
    assert world.brevo.requests == []


def test_text_is_not_cut_into_months_and_a_misspelt_attribute_is_not_left_to_brevo_to_refuse(world):
    fill(world, 4)
    months = query(world, group=["attributes.CITY:month"])
    assert (len(months["rows"]), "not of the type" in months["warnings"][0]) == (1, True)
    misspelt = world.refusal("brevo_query", object="contacts", filter=[{"field": "attributes.ZIPP", "value": "69001"}])
    assert (misspelt.code, "Did you mean 'attributes.ZIP'" in misspelt.message) == ("invalid_input", True)
