"""What holds for every destination. Each is given records that have an id and a name."""

import httpx
import pytest

from tests.support.commerce import add_sync, order, product
from tests.support.endpoint import Endpoint
from tests.support.stored import everything_stored
from tests.support.world import crashing, customer, nonzero


class Target:
    def __init__(self, world, name, row, held):
        self.world, self.name, self._row, self.held = world, name, row, held
        self.sync = world.config["syncs"][name]
        self.sync |= {"batch_size": 12, "lease_seconds": 5}

    def offer(self, names):
        self.world.export([self._row(key, name) for key, name in names.items()], f"{self.name}.csv")

    def counts(self):
        return self.world.counts(self.name)


def contacts(world):
    def held():
        return {int(found.email[6:-12]): found.attributes["FIRSTNAME"] for found in world.brevo.contacts.values()}

    return Target(world, "customers", lambda key, name: customer(key, Name=name), held)


def products(world):
    add_sync(world, "products", product(1))
    return Target(world, "products", lambda key, name: product(key, name=name), lambda: named(world.brevo.products))


def orders(world):
    def held():
        world.brevo.settle()
        return named(world.brevo.orders, "status")

    add_sync(world, "orders", order(1))
    return Target(world, "orders", lambda key, name: order(key, status=name), held)


def http(world):
    endpoint = Endpoint(world)
    add_sync(world, "records", product(1))["destination"] = {"connection": "hook"}
    return Target(world, "records", lambda key, name: product(key, name=name), lambda: named(endpoint.records))


def named(records, field="name"):
    return {int(key): record[field] for key, record in records.items()}


@pytest.fixture(params=[contacts, products, orders, http])
def target(request, world):
    return request.param(world)


@pytest.fixture
def names(target):
    names = {key: f"Name{key}" for key in range(1, 21)}
    target.offer(names)
    return names


def answer_writes(world, answer):
    """`answer` gives a response, or None to let the write through."""
    world.on_request = lambda request, carry_out: (request.method != "GET" and answer(request)) or carry_out()


def test_records_arrive_and_then_only_changes_are_sent(world, target, names):
    assert target.counts() == {"insert": 20}
    target.offer(names := names | {3: "Changed", 21: "New"})
    assert target.counts() == {"insert": 1, "update": 1, "unchanged": 19}
    assert target.held() == names
    target.offer(names)
    answer_writes(world, lambda request: pytest.fail("An idle run wrote."))
    assert target.counts() == {"unchanged": 21}
    assert b"Name1" not in everything_stored(world.platform)


def test_a_plan_writes_nothing_and_its_apply_does_what_it_said(world, target, names):
    plan = world.plan(target.name)
    assert (nonzero(plan["counts"]), target.held()) == ({"insert": 20}, {})
    assert world.call("syncs_apply", plan_id=plan["plan_id"])["counts"] == plan["counts"]
    assert target.held() == names
    assert world.call("syncs_explain", sync=target.name, key="3")["op"] == "unchanged"
    assert world.call("syncs_explain", sync=target.name, key="3")["differs"] == []


@pytest.mark.parametrize("after", [True, False])
def test_a_crash_at_a_write_loses_nothing(world, target, names, after):
    world.crash_at_write(2, after=after)
    crashing(world.run, target.name)
    world.clock.advance(6)
    target.counts()
    assert target.held() == names


def test_a_value_that_changed_back_after_a_crash_is_put_right(world, target, names):
    target.counts()
    target.offer(names | {3: "Changed"})
    world.crash_at_write(1)
    crashing(world.run, target.name)
    world.clock.advance(6)
    target.offer(names)
    target.counts()
    assert target.held() == names


def test_a_lost_reply_loses_nothing(world, target, names):
    def lose_reply():
        raise httpx.ReadTimeout("lost")

    world.at_write(1, lose_reply)
    world.run(target.name)
    assert "failed" not in target.counts()
    assert target.held() == names


def test_one_refused_record_costs_one_record_and_arrives_once_it_is_mended(world, target, names):
    refusal = httpx.Response(400, json={"code": "invalid_parameter", "message": "Unwanted is not valid"})
    answer_writes(world, lambda request: b"Unwanted" in request.content and refusal)
    target.offer(names | {5: "Unwanted"})
    assert target.counts() == {"insert": 19, "failed": 1}
    assert target.held().keys() == names.keys() - {5}
    assert b"Unwanted" not in everything_stored(world.platform)
    target.offer(names)
    assert target.counts() == {"insert": 1, "unchanged": 19}


def test_throttling_is_waited_out(world, target, names):
    throttles = [httpx.Response(429, headers={"retry-after": "3", "x-sib-ratelimit-reset": "3"})] * 2
    answer_writes(world, lambda request: throttles and throttles.pop())
    assert (target.counts(), throttles) == ({"insert": 20}, [])


@pytest.mark.parametrize("status", [401, 500])
def test_a_failing_connection_fails_no_record_and_keeps_the_position(world, target, names, status):
    answer_writes(world, lambda request: httpx.Response(status, json={"code": "failed"}))
    summary = world.run(target.name)
    assert (summary.error_code, summary.counts.failed) == ("provider_error", 0)
    world.on_request = None
    assert target.counts() == {"insert": 20}
    assert target.held() == names
