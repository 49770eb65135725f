"""The released version, installed from the git history and driven as an operator would drive it."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import orjson
import pytest

from syncward.cli.demo.cast import Approver
from tests.support.command import Outcome

COMMIT = "eadfff1"
ROOT = Path(__file__).parents[3]
PATIENCE_SECONDS = 120


def install(folder):
    """Returns the Python of an environment that has the release, with the dependencies of its own lock file."""
    if not ((ROOT / ".git").exists() and shutil.which("git")):
        pytest.skip(f"This copy has no git history to take release {COMMIT} from.")
    # A shallow clone fails here. Skipping would let CI pass without the test.
    git = ["git", "-c", f"safe.directory={ROOT}"]  # In CI's container, another user owns the checkout.
    archive = subprocess.run([*git, "archive", COMMIT], cwd=ROOT, capture_output=True)
    assert archive.returncode == 0, f"Run `git fetch --unshallow`. {archive.stderr.decode()}"
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    variables = _variables() | {"UV_PROJECT_ENVIRONMENT": str(folder / ".venv")}
    variables["UV_COMPILE_BYTECODE"] = "0"  # Most of the dependencies' modules are never imported.
    command = [os.environ.get("UV", "uv"), "sync", "--quiet", "--locked", "--no-dev", "--python", sys.executable]
    subprocess.run(command, cwd=folder, env=variables, check=True)
    return folder / ".venv" / "bin" / "python"


def _variables():
    """Nothing may lead the release to this checkout's code, or make it compile its own at each start."""
    dropped = ("PYTHONPATH", "VIRTUAL_ENV", "PYTHONDONTWRITEBYTECODE")
    return {name: value for name, value in os.environ.items() if name not in dropped}


class Release:
    def __init__(self, python, folder):
        self._python = python
        self._folder = folder
        self._processes = []

    def python(self, *arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        process = subprocess.Popen([self._python, *arguments], cwd=self._folder, env=_variables(), **pipes)
        self._processes.append(process)
        return process

    def start(self, *arguments):
        return self.python("-m", "syncward", *arguments)

    def syncward(self, *arguments):
        return outcome_of(self.start(*arguments))

    def call(self, tool, **arguments):
        outcome = self.syncward(*calling(tool, **arguments))
        assert outcome.code == 0, outcome
        return outcome.json

    def approve(self, *proposal_ids):
        approver = Approver(self._folder / ".syncward" / "outbox")
        with self._serving() as url:
            for proposal_id in proposal_ids:
                _, link = approver.mail_about(proposal_id)
                # The mail was written before this server had a port.
                assert approver.approve(url + link[link.index("/approvals") :]).status_code == 200

    def kill_all(self):
        for process in self._processes:
            if process.poll() is None:
                process.kill()
                process.communicate()

    @contextmanager
    def _serving(self):
        server = self.start("serve", "--port", "0")
        greeting = next((line for line in server.stdout if "serving MCP" in line), None)
        assert greeting, outcome_of(server)
        yield re.search(r"(http\S+)/mcp", greeting)[1]
        server.terminate()
        outcome_of(server)


def calling(tool, **arguments):
    return "call", tool, orjson.dumps(arguments).decode()


def outcome_of(process):
    out, err = process.communicate(timeout=PATIENCE_SECONDS)
    return Outcome(process.returncode, out, err)
