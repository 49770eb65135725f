"""The command line with `--stack`, on moto. SAM itself runs in the system tests."""

import json
import sys
from functools import partial

import pytest

from syncward.cli.main import main
from syncward.platform.aws.clients import client
from syncward.wiring.aws import CONFIG_BLOB
from tests.lambdas.cloud import EXPORTS, SENDER
from tests.lambdas.template import STACK
from tests.support.aws import BUCKET, TABLE


@pytest.fixture
def syncward(cloud, monkeypatch, capsys):
    monkeypatch.chdir(cloud.folder)
    monkeypatch.delenv("BREVO_API_KEY", raising=False)
    (cloud.folder / "syncward.toml").write_text(cloud.config)

    def run(*arguments, stack=STACK):
        monkeypatch.setattr(sys, "argv", ["syncward", *arguments, "--stack", stack])
        with pytest.raises(SystemExit) as ended:
            main()
        printed = capsys.readouterr()
        return ended.value.code, printed.out + printed.err

    return run


@pytest.fixture
def sam(monkeypatch):
    commands = []
    monkeypatch.setattr("syncward.cli.deploy._sam", lambda checkout, *arguments: commands.append(arguments))
    return commands


def edit(cloud, old, new):
    assert old in cloud.config
    (cloud.folder / "syncward.toml").write_text(cloud.config.replace(old, new))


def test_a_pushed_configuration_holds_from_the_next_call(cloud, syncward):
    cloud.call("syncs_list")
    edit(cloud, "syncs.customers", "syncs.people")
    code, said = syncward("config", "push")
    assert code == 0 and "Warning" not in said
    assert cloud.call("syncs_list")["syncs"][0]["name"] == "people"


@pytest.mark.parametrize("command", [("config", "push"), ("deploy",)])
@pytest.mark.parametrize(
    ("old", "new", "advice"),
    [
        ("s3://shop-exports", "exports", "connections.exports.url: a stack has no folders"),
        ('key = "Customer ID"', "", "key: is required"),
        ("env:BREVO_API_KEY", "xkeysib-123", "connections.brevo.api_key"),
    ],
)
def test_a_configuration_that_cannot_work_changes_nothing(cloud, syncward, sam, command, old, new, advice):
    edit(cloud, old, new)
    code, said = syncward(*command)
    assert code == 1 and advice in said
    assert cloud.platform.blobs.get(CONFIG_BLOB) == cloud.config.encode() and not sam


@pytest.mark.parametrize(
    ("old", "new", "warning"),
    [
        ("BREVO_API_KEY", "OTHER_KEY", "shop/providers/OTHER_KEY does not exist"),
        ("shop-exports", "elsewhere", "elsewhere is not in the stack's SourceBuckets"),
        (f'sender = "{SENDER}"', "", "mail.sender is not set"),
    ],
)
def test_a_push_warns_of_what_the_stack_lacks(cloud, syncward, old, new, warning):
    edit(cloud, old, new)
    code, said = syncward("config", "push")
    assert code == 0 and warning in said


def test_a_pull_replaces_a_different_file_only_when_forced(cloud, syncward):
    file = cloud.folder / "syncward.toml"
    assert syncward("config", "pull")[0] == 0
    file.write_text("# mine")
    code, said = syncward("config", "pull")
    assert code == 1 and "--force" in said and file.read_text() == "# mine"
    assert syncward("config", "pull", "--force")[0] == 0
    assert file.read_text() == cloud.config
    cloud.platform.blobs.delete([CONFIG_BLOB])
    assert syncward("config", "pull", "--force")[0] == 1 and file.read_text() == cloud.config


def test_a_deployment_stores_each_secret_in_its_folder_and_shows_none(cloud, syncward, sam, monkeypatch):
    monkeypatch.setattr("syncward.platform.smtp.SmtpMailer.send", lambda self, message: None)
    monkeypatch.setenv("BREVO_API_KEY", "a-newer-key")
    monkeypatch.setenv("SMTP_PASSWORD", "hunter2")
    edit(cloud, "[mail]", '[mail]\nsmtp_host = "127.0.0.1"\nsmtp_user = "me"\nsmtp_password = "secret:SMTP_PASSWORD"')
    code, said = syncward("deploy", "--parameter", "LogRetentionDays=7")
    assert code == 0 and f"{cloud.url}/mcp" in said and "keys are unchanged" in said
    for name, value in {"providers/BREVO_API_KEY": "a-newer-key", "mail/SMTP_PASSWORD": "hunter2"}.items():
        assert client("secretsmanager").get_secret_value(SecretId=f"{STACK}/{name}")["SecretString"] == value
        assert value not in said + json.dumps(sam)
    assert sam[-1][-2:] == ('SourceBuckets="shop-exports"', 'LogRetentionDays="7"')


def test_a_deployment_can_stop_at_its_change_set_and_takes_a_boundary_tags_and_concurrency(cloud, syncward, sam):
    edit(cloud, "Last Name", "Surname")
    options = [
        "--tag",
        "team=the crm",
        "--permissions-boundary",
        "arn:aws:iam::1:policy/edge",
        "--worker-concurrency",
        "9",
    ]
    assert syncward("deploy", "--change-set-only", *options)[0] == 0
    expected = {
        "--no-execute-changeset",
        '"team"="the crm"',
        'PermissionsBoundary="arn:aws:iam::1:policy/edge"',
        'WorkerConcurrency="9"',
    }
    assert expected <= set(sam[-1])
    assert (cloud.mails, b"Surname" in cloud.platform.blobs.get("config/syncward.toml")) == ([], False)


@pytest.mark.parametrize("answer", [False, True])
def test_a_push_shows_what_differs_and_asks_on_a_terminal(cloud, syncward, monkeypatch, answer):
    edit(cloud, "Last Name", "Surname")
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr("typer.confirm", lambda *_, **__: answer)
    code, said = syncward("config", "push")
    assert '-LASTNAME = "Last Name"\n+LASTNAME = "Surname"' in said
    assert (code, b"Surname" in cloud.platform.blobs.get("config/syncward.toml")) == (int(not answer), answer)


def test_a_secret_is_changed_with_no_deployment(cloud, syncward, sam, monkeypatch):
    monkeypatch.setenv("BREVO_API_KEY", "a-newer-key")
    code, said = syncward("secrets", "set", "BREVO_API_KEY")
    stored = client("secretsmanager").get_secret_value(SecretId=f"{STACK}/providers/BREVO_API_KEY")["SecretString"]
    assert (code, stored, "a-newer-key" in said, sam) == (0, "a-newer-key", False, [])
    assert "BREVO_API_KEY" in syncward("secrets", "set", "BREVO_KEY")[1]


def test_a_deployment_whose_test_mail_fails_says_so_and_still_gives_the_first_key(cloud, syncward, sam):
    client("ses").delete_identity(Identity=SENDER)
    cloud.platform.blobs.delete(cloud.platform.blobs.names("keys"))
    code, said = syncward("deploy")
    assert code == 3 and "MessageRejected" in said and "cannot be shown again: sw_" in said


def test_a_deployment_is_refused_before_sam_runs_if_a_name_or_a_secret_is_wrong(cloud, syncward, sam):
    assert "--stack: must be" in syncward("deploy", stack="my_shop")[1]
    assert "Did you mean 'AlarmEmail'" in syncward("deploy", "--parameter", "AlarmMail=ops@shop.example")[1]
    edit(cloud, "BREVO_API_KEY", "UNSET_KEY")
    assert "no value: UNSET_KEY" in syncward("deploy")[1]
    assert not sam


def test_check_preview_and_status_work_on_a_stack_and_write_nothing(cloud, syncward):
    assert syncward("check")[0] == 0
    code, printed = syncward("preview", "customers", "--json")
    assert (code, json.loads(printed)["counts"]["insert"], cloud.brevo.writes) == (0, 34, [])
    code, printed = syncward("status")
    assert (code, "It has never run" in printed) == (0, True)


def test_a_deployment_is_refused_if_the_built_layer_lacks_a_connector(cloud, syncward, sam, monkeypatch):
    monkeypatch.setattr("syncward.cli.deploy.BUILT_PACKAGES", cloud.folder / "layer")
    monkeypatch.setattr("syncward.wiring.deployment.BUILT_IN", {"files": ""})  # As if Brevo's were a package.
    code, said = syncward("deploy")
    assert (code, "SYNCWARD_CONNECTORS" in said, [command[0] for command in sam]) == (1, True, ["build"])
    package = cloud.folder / "layer" / "some_connector-1.0.dist-info"
    package.mkdir(parents=True)
    (package / "entry_points.txt").write_text("[syncward.connectors]\nbrevo = some_connector:Connector\n")
    assert syncward("deploy")[0] == 0


def test_check_runs_in_the_stacks_functions_and_sends_its_mail_from_the_notifier(cloud, syncward):
    cloud.failures["Invoke"] = ["ResourceNotReadyException"] * 5
    code, said = syncward("check", "--send-mail")
    assert (code, cloud.invoked, len(cloud.mails)) == (0, ["worker", "notifier"], 1)
    assert "ran in the functions of shop" in said and "this machine" not in said


def test_check_fails_if_the_stack_cannot_reach_what_this_machine_can(cloud, syncward, monkeypatch):
    monkeypatch.setattr(cloud.template, "allows", partial(all_but_sources, cloud.template.allows))
    assert syncward("check")[0] == syncward("preview", "customers", "--csv", "changes.csv")[0] == 1
    assert not (cloud.folder / "changes.csv").exists()
    cloud.denied.clear()
    code, said = syncward("check", "--here")
    assert code == 0 and "ran on this machine" in said


def all_but_sources(allows, function, action, resource, partition=None):
    return EXPORTS not in resource and allows(function, action, resource, partition)


def test_check_reads_the_webhooks_address_from_the_notifiers_folder(cloud, syncward):
    cloud.config = f'alert_webhook = "secret:ALERT_URL"\n{cloud.config}'
    cloud.configure("")
    code, said = syncward("check")
    assert code == 1 and "shop/mail/ALERT_URL" in said


def test_checks_that_the_stack_had_no_time_for_are_not_called_ready(cloud, syncward, monkeypatch):
    monkeypatch.setattr("syncward.wiring.inspections.LONGEST_SECONDS", 10)
    code, said = syncward("check")
    assert code == 1 and "It was not tried" in said


def test_a_preview_on_the_stack_is_the_one_made_here_and_leaves_no_trace(cloud, syncward):
    def stored():
        objects = client("s3").list_objects_v2(Bucket=BUCKET)["Contents"]
        return client("dynamodb").scan(TableName=TABLE)["Items"], objects, list(cloud.queued)

    before = stored()
    there = json.loads(syncward("preview", "customers", "--json", "--csv", "there.csv")[1])  # No line was logged.
    assert (cloud.invoked, stored()) == (["worker"], before)
    here = json.loads(syncward("preview", "customers", "--json", "--csv", "here.csv", "--here")[1].split("Warning")[0])
    assert (there.pop("ran_on"), here.pop("ran_on"), there["left_out"]) == ("stack", "this_machine", [])
    assert there == here and cloud.invoked == ["worker"]
    rows = (cloud.folder / "there.csv").read_text()
    assert rows == (cloud.folder / "here.csv").read_text() and rows.count("\n") > 34


def test_a_preview_that_the_stack_has_no_time_to_finish_says_what_it_left_out(cloud, syncward, monkeypatch):
    monkeypatch.setattr("syncward.wiring.inspections.LONGEST_SECONDS", 30)
    cloud.config = cloud.config.replace('key = "Customer ID"', 'key = "Customer ID"\nbatch_size = 10')
    cloud.configure("")
    code, said = syncward("preview", "customers")
    assert code == 3 and "at least these changes" in said and "leave out later records" in said and "--here" in said


def test_a_list_of_changes_that_outgrows_the_reply_says_how_many_it_lacks(cloud, syncward, monkeypatch):
    monkeypatch.setattr("syncward.wiring.inspections.MAX_PACKED_BYTES", 1)
    code, printed = syncward("preview", "customers", "--json", "--csv", "changes.csv")
    report, rows = json.loads(printed), (cloud.folder / "changes.csv").read_text().count("\n") - 1
    assert (code, report["counts"]["insert"]) == (3, 34)
    assert f"has the first {rows} rows, and lacks" in report["left_out"][0]


def test_a_refusal_on_the_stack_reaches_the_operator(syncward):
    code, said = syncward("preview", "custmers")
    assert code == 1 and "Did you mean 'customers'" in said


@pytest.mark.parametrize("command", [("check",), ("preview", "customers")])
def test_against_an_older_stack_the_command_runs_here_and_says_so(syncward, monkeypatch, command):
    monkeypatch.setattr("syncward.lambdas.jobs._inspect", lambda event, _: {"batchItemFailures": event["Records"]})
    code, said = syncward(*command)
    assert code == 0 and "until it is deployed again. This runs on this machine" in said


def test_windows_is_sent_to_wsl(syncward, sam, monkeypatch):
    monkeypatch.setattr("platform.system", lambda: "Windows")
    code, said = syncward("deploy")
    assert (code, "WSL" in said, sam) == (1, True, [])
