"""Questions beyond a plain count: alternatives, groups, order lines, and those that have no answer."""

import pytest

from syncward.core.callers import Caller
from syncward.records.selections import get_selection, ids_in
from tests.query.test_query import COUNT, SPENT, fill, query, slow_down, to_the_end
from tests.support.specs import validate_all_brevo_requests
from tests.support.stored import everything_stored
from tests.support.world import customer

REVENUE = [{"fn": "sum", "field": "revenue"}]


def where(field, op, value=None):
    return {"field": field, "op": op} | ({} if value is None else {"value": value})


def values(result):
    return [tuple(row.values()) for row in result["rows"]]


def sell(world, orders=4, products=3):
    """Order n has a line for each of the first n % 3 + 1 products. Only even orders carry an address."""
    fill(world, 3, orders)
    for number in range(products):
        world.brevo.products[str(1007 + number)] = {"id": str(1007 + number), "name": f"Tea {number}"}
    for number, order in enumerate(world.brevo.orders.values()):
        order["products"] = [{"productId": 1007 + n, "quantity": 3, "price": 0.1} for n in range(number % 3 + 1)]
        if number % 2 == 0:
            order["email"] = f"p{number % 4}@example.com"


@pytest.mark.parametrize(
    ("kind", "conditions", "said"),
    [
        ("orders", [where("products", "contains", "1007")], "order_lines"),
        ("orders", [where("products.productId", "eq", "1007")], "order_lines"),
        ("orders", [{"any": [where("products", "contains", "1007")]}], "whole records"),
        ("orders", [{"any": [where("products.price", "gt", 1)]}], "order_lines"),
        ("orders", [where("amount", "eq", "high")], "holds numbers"),
        ("orders", [where("status", "gt", 5)], "another type"),
        ("orders", [where("status", "eq", "paid"), where("status", "eq", "refunded")], "use `in`"),
        ("orders", [where("contact.attributes.CTY", "eq", "Lyon")], "'contact.attributes.CITY'"),
        ("order_lines", [where("product_id", "eq", "1007")], "Did you mean 'productId'"),
        ("contacts", [where("listIds", "contains", "Newsletter")], "holds numbers"),
        ("contacts", [where("listIds", "ne", "Newsletter")], "holds numbers"),
        ("contacts", [where("listIds.id", "eq", 2)], "is a list"),
        ("contacts", [where("emailBlacklisted", "eq", "unsubscribed")], "true or false"),
        ("contacts", [where("attributes", "eq", "Lyon")], "whole records"),
        ("contacts", [where("attributes.CTY", "empty")], "Did you mean 'attributes.CITY'"),
        ("contacts", [{"any": []}], "filter.0.any"),
    ],
)
def test_a_filter_that_cannot_match_is_refused_and_not_answered_with_0(world, kind, conditions, said):
    sell(world)
    refusal = world.refusal("brevo_query", object=kind, filter=conditions, aggregates=COUNT)
    assert (refusal.code, said in refusal.message) == ("invalid_input", True), refusal.message


@pytest.mark.parametrize(
    ("conditions", "count"),
    [
        ([where("attributes.BIRTHDAY", "not_empty")], 0),
        ([where("attributes.CITY", "eq", "Nice")], 0),
        ([where("listIds", "eq", 2), where("listIds", "eq", 3)], 2),
        ([{"any": [where("attributes.CITY", "eq", "Paris"), where(SPENT, "gte", 0.5)]}], 4),
        ([where("listIds", "contains", 3), {"any": [where("id", "eq", 3), where("id", "eq", 4)]}], 1),
        ([where("email:domain", "eq", "EXAMPLE.com")], 8),
        ([where("email:domain", "eq", "example.org")], 0),
    ],
)
def test_a_filter_that_could_match_is_counted(world, conditions, count):
    fill(world, 8)
    assert values(query(world, filter=conditions, aggregates=COUNT)) == [(count,)]


def test_a_sync_takes_any_and_an_unreadable_value_matters_only_if_no_other_passes(world):
    world.sync["filter"] = [{"any": [where("City", "eq", "Lyon"), where("Spent", "gt", 100)]}]
    rows = [("Lyon", "much"), ("Nice", "200"), ("Nice", "5"), ("Nice", "much")]
    world.export([customer(number, City=city, Spent=spent) for number, (city, spent) in enumerate(rows)])
    counts = world.run().counts
    assert (world.emails_in_brevo(), counts.failed) == ({"person0@example.com", "person1@example.com"}, 1)
    assert world.status()["failures"][0]["field"] == "Spent"


@pytest.mark.parametrize("is_cut", [False, True])
def test_a_median_and_a_count_of_distinct_values(world, is_cut):
    fill(world, 2002)
    if is_cut:
        slow_down(world)
    aggregates = [{"fn": "median", "field": SPENT}]
    aggregates += [{"fn": "count_distinct", "field": field} for field in ("attributes.ZIP", "listIds", "email:domain")]
    results = to_the_end(world, aggregates=aggregates)
    assert (values(results[-1]), results[-1]["complete"], len(results)) == ([(100.05, 3, 2, 1)], True, 1 + is_cut)


def test_having_keeps_some_groups_and_addresses_group_by_domain(world):
    for address in ("a@gmail.com", "b@gmail.com", "c@gmial.com"):
        world.brevo.add_contact(address)
    result = query(world, group=["email:domain"], having=[where("count", "lt", 2)])
    assert (values(result), result["groups"]) == ([("gmial.com", 1)], 1)
    refusal = world.refusal("brevo_query", object="contacts", group=["email"], having=[where("cuont", "lt", 2)])
    assert "Did you mean 'count'" in refusal.message


@pytest.mark.parametrize(
    "shape",
    [
        {"group": ["email"], "sort": ["-count"], "limit": 10_000},
        {"group": ["email"], "limit": 400},
        {"fields": ["email"], "sort": ["attributes.CITY"], "limit": 300},
        {"fields": ["email"], "limit": 400},
    ],
)
def test_offset_leads_to_every_row_once(world, shape):
    fill(world, 900)
    results = [query(world, **shape)]
    while offset := results[-1].get("next_offset"):
        results.append(query(world, **shape, offset=offset))
    assert sorted(row["email"] for result in results for row in result["rows"]) == sorted(world.emails_in_brevo())
    assert len(results) > 1 and results[-1]["complete"]


def test_order_lines_have_the_products_name_the_revenue_and_the_buyer(world):
    sell(world)
    checked = validate_all_brevo_requests(world)
    assert values(query(world, "order_lines", filter=[where("productId", "eq", "1008")])) == [
        ("1008", "Tea 1", 3, 0.3, "p1@example.com"),
        ("1008", "Tea 1", 3, 0.3, "p2@example.com"),
    ]
    assert checked.count("GET /products") == 1
    by_name = query(world, "order_lines", group=["name"], aggregates=REVENUE)
    assert values(by_name) == [("Tea 0", 1.2), ("Tea 1", 0.6), ("Tea 2", 0.3)]
    assert values(query(world, "order_lines", group=["contact.attributes.CITY"]))[:2] == [("Lyon", 1), ("LYON", 3)]


def test_lines_that_are_cut_inside_an_order_come_once_each(world):
    sell(world, orders=250)
    world.config["result_bytes"] = 8000
    results = to_the_end(world, object="order_lines", fields=["orderId", "name"], limit=1000)
    lines = [(str(order), f"Tea {line}") for order in range(250) for line in range(order % 3 + 1)]
    assert len(results) > 2 and [row for result in results for row in values(result)] == lines


def test_a_large_catalogue_is_asked_for_by_id(world):
    sell(world, products=6000)
    world.brevo.orders["0"]["products"] = [{"productId": key, "quantity": 1, "price": 1} for key in ("7000", "gone")]
    assert values(query(world, "order_lines", fields=["name"], limit=2)) == [("Tea 5993",), (None,)]
    assert [request.path for request in world.brevo.requests].count("/products") == 2


def selected(world, result):
    services = world.services()
    selection = get_selection(services.table, "brevo", result["selection_id"])
    assert result["complete"] and result["matched"] == selection.count
    ids = list(map(int, ids_in(services.table, services.digests, selection, 0)))
    return ids, services.digests.unseal(selection.chosen_by)


def test_a_selection_holds_all_who_match_and_no_address_is_shown_or_stored(each_world):
    fill(each_world, 300)
    result = query(each_world, filter=[where("attributes.CITY", "eq", "Lyon")], select=True)
    assert selected(each_world, result) == (list(range(1, 301, 2)), 'Contacts where CITY is "Lyon"')
    assert "@" not in str(result) and b"Lyon" not in everything_stored(each_world.platform)


def test_orders_lines_and_groups_select_the_contacts_behind_them(world):
    sell(world, orders=6)
    world.brevo.orders["3"]["contact_id"] = None
    of_orders = query(world, "orders", select=True, aggregates=COUNT)
    assert (selected(world, of_orders)[0], values(of_orders)) == ([1, 2, 3], [(6,)])
    assert "1 matching records have no contact" in of_orders["warnings"][0]
    assert selected(world, query(world, "order_lines", filter=[where("name", "eq", "Tea 2")], select=True))[0] == [2, 3]
    regulars = query(world, "orders", group=["contact_id"], having=[where("count", "gte", 2)], select=True)
    words = "The contacts behind all orders, grouped by contact_id, in the groups where count is at least 2"
    assert selected(world, regulars) == ([1, 2], words)


@pytest.mark.parametrize("shape", [{}, {"group": ["email"], "having": [where("count", "eq", 1)], "limit": 1}])
def test_a_selection_that_takes_several_calls_comes_only_with_the_last(world, shape):
    fill(world, 2400)
    slow_down(world)
    *earlier, last = to_the_end(world, select=True, **shape)
    assert earlier and not any("selection_id" in result or len(result["continuation"]) > 1000 for result in earlier)
    assert selected(world, last)[0] == list(range(1, 2401))
    assert b"example.com" not in everything_stored(world.platform)


def test_a_selection_too_large_for_the_rest_of_a_call_is_stored_by_the_next(world, monkeypatch):
    monkeypatch.setattr("syncward.tools.providers.query.IDS_STORED_PER_SECOND", 0)
    fill(world, 4)
    first, last = to_the_end(world, select=True)
    assert ("selection_id" in first, selected(world, last)[0], len(world.brevo.requests)) == (False, [1, 2, 3, 4], 1)


def test_what_cannot_be_selected_is_refused_and_nobody_is_no_selection(world):
    fill(world, 4)
    assert "no contacts behind" in world.refusal("brevo_query", object="products", select=True).message
    assert "first few" in world.refusal("brevo_query", object="contacts", select=True, sort=["id"], limit=2).message
    script = Caller("admin", ["read", "script"])
    assert "only reads" in world.refusal("brevo_query", script, object="contacts", select=True).message
    nobody = query(world, filter=[where("id", "gt", 9)], select=True)
    assert (nobody["matched"], "selection_id" in nobody) == (0, False)


def test_a_selection_that_may_have_missed_someone_is_refused(world):
    fill(world, 2400)
    slow_down(world)
    token = query(world, select=True)["continuation"]
    for number in range(1500):
        world.brevo.remove_contact(f"p{number}@example.com")
    world.on_request = None
    assert "may be missing" in world.refusal("brevo_query", object="contacts", select=True, continuation=token).message


def test_asking_for_few_orders_warns_that_people_with_none_are_in_no_group(world):
    world.brevo.add_contact("a@example.com")
    assert "is in no group" in query(world, group=["email"], having=[where("count", "lt", 2)])["warnings"][0]
    assert "warnings" not in query(world, group=["email"], having=[where("count", "eq", 1)])


def test_a_field_that_exists_but_is_blank_is_not_taken_for_a_misspelling(world):
    world.brevo.add_contact("a@example.com", {"FIRSTNAME": "Mira"})
    [warning] = query(world, fields=["attributes.LASTNAME"])["warnings"]
    assert "exists" in warning and "Did you mean" not in warning


def test_a_reading_that_stops_at_its_limit_says_that_matched_is_no_total(world):
    fill(world, 5)
    assert "not the total" in query(world, fields=["email"], limit=2)["next"]
    assert "not the total" not in query(world, fields=["email"], sort=["email"], limit=2)["next"]
