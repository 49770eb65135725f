"""`syncward approvers`, and grants under `syncward keys`."""

import json
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from syncward.cli import approvers, keys
from syncward.core.clock import SystemClock
from syncward.wiring.local import LocalInstallation
from tests.support.passkeys import SoftPasskey
from tests.support.sign_in import Flow
from tests.support.world import APPROVER


@pytest.fixture
def installed(make_world, tmp_path, monkeypatch):
    """A World on the state that the commands open."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "syncward.toml").write_text(f'approvers = ["{APPROVER}"]\nrequire_passkey = true')
    platform = LocalInstallation(tmp_path / "syncward.toml", tmp_path / ".syncward").platform
    return make_world(replace(platform, clock=SystemClock()))


def run(app, *arguments):
    return CliRunner().invoke(app, list(arguments))


def test_a_passkey_is_enrolled_listed_and_revoked_with_no_server_to_send_the_news(installed):
    assert f"{APPROVER} has no passkey" in run(approvers.app, "list").stdout
    link, passkey = run(approvers.app, "enrol", APPROVER.upper()).stdout.strip(), SoftPasskey()
    assert passkey.submit(installed.browser, link, {"name": "Phone"}).status_code == 200
    [listed] = json.loads(run(approvers.app, "list", "--json").stdout)
    assert (listed["id"], listed["approver"], listed["name"], listed["usable"]) == (passkey.id, APPROVER, "Phone", True)
    assert run(approvers.app, "revoke", passkey.id).exit_code == 0
    assert json.loads(run(approvers.app, "list", "--json").stdout) == []
    assert sorted(mail["Subject"].split()[-1] for mail in installed.mails()) == ["enrolled", "revoked"]
    assert run(approvers.app, "revoke", passkey.id).exception.code == "not_found"


def test_only_an_approver_gets_a_link(installed):
    assert "is not an approver" in run(approvers.app, "enrol", "stranger@example.com").exception.message


def test_a_grant_is_listed_and_revoked_as_a_key_is(installed):
    flow = Flow(installed)
    tokens = flow.tokens()
    [grant] = json.loads(run(keys.app, "list", "--json").stdout)
    assert f"oauth:shop-helper-{grant['id']}  read,propose,apply  granted by {APPROVER}" in run(keys.app, "list").stdout
    assert run(keys.app, "revoke", grant["id"]).exit_code == 0
    assert flow.refresh(tokens).json()["error"] == "invalid_grant"
    assert run(keys.app, "revoke", grant["id"]).exception.code == "not_found"
