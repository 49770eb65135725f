"""The example connector and Syncward's wheel, installed in a fresh environment outside the tree."""

import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx
import orjson
import pytest

from syncward.cli.demo.cast import Agent, Approver
from syncward.sandbox.server import serve
from tests.support.acme import ACME_KEY, EXAMPLE, FakeAcme
from tests.support.world import nonzero

pytestmark = pytest.mark.system

ROOT = EXAMPLE.parents[1]
UV = os.environ.get("UV", "uv")
AGENT_KEY = "0123456789abcdef" * 2
EXPORT = "id,Email,Name,Newsletter\n1,mira@example.com,Mira,yes\n2,ada@example.com,Ada,yes\n3,tom@example.com,Tom,no\n"


def variables():
    """Nothing may lead the new environment to this checkout's code, or make it compile its own at each start."""
    dropped = ("PYTHONPATH", "VIRTUAL_ENV", "PYTHONDONTWRITEBYTECODE")
    kept = {name: value for name, value in os.environ.items() if name not in dropped}
    return kept | {"ACME_API_KEY": ACME_KEY, "SYNCWARD_API_KEY": AGENT_KEY, "UV_COMPILE_BYTECODE": "0"}


def run(folder, *command):
    done = subprocess.run(command, cwd=folder, env=variables(), capture_output=True, text=True, timeout=180)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def outside(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outside")
    shutil.copytree(EXAMPLE, folder / "acme-connector", ignore=shutil.ignore_patterns(".*", "__pycache__", "dist"))
    run(ROOT, UV, "build", "--quiet", "--wheel", "--out-dir", folder)
    # With the locked versions, a library's new release cannot fail this test.
    locked = folder / "locked.txt"
    locked.write_text(run(ROOT, UV, "export", "--quiet", "--locked", "--no-emit-project", "--no-hashes"))
    run(folder, UV, "venv", "--quiet", "--no-project", "--python", sys.executable, "venv")
    (wheel,) = folder.glob("syncward-*.whl")
    run(folder, UV, "pip", "install", "--python", "venv", "--constraints", locked, wheel, "./acme-connector[test]")
    return folder


@pytest.fixture
def command(outside):
    return outside / "venv/bin/syncward"


@pytest.fixture
def acme(tmp_path):
    """The fake on loopback, and the manual's configuration for it in `tmp_path`."""
    fake = FakeAcme(time.time)
    page = (ROOT / "docs/adding-a-connector.md").read_text(encoding="utf-8")
    config = re.search(r"```toml\n(approvers.*?)```", page, re.DOTALL)[1]
    (tmp_path / "exports").mkdir()
    (tmp_path / "exports/customers.csv").write_text(EXPORT)
    with serve(fake.handle) as url:
        (tmp_path / "syncward.toml").write_text(config.replace('type = "acme"', f'type = "acme"\nurl = "{url}"'))
        yield fake


@contextmanager
def serving(folder, command):
    options = {"cwd": folder, "env": variables(), "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([command, "serve", "--port", "0"], **options) as process:
        try:
            yield next(line for line in process.stdout if "serving MCP" in line).split()[-1]
        finally:
            process.kill()


def listed_tools(url):
    headers = {"authorization": f"Bearer {AGENT_KEY}", "accept": "application/json, text/event-stream"}
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    reply = httpx.post(url, json=body, headers=headers | {"mcp-protocol-version": "2025-11-25"}, timeout=60)
    return {tool["name"] for tool in reply.json()["result"]["tools"]}


def test_the_example_passes_the_shared_suites(outside):
    code = "import acme_connector, syncward; print(acme_connector.__file__); print(syncward.__file__)"
    places = run(outside, outside / "venv/bin/python", "-c", code).splitlines()
    assert [place.startswith(str(outside / "venv")) for place in places] == [True, True]
    report = run(outside / "acme-connector", outside / "venv/bin/pytest", "-v", "--basetemp", outside / "suites")
    assert "TestSource" in report and "TestDestination" in report
    assert re.search(r"= \d+ passed in", report), report


def test_the_example_takes_a_sync_with_consent(tmp_path, command, acme):
    def sync():
        return nonzero(orjson.loads(run(tmp_path, command, "run", "customers", "--json"))["counts"])

    def people():
        return {one["name"]: (one["lists"], one["blocked"]) for one in acme.people.values()}

    assert "Acme takes the key." in run(tmp_path, command, "check")
    assert sync() == {"insert": 2, "skipped": 1}
    assert people() == {"Mira": (["news"], False), "Ada": (["news"], False)}
    (tmp_path / "exports/customers.csv").write_text(EXPORT.replace("Ada,yes", "Ada,unsubscribed"))
    assert sync()["update"] == 1
    assert {name: blocked for name, (_, blocked) in people().items()} == {"Mira": False, "Ada": True}


def test_the_examples_tools_are_listed_and_a_write_waits_for_its_approval(tmp_path, command, acme):
    acme.create(email="mira@example.com", name="Mira")
    note = {"email": "mira@example.com", "text": "Called about her parcel."}
    with serving(tmp_path, command) as url:
        assert listed_tools(url) >= {"acme_actions", "acme_read", "acme_propose", "acme_apply", "syncs_list"}
        agent = Agent(url, AGENT_KEY)
        proposal_id = agent.call("acme_propose", action="notes.add", input=note)["proposal_id"]
        assert (agent.call("acme_apply")["applied"], acme.notes) == ([], {})
        approver = Approver(tmp_path / ".syncward/outbox")
        _, link = approver.mail_about(proposal_id)
        assert "Add a note about mira@example.com" in approver.browser.get(link).text
        assert approver.approve(link).status_code == 200
        assert [len(agent.call("acme_apply")["applied"]) for _ in range(2)] == [1, 0]
    assert list(acme.notes.values()) == [note | {"id": "note_1"}]
