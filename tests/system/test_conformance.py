"""The protocol's own checkers, against the deployed API."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from syncward.sandbox.server import serve
from syncward.tools import names
from tests.system.emulator import TOOLS

pytestmark = pytest.mark.system

SCENARIOS = {
    "2026-07-28": ["server-stateless", "http-header-validation", "tools-list", "dns-rebinding-protection", "caching"],
    "2025-11-25": ["server-initialize", "ping", "tools-list", "dns-rebinding-protection"],
}


def run(tool, program, *arguments, folder):
    variables = {"PATH": f"{TOOLS}/node/bin:{os.environ['PATH']}", "HOME": str(folder), "NO_COLOR": "1"}
    done = subprocess.run(
        [TOOLS / tool / "node_modules/.bin" / program, *arguments],
        cwd=folder,
        env=variables | {"MCP_INSPECTOR_SECRET_STORE": "memory"},
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-3000:]
    return done


@pytest.fixture(scope="module")
def url_with_key(deployed):
    """The suite cannot send a key, so a relay adds one. It is the stack's `public_url` meanwhile."""
    with serve(lambda request: deployed.relay(request, authorization=f"Bearer {deployed.key}")) as url:
        (deployed.folder / "relayed.toml").write_text(deployed.config.read_text().replace(deployed.public_url, url))
        deployed.command("config", "push", "--config", "relayed.toml")
        yield f"{url}/mcp"
        deployed.command("config", "push")


@pytest.mark.parametrize(("revision", "scenario"), [(r, s) for r, scenarios in SCENARIOS.items() for s in scenarios])
def test_the_official_conformance_scenario_passes(url_with_key, revision, scenario, tmp_path):
    options = "--url", url_with_key, "--scenario", scenario, "--spec-version", revision
    baseline = Path(__file__).with_name("conformance-baseline.yml")
    done = run("conformance", "conformance", "server", *options, "--expected-failures", baseline, folder=tmp_path)
    passed = re.search(r"Passed: (\d+)/\d+", done.stdout)
    print(revision, scenario, passed[0])
    assert int(passed[1]) > 0


@pytest.mark.parametrize("era", ["modern", "legacy"])
def test_the_inspectors_strict_listing_is_clean(deployed, era, tmp_path):
    done = run(
        *("inspector", "mcp-inspector", "--cli", deployed.url, "--transport", "http", "--protocol-era", era),
        *(
            "--header",
            f"Authorization: Bearer {deployed.key}",
            "--method",
            "tools/list",
            "--strict",
            "--format",
            "json",
        ),
        folder=tmp_path,
    )
    listed = json.loads(done.stdout)
    assert [tool["name"] for tool in listed["result"]["tools"]] == names.LISTED
    assert not listed.get("schemaFindings"), done.stderr  # Warnings leave the exit status at 0.
