"""The tool list, functions/, events/ and the template agree, and each role has only what it needs."""

import re

import pytest

from syncward.tools import names
from syncward.tools.dispatch import CALL_SECONDS, load
from tests.lambdas.template import ROOT, STACK, Template, arn, listed, written

TOOLS = set(names.PERMISSIONS)
OTHERS = {"mcp", "approvals", "notifier", "scheduler", "worker", "hooks", "oauth"}
RUNNER = "admin_runCode"
FLAGS = {"EnableCodeRunner": "true", "AcceptCodeRunnerRisk": "true"}


@pytest.fixture(scope="module")
def template():
    """With everything on, so that each role is at its widest."""
    return Template(SourceBuckets="one,two", SubnetIds="subnet-1", SecurityGroupIds="sg-1", SnapStart="true", **FLAGS)


@pytest.fixture(scope="module")
def read_only():
    return {name for name in names.LISTED if load(name).changes == "nothing" and names.PERMISSIONS[name] == "read"}


def actions(template, function):
    return {action for grant in template.grants(function) for action in listed(grant["Action"])}


def kinds_written(template, function):
    grants = [
        g for g in template.grants(function) if {"dynamodb:PutItem", "dynamodb:DeleteItem"} & {*listed(g["Action"])}
    ]
    return {
        kind for grant in grants for kind in grant["Condition"]["ForAllValues:StringEquals"]["dynamodb:LeadingKeys"]
    }


def readers_of(template, secret):
    return template.who_may("secretsmanager:GetSecretValue", arn("secretsmanager", f"secret:{STACK}/{secret}-AbCdEf"))


def invocable_by(template, function, suffix=""):
    targets = {name: arn("lambda", f"function:{STACK}-{name}{suffix}") for name in template.functions}
    return {name for name, target in targets.items() if template.allows(function, "lambda:InvokeFunction", target)}


def test_the_tool_list_the_functions_the_events_and_the_template_agree(template):
    assert set(template.functions) == TOOLS | OTHERS
    assert {path.parent.name for path in ROOT.glob("functions/*/app.py")} == TOOLS | OTHERS
    assert {path.stem for path in ROOT.glob("events/*")} == TOOLS | OTHERS
    for name, function in template.functions.items():
        assert function["CodeUri"] == f"functions/{name}"
    for tool in names.LISTED:
        assert f'tool_handler("{tool}")' in (ROOT / "functions" / tool / "app.py").read_text()


def test_each_function_has_a_role_of_its_own_with_no_wildcard_action(template):
    assert len({function["Role"] for function in template.functions.values()}) == len(template.functions)
    for function in template.functions:
        assert not any("*" in action for action in actions(template, function))
        on_anything = [grant for grant in template.grants(function) if grant["Resource"] == "*"]
        assert all(re.match("ec2:|ses:SendRawEmail", name) for grant in on_anything for name in listed(grant["Action"]))


def test_only_functions_that_reach_a_provider_can_read_its_key_and_only_they_join_the_vpc(template):
    # syncs_run only queues the run.
    reaching = {name for name in names.LISTED if load(name).reaches_provider} - {"syncs_run"} | {"approvals", "worker"}
    assert readers_of(template, "providers/BREVO_API_KEY") == reaching
    assert not reaching & {"mcp", "brevo_propose", "syncs_propose", "notifier"}
    assert {name for name, function in template.functions.items() if "VpcConfig" in function} == reaching
    assert template.who_may("ec2:CreateNetworkInterface", "any") == reaching
    assert not Template().who_may("ec2:CreateNetworkInterface", "any")


def test_only_the_notifier_can_send_mail_read_its_password_or_make_an_approval_link(template):
    assert {name for name in template.functions if any("ses:" in a for a in actions(template, name))} == {"notifier"}
    assert readers_of(template, "mail/SMTP_PASSWORD") == {"notifier"}
    assert template.who_may("dynamodb:PutItem", "Table.Arn", "link") == {"notifier"}
    assert template.who_may("sqs:ReceiveMessage", "MailQueue.Arn") == {"notifier"}


def test_the_mcp_function_only_reads_keys_grants_and_configuration_and_invokes_tools(template):
    logging = {"logs:CreateLogStream", "logs:PutLogEvents"}
    reading = {"s3:GetObject", "s3:ListBucket", "dynamodb:GetItem"}
    assert actions(template, "mcp") == logging | reading | {"lambda:InvokeFunction"}
    [on_table] = [grant for grant in template.grants("mcp") if grant["Resource"] == "Table.Arn"]
    assert on_table["Condition"] == {"ForAllValues:StringEquals": {"dynamodb:LeadingKeys": ["grant"]}}
    assert template.who_may("s3:GetObject", "Bucket.Arn/keys/abc") == {"mcp"}
    assert not template.allows("mcp", "s3:GetObject", "Bucket.Arn/ledger/customers/abc")
    assert invocable_by(template, "mcp") == invocable_by(template, "mcp", ":live") == TOOLS
    assert not template.allows("mcp", "lambda:InvokeFunction", arn("lambda", f"function:{STACK}-eu-brevo_apply"))
    assert {name for name in template.functions if invocable_by(template, name)} == {"mcp", RUNNER}


def test_the_function_that_takes_webhooks_can_only_leave_hints(template):
    assert kinds_written(template, "hooks") == {"hint"}
    assert not template.allows("hooks", "dynamodb:GetItem", "Table.Arn", "proposal")
    assert not {"dynamodb:Query", "dynamodb:DeleteItem", "s3:PutObject"} & actions(template, "hooks")
    assert not template.allows("hooks", "s3:GetObject", "Bucket.Arn/ledger/customers/abc")
    assert readers_of(template, "hooks/BREVO_HOOK") == {"hooks"}


def test_the_oauth_function_writes_only_grants_and_what_leads_to_one(template):
    own = {"grant", "oauth_code", "oauth_client", "oauth_tally", "sign_in"}
    assert kinds_written(template, "oauth") == own | {"challenge", "passkey_use", "activity"}
    for kind in own:
        assert template.who_may("dynamodb:PutItem", "Table.Arn", kind) == {"oauth"}
    assert not {"dynamodb:DeleteItem", "s3:PutObject", "s3:DeleteObject"} & actions(template, "oauth")
    for kind in ("proposal", "input", "link", "enrolment"):
        assert not template.allows("oauth", "dynamodb:GetItem", "Table.Arn", kind)
    assert template.who_may("dynamodb:PutItem", "Table.Arn", "sign_in_link") == {"notifier"}


def test_only_the_pages_can_enrol_a_passkey_and_nobody_can_unspend_a_challenge(template):
    for kind in ("passkey", "enrolment"):
        assert template.who_may("dynamodb:PutItem", "Table.Arn", kind) == {"approvals"}
    assert not template.who_may("dynamodb:DeleteItem", "Table.Arn", "challenge")


def test_every_function_that_works_on_records_can_read_the_digest_secret(template):
    assert readers_of(template, template.resources["DigestSecret"]["Properties"]["Name"].removeprefix(f"{STACK}/")) == (
        TOOLS | OTHERS
    ) - {"mcp", RUNNER}


def test_no_function_can_change_the_configuration_the_keys_or_a_source(template):
    for target in ("Bucket.Arn/config/syncward.toml", "Bucket.Arn/keys/abc", "arn:aws:s3:::one/customers.csv"):
        assert not template.who_may("s3:PutObject", target) | template.who_may("s3:DeleteObject", target)
    engine_runners = {"syncs_apply", "worker", "brevo_apply"}  # The last for a bulk edit.
    assert template.who_may("s3:PutObject", "Bucket.Arn/ledger/customers/abc") == engine_runners


def test_only_the_named_source_buckets_can_be_read(template):
    readers = {"approvals", "worker", "connections_describe", "syncs_explain", "syncs_dryRun", "syncs_apply"}
    for bucket in ("one", "two"):
        assert template.who_may("s3:GetObject", f"arn:aws:s3:::{bucket}/a.csv") == readers
        assert template.who_may("s3:ListBucket", f"arn:aws:s3:::{bucket}") == readers
    assert not template.who_may("s3:GetObject", "arn:aws:s3:::one-more/a.csv")
    assert not Template().who_may("s3:GetObject", "arn:aws:s3:::one/a.csv")


def test_read_only_tools_write_nothing_but_their_turn_at_a_rate_limit_and_a_dry_run_only_its_plan(template, read_only):
    assert len(read_only) > 5
    for tool in read_only:
        if tool == "brevo_query":  # Its selection changes nothing until a proposal names it.
            assert kinds_written(template, tool) == {"pace", "selection", "selected", "parked"}
        else:
            assert kinds_written(template, tool) <= {"pace"}
        changing = {action for action in actions(template, tool) if not re.search("^logs:|:(Get|List|Query)", action)}
        assert {action for action in changing if not action.startswith("ec2:")} <= {"dynamodb:PutItem"}
    assert kinds_written(template, "syncs_dryRun") == {"plan"}


def test_the_code_runner_can_only_log_and_invoke_read_only_tools(template, read_only):
    assert actions(template, RUNNER) == {"logs:CreateLogStream", "logs:PutLogEvents", "lambda:InvokeFunction"}
    assert invocable_by(template, RUNNER) == read_only
    variables = template.variables(RUNNER)
    assert variables["SYNCWARD_ENABLE_CODE_RUNNER"] == variables["SYNCWARD_ACCEPT_CODE_RUNNER_RISK"] == "1"
    assert not variables["SYNCWARD_ALIAS"]  # Its role names the functions, and not their aliases.


@pytest.mark.parametrize("flags", [[], ["EnableCodeRunner"], ["AcceptCodeRunnerRisk"]])
def test_the_code_runner_does_not_exist_without_both_flags(flags):
    assert set(Template(**dict.fromkeys(flags, "true")).functions) == (TOOLS | OTHERS) - {RUNNER}


def test_snapshots_are_off_by_default_and_every_function_with_one_has_an_alias_that_follows_the_layer(template):
    def with_snapshots(template):
        functions = template.of_type("AWS::Serverless::Function").items()
        return {name for name, found in functions if found.get("SnapStart") == {"ApplyOn": "PublishedVersions"}}

    assert not with_snapshots(Template()) and not Template().of_type("AWS::Lambda::Version")
    assert len(with_snapshots(template)) == len(names.LISTED) + 4
    for name in with_snapshots(template):
        assert template.resources[f"{name}Version"]["Properties"] == {"FunctionName": name, "Description": "Layer"}
        alias = {"Name": "live", "FunctionName": name, "FunctionVersion": f"{name}Version.Version"}
        assert template.resources[f"{name}Alias"]["Properties"] == alias


def test_a_parameter_that_changes_a_function_also_changes_the_layer(template):
    given = {"SubnetIds": "subnet-1", "SecurityGroupIds": "sg-1", "SnapStart": "true", **FLAGS}

    def versioned(template):
        """Events become resources of their own, which no version holds."""
        return {name: function | {"Events": None} for name, function in template.functions.items()}, template.globals

    for parameter in written()["Parameters"]:
        changed = Template(**given | {parameter: "other"})
        if versioned(changed) != versioned(template):
            assert changed.resources["Layer"] != template.resources["Layer"], parameter


def test_the_access_log_holds_no_address_and_so_no_approval_token(template):
    line = template.resources["Stage"]["Properties"]["AccessLogSettings"]["Format"]
    assert "$context.routeKey" in line and not re.search("path|query|header|referer", line, re.IGNORECASE)


def test_state_is_private_restorable_and_outlives_the_stack_and_logs_do_not_pile_up(template):
    for name in ("Table", "Bucket", "DigestSecret"):
        assert template.resources[name]["DeletionPolicy"].startswith("Retain")
        assert template.resources[name]["UpdateReplacePolicy"] == "Retain"
    table, bucket = (template.resources[name]["Properties"] for name in ("Table", "Bucket"))
    assert table["PointInTimeRecoverySpecification"]["PointInTimeRecoveryEnabled"]
    assert list(bucket["PublicAccessBlockConfiguration"].values()) == [True] * 4 and bucket["BucketEncryption"]
    assert [group["RetentionInDays"] for group in template.of_type("AWS::Logs::LogGroup").values()] == [30, 30]


def test_each_time_out_leaves_room_for_the_one_inside_it(template):
    def seconds(function):
        return template.functions[function].get("Timeout", template.globals["Timeout"])

    assert all(CALL_SECONDS < seconds(tool) < seconds("mcp") <= 30 for tool in TOOLS)
    for function, queue in ("worker", "WorkQueue"), ("notifier", "MailQueue"):
        properties = template.resources[queue]["Properties"]
        assert properties["VisibilityTimeout"] >= 6 * seconds(function)
        assert properties["RedrivePolicy"]["deadLetterTargetArn"] == "DeadLetterQueue.Arn"


def test_whoever_can_end_a_proposal_can_erase_its_input(template):
    ending = template.who_may("dynamodb:PutItem", "Table.Arn", "expiry")
    assert "brevo_apply" in ending and ending == template.who_may("dynamodb:DeleteItem", "Table.Arn", "input")


def test_whoever_can_end_a_proposal_can_delete_an_emptied_page_of_its_queue(template):
    ending = template.who_may("dynamodb:PutItem", "Table.Arn", "expiry")
    assert ending == template.who_may("dynamodb:DeleteItem", "Table.Arn", "queue")


def test_only_those_who_carry_out_a_deletion_can_delete_a_cursor_and_nobody_a_lease(template):
    assert template.who_may("dynamodb:DeleteItem", "Table.Arn", "cursor") == {"syncs_apply", "worker"}
    assert not template.who_may("dynamodb:DeleteItem", "Table.Arn", "lease")
    assert template.who_may("dynamodb:PutItem", "Table.Arn", "heartbeat") == {"scheduler"}
    assert template.who_may("dynamodb:PutItem", "Table.Arn", "alert") == {"notifier"}


def test_the_rights_for_a_whole_transaction_add_none_to_a_single_write(template):
    assert not template.who_may("dynamodb:DeleteItem", "Table.Arn", "proposal")
    assert template.who_may("dynamodb:DeleteItem", "Table.Arn", "expiry") == {"scheduler"}
    assert not template.allows("scheduler", "dynamodb:PutItem", "Table.Arn", "input")


@pytest.mark.parametrize("action", ["dynamodb:PutItem", "dynamodb:DeleteItem"])
def test_whoever_can_end_a_proposal_can_do_so_if_iam_judges_the_transaction_whole(template, action):
    ending = template.who_may("dynamodb:PutItem", "Table.Arn", "expiry")
    for partitions in (["proposal", "queue", "input"], ["proposal", "queue", "expiry"]):
        assert ending <= template.who_may(action, "Table.Arn", partitions)


def test_no_list_parameter_stands_where_sam_would_put_its_value():
    lists = [name for name, declared in written()["Parameters"].items() if declared["Type"] == "CommaDelimitedList"]
    assert lists and not any(name in str(written()["Resources"]["Layer"]) for name in lists)


@pytest.mark.parametrize("snapshots", ["true", "false"])
def test_each_function_in_the_vpc_is_kept_awake_where_its_callers_reach_it(snapshots):
    template = Template(SubnetIds="subnet-1", SecurityGroupIds="sg-1", SnapStart=snapshots)
    in_vpc = {name: f for name, f in template.of_type("AWS::Serverless::Function").items() if "VpcConfig" in f}
    wanted = {f"{name}Alias" if f"{name}Alias" in template.resources else f"{name}.Arn" for name in in_vpc}
    assert {found["Target"]["Arn"] for found in template.of_type("AWS::Scheduler::Schedule").values()} == wanted
    [grant] = template.resources["KeepAwakeRole"]["Properties"]["Policies"][0]["PolicyDocument"]["Statement"]
    allowed = {f"function:{found['FunctionName']}{alias}" for found in in_vpc.values() for alias in ("", ":live")}
    assert set(grant["Resource"]) == {arn("lambda", name) for name in allowed}
    assert not Template().of_type("AWS::Scheduler::Schedule")
