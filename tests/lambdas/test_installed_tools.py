"""An installed connector's tools have no functions of their own."""

import time

import pytest

from syncward.platform.aws.clients import client
from syncward.sandbox.server import serve
from tests.lambdas.cloud import AGENT
from tests.lambdas.template import STACK
from tests.support.acme import ACME_KEY, FakeAcme, example_installed

NOTE = {"action": "notes.add", "input": {"email": "mira@example.com", "text": "Called about her parcel."}}
UPSERT = {"action": "contacts.upsert", "input": {"email": "mira@example.com"}}


@pytest.fixture
def acme(cloud, tmp_path):
    fake = FakeAcme(time.time)
    fake.create(email="mira@example.com", name="Mira")
    client("secretsmanager").create_secret(Name=f"{STACK}/providers/ACME_API_KEY", SecretString=ACME_KEY)
    connection = '[connections.acme]\ntype = "acme"\napi_key = "env:ACME_API_KEY"\nauto_approve = ["notes.add"]'
    with example_installed(tmp_path / "site"), serve(fake.handle) as url:
        cloud.configure(f'{connection}\nurl = "{url}"')
        yield fake


def test_the_built_in_function_of_the_same_kind_serves_each_tool(cloud, acme):
    agent = cloud.agent()
    assert agent.call("acme_read", action="people.list")["data"]["people"][0]["name"] == "Mira"
    agent.call("acme_propose", **NOTE)
    assert (len(agent.call("acme_apply")["applied"]), len(acme.notes)) == (1, 1)
    assert [name for name in cloud.invoked if "_" in name] == ["brevo_read", "brevo_propose", "brevo_apply"]


def test_a_function_refuses_an_unknown_tool_and_one_of_another_kind(cloud, acme):
    for tool in ("acme_apply", "acme_read", "brevo_apply", "syncs_propose", "missing_propose", "nonsense", ""):
        reply = cloud.invoke("brevo_propose", {"caller": AGENT, "tool": tool, "arguments": UPSERT})
        assert reply["error"]["code"] == "not_found", tool
    assert cloud.call("proposals_list")["proposals"] == []
