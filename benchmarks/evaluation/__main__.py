"""`make eval`: the table of docs/queries.md. The solutions are scripted, and no model takes part."""

import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from benchmarks.evaluation.chores import MOST_APPROVALS, MOST_BYTES, MOST_CALLS, do_chores
from benchmarks.evaluation.evaluate import WAYS, evaluate
from benchmarks.evaluation.shop import Cost, stock
from syncward.tools.code_runner import FLAGS
from syncward.wiring.local import LocalInstallation
from tests.support.clock import VirtualClock
from tests.support.world import World

CONTACTS = 20_000
LEAST_SAVING = 100


def _cell(cost: Cost) -> str:
    return f"{cost.calls} / {cost.requests} / {cost.bytes:,}"


def _chores() -> bool:
    """The table of docs/agents.md. Returns whether any went past a limit."""
    print("\n| Request | Tool calls | Approvals | Bytes in context |\n|---|---|---|---|")
    missed = []
    with tempfile.TemporaryDirectory() as folder:
        platform = LocalInstallation(None, Path(folder, "state")).platform
        world = World(replace(platform, clock=VirtualClock(), folder=Path(folder)))
        stock(world.brevo, CONTACTS)
        for chore, agent in do_chores(world):
            print(f"| {chore.__doc__} | {agent.cost.calls} | {agent.approvals} | {agent.cost.bytes:,} |", flush=True)
            if not agent.is_within_limits:
                missed.append(chore.__doc__)
    limits = f"{MOST_CALLS} calls, {MOST_APPROVALS} approval and {MOST_BYTES:,} bytes"
    print(f"\nMISSED {limits}: {missed}" if missed else f"\nEvery request was done within {limits}.")
    return bool(missed)


def main() -> bool:
    os.environ.update(dict.fromkeys(FLAGS, "1"), BREVO_API_KEY="sandbox-key")
    print("Each cell is tool calls / requests to Brevo / bytes in the agent's context.\n")
    print("| Task | Plain reads | `brevo_query` | Script | Bytes, plain to query |\n|---|---|---|---|---|")
    missed = []
    with tempfile.TemporaryDirectory() as folder:
        platform = LocalInstallation(None, Path(folder, "state")).platform
        for task, costs in evaluate(World(replace(platform, clock=VirtualClock(), folder=Path(folder))), CONTACTS):
            cells = [_cell(costs[way]) if way in costs else "" for way in WAYS]
            saving = costs["plain"].bytes / costs["query"].bytes if {"plain", "query"} <= costs.keys() else 0
            cells.append(f"{saving:,.0f}x" if saving else "")
            print(f"| {task.__doc__} | {' | '.join(cells)} |", flush=True)
            if task.kind == "aggregate" and (costs["query"].calls > 1 or saving < LEAST_SAVING):
                missed.append(task.__doc__)
    print(f"\nMISSED one call and {LEAST_SAVING}x fewer bytes: {missed}" if missed else "\nEvery answer is right.")
    return _chores() or bool(missed)


if __name__ == "__main__":
    sys.exit(main())
