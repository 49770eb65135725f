"""Solving each task in each way that applies, and checking the answer."""

import pytest

from syncward.core.clock import HOUR
from tests.evaluation.handovers import HANDOVERS
from tests.evaluation.questions import QUESTIONS
from tests.evaluation.shop import Agent, stock

WAYS = ("plain", "query", "script")


def evaluate(world, contacts):
    """Yields each task with the cost of each way."""
    stock(world.brevo, contacts)
    for task in (*QUESTIONS, *HANDOVERS):
        task.prepare(world)
        costs = {}
        for way in WAYS:
            if solution := getattr(task, way):
                world.clock.advance(HOUR)  # Each starts with Brevo's whole allowance.
                agent = Agent(world)
                answer = agent.script(solution) if way == "script" else solution(agent)
                assert answer == pytest.approx(task.truth(world.brevo)), f"{task.__doc__} ({way}): {answer}"
                costs[way] = agent.cost
        yield task, costs
