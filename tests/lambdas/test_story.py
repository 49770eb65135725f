"""The whole story through the handlers, fed API Gateway events by the official client."""

import csv
import re

import httpx
import pytest

from syncward.cli.demo.cast import Approver
from tests.lambdas import story
from tests.support.stored import everything_stored, stored_blobs


@pytest.mark.parametrize(("mode", "other_mode"), [("2026-07-28", "legacy"), ("legacy", "2026-07-28")])
def test_the_story_holds_and_nothing_stored_queued_mailed_or_logged_has_a_value(cloud, lambda_log, mode, other_mode):
    from syncward.lambdas.runtime import stack

    agent = cloud.agent(mode)
    story.plan_and_apply_twice(cloud, agent)
    story.run_one_edit(cloud, agent)
    link = story.propose_approve_and_send_once(cloud, agent, cloud.agent(other_mode), meanwhile=stack.cache_clear)
    assert {"mcp", "approvals", "worker", "notifier", "syncs_dryRun", "brevo_apply"} <= set(cloud.invoked)

    with (cloud.folder / "exports/customers.csv").open(encoding="utf-8-sig") as export:
        values = {value.lstrip("'+") for row in csv.DictReader(export) for value in row.values()}
    telling = {value for value in values if len(value) > 5 and not re.fullmatch(r"[\d.]{1,7}", value)} | {"Marseille"}
    logged = lambda_log()
    assert len(telling) > 100 and len(logged) > 20 and cloud.queued
    assert any(name.startswith("ledger/") for name in stored_blobs(cloud.platform))
    kept = everything_stored(cloud.platform) + repr((cloud.queued, logged)).encode()
    mailed = b"".join(mail.as_bytes() for mail in cloud.mails)
    credentials = cloud.key, cloud.brevo.api_key, "pepper-of-the-shop"
    assert [value for value in (*telling, *credentials) if value.encode() in kept + mailed] == []
    assert link.rpartition("=")[2].encode() not in kept


def approve(cloud, proposal):
    Approver(cloud.folder).approve(cloud.mailed_link(proposal["proposal_id"])).raise_for_status()


def test_the_roles_allow_defining_running_resyncing_and_deleting_an_agents_own_sync(cloud):
    definition = {
        "source": {"connection": "exports", "path": "few.csv"},
        "destination": {"connection": "brevo", "object": "contacts"},
        "key": "id",
        "consent": "assume",
        "fields": {"email": "Email"},
    }
    cloud.upload("few.csv", b"id,Email\n1,one@example.com\n2,not an address\n")
    for action, content in ("define", {"definition": definition}), ("resync", {}), ("set_aside", {}):
        proposal = cloud.call("syncs_propose", sync="few", action=action, input=content)
        approve(cloud, proposal)
        assert cloud.call("syncs_apply", proposal_id=proposal["proposal_id"])["status"] == "applied"
        plan_id = cloud.call("syncs_dryRun", sync="few")["plan_id"]
        cloud.call("syncs_apply", plan_id=plan_id)
        for tool, arguments in (
            ("plans_get", {"plan_id": plan_id}),
            ("syncs_status", {"sync": "few"}),
            ("syncs_list", {}),
        ):
            cloud.call(tool, **arguments)
    assert cloud.call("syncs_explain", sync="few", key="1")
    assert cloud.brevo.contact("one@example.com")
    proposal = cloud.call("syncs_propose", sync="few", action="delete")
    approve(cloud, proposal)
    assert cloud.call("syncs_apply", proposal_id=proposal["proposal_id"])["status"] == "applied"


def test_the_roles_allow_holding_removals_for_a_person_and_carrying_them_out(cloud):
    cloud.configure(
        '[syncs.few]\nsource = { connection = "exports", path = "few.csv" }\nkey = "id"\nconsent = "assume"\n'
        'destination = { connection = "brevo", object = "contacts" }\nfields = { email = "Email" }\n'
        'on_missing = "delete"'
    )
    for rows in b"1,one@example.com\n2,two@example.com\n3,three@example.com\n", b"1,one@example.com\n":
        cloud.upload("few.csv", b"id,Email\n" + rows)
        cloud.call("syncs_run", sync="few")
        cloud.settle()
    assert len(cloud.brevo.contacts) == 3
    approve(cloud, cloud.call("proposals_list", status="pending")["proposals"][0])
    cloud.settle()
    assert len(cloud.brevo.contacts) == 1


def test_the_roles_allow_erasing_a_person_with_the_inputs_that_name_them(cloud):
    cloud.brevo.add_contact("gone@example.com")
    erasure = cloud.call("brevo_propose", action="privacy.erase", input={"email": "gone@example.com"})
    later = cloud.call("brevo_propose", action="contacts.upsert", input={"email": "gone@example.com"})
    members = {"listId": 2, "emails": ["gone@example.com", "stays@example.com"]}
    shared = cloud.call("brevo_propose", action="lists.addMembers", input=members)
    approve(cloud, erasure)
    assert len(cloud.call("brevo_apply")["applied"]) == 1 and not cloud.brevo.contacts
    assert cloud.call("proposals_get", proposal_id=later["proposal_id"])["status"] == "cancelled"
    assert cloud.call("proposals_get", proposal_id=shared["proposal_id"])["input"]["emails"] == ["stays@example.com"]
    assert b"gone@example.com" not in everything_stored(cloud.platform)


def test_the_roles_allow_keeping_undoing_erasing_and_purging_what_a_run_replaced(cloud):
    cloud.config = cloud.config.replace('type = "brevo"', 'type = "brevo"\nundo_days = 1')
    cloud.configure("")
    cloud.brevo.clears_sms = True
    mira = cloud.brevo.add_contact("mira.okafor@example.com", {"CITY": "Typed"})
    cloud.call("syncs_run", sync="customers")
    cloud.settle()
    run_id = cloud.call("syncs_status", sync="customers")["runs"][0]["run_id"]
    undo = cloud.call("syncs_propose", sync="customers", action="undo", input={"run_id": run_id})
    assert "Typed" in httpx.get(cloud.mailed_link(undo["proposal_id"])).text
    approve(cloud, undo)
    assert cloud.call("syncs_apply", proposal_id=undo["proposal_id"])["status"] == "applied"
    assert (mira.attributes, mira.list_ids) == ({"CITY": "Typed"}, set())
    approve(cloud, cloud.call("brevo_propose", action="privacy.erase", input={"email": mira.email}))
    assert cloud.call("brevo_apply")["applied"]
    cloud.platform.clock.sleep(86_400)
    cloud.invoke("scheduler", {})
    cloud.settle()
    assert cloud.platform.blobs.names("undo") == []
