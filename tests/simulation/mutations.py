"""`make mutations`: takes one guard at a time out of a copy of the package, and expects the simulation to notice."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import syncward

PACKAGE = Path(syncward.__file__).parent
MAX_SEEDS = 1500

# The file, the guard's text, and what stands there without it.
GUARDS = {
    "the lease is exclusive": ("records/lease.py", "if lease.is_active(now):", "if False:"),
    "writes are fenced by the lease": (
        "records/lease.py",
        "        if self._seconds_left() <= 0:\n            raise LeaseLost(lease.key)\n        try:",
        "        lease.stamps = self._table.get(Lease, lease.key).stamps\n        try:",
    ),
    "a provider call needs a live lease": (
        "core/clock.py",
        "self.keep_alive() if self.keep_alive else math.inf",
        "math.inf",
    ),
    "a batch is marked in flight": ("sync/delivery.py", "outcomes.mark_in_doubt(scope, writes)", "pass"),
    "the position waits at a failure": ("sync/state.py", "if scope not in self.cursor.waiting_scopes:", "if True:"),
    "a failure keeps no value": (
        "sync/outcomes.py",
        "change.digest.hex()\n        note",
        "str(change.values)\n        note",
    ),
    "a plan is written once": ("sync/apply.py", 'ENDED = ("applied", "superseded")', "ENDED = ()"),
    "an apply writes only what was planned": ("sync/apply.py", "planned.digest == digests[change.key]", "True"),
    "a write needs approval": ("proposals/repository.py", "if draft.approved_in_advance:", "if True:"),
    "the approved digest is checked again": ("proposals/applier.py", "== head.approved_digest", "is not None"),
    "only the queue's head is sent": ("proposals/queues.py", "header.entries[0]", "header.entries[-1]"),
    "a send in doubt is not repeated": ("proposals/applier.py", 'work.when_in_doubt == "repeat" and now', "now"),
    "a repeated email keeps its key": (
        "proposals/applier.py",
        "proposal.first_claim, proposal.steps_done",
        "self._clock.now()",
    ),
    "an opt-out's address is not changed": (
        "connectors/brevo/contact_rules.py",
        '(contact.opted_out or change.consent == "withdrawn")',
        "False",
    ),
    "an opt-out is not deleted": ("connectors/brevo/contacts.py", "if contact and contact.opted_out:", "if False:"),
    "an import is read back and repaired": (
        "connectors/brevo/contact_writer.py",
        "if change.writes:\n                repairs",
        "if False:\n                repairs",
    ),
}


def first_failure_without(guard):
    name, text, replacement = GUARDS[guard]
    with tempfile.TemporaryDirectory() as folder:
        path = shutil.copytree(PACKAGE, Path(folder, "syncward")) / name
        path.write_text(path.read_text(encoding="utf-8").replace(text, replacement), encoding="utf-8")
        command = [sys.executable, "-m", "tests.simulation", "--seeds", str(MAX_SEEDS), "--stop-after", "1"]
        ran = subprocess.run(command, env=os.environ | {"PYTHONPATH": folder}, capture_output=True, text=True)
    return next((line.partition(" Replay")[0] for line in ran.stdout.splitlines() if "broke a promise" in line), None)


def main():
    missed = 0
    for guard in sys.argv[1:] or GUARDS:
        failure = first_failure_without(guard)
        missed += not failure
        print(
            f"{'caught' if failure else 'MISSED'}  {guard}\n        {failure or f'{MAX_SEEDS} seeds passed.'}",
            flush=True,
        )
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
