"""What the handlers add to the tools and jobs: logs, metrics, failures and the way between functions."""

import json
from contextlib import suppress

import httpx
import pytest

from syncward.cli.demo.cast import Approver
from syncward.core.callers import Caller
from syncward.core.clock import DAY, SystemClock
from syncward.core.errors import Refusal
from syncward.platform.aws.clients import client
from syncward.sandbox.server import serve
from syncward.web.keys import create_key
from syncward.wiring.aws import CONFIG_BLOB, PUSHED_BLOB
from tests.lambdas.cloud import AGENT, SENDER
from tests.lambdas.template import STACK


def metrics(lines):
    return [
        {m["Name"]: line[m["Name"]][0] for m in line["_aws"]["CloudWatchMetrics"][0]["Metrics"]}
        for line in lines
        if "_aws" in line
    ]


def alarm_sees(cloud, alarm, lines):
    """The values that were emitted under the very namespace, name and dimensions that the alarm watches."""
    watched = cloud.template.resources[alarm]["Properties"]
    dimensions = {dimension["Name"]: dimension["Value"] for dimension in watched["Dimensions"]}
    return [
        line[watched["MetricName"]][0]
        for line in lines
        for emitted in line.get("_aws", {}).get("CloudWatchMetrics", [])
        if emitted["Namespace"] == watched["Namespace"]
        and {name: line[name] for name in emitted["Dimensions"][0]} == dimensions
        and watched["MetricName"] in line
    ]


def explode(*arguments):
    raise ValueError("mira.okafor@example.com")


@pytest.fixture
def wait(cloud):
    return lambda seconds: SystemClock().sleep(seconds)


def test_a_tool_call_is_one_line_of_names_ids_and_sizes(cloud, lambda_log):
    proposal = cloud.call("brevo_propose", action="contacts.upsert", input={"email": "mira@example.com"})
    lines = lambda_log()
    [line] = [line for line in lines if "message" in line]
    assert (line["message"], line["function"], line["request_id"]) == ("tool_call", "shop-brevo_propose", "request-0")
    fields = line["fields"]
    assert fields.pop("duration_ms") >= 0 and fields.pop("result_bytes") > 100
    assert fields == {"caller": "agent", "tool": "brevo_propose", "ids": [proposal["proposal_id"]], "outcome": "ok"}
    assert metrics(lines) == [{"ToolCalls": 1, "ToolRefusals": 0, "ToolFailures": 0}]
    assert "mira" not in repr(lines)


def test_a_refusal_is_counted_and_only_a_failure_reaches_the_alarm(cloud, lambda_log, monkeypatch):
    event = {"caller": AGENT, "arguments": {"sync": "nothing"}}
    assert cloud.invoke("syncs_status", event)["error"]["code"] == "not_found"
    monkeypatch.setattr("syncward.tools.dispatch.run", explode)
    assert cloud.invoke("syncs_status", event)["error"]["code"] == "internal_error"
    lines = lambda_log()
    assert [counted["ToolRefusals"] for counted in metrics(lines)] == [1, 1]
    assert alarm_sees(cloud, "ToolFailuresAlarm", lines) == [0, 1]
    assert "mira" not in repr(lines)


def test_only_a_tick_that_ends_quiets_the_schedulers_alarm_and_a_crash_shows_no_text(cloud, lambda_log, monkeypatch):
    cloud.invoke("scheduler", {})
    assert alarm_sees(cloud, "SchedulerStoppedAlarm", lambda_log()) == [1]
    monkeypatch.setattr("syncward.jobs.scheduler.tick", explode)
    with pytest.raises(Exception, match=r"^ValueError$") as raised:
        cloud.invoke("scheduler", {})
    [line] = lambda_log()
    assert raised.value.__suppress_context__
    assert (line["level"], line["fields"]["error"]) == ("ERROR", "ValueError") and "mira" not in repr(line)


def test_a_crash_in_the_endpoint_is_logged_without_its_text(cloud, lambda_log, monkeypatch):
    monkeypatch.setattr("syncward.web.gate.Gate.identify", explode)
    reply = httpx.post(f"{cloud.url}/mcp", json={})
    [line] = lambda_log()
    assert (reply.status_code, line["level"]) == (500, "ERROR") and "mira" not in reply.text + repr(line)


def test_a_bad_message_fails_alone(cloud, lambda_log):
    bodies = {"bad": "mira@example.com", "good": json.dumps({"kind": "sync", "name": "customers"})}
    reply = cloud.invoke("worker", {"Records": [{"messageId": name, "body": body} for name, body in bodies.items()]})
    assert reply == {"batchItemFailures": [{"itemIdentifier": "bad"}]}
    lines = lambda_log()
    assert metrics(lines) == [{"JobFailures": 1}] and "mira" not in repr(lines)


def test_a_worker_at_its_deadline_queues_nothing_and_the_next_tick_has_the_run_finished(cloud, wait):
    cloud.call("syncs_run", sync="customers")
    cloud.deliver("work", seconds=30)
    assert len(cloud.queued) == 1 and not cloud.brevo.contacts
    assert not cloud.call("syncs_status", sync="customers")["lease"]["held"]
    wait(60)
    cloud.invoke("scheduler", {})
    cloud.invoke("scheduler", {})  # A tick that is delivered twice.
    cloud.settle()
    runs = cloud.call("syncs_status", sync="customers")["runs"]
    assert [run["outcome"] for run in runs].count("complete") == 1 and len(cloud.brevo.contacts) > 20


def test_the_scheduler_may_expire_a_proposal_and_later_erase_its_input(cloud, wait):
    proposal_id = cloud.call("brevo_propose", action="contacts.upsert", input={"email": "a@example.com"})["proposal_id"]
    for days in (8, 39):
        wait(days * DAY)
        cloud.invoke("scheduler", {})
    proposal = cloud.call("proposals_get", proposal_id=proposal_id)
    assert proposal["status"] == "expired" and "input" not in proposal


def test_mail_that_ses_refuses_is_logged_for_the_alarm_and_sent_after_a_later_tick(cloud, lambda_log):
    client("ses").delete_identity(Identity=SENDER)
    proposal = cloud.call("brevo_propose", action="contacts.upsert", input={"email": "a@example.com"})
    cloud.settle()
    assert cloud.invoke("notifier", {"test_mail": True}) == {
        "sent": [],
        "failed": {"ops@shop.example": "MessageRejected"},
    }
    [message] = {line["message"] for line in lambda_log() if line.get("function") == "shop-notifier"}
    assert f'$.message = "{message}"' in cloud.template.resources["MailFailuresFilter"]["Properties"]["FilterPattern"]
    client("ses").verify_email_identity(EmailAddress=SENDER)
    cloud.invoke("scheduler", {})
    assert cloud.mailed_link(proposal["proposal_id"])


def test_the_notifier_reads_the_smtp_password_from_its_own_folder(cloud, monkeypatch):
    from unittest.mock import MagicMock

    monkeypatch.setattr("smtplib.SMTP", smtp := MagicMock())
    cloud.configure('smtp_host = "127.0.0.1"\nsmtp_user = "me"\nsmtp_password = "env:SMTP_PASSWORD"')
    failed = cloud.invoke("notifier", {"test_mail": True})["failed"]
    assert f"{STACK}/mail/SMTP_PASSWORD" in failed["ops@shop.example"]
    client("secretsmanager").create_secret(Name=f"{STACK}/mail/SMTP_PASSWORD", SecretString="hunter2")
    assert cloud.invoke("notifier", {"test_mail": True})["sent"] == ["ops@shop.example"]
    smtp.return_value.__enter__.return_value.login.assert_called_once_with("me", "hunter2")


def test_a_tool_whose_function_dies_is_reported_as_unavailable(cloud, monkeypatch):
    monkeypatch.setattr("syncward.lambdas.tool.invoke", explode)
    with pytest.raises(Refusal, match="safe to repeat") as refusal:
        cloud.agent().call("syncs_list")
    assert refusal.value.code == "unavailable"


@pytest.mark.parametrize("flags", [[], ["EnableCodeRunner"], ["AcceptCodeRunnerRisk"]])
def test_the_code_runner_is_forbidden_even_to_an_administrator_without_both_flags(cloud, flags):
    cloud.set_parameters(**dict.fromkeys(flags, "true"))
    key = create_key(cloud.platform, Caller("admin", ["read", "admin"]))
    with pytest.raises(Refusal) as refusal:
        cloud.agent(key=key).call("admin_runCode", code="1 + 1")
    assert refusal.value.code == "forbidden" and set(cloud.invoked) == {"mcp"}


def test_a_browser_is_served_only_from_the_stacks_own_origins(cloud):
    cloud.config = f'public_url = "https://sync.shop.example"\n{cloud.config}'
    cloud.configure("")
    headers = {"authorization": f"Bearer {cloud.key}", "accept": "application/json, text/event-stream"}
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    for origin, status in ("https://sync.shop.example", 200), ("https://other.example", 403):
        assert httpx.post(f"{cloud.url}/mcp", headers=headers | {"origin": origin}, json=ping).status_code == status


def test_the_api_routes_both_well_known_paths(cloud):
    cloud.configure('[oauth]\nissuer = "https://issuer.example"')
    for path in ("", "/mcp"):
        metadata = httpx.get(f"{cloud.url}/.well-known/oauth-protected-resource{path}").json()
        assert metadata["authorization_servers"] == ["https://issuer.example"]


def test_a_sync_that_is_not_well_reaches_its_alarm_the_mail_and_the_webhook(cloud, lambda_log):
    posted = []
    with serve(lambda request: (posted.append(json.loads(request.content)), httpx.Response(200))[1]) as url:
        client("secretsmanager").create_secret(Name=f"{STACK}/mail/ALERT_URL", SecretString=url)
        cloud.config = f'alert_webhook = "secret:ALERT_URL"\n{cloud.config}'
        cloud.configure("")
        cloud.invoke("scheduler", {})
        cloud.upload("customers.csv", b"other,columns\n1,2\n")
        cloud.call("syncs_run", sync="customers")
        cloud.settle()
        cloud.invoke("scheduler", {})
        cloud.settle()
    assert alarm_sees(cloud, "UnhealthySyncsAlarm", lambda_log()) == [0, 1]
    assert [mail["Subject"] for mail in cloud.mails] == [alert["text"].split("\n")[0] for alert in posted] != []


@pytest.mark.parametrize("was_pushed", [False, True])
def test_a_broken_configuration_shows_at_health_and_is_mailed_once(cloud, was_pushed):
    from syncward.lambdas.runtime import HandlerFailed  # Importing it sets up the log, which the fixture undoes.

    def health_after_ticks():
        for _ in range(2):
            with suppress(HandlerFailed):
                cloud.invoke("scheduler", {})
            cloud.settle()
        return httpx.get(f"{cloud.url}/health").status_code

    good = cloud.config.encode()
    if was_pushed:
        cloud.platform.blobs.put(PUSHED_BLOB, good)
    assert health_after_ticks() == 200
    cloud.platform.blobs.put(CONFIG_BLOB, b"not TOML" if was_pushed else b"aprovers = []\n" + good)
    assert (health_after_ticks(), len(cloud.mails)) == (503, 1)
    cloud.platform.blobs.put(CONFIG_BLOB, good)
    assert (health_after_ticks(), [mail["Subject"][25:] for mail in cloud.mails]) == (
        200,
        ["cannot be loaded", "loads again"],
    )


def test_the_call_that_keeps_a_function_awake_does_nothing(cloud, lambda_log):
    cloud.set_parameters(SubnetIds="subnet-1", SecurityGroupIds="sg-1")
    [event] = {found["Target"]["Input"] for found in cloud.template.of_type("AWS::Scheduler::Schedule").values()}
    for name, function in cloud.template.functions.items():
        if "VpcConfig" in function:
            assert cloud.invoke(name, json.loads(event)) == {}
    assert (lambda_log(), cloud.brevo.requests) == ([], [])


def test_an_agents_call_waits_a_moment_for_a_function_that_is_waking_and_then_says_so(cloud):
    cloud.failures["Invoke"] = ["ResourceNotReadyException", "ResourceConflictException"]
    assert cloud.agent().call("syncs_list")["syncs"]
    cloud.failures["Invoke"] = ["ResourceNotReadyException"] * 3
    with pytest.raises(Refusal, match=r"waking .* nothing was done") as refusal:
        cloud.agent().call("syncs_list")
    assert refusal.value.code == "unavailable"


def test_a_call_that_may_have_run_is_not_repeated(cloud):
    cloud.failures["Invoke"] = ["ServiceException"]
    with pytest.raises(Refusal, match="ServiceException"):
        cloud.agent().call("syncs_list")


def test_a_run_that_meets_an_outage_of_secrets_manager_stays_due_and_ends_by_itself(cloud, wait):
    cloud.call("syncs_run", sync="customers")
    cloud.call("syncs_status", sync="customers")  # The digest secret is read, and the provider's key is not.
    cloud.failures["GetSecretValue"] = ["InternalServiceError"]
    cloud.deliver("work")
    status = cloud.call("syncs_status", sync="customers")
    assert (status["runs"][0]["error"]["code"], status["lease"]["held"]) == ("unavailable", False)
    wait(120)
    cloud.invoke("scheduler", {})
    cloud.settle()
    assert len(cloud.brevo.contacts) > 20


def test_an_approval_outlasts_an_outage_of_secrets_manager(cloud):
    proposal_id = cloud.call("brevo_propose", action="contacts.upsert", input={"email": "a@example.com"})["proposal_id"]
    assert Approver(cloud.folder).approve(cloud.mailed_link(proposal_id)).status_code == 200
    from syncward.lambdas.runtime import stack

    stack.cache_clear()  # As in a new process, which has read no provider's key.
    cloud.call("proposals_get", proposal_id=proposal_id)
    stack().platform.secrets.digest_secret()
    cloud.failures["GetSecretValue"] = ["ThrottlingException"]
    assert "The approval is kept" in cloud.call("brevo_apply")["stopped"]["message"]
    assert len(cloud.call("brevo_apply")["applied"]) == 1
