import orjson
import pytest

from scripts.generate import generated_files
from syncward.tools import names
from syncward.tools.dispatch import invoke
from tests.support.world import AGENT, EMAIL, customer, customers


def size(result):
    return len(orjson.dumps(result))


def test_the_checked_in_files_match_the_models():
    stale = [path.name for path, content in generated_files().items() if path.read_text(encoding="utf-8") != content]
    assert stale == [], "Run `make generate`."


def test_a_read_is_one_request_and_a_cut_result_leads_to_every_record_once(world):
    for number in range(300):
        world.brevo.add_contact(f"person{number}@example.com", {"CITY": "Lyon"})
    seen, asked, calls = [], {"limit": 1000}, 0
    while asked:
        result = world.call("brevo_read", action="contacts.list", input=asked)
        assert size(result) <= 24_000 and result["truncated"] == ("next_input" in result)
        seen += [contact["email"] for contact in result["data"]["contacts"]]
        asked, calls = result.get("next_input"), calls + 1
    assert sorted(seen) == sorted(world.emails_in_brevo())
    assert 1 < calls == len(world.brevo.requests)


def test_one_record_that_is_too_large_loses_whole_fields_and_says_which(world):
    world.brevo.add_contact("mira@example.com", {"TAGS": "x" * 30_000, "CITY": "Lyon"})
    result = world.call("brevo_read", action="contacts.get", input={"identifier": "mira@example.com"})
    assert (result["truncated"], "attributes" in result["data"], "attributes" in result["next"]) == (True, False, True)
    asked = {"identifier": "mira@example.com", "fields": ["attributes.CITY"]}
    assert world.call("brevo_read", action="contacts.get", input=asked)["data"] == {"attributes": {"CITY": "Lyon"}}


@pytest.mark.parametrize("identifier", ["../account", "..", "a/b?limit=1#x", "%2e%2e"])
def test_an_identifier_stays_one_segment_of_the_path(world, identifier):
    paths = []
    world.on_request = lambda request, carry_out: (paths.append(request.url.raw_path), carry_out())[1]
    world.refusal("brevo_read", action="contacts.get", input={"identifier": identifier})
    assert [(path[:13], path.count(b"/"), b"?" in path) for path in paths] == [(b"/v3/contacts/", 3, False)]


def test_a_long_input_is_read_back_in_pieces(world):
    content = EMAIL | {"htmlContent": '<p title="é">\n' * 5000}
    proposal_id, text = world.propose("email.send", content), ""
    while True:
        result = world.call("proposals_get", proposal_id=proposal_id, input_from=len(text))
        text += result["input_text"]
        assert size(result) <= 24_000
        if not result["truncated"]:
            break
    assert orjson.loads(text) == content


def test_a_dry_run_with_wide_records_keeps_within_the_cap(world):
    world.config["result_bytes"] = 8000
    for number in range(60):
        world.brevo.add_attribute(f"NOTE{number}", "text")
        world.sync["fields"][f"NOTE{number}"] = "Name"
    world.export([customer(number, Name="x" * 150) for number in range(5)])
    plan = world.plan()
    assert (size(plan) <= 8000, plan["truncated"], plan["counts"]["insert"]) == (True, True, 5)
    assert "`samples` did not fit" in plan["next"]


def test_proposals_are_listed_newest_first_by_page_and_by_status(each_world):
    world = each_world
    ids = []
    for number in range(5):
        world.clock.advance(1)
        ids.insert(0, world.propose(content={"email": f"p{number}@example.com"}))
    world.call("proposals_cancel", proposal_id=ids[1])

    def listed(**filters):
        result = world.call("proposals_list", **filters)
        return [proposal["proposal_id"] for proposal in result["proposals"]], result.get("after")

    assert listed(limit=2) == (ids[:2], ids[1])
    assert listed(after=ids[1]) == (ids[2:], None)
    assert listed(status="cancelled") == ([ids[1]], None)
    assert listed(status="open", limit=2) == ([ids[0], ids[2]], ids[2])
    assert listed(status="pending", connection="brevo", after=ids[2]) == (ids[3:], None)
    assert listed(sync="customers") == ([], None)


def test_an_object_or_list_that_arrives_as_json_text_is_accepted(world):
    first = world.propose()
    second = world.propose("email.send", orjson.dumps(EMAIL).decode(), depends_on=f'["{first}"]')
    assert (world.proposal(second)["input"], world.proposal(second)["depends_on"]) == (EMAIL, [first])


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


@pytest.mark.parametrize(
    ("tool", "arguments", "code", "named"),
    [
        ("syncs_dryRun", {}, "invalid_input", "sync: is required"),
        ("syncs_dryRun", {"snyc": "customers"}, "invalid_input", "Did you mean 'sync'"),
        ("syncs_dryRun", {"sync": 7}, "invalid_input", "sync:"),
        ("syncs_dryRun", {"sync": "customers", "scope": "other.csv"}, "not_found", "customers.csv"),
        ("syncs_dryRun", ["customers"], "invalid_input", "JSON object"),
        ("syncs_apply", {}, "invalid_input", "plan_id"),
        ("syncs_apply", {"plan_id": "plan_1"}, "not_found", "syncs_dryRun"),
        ("proposals_get", {"proposal_id": "nope"}, "not_found", "proposals_list"),
        ("proposals_list", {"status": "waiting"}, "invalid_input", "status"),
        ("brevo_read", {"action": "contacts.get", "input": {}}, "invalid_input", "input.identifier: is required"),
        ("brevo_read", {"action": "contacts.get", "input": "{oops"}, "invalid_input", "not valid JSON"),
        ("brevo_read", {"action": "contacts.get", "input": {"identifier": "a@example.com"}}, "not_found", "no such"),
        ("brevo_read", {"action": "contacts.list", "connection": "exports"}, "not_found", "brevo"),
        ("brevo_read", {"action": "contacts.get", "input": {"identifier": "\ud800"}}, "invalid_input", "Unicode"),
        ("brevo_read", {"action": "contacts.get", "input": {"identifier": 2**80}}, "invalid_input", "64 bits"),
        ("brevo_read", {"action": "contacts.get", "input": nested(500)}, "too_large", "nested"),
        ("brevo_read", {"action": "contacts.get", "input": orjson.dumps(nested(99)).decode()}, "too_large", "nested"),
        ("nonsense", {}, "not_found", "syncs_list"),
    ],
)
def test_wrong_arguments_are_refused_with_the_field_and_the_fix(world, tool, arguments, code, named):
    world.export(customers(1))
    error = invoke(world.services, tool, AGENT, arguments)["error"]
    assert (error["code"], named in error["message"]) == (code, True), error
    assert world.writes == []


def test_the_tool_list_stays_small():
    listed = [{key: tool[key] for key in ("name", "description", "inputSchema")} for tool in names.listing()]
    assert size(listed) <= 14_000
    assert size({"tools": names.listing()}) <= 42_000


def test_the_tools_say_what_an_agent_cannot_guess(world):
    described = {tool["name"]: tool["description"] for tool in names.listing()}
    assert all(words in described["syncs_propose"] for words in ("rewind: read", "resync: compare", "is cron"))
    shop = {"type": "shopify", "url": "https://tea.myshopify.com", "access_token": "env:SHOP_TOKEN"}
    world.config["connections"]["shop"] = shop
    objects = {one["object"]: one for one in world.call("connections_describe", connection="shop")["objects"]}
    assert objects["customers"]["ready_made"]["contacts"]["fields"]["FIRSTNAME"] == "firstName"


def test_a_filtered_list_reads_on_past_what_does_not_match(world, monkeypatch):
    monkeypatch.setattr("syncward.tools.proposals_list.PROPOSALS_PER_READ", 2)
    ids = []
    for number in range(7):
        world.clock.advance(1)
        ids.append(world.propose(content={"email": f"p{number}@example.com"}))
    world.call("proposals_cancel", proposal_id=ids[1])
    result = world.call("proposals_list", status="cancelled")
    assert ([one["proposal_id"] for one in result["proposals"]], result.get("after")) == ([ids[1]], None)


def test_an_apply_that_could_not_send_an_approved_write_says_why_and_what_to_do(world):
    first = world.propose()
    second = world.approved("email.send", EMAIL)
    result = world.call("brevo_apply", proposal_id=second)
    assert (result["status"], result["applied"], result["waits_for"]) == ("approved", [], first)
    assert "was NOT sent" in result["next"] and "proposals_cancel" in result["next"]


def test_a_sync_that_is_too_large_to_list_does_not_hide_those_after_it(world):
    world.config["result_bytes"] = 8000
    world.config["syncs"]["a-large"] = world.sync | {"source": world.sync["source"] | {"blanks": ["x" * 9000]}}
    first = world.call("syncs_list")
    assert (size(first) <= 8000, first["truncated"], "`after` 'a-large'" in first["next"]) == (True, True, True)
    assert [sync["name"] for sync in world.call("syncs_list", after="a-large")["syncs"]] == ["customers"]
