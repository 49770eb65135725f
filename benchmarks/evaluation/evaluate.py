"""Solving each task in each way that applies, and checking the answer."""

from collections.abc import Iterator

import pytest

from benchmarks.evaluation.everyday import EVERYDAY, MOST_BYTES, MOST_CALLS
from benchmarks.evaluation.handovers import HANDOVERS
from benchmarks.evaluation.questions import QUESTIONS, Task
from benchmarks.evaluation.shop import Agent, Cost, stock
from syncward.core.clock import HOUR
from tests.support.world import World

WAYS = ("plain", "query", "script")


def evaluate(world: World, contacts: int) -> Iterator[tuple[Task, dict[str, Cost]]]:
    """Yields each task with the cost of each way."""
    stock(world.brevo, contacts)
    for task in (*QUESTIONS, *EVERYDAY, *HANDOVERS):
        task.prepare(world)
        costs = {}
        for way in WAYS:
            if solution := getattr(task, way, None):
                world.clock.advance(HOUR)  # Each starts with Brevo's whole allowance.
                agent = Agent(world)
                answer = agent.script(solution) if way == "script" else solution(agent)
                assert answer == pytest.approx(task.truth(world.brevo)), f"{task.__doc__} ({way}): {answer}"
                if task.kind == "everyday":
                    assert agent.cost.calls <= MOST_CALLS and agent.cost.bytes <= MOST_BYTES, (task.__doc__, agent.cost)
                costs[way] = agent.cost
        yield task, costs
