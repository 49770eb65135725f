"""An agent builds and steers a sync, and a person decides."""

import pytest

from syncward.core.clock import MINUTE
from tests.support.stored import everything_stored
from tests.support.world import crashing, customer, customers


@pytest.fixture
def draft(world):
    world.config["syncs"] = {}
    world.export(customers(3))
    return world.sync


def test_an_agent_builds_a_sync_from_nothing(each_world):
    world = each_world
    world.config["syncs"] = {}
    world.export(customers(3))
    assert [found["name"] for found in world.call("connections_describe")["connections"]] == ["brevo", "exports"]
    [file] = world.call("connections_describe", connection="exports")["objects"]
    contacts = world.call("connections_describe", connection="brevo")["objects"][0]
    assert file == {"path": "customers.csv", "fields": ["id", "Email", "Name", "City", "Consent"]}
    assert (contacts["fields"]["TOTAL_SPENT"], 2 in [found["list_id"] for found in contacts["lists"]]) == (
        "number",
        True,
    )

    before = everything_stored(world.platform)
    preview = world.call("syncs_dryRun", definition=world.sync)
    assert (preview["counts"]["insert"], "plan_id" in preview, everything_stored(world.platform)) == (3, False, before)

    proposal_id = world.call("syncs_propose", sync="mine", action="define", input={"definition": world.sync})[
        "proposal_id"
    ]
    assert world.call("syncs_apply", proposal_id=proposal_id)["status"] == "pending"
    assert world.refusal("syncs_run", sync="mine").code == "not_found"
    page = world.browser.get(world.link(proposal_id)).text
    assert all(shown in page for shown in ("FIRSTNAME", "customers.csv", "3 added", "person1@example.com"))
    world.decide(proposal_id)
    assert world.call("syncs_apply", proposal_id=proposal_id)["status"] == "applied"
    assert world.call("syncs_apply", plan_id=world.plan("mine")["plan_id"])["counts"]["insert"] == 3
    assert world.call("syncs_list")["syncs"][0]["defined_by"] == "agent"


@pytest.mark.parametrize(
    "change",
    [
        {"source": {"connection": "exports", "path": "../state/records.csv"}},
        {"source": {"connection": "exports", "path": "/var/data.csv"}},
        {"source": {"connection": "exports", "path": "customers.csv", "url": "s3://other"}},
        {"source": {"connection": "db", "query": "SELECT 1"}},
        {"source": {"connection": "new", "path": "customers.csv"}},
        {"destination": {"connection": "brevo", "object": "contacts", "base_url": "https://elsewhere.example"}},
        {"connections": {"new": {"type": "files", "url": "/"}}},
    ],
)
def test_a_definition_reaches_nothing_outside_the_existing_connections(world, draft, change):
    world.config["connections"]["db"] = {"type": "postgres", "dsn": "env:NO_DSN"}
    codes = {
        world.refusal("syncs_dryRun", definition=draft | change).code,
        world.refusal("syncs_propose", sync="mine", action="define", input={"definition": draft | change}).code,
    }
    assert codes <= {"invalid_input", "forbidden"}


def test_an_agent_cannot_redefine_the_operators_sync(world):
    assert world.refusal("syncs_propose", sync="customers", action="define", input=world.sync).code == "forbidden"


def test_a_pause_needs_no_person_and_does_not_wait_in_line_but_resuming_needs_one(each_world):
    world = each_world
    world.export(customers(3))
    plan = world.plan()
    waiting = world.call("syncs_propose", sync="customers", action="resync")["proposal_id"]
    pause = world.call("syncs_propose", sync="customers", action="pause")
    assert (pause["status"], world.call("syncs_apply", proposal_id=pause["proposal_id"])["status"]) == (
        "approved",
        "applied",
    )
    assert world.refusal("syncs_run", sync="customers").code == "sync_paused"
    assert world.refusal("syncs_apply", plan_id=plan["plan_id"]).code == "sync_paused"
    assert "resume" in world.status()["next"]
    world.call("proposals_cancel", proposal_id=waiting)
    assert world.call("syncs_propose", sync="customers", action="resume")["status"] == "pending"
    world.control("resume")
    assert world.counts() == {"insert": 3}


def test_a_pause_stops_a_run_that_is_under_way(world):
    world.sync["batch_size"] = 2
    world.export(customers(6))
    world.at_write(1, lambda: world.control("pause"))
    assert (world.run().error_code, len(world.brevo.contacts), world.status()["health"]) == ("sync_paused", 2, "paused")


def test_a_rewind_reaches_back_past_the_start(world):
    world.sync["start"] = "now"
    world.export(customers(3))
    world.clock.advance(MINUTE)
    assert world.counts() == {"skipped": 3}
    plan = world.plan()
    world.control("rewind")
    assert world.refusal("syncs_apply", plan_id=plan["plan_id"]).code == "cursor_moved"
    assert world.counts() == {"insert": 3}


def test_a_resync_puts_back_what_differs_and_nothing_else(world):
    world.export(customers(3))
    world.run()
    world.brevo.edit_contact("person2@example.com", CITY="Edited")
    world.brevo.remove_contact("person3@example.com")
    world.control("resync")
    assert world.counts() == {"update": 1, "unchanged": 1, "skipped": 1}


def test_releasing_a_lease_ends_the_one_that_was_shown_and_no_later_one(world):
    world.export(customers(3))
    world.crash_at_write(1)
    crashing(world.run)
    assert "release_lease" in world.status()["next"]
    world.control("release_lease")
    stale = world.call("syncs_propose", sync="customers", action="release_lease")["proposal_id"]
    world.decide(stale)
    world.at_write(1, lambda: world.call("syncs_apply", proposal_id=stale))
    assert (world.counts(), world.proposal(stale)["status"]) == ({"insert": 3}, "applied")


def test_a_change_that_needs_the_lease_keeps_its_approval_while_a_run_holds_it(world):
    world.export(customers(1))
    results = []
    world.at_write(1, lambda: results.append(world.control("resync")))
    world.run()
    assert (results[0]["status"], results[0]["stopped"]["reason"]) == ("approved", "lease_held")


def test_explain_shows_one_record_in_both_systems_and_why_they_differ(world):
    world.export(customers(6))
    world.run()
    world.brevo.edit_contact("person2@example.com", CITY="Edited")
    world.brevo.remove_contact("person5@example.com")
    world.export([customer(1, City="Nice"), customer(2), customer(3, Email="broken"), customer(4), customer(5)])
    before = everything_stored(world.platform)
    found = {key: world.call("syncs_explain", sync="customers", key=key) for key in range(1, 7)}
    assert (found[1]["source"]["City"], found[1]["mapped"]["CITY"], found[1]["destination"]["CITY"]) == (
        "Nice",
        "Nice",
        "Lyon",
    )
    reasons = ["will update", "edited at the destination", "not an email", "is delivered", "deleted", "left the source"]
    assert [reason in found[key]["why"] for key, reason in enumerate(reasons, 1)] == [True] * 6
    assert (world.refusal("syncs_explain", sync="customers", key="99").code, everything_stored(world.platform)) == (
        "not_found",
        before,
    )
