import copy

import jsonschema
import pytest

from syncward.core.callers import PERMISSIONS, Caller
from syncward.tools import names
from tests.support.stored import everything_stored
from tests.support.world import SMS, customers

# They name no record, and show only what the key reaches.
LISTS = ("brevo_actions", "proposals_list", "syncs_list", "activity_list")


@pytest.fixture
def calls(world):
    """For each tool, its permission and a call that works, with valid ids."""
    world.config["connections"]["other"] = world.config["connections"]["brevo"]
    world.config["syncs"]["other"] = world.sync | {"destination": {"connection": "other", "object": "contacts"}}
    world.export(customers(2))
    proposal, plan = {"proposal_id": world.approved("sms.send", SMS, connection="brevo")}, world.plan()["plan_id"]
    pause = world.call("syncs_propose", sync="customers", action="pause")["proposal_id"]
    brevo, sync = {"connection": "brevo"}, {"sync": "customers"}
    return [
        ("brevo_actions", "read", {}),
        ("brevo_read", "read", brevo | {"action": "contacts.list"}),
        ("brevo_query", "read", brevo | {"object": "contacts"}),
        ("brevo_propose", "propose", brevo | {"action": "sms.send", "input": SMS}),
        ("brevo_apply", "apply", brevo),
        ("brevo_apply", "apply", proposal),
        ("proposals_list", "read", {}),
        ("proposals_get", "read", proposal),
        ("proposals_get", "read", {"proposal_id": pause}),
        ("proposals_cancel", "propose", {"proposal_id": world.propose(connection="brevo")}),
        ("connections_describe", "read", {"connection": "exports"}),
        ("syncs_list", "read", {}),
        ("activity_list", "read", {}),
        ("syncs_status", "read", sync),
        ("syncs_explain", "read", sync | {"key": "1"}),
        ("syncs_dryRun", "read", sync),
        ("syncs_dryRun", "read", {"definition": copy.deepcopy(world.sync)}),
        ("syncs_apply", "apply", {"plan_id": plan}),
        ("syncs_run", "apply", sync),
        ("syncs_apply", "apply", {"proposal_id": pause}),
        ("syncs_propose", "propose", sync | {"action": "resync"}),
        ("syncs_propose", "propose", {"sync": "mine", "action": "define", "input": {"definition": world.sync}}),
        ("plans_get", "read", {"plan_id": plan}),
    ]


def test_each_tool_works_with_its_own_permission_alone_and_answers_as_its_schema_says(world, calls):
    schemas = {tool["name"]: tool for tool in names.listing()}
    assert {tool for tool, _, _ in calls} == set(names.LISTED)
    for tool, permission, arguments in calls:
        before, writes = everything_stored(world.platform), len(world.writes)
        jsonschema.validate(arguments, schemas[tool]["inputSchema"])
        result = world.call(tool, Caller("narrow", [permission]), **arguments)
        jsonschema.validate(result, schemas[tool]["outputSchema"])
        assert result["next"]
        hints = schemas[tool]["annotations"]
        assert hints["destructiveHint"] or len(world.writes) == writes
        if hints["readOnlyHint"] and not hints["openWorldHint"]:
            assert everything_stored(world.platform) == before


def refused_throughout(world, calls, caller_for):
    before, requests = everything_stored(world.platform), len(world.brevo.requests)
    codes = {world.refusal(tool, caller_for(permission), **arguments).code for tool, permission, arguments in calls}
    return codes == {"forbidden"} and (everything_stored(world.platform), len(world.brevo.requests)) == (
        before,
        requests,
    )


def test_a_key_with_every_other_permission_gets_nothing(world, calls):
    def caller_without(needed):
        return Caller("wrong", [permission for permission in PERMISSIONS if permission != needed])

    assert refused_throughout(world, calls, caller_without)


@pytest.mark.parametrize("limit", [{"connections": ["other"]}, {"syncs": ["other"]}])
def test_a_key_limited_to_something_else_gets_nothing_even_with_a_valid_id(world, calls, limit):
    caller = Caller("limited", list(PERMISSIONS), **limit)
    assert refused_throughout(world, [call for call in calls if call[0] not in LISTS], lambda _: caller)
    shown = [world.call(tool, caller) for tool in ("proposals_list", "syncs_list", "connections_describe")]
    assert shown[0]["proposals"] == world.call("proposals_list", caller, status="open")["proposals"] == []
    assert [sync["name"] for sync in shown[1]["syncs"]] == limit.get("syncs", [])
    assert [connection["name"] for connection in shown[2]["connections"]] == limit.get("connections", [])


def test_a_key_limited_to_a_sync_runs_it_but_cannot_reach_its_connections(world, calls):
    caller = Caller("limited", list(PERMISSIONS), syncs=["customers"])
    assert world.call("syncs_dryRun", caller, sync="customers")["counts"]["insert"] == 2
    assert world.refusal("brevo_read", caller, connection="brevo", action="contacts.list").code == "forbidden"
    assert world.refusal("syncs_dryRun", caller, sync="customers", definition=world.sync).code == "forbidden"
