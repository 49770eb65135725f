"""A marketer's everyday requests, which end in writes. Each is checked against the simulator's data."""

from collections.abc import Iterator
from typing import Any

from benchmarks.evaluation.shop import Agent, Json
from syncward.core.clock import DAY, HOUR, iso
from tests.support.world import EMAIL, World

MOST_CALLS = 6
MOST_APPROVALS = 1
MOST_BYTES = 10_000


class WritingAgent(Agent):
    """It has a person to ask, and each decision that they must make is counted."""

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self.approvals = 0

    def write(self, **arguments: Any) -> Json:
        """Propose, have it approved, and apply. The arguments are those of brevo_propose."""
        proposal = self.call("brevo_propose", **arguments)
        if proposal["status"] == "pending":
            self._world.decide(proposal["proposal_id"])
            self.approvals += 1
        return self.call("brevo_apply", proposal_id=proposal["proposal_id"])

    @property
    def is_within_limits(self) -> bool:
        return self.cost.calls <= MOST_CALLS and self.approvals <= MOST_APPROVALS and self.cost.bytes <= MOST_BYTES


class Chore:
    """Its docstring is the request."""

    def prepare(self, world: World) -> None:
        pass

    def solve(self, agent: WritingAgent) -> object:
        raise NotImplementedError

    def check(self, world: World, answer: object) -> None:
        """Assert that the simulator holds what was asked for. `answer` is what `solve` returned."""
        raise NotImplementedError


class CancelCampaign(Chore):
    """Cancel a scheduled campaign"""

    def prepare(self, world: World) -> None:
        for name in ("Spring sale", "Summer sale"):
            draft = {"name": name, "sender": EMAIL["sender"], "subject": name, "htmlContent": "<p>A fifth off.</p>"}
            schedule = {"campaignId": {"$step": 1}, "scheduledAt": iso(world.clock.now() + DAY)}
            steps = [
                {"action": "campaigns.create", "input": draft | {"recipients": {"listIds": [2]}}},
                {"action": "campaigns.schedule", "input": schedule},
            ]
            assert WritingAgent(world).write(steps=steps)["status"] == "applied"
        self._in_the_way = world.propose()

    def solve(self, agent: WritingAgent) -> object:
        scheduled = agent.read("campaigns.list", status="queued", fields=["id", "name"])["campaigns"]
        [campaign_id] = [campaign["id"] for campaign in scheduled if campaign["name"] == "Spring sale"]
        agent.call("brevo_actions", action="campaigns.cancel")
        return agent.write(action="campaigns.cancel", input={"campaignId": campaign_id})["status"]

    def check(self, world: World, answer: object) -> None:
        world.call("proposals_cancel", proposal_id=self._in_the_way)
        world.clock.advance(DAY)
        world.brevo.run_jobs(world.clock.now())
        sent = [world.brevo.campaigns[campaign_id]["name"] for campaign_id in world.brevo.campaigns_sent]
        assert answer == "applied"
        assert "Summer sale" in sent and "Spring sale" not in sent


CHORES: list[Chore] = [CancelCampaign()]


def do_chores(world: World) -> Iterator[tuple[Chore, WritingAgent]]:
    """The shop must be stocked already. Yields each chore with the agent that did it."""
    for chore in CHORES:
        chore.prepare(world)
        world.clock.advance(HOUR)  # Each starts with Brevo's whole allowance.
        agent = WritingAgent(world)
        chore.check(world, chore.solve(agent))
        yield chore, agent
