"""A query in Brevo's hourly allowance, and in slices."""

import random

import pytest

from syncward.core.clock import DAY, HOUR, iso
from syncward.tools.dispatch import CALL_SECONDS
from tests.query.test_query import SPENT, fill, query, to_the_end
from tests.support.commerce import add_sync, product
from tests.support.world import EMAIL, refusal_of

REVENUE = {"object": "orders", "aggregates": [{"fn": "sum", "field": "amount"}]}
SENT = {"object": "campaigns", "aggregates": [{"fn": "sum", "field": "statistics.globalStats.sent"}]}


def add_campaigns(world, ages_in_days):
    for number, age in enumerate(ages_in_days, 1):
        campaign = {"id": number, "name": f"n{number}", "status": "sent", "statistics": {"globalStats": {"sent": 10}}}
        world.brevo.campaigns[number] = campaign | {"sentDate": iso(world.clock.now() - age * DAY)}


def test_queries_leave_enough_to_approve_a_campaign_and_apply_a_plan(each_world):
    world = each_world
    fill(world, 3, orders=3570)
    campaign = {"name": "Sale", "subject": "Sale", "sender": EMAIL["sender"], "htmlContent": "<p>Half price</p>"}
    world.approved("campaigns.create", campaign | {"recipients": {"listIds": [2]}})
    [created] = world.call("brevo_apply")["applied"]

    results = [query(world, **REVENUE) for _ in range(3)]
    assert [result["complete"] for result in results] == [True, True, False]
    for _ in range(3):
        results.append(query(world, **REVENUE, continuation=results[-1]["continuation"]))
    allowance = results[-1]["allowance"]
    assert (allowance["left"], allowance["reserved"], allowance["renews_at"] in results[-1]["next"]) == (25, 25, True)
    assert "Try again in" in world.refusal("brevo_read", action="orders.list").message

    world.approved("campaigns.send", {"campaignId": created["response"]["id"]})
    assert len(world.call("brevo_apply")["applied"]) == 1
    add_sync(world, "products", product(1))
    world.export([product(1)], "products.csv")
    assert world.call("syncs_apply", plan_id=world.plan("products")["plan_id"])["status"] == "applied"
    assert 429 not in {request.status for request in world.brevo.requests}

    world.clock.advance(HOUR)
    assert query(world, **REVENUE, continuation=results[-1]["continuation"])["rows"] == results[0]["rows"]


@pytest.mark.parametrize(("orders", "estimate", "needed"), [(3570, True, 35), (9000, False, 89)])
def test_a_query_says_its_cost_after_one_request_if_asked_to_or_if_it_cannot_be_spared(world, orders, estimate, needed):
    fill(world, 1, orders)
    result = query(world, **REVENUE, estimate=estimate)
    assert (result["allowance"]["needed"], result["allowance"]["left"], len(world.brevo.requests)) == (needed, 99, 1)
    assert f"about {needed} requests" in result["next"] and not result["complete"]
    assert query(world, **REVENUE, continuation=result["continuation"])["matched"] > 3500


def test_a_few_plain_rows_of_many_need_no_asking(world):
    fill(world, 1, orders=9000)
    assert query(world, "orders", limit=5)["complete"]


@pytest.mark.parametrize("lists_all_statistics", [False, True])
def test_an_old_campaign_is_counted_from_its_own_report(world, lists_all_statistics):
    world.brevo.lists_all_statistics = lists_all_statistics
    add_campaigns(world, [400, 200, 30])
    assert list(query(world, **SENT)["rows"][0].values()) == [30]
    assert list(query(world, **SENT, filter=[{"field": "name", "value": "n2"}])["rows"][0].values()) == [10]
    query(world, "campaigns")
    assert len(world.brevo.requests) == 3 + 2 + 1


def test_a_request_that_the_end_of_the_call_cuts_off_loses_nothing(world):
    fill(world, 1, orders=300)
    world.brevo.fail("GET", "/orders", lose_reply=True, skip=1, times=3)
    assert to_the_end(world, **REVENUE)[-1]["rows"] == [{"sum(amount)": 30}]


MISSPELT = {"filter": [{"field": "attributes.ZIPP", "value": "69001"}], "group": ["listIds"]}
SHAPES = [
    {"group": ["attributes.ZIP"], "aggregates": [{"fn": "mean", "field": SPENT}]},
    {"sort": [f"-{SPENT}"], "limit": 5},
    MISSPELT,
    {"object": "orders", "filter": [{"field": "id", "op": "contains", "value": "77"}]},
    REVENUE | {"group": ["createdAt:month"]},
    REVENUE | {"group": ["contact.attributes.CITY"]},
    {"object": "orders", "sort": ["-contact.attributes.ZIP", "id"], "limit": 3},
    SENT,
]


@pytest.mark.parametrize("seed", range(6))
def test_a_query_cut_anywhere_gives_the_same_answer_with_at_most_twice_the_requests(world, seed):
    chance = random.Random(seed)
    world.brevo.rate_limits = False
    world.brevo.filters_by_ids = bool(seed % 2)
    fill(world, chance.choice((40, 2100)), orders=chance.choice((45, 130, 620)))
    add_campaigns(world, [chance.choice((1, 1, 1, 300)) for _ in range(chance.choice((9, 120)))])
    chance_of_cut = (1, 0.5, 0.2)[seed % 3]

    def cut_at_random(request, carry_out):
        world.clock.advance(CALL_SECONDS * (chance.random() < chance_of_cut))
        return carry_out()

    def answer_and_requests(shape):
        world.clock.advance(HOUR)
        before = len(world.brevo.requests)
        if shape is MISSPELT:
            return refusal_of(to_the_end, world, **shape).message, len(world.brevo.requests) - before
        results = to_the_end(world, **shape)
        is_plain = not shape.keys() & {"group", "aggregates", "sort"}
        rows = [row for result in results for row in result["rows"]] if is_plain else results[-1]["rows"]
        return (rows, results[-1]["matched"], results[-1]["complete"]), len(world.brevo.requests) - before

    for shape in SHAPES:
        world.on_request = None
        whole, requests = answer_and_requests(shape)
        world.on_request = cut_at_random
        sliced, sliced_requests = answer_and_requests(shape)
        assert sliced == whole and sliced_requests <= 2 * requests, shape


def test_a_join_whose_contacts_are_too_many_to_carry_still_ends(world):
    fill(world, 2100, orders=200)
    world.brevo.filters_by_ids = True
    chance = random.Random(1)
    for number in range(2100):
        world.brevo.edit_contact(f"p{number}@example.com", CITY=chance.randbytes(20).hex())
    shape = {"object": "orders", "sort": ["contact.attributes.CITY"], "limit": 2}
    whole = query(world, **shape)["rows"]
    world.on_request = lambda request, carry_out: (world.clock.advance(12), carry_out())[1]
    assert to_the_end(world, **shape)[-1]["rows"] == whole
