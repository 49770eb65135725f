"""The stack that `syncward deploy` makes on the emulator, with each function under its own role."""

import json
import re
import shutil
from urllib.parse import urlsplit

import httpx
import pytest
from botocore.exceptions import ClientError

from syncward.core.errors import Refusal
from syncward.sandbox.sample import SHOPIFY, both_ways
from syncward.sandbox.server import serve
from syncward.sandbox.shopify import ShopifySimulator
from syncward.tools import names
from tests.lambdas import story
from tests.system.deployment import EXPORTS, STACK, Deployment
from tests.system.emulator import ROOT, eventually

pytestmark = pytest.mark.system


def test_one_command_stores_the_secret_sends_a_test_mail_and_gives_a_key(deployed, emulator):
    assert deployed.first["secrets"] == [f"{STACK}/providers/BREVO_API_KEY"]
    assert deployed.first["mail"] == {"sent": ["ops@shop.example"], "failed": {}}
    assert ["ops@shop.example"] in [mail["To"] for mail in emulator.mails() if "can reach you" in mail["Subject"]]
    assert deployed.agent().call("syncs_list")["syncs"][0]["name"] == "customers"


def test_a_real_client_plans_applies_and_runs_through_the_api(deployed):
    story.plan_and_apply_twice(deployed, deployed.agent())
    story.run_one_edit(deployed, deployed.agent("legacy"))


def test_a_write_is_approved_by_the_mailed_link_and_sent_once_and_the_log_keeps_no_secret(deployed, emulator):
    link = story.propose_approve_and_send_once(deployed, deployed.agent(), deployed.agent("legacy"))
    log = log_of(emulator)
    assert "tool_call" in log and "brevo_apply" in log
    for secret in (link.rpartition("=")[2], deployed.key, deployed.brevo.api_key, "neighbour", "Okafor"):
        assert secret not in log


def test_the_command_line_works_on_the_stack(deployed):
    deployed.add_sync("by_hand", 3)
    assert json.loads(deployed.command("run", "by_hand", "--json"))["counts"]["insert"] == 3
    assert json.loads(deployed.command("call", "syncs_status", '{"sync": "by_hand"}'))["health"] == "ok"
    deployed.command("config", "pull", "--config", "pulled.toml")
    assert (deployed.folder / "pulled.toml").read_bytes() == deployed.config.read_bytes()


def log_of(emulator):
    pages = emulator.client("logs").get_paginator("filter_log_events")
    found = pages.paginate(logGroupName=f"/syncward/{STACK}/functions")
    return "\n".join(event["message"] for page in found for event in page["events"])


def test_check_runs_in_the_stacks_functions_and_its_mail_goes_out(deployed, emulator):
    report = json.loads(deployed.command("check", "--send-mail", "--json"))
    messages = {check["subject"]: check["message"] for check in report["checks"]}
    assert report["ok"] and "ran in the functions" in messages["stack"] and "connection brevo" in messages
    assert "Syncward can reach you" in [mail["Subject"] for mail in emulator.mails()]


def test_a_preview_runs_on_the_stack_writes_nothing_and_logs_no_value_and_status_agrees(deployed, emulator):
    deployed.add_sync("previewed", 3)
    report = json.loads(deployed.command("preview", "previewed", "--json", "--csv", "changes.csv"))
    assert (report["ran_on"], report["counts"]["insert"], report["left_out"]) == ("stack", 3, [])
    assert "previewed2@example.com" in (deployed.folder / "changes.csv").read_text()
    assert not deployed.brevo.contact("previewed2@example.com") and "previewed2" not in log_of(emulator)
    assert "It has never run" in deployed.command("status", "previewed")
    deployed.command("run", "previewed")
    assert "3 inserted" in deployed.command("status", "previewed")


def test_health_is_ok_once_the_scheduler_ticks(deployed, emulator):
    # The emulator answers /health itself under every host name, so this names the API in the path.
    api = urlsplit(deployed.outputs["BaseUrl"]).hostname.partition(".")[0]
    url = f"{emulator.url}/_aws/execute-api/{api}/$default/health"
    assert eventually(lambda: emulator.http.get(url).text == "ok", "a tick")


def test_the_pages_show_a_live_preview_only_to_the_mailed_link_and_take_a_rejection(deployed):
    deployed.brevo.add_contact("paged@example.com", {"CITY": "Quimper"})
    agent, write = deployed.agent(), {"email": "paged@example.com", "attributes": {"CITY": "Brest"}}
    proposal = agent.call("brevo_propose", action="contacts.upsert", input=write, reason=None, not_after="")
    link = deployed.mailed_link(proposal["proposal_id"])
    with httpx.Client(timeout=60) as browser:
        assert "paged@" not in browser.get(proposal["approval_url"]).text
        inbox = browser.get(f"{deployed.public_url}/approvals?{link.partition('?')[2]}")
        assert inbox.status_code == 200 and "paged@example.com" in inbox.text
        page = browser.get(link).text
        assert "Quimper" in page and "Brest" in page
        form = dict(re.findall(r'type="hidden" name="(\w+)" value="(\w*)"', page))
        assert browser.post(link, data=form | {"confirm": "on", "decision": "reject"}).status_code == 200
    assert agent.call("proposals_get", proposal_id=proposal["proposal_id"])["status"] == "rejected"


def test_a_key_works_within_its_permissions_until_it_is_revoked(deployed):
    made = json.loads(deployed.command("keys", "create", "reader", "--scope", "read", "--json"))
    reader = deployed.agent(key=made["key"])
    assert reader.call("syncs_list")["syncs"]
    with pytest.raises(Refusal, match="lacks the 'apply' scope"):
        reader.call("syncs_run", sync="customers")
    deployed.command("keys", "revoke", made["id"])
    refused = httpx.post(deployed.url, headers={"authorization": f"Bearer {made['key']}"}, json={})
    assert refused.status_code == 401 and refused.headers["www-authenticate"].startswith("Bearer")


def test_the_schedule_fires_a_sync_that_nobody_asked_for(deployed):
    deployed.add_sync("timed", 2, 'schedule = "* * * * *"\ntime_zone = "Europe/Paris"')
    runs = eventually(lambda: deployed.agent().call("syncs_status", sync="timed")["runs"], "a scheduled run")
    assert (runs[-1]["by"], runs[-1]["counts"]["insert"]) == ("schedule", 2)
    assert deployed.brevo.contact("timed1@example.com")


def as_role_of(emulator, function, service):
    role = emulator.client("lambda").get_function_configuration(FunctionName=f"{STACK}-{function}")["Role"]
    iam = emulator.client("iam")
    trust = iam.get_role(RoleName=role.rpartition("/")[2])["Role"]["AssumeRolePolicyDocument"]
    assert [statement["Principal"] for statement in trust["Statement"]] == [{"Service": "lambda.amazonaws.com"}]
    # Only Lambda may assume the role, so the test gives a user of its own the same policies.
    name, user = role.rpartition("/")[2], f"{function}-{service}"
    iam.create_user(UserName=user)
    for attached in iam.list_attached_role_policies(RoleName=name)["AttachedPolicies"]:
        iam.attach_user_policy(UserName=user, PolicyArn=attached["PolicyArn"])
    for policy in iam.list_role_policies(RoleName=name)["PolicyNames"]:
        document = iam.get_role_policy(RoleName=name, PolicyName=policy)["PolicyDocument"]
        iam.put_user_policy(UserName=user, PolicyName=policy, PolicyDocument=json.dumps(document))
    key = iam.create_access_key(UserName=user)["AccessKey"]
    return emulator.client(service, aws_access_key_id=key["AccessKeyId"], aws_secret_access_key=key["SecretAccessKey"])


def test_the_emulator_enforces_who_may_read_a_providers_key(deployed, emulator):
    def read(function):
        secrets = as_role_of(emulator, function, "secretsmanager")
        return secrets.get_secret_value(SecretId=f"{STACK}/providers/BREVO_API_KEY")["SecretString"]

    assert read("brevo_apply") == deployed.brevo.api_key
    for function in ("mcp", "brevo_propose", "syncs_propose", "notifier"):
        with pytest.raises(ClientError, match="AccessDenied"):
            read(function)


@pytest.fixture(scope="module")
def admin(deployed):
    made = json.loads(deployed.command("keys", "create", "admin", "--scope", "read,admin", "--json"))
    return deployed.agent(key=made["key"])


def test_the_code_runner_has_no_function_and_is_forbidden_by_default(admin, emulator):
    pages = emulator.client("lambda").get_paginator("list_functions").paginate()
    functions = {function["FunctionName"] for page in pages for function in page["Functions"]}
    assert {f"{STACK}-{tool}" for tool in names.LISTED} < functions
    assert f"{STACK}-admin_runCode" not in functions
    with pytest.raises(Refusal, match="code runner is off") as refusal:
        admin.call("admin_runCode", code="1 + 1")
    assert refusal.value.code == "forbidden"


@pytest.fixture(scope="module")
def updated(deployed):
    """A plan from before an update that turns the options on, and what the update printed."""
    deployed.add_sync("updated", 2)
    plan = deployed.agent().call("syncs_dryRun", sync="updated")
    return plan, deployed.deploy("SnapStart=true", "EnableCodeRunner=true", "AcceptCodeRunnerRisk=true")


def test_an_update_keeps_records_keys_and_secrets_and_can_move_callers_to_aliases(deployed, emulator, updated):
    plan, printed = updated
    assert (printed["key"], printed["secrets"], printed["url"]) == (None, [], deployed.url)
    mcp = emulator.client("lambda").get_function_configuration(FunctionName=f"{STACK}-mcp", Qualifier="live")
    assert mcp["Environment"]["Variables"]["SYNCWARD_ALIAS"] == "live"
    assert deployed.agent().call("syncs_apply", plan_id=plan["plan_id"])["counts"]["insert"] == 2


def test_the_code_runner_runs_once_both_flags_are_set(admin, emulator, updated):
    with pytest.raises(Refusal, match="code"):  # Its first call has the layer unpacked.
        admin.call("admin_runCode")
    # The emulator drops file modes when it unpacks a layer, so the built one's is put back.
    [interpreter] = emulator.folder.glob("*admin_runCode*/layer_0/python/bin/monty")
    shutil.copymode(ROOT / ".aws-sam/build/Layer/python/bin/monty", interpreter)
    assert admin.call("admin_runCode", code="1 + 1")["value"] == 2


def test_webhooks_reach_the_stack_and_a_change_arrives_in_each_direction(deployed, emulator):
    shop, brevo = ShopifySimulator(), deployed.brevo
    shop.scopes.add("write_customers")
    tea, buyer = shop.add_product("Tea"), shop.add_customer("hooked@example.org", firstName="Hooked", age=600)
    earlier = deployed.config.read_text()
    with serve(shop.handle) as shop_url, shop.webhooks.outbox.delivering(), brevo.outbox.delivering():
        deployed.config.write_text(both_ways(earlier + SHOPIFY.format(url=shop_url)))
        secrets = {"SHOPIFY_TOKEN": shop.access_token, "SHOPIFY_HOOK": shop.webhooks.secret, "BREVO_HOOK": "token"}
        assert f"{STACK}/hooks/SHOPIFY_HOOK" in deployed.deploy(**secrets)["secrets"]
        try:
            brevo.ecommerce = True
            shop.add_order("hooked@example.org", [tea], age=600)
            for name in ("shop-customers", "shop-orders", "shop-opt-outs"):
                deployed.command("run", name)
            assert "ORDERS_CREATE" in deployed.command("hooks", "install")
            order = shop.add_order("hooked@example.org", [tea])
            eventually(lambda: [one for one in brevo.automations_fired if one.get("id") == str(order)], "the order")
            brevo.unsubscribe("hooked@example.org", brevo.mail_everyone())
            eventually(lambda: shop.record(buyer)["defaultEmailAddress"]["marketingState"] == "UNSUBSCRIBED", "the no")
            assert httpx.post(f"{deployed.public_url}/hooks/shop", json={"id": buyer}).status_code == 401
            assert "hooked@" not in log_of(emulator)
            deployed.command("hooks", "remove")
        finally:
            deployed.config.write_text(earlier)
            deployed.command("config", "push")


def test_state_goes_from_a_folder_to_a_new_stack_and_back(deployed, emulator, shop, monkeypatch):
    mira = "mira.okafor@example.com"
    monkeypatch.setenv("SYNCWARD_PASSPHRASE", "correct horse")
    shop.syncward("run", "customers")
    shop.approve(shop.call("brevo_propose", action="privacy.erase", input={"email": mira})["proposal_id"])
    shop.call("brevo_apply")
    assert shop.syncward("state", "export", "there").code == 0
    writes, local = len(shop.brevo.writes), shop.config.read_text()

    stack = Deployment(emulator, shop.folder, shop.brevo, name="moved")
    stack.upload("customers.csv", shop.export.read_bytes())
    shop.config.write_text(
        local.replace('url = "exports"', f'url = "s3://{EXPORTS}/in"') + '[mail]\nsender = "syncward@shop.example"\n'
    )
    stack.command("deploy", "--tag", "team=crm", "--worker-concurrency", "3", BREVO_API_KEY=shop.brevo.api_key)
    stack.command("state", "import", "there")
    assert json.loads(stack.command("run", "customers", "--json"))["skipped_because"]["erased"] == 1
    stack.command("state", "export", "back")

    shop.config.write_text(local)
    assert shop.syncward("state", "import", "back", "--state", "home").code == 0
    assert shop.syncward("run", "customers", "--state", "home", "--json").json["skipped_because"]["erased"] == 1
    assert (len(shop.brevo.writes), shop.brevo.contact(mira)) == (writes, None)
