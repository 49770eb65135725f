import re
from contextlib import contextmanager

import pytest

from syncward.cli.demo.cast import Agent, Approver, Server
from syncward.cli.sandbox import running_sandbox
from tests.support.stored import telling_values
from tests.support.world import SMS, refusal_of

pytestmark = pytest.mark.system


@pytest.mark.parametrize("mode", ["2026-07-28", "legacy"])
def test_the_official_client_does_the_whole_story(shop, mode):
    server = Server(shop.folder, {})
    server.start()
    try:
        agent, approver = Agent(server.url, server.key, mode), Approver(shop.folder / ".syncward" / "outbox")
        plan = agent.call("syncs_dryRun", sync="customers")
        result = agent.call("syncs_apply", plan_id=plan["plan_id"])
        assert (result["counts"], len(shop.brevo.writes)) == (plan["counts"], 34)
        assert agent.call("syncs_apply", plan_id=plan["plan_id"]) == result
        assert shop.call("syncs_apply", plan_id=plan["plan_id"]) == result  # The command line, on the same records.
        shop.edit(shop.export, ",Lyon,", ",Marseille,")
        agent.call("syncs_run", sync="customers")
        assert (agent.wait_for_run("customers")["counts"]["update"], len(shop.brevo.writes)) == (1, 35)

        proposal_id = agent.call("brevo_propose", action="sms.send", input=SMS)["proposal_id"]
        _, link = approver.mail_about(proposal_id)
        server.kill()
        server.start()
        assert (agent.call("brevo_apply")["applied"], approver.approve(link).status_code) == ([], 200)
        other = Agent(server.url, shop.syncward("keys", "create", "second").out.strip(), mode)
        assert [len(other.call("brevo_apply")["applied"]) for _ in range(2)] == [1, 0]
        assert (len(shop.brevo.sms), shop.call("proposals_get", proposal_id=proposal_id)["history"][-1]["by"]) == (
            1,
            "second",
        )
        assert refusal_of(agent.call, "plans_get", plan_id="x").code == "not_found"
    finally:
        server.kill()
    log = (shop.folder / "server.log").read_bytes()
    kept = log + b"".join(path.read_bytes() for path in (shop.folder / ".syncward").rglob("*") if path.is_file())
    assert b"tool_call" in log and link.rpartition("=")[2].encode() not in log
    assert [value for value in (*telling_values(shop.export), server.key, other.key) if value.encode() in kept] == []


@contextmanager
def serving(shop, *options):
    process, greeting = shop.start("serve", "--port", "0", *options), ""
    try:
        for line in process.stdout:
            greeting += line
            if "serving MCP" in line:
                break
        yield greeting, greeting.split()[-1]
    finally:
        process.terminate()
        shop.warnings = process.communicate()[1]


def test_the_sandbox_needs_no_configuration_prints_its_key_once_and_survives_a_restart(shop):
    shop.config.unlink()
    with serving(shop, "--sandbox") as (greeting, url):
        key = re.search(r"sw_\w+", greeting)[0]
        assert all(client in greeting for client in ("claude mcp add", "Cursor", "VS Code"))
        proposal = Agent(url, key).call("brevo_propose", action="contacts.upsert", input={"email": "a@example.com"})
        approver = Approver(shop.folder / ".syncward" / "outbox")
        approver.approve(approver.mail_about(proposal["proposal_id"])[1])
        assert len(shop.call("brevo_apply")["applied"]) == 1
    with serving(shop, "--sandbox") as (greeting, url):
        assert "sw_" not in greeting
        assert Agent(url, key).call("brevo_read", action="contacts.list")["data"]["count"] == 1
    assert "Warning" not in shop.warnings and shop.brevo.requests == []
    assert "belongs to a sandbox" in shop.syncward("serve", "--port", "0").err


def test_the_sandbox_refuses_a_folder_of_real_records(shop):
    shop.call("syncs_list")
    assert "holds real records" in shop.syncward("serve", "--sandbox", "--port", "0").err


def test_serve_warns_when_approval_mail_for_a_real_account_goes_to_the_outbox(shop):
    shop.edit(shop.config, f'base_url = "{shop.brevo_url}/v3"', 'base_url = "https://brevo.invalid/v3"')
    with serving(shop):  # No schedule and no call, so nothing is asked of that address.
        pass
    assert "can approve its own writes" in shop.warnings


def test_a_port_in_use_is_named(shop):
    assert "--port" in shop.syncward("serve", "--port", shop.brevo_url.rpartition(":")[2]).err


def test_a_sandbox_never_mails_through_the_configurations_own_server(shop):
    shop.edit(shop.config, "[connections.brevo]", '[mail]\nsmtp_host = "smtp.shop.example"\n[connections.brevo]')
    with running_sandbox(shop.config, shop.folder / ".syncward"):
        shop.call("brevo_propose", action="contacts.upsert", input={"email": "a@example.com"})
    assert len(list((shop.folder / ".syncward" / "outbox").iterdir())) == 1


def test_a_sandbox_never_posts_alerts_to_the_configurations_webhook(shop):
    shop.config.write_text(f'alert_webhook = "env:ALERT_URL"\n{shop.config.read_text()}')
    with running_sandbox(shop.config, shop.folder / ".syncward") as sandbox:
        assert sandbox.services().config.alert_webhook is None
