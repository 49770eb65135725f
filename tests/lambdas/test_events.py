"""Every sample in events/ does its work, once its made-up ids and key are replaced by real ones."""

import json
import re

import pytest

from tests.lambdas.template import ROOT


@pytest.mark.parametrize("function", sorted(path.stem for path in (ROOT / "events").glob("*.json")))
def test_the_sample_event_runs(cloud, function):
    cloud.set_parameters(EnableCodeRunner="true", AcceptCodeRunnerRisk="true")
    export = (cloud.folder / "exports/customers.csv").read_bytes()
    cloud.upload("customers.csv", b"".join(export.splitlines(keepends=True)[:2]))
    text = (ROOT / "events" / f"{function}.json").read_text().replace("YOUR_KEY", cloud.key)
    if "plan_0" in text:
        text = re.sub(r"plan_0\w+", cloud.call("syncs_dryRun", sync="customers")["plan_id"], text)
    if "prop_0" in text or function == "notifier":
        proposal = cloud.call("brevo_propose", action="contacts.upsert", input={"email": "new@example.com"})
        text = re.sub(r"prop_0\w+", proposal["proposal_id"], text)
    if function == "worker":
        cloud.call("syncs_run", sync="customers")
    if function == "hooks":
        cloud.take_webhooks("exports", "WEBHOOK_SECRET")
    if function == "oauth":
        cloud.serve_oauth()

    reply = cloud.invoke(function, json.loads(text))

    match function:
        case "mcp":
            assert json.loads(reply["body"])["result"]["structuredContent"]["syncs"]
        case "approvals":
            assert reply["statusCode"] == 200 and "<form" in reply["body"]
        case "hooks":
            cloud.settle()
            cloud.settle()
            assert (reply["statusCode"], len(cloud.brevo.contacts)) == (200, 1)
        case "oauth":
            assert json.loads(reply["body"])["issuer"] == cloud.url
        case "scheduler":
            assert reply == {"jobs": 0}
        case "worker" | "notifier":
            assert reply == {"batchItemFailures": []}
            assert len(cloud.brevo.contacts if function == "worker" else cloud.mails) == 1
        case _:
            assert list(reply) == ["result"], reply
