"""Separate processes, let go together, on the deployed table."""

import json
import subprocess
import sys
from collections import Counter

import pytest

from syncward.cli.demo.cast import Approver
from tests.lambdas.story import WELCOME
from tests.system.deployment import STACK
from tests.system.emulator import ROOT

pytestmark = pytest.mark.system


def race(deployed, tool, **arguments):
    command = [sys.executable, "-m", "tests.system.racers", STACK, tool, json.dumps(arguments)]
    done = subprocess.run(command, cwd=ROOT, env=deployed.variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    replies = json.loads(done.stdout)
    assert len(replies) == 32
    results = [reply["result"] for reply in replies if "result" in reply]
    return results, Counter(reply["error"]["code"] for reply in replies if "error" in reply)


def test_racing_processes_get_one_lease(deployed):
    assert race(deployed, "lease") == ([1], {"lease_held": 31})


def test_racing_processes_apply_a_plan_once(deployed):
    deployed.add_sync("contested", 5)
    plan_id = deployed.agent().call("syncs_dryRun", sync="contested")["plan_id"]
    before = len(deployed.brevo.writes)
    results, refusals = race(deployed, "syncs_apply", plan_id=plan_id)
    assert set(refusals) <= {"lease_held"}
    assert results and all(result == results[0] for result in results)
    assert (results[0]["status"], results[0]["counts"]["insert"]) == ("applied", 5)
    sent = repr([write.body for write in deployed.brevo.writes[before:]])
    assert [sent.count(f"contested{number}@example.com") for number in range(5)] == [1] * 5


def test_racing_processes_send_an_approved_write_once(deployed):
    proposal = deployed.agent().call("brevo_propose", action="email.send", input=WELCOME | {"subject": "Raced"})
    proposal_id = proposal["proposal_id"]
    Approver(deployed.folder).approve(deployed.mailed_link(proposal_id)).raise_for_status()
    before = len(deployed.brevo.writes)
    results, refusals = race(deployed, "brevo_apply", proposal_id=proposal_id)
    assert not refusals
    assert sum(len(result["applied"]) for result in results) == 1
    # Requests, not mails: Brevo's idempotency key would hide a second send.
    assert sum("Raced" in repr(write.body) for write in deployed.brevo.writes[before:]) == 1
