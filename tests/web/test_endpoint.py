import re

import jsonschema
import orjson
import pytest

from syncward.config import parse_config
from syncward.core.callers import Caller
from syncward.core.errors import Refusal
from syncward.tools import names
from syncward.web import gate
from syncward.web.keys import list_keys, revoke_key
from tests.support.mcp import LEGACY, MODERN, RawClient
from tests.support.world import SMS, customers

both_revisions = pytest.mark.parametrize("revision", [MODERN, LEGACY])


def test_an_older_client_is_answered_without_a_session(world):
    hello = {"protocolVersion": LEGACY, "capabilities": {}, "clientInfo": {"name": "old", "version": "1"}}
    response = RawClient(world).post("initialize", hello, LEGACY)
    assert "mcp-session-id" not in response.headers
    assert "brevo_propose" in response.json()["result"]["instructions"]


def test_what_one_server_begins_another_finishes_in_the_other_revision(each_world):
    each_world.export(customers(2))
    _, plan = RawClient(each_world).call("syncs_dryRun", MODERN, sync="customers")
    failed, result = RawClient(each_world).call("syncs_apply", LEGACY, plan_id=plan["plan_id"])
    assert (failed, result["counts"]["insert"]) == (False, 2)


@both_revisions
def test_the_list_has_names_and_schemas_that_common_clients_accept(world, revision):
    tools = RawClient(world).post("tools/list", revision=revision).json()["result"]["tools"]
    assert [tool["name"] for tool in tools] == names.LISTED
    for tool in tools:
        assert re.fullmatch(r"[A-Za-z0-9_]{1,64}", tool["name"])
        assert tool["inputSchema"]["type"] == tool["outputSchema"]["type"] == "object"
        assert all("type" in argument for argument in tool["inputSchema"]["properties"].values()), tool["name"]
        assert "$ref" not in str(tool)


@both_revisions
def test_a_dotted_name_is_an_alias_and_a_result_fits_its_schema(world, revision):
    world.export(customers(2))
    call = {"name": "syncs.dryRun", "arguments": {"sync": "customers"}}
    result = RawClient(world).post("tools/call", call, revision).json()["result"]
    schema = next(tool["outputSchema"] for tool in names.listing() if tool["name"] == "syncs_dryRun")
    jsonschema.validate(result["structuredContent"], schema)
    assert orjson.loads(result["content"][0]["text"]) == result["structuredContent"]


@both_revisions
def test_an_unknown_tool_is_a_protocol_error(world, revision):
    assert RawClient(world).post("tools/call", {"name": "approve"}, revision).json()["error"]["code"] == -32602


@pytest.mark.parametrize("method", ["tools/list", "server/discover", "initialize", "ping"])
@pytest.mark.parametrize("authorization", ["", "Bearer", "Bearer sw_0000", "Bearer anything", "Basic YTpi"])
def test_every_request_needs_a_key(world, method, authorization):
    response = RawClient(world).post(method, authorization=authorization)
    assert (response.status_code, response.headers["www-authenticate"][:6]) == (401, "Bearer")


def test_a_revoked_key_stops_at_once(each_world):
    client = RawClient(each_world)
    assert client.post("tools/list").status_code == 200
    revoke_key(each_world.platform, list_keys(each_world.platform)[0].id)
    assert client.post("tools/list").status_code == 401


def test_an_older_clients_headers_cannot_disguise_the_tool_that_it_calls(world):
    client = RawClient(world, Caller("reader", ["read"]))
    call = {"name": "brevo_propose", "arguments": {"action": "sms.send", "input": SMS}}
    result = client.post("tools/call", call, LEGACY, **{"mcp-name": "syncs_list"}).json()["result"]
    assert orjson.loads(result["content"][0]["text"])["error"]["code"] == "forbidden"


def test_other_methods_origins_and_hosts_are_turned_away(world):
    client = RawClient(world)
    assert [client.http.request(method, "/mcp").status_code for method in ("GET", "DELETE")] == [405, 405]
    assert client.post("tools/list", origin="https://elsewhere.example").status_code == 403
    assert client.post("tools/list", host="elsewhere.example").status_code == 421


@both_revisions
def test_a_refusal_has_a_code_a_cause_and_a_next_step(world, revision):
    assert RawClient(world).call("syncs_dryRun", revision, sync="custmers") == (
        True,
        {"error": {"code": "not_found", "message": "There is no sync named 'custmers'. Did you mean 'customers'?"}},
    )


@both_revisions
@pytest.mark.parametrize("where", ["in the tool", "on the way to it"])
def test_no_exceptions_text_reaches_a_caller_or_the_log(world, revision, where, caplog):
    def explode(*arguments):
        raise RuntimeError("mira@example.com")

    client = RawClient(world, call_tool=explode if where == "on the way to it" else None)
    world.hosts["brevo.test"] = explode
    failed, reply = client.call("brevo_read", revision, action="contacts.list")
    assert (failed, reply["error"]["code"]) == (True, "internal_error")
    logged = str([record.__dict__ for record in caplog.records])
    assert "RuntimeError" in logged and "mira@" not in str(reply) + logged


def test_a_request_of_over_two_megabytes_is_refused(world):
    response = RawClient(world).post("tools/call", {"name": "syncs_list", "arguments": {"x": "x" * 2_000_000}})
    assert (response.status_code, response.json()["error"]["code"]) == (413, "too_large")


def test_a_caller_past_the_call_rate_waits_and_others_do_not(world):
    guard, caller = gate.Gate(world.platform, None), Caller("busy", [])
    admitted = sum(guard.admits(caller) for _ in range(3000))
    assert admitted == pytest.approx(gate.BURST_CALLS, abs=1)
    assert guard.admits(Caller("other", [])) and not guard.admits(caller)
    world.clock.advance(1)
    assert sum(guard.admits(caller) for _ in range(100)) == pytest.approx(gate.CALLS_PER_SECOND, abs=1)


def test_the_hosted_clients_and_the_operators_origins_are_served_and_no_other(world):
    world.config["allowed_origins"] = ["https://Agent.shop.example:443/"]
    client = RawClient(world)
    for origin in ("https://claude.ai", "https://chatgpt.com", "https://agent.shop.example"):
        assert client.post("tools/list", origin=origin).status_code == 200
        assert client.post("tools/list", origin=origin, authorization="").status_code == 401
    for origin in ("http://claude.ai", "https://claude.ai.shop.example", "https://agent.shop.example:8443", "null"):
        assert client.post("tools/list", origin=origin).status_code == 403


@pytest.mark.parametrize("origin", ["*", "https://*.shop.example", "shop.example", "https://shop.example/mcp"])
def test_what_is_not_an_origin_is_refused_in_the_configuration(origin):
    with pytest.raises(Refusal, match=r"allowed_origins\.0: must be an origin"):
        parse_config(f'allowed_origins = ["{origin}"]'.encode(), "syncward.toml")


@both_revisions
def test_a_request_with_no_accept_header_accepts_json(world, revision):
    client = RawClient(world)
    assert client.post("tools/list", revision=revision, accept="").status_code == 200
    assert client.post("tools/list", revision=revision, accept="text/html").status_code == 406
    client.http.event_hooks = {"request": [lambda request: request.headers.pop("accept")]}
    response = client.post("tools/list", revision=revision)
    assert (response.status_code, "accept" in response.request.headers) == (200, False)
