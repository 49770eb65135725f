from decimal import Decimal

import httpx
import pytest

from syncward.connectors.transport import encode
from syncward.records.erasures import record_erasure
from tests.support.endpoint import Endpoint
from tests.support.stored import everything_stored
from tests.support.world import customer, customers


@pytest.fixture
def endpoint(world):
    del world.sync["consent"]
    world.sync |= {"destination": {"connection": "hook"}, "fields": {"id": "id", "name": "Name"}}
    world.export(customers(3))
    return Endpoint(world)


def keys_of(endpoint):
    return [request.headers["idempotency-key"] for request in endpoint.requests]


def test_records_are_posted_in_batches_of_a_thousand_with_the_secret_headers(world, endpoint, monkeypatch):
    monkeypatch.setenv("CRM_TOKEN", "Bearer hunter2")
    world.config["connections"]["hook"]["headers"] = {"Authorization": "env:CRM_TOKEN"}
    world.export(customers(1001))
    summary = world.run()
    assert (summary.counts.insert, summary.accepted) == (1001, 0)
    _, last = endpoint.requests
    assert last.content == b'{"records":[{"id":"1001","name":"Name1001"}]}'
    assert (last.headers["authorization"], last.headers["content-type"]) == ("Bearer hunter2", "application/json")
    assert b"hunter2" not in everything_stored(world.platform)


def test_only_a_write_makes_a_request(world, endpoint):
    assert world.plan()["counts"]["insert"] == 3
    world.call("syncs_explain", sync="customers", key="1")
    world.call("connections_describe", connection="hook")
    assert not endpoint.requests


def test_a_retry_has_the_same_key(world, endpoint):
    def lose_reply():
        raise httpx.ReadTimeout("lost")

    world.at_write(1, lose_reply)
    endpoint.answers = [None, httpx.Response(409), None]
    assert world.counts() == {"insert": 3}
    assert (len(endpoint.requests), len(set(keys_of(endpoint))), len(endpoint.received)) == (3, 1, 3)


def test_a_value_that_changes_back_is_not_taken_for_a_repeat(world, endpoint):
    for name in "ABAB":
        world.export([customer(1, Name=name)])
        world.counts()
        assert endpoint.column("name") == {"1": name}


@pytest.mark.parametrize(
    ("status", "headers"),
    [
        (429, {"retry-after": "40"}),
        (503, {"retry-after": "40"}),
        (429, {"retry-after": "Fri, 15 Jan 2027 09:00:40 GMT", "date": "Fri, 15 Jan 2027 09:00:00 GMT"}),
    ],
)
def test_retry_after_is_waited_out(world, endpoint, status, headers):
    endpoint.answers, began = [httpx.Response(status, headers=headers)], world.clock.now()
    assert world.counts() == {"insert": 3}
    assert world.clock.now() - began == 40


@pytest.mark.parametrize("status", [400, 409, 413, 422])
def test_one_refused_record_costs_one_record_and_few_requests(world, endpoint, status):
    world.export(customers(64))
    endpoint.refuses, endpoint.refusal_status = lambda record: record["id"] == "40", status
    assert world.counts() == {"insert": 63, "failed": 1}
    assert len(endpoint.requests) == len(set(keys_of(endpoint))) == 13
    assert b"Name40" not in everything_stored(world.platform)


def test_refusing_every_record_but_the_first_takes_under_two_requests_each(world, endpoint):
    world.export(customers(50))
    endpoint.refuses = lambda record: record["id"] != "1"
    assert world.counts() == {"insert": 1, "failed": 49}
    assert len(endpoint.requests) < 100


@pytest.mark.parametrize("status", [301, 307, 401, 403, 404, 405])
def test_an_answer_about_the_connection_stops_the_run_and_fails_no_record(world, endpoint, status):
    endpoint.answers = [httpx.Response(status, headers={"location": "https://crm.test/elsewhere"})]
    summary = world.run()
    assert (summary.error_code, summary.counts.failed, len(endpoint.requests)) == ("provider_error", 0, 1)
    assert world.counts() == {"insert": 3}


def test_a_blank_is_left_out_unless_it_clears(world, endpoint):
    world.sync["fields"]["city"] = {"from": "City", "clear": True}
    world.export([customer(1, Name="", City="")])
    world.counts()
    assert endpoint.received == [{"id": "1", "city": None}]


def test_a_decimal_is_written_as_the_exact_number():
    assert encode([Decimal("12345678901234567890.10"), Decimal("NaN")]) == b'[12345678901234567890.10,"NaN"]'


def test_a_record_that_holds_an_erased_address_is_not_posted(world, endpoint):
    world.sync["fields"]["contact"] = "Email"
    record_erasure(world.table, world.services().digests.address("person2@example.com"))
    for name in ("First", "Changed"):
        world.export([row | {"Name": name, "Email": row["Email"].upper()} for row in customers(3)])
        assert world.run().skipped_because == {"erased": 1}
    assert not any(b"PERSON2" in request.content for request in endpoint.requests)
