"""A marketer's everyday requests, which end in writes. Each is checked against the simulator's data."""

from collections.abc import Iterator
from typing import Any

from benchmarks.evaluation.shop import Agent, Json
from syncward.core.clock import DAY, HOUR, MINUTE, iso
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


def _mailable(contact: Any) -> bool:
    return not contact.email_blacklisted


def _campaign_for(selection_id: str, name: str, at: float) -> list[Json]:
    draft = {"name": name, "sender": EMAIL["sender"], "subject": name, "htmlContent": "<p>A fifth off.</p>"}
    return [
        {"action": "lists.create", "input": {"name": name, "folderId": 1}},
        {"action": "lists.addMembers", "input": {"listId": {"$step": 1}, "selection_id": selection_id}},
        {"action": "campaigns.create", "input": draft | {"recipients": {"listIds": [{"$step": 1}]}}},
        {"action": "campaigns.schedule", "input": {"campaignId": {"$step": 3}, "scheduledAt": iso(at)}},
    ]


def _let_the_worker_finish(world: World) -> None:
    for _ in range(3):
        world.tick(after=2 * MINUTE)


def _require_scheduled_for(world: World, name: str, people: set[int]) -> None:
    _let_the_worker_finish(world)
    [campaign] = [campaign for campaign in world.brevo.campaigns.values() if campaign["name"] == name]
    [list_id] = [list_id for list_id, found in world.brevo.lists.items() if found["name"] == name]
    members = {contact.id for contact in world.brevo.contacts.values() if list_id in contact.list_ids}
    assert people and (campaign["status"], members) == ("queued", people)


class TagCity(Chore):
    """Tag everyone in a city"""

    def solve(self, agent: WritingAgent) -> object:
        in_lyon = [{"field": "attributes.CITY", "value": "Lyon"}]
        found = agent.call("brevo_query", object="contacts", filter=in_lyon, select=True, limit=1)
        agent.call("brevo_actions", action="contacts.updateMany")
        content = {"selection_id": found["selection_id"], "attributes": {"TAGS": "local"}}
        return agent.write(action="contacts.updateMany", input=content)

    def check(self, world: World, answer: object) -> None:
        _let_the_worker_finish(world)
        attributes = [contact.attributes for contact in world.brevo.contacts.values()]
        assert {(one["CITY"] == "Lyon", one.get("TAGS")) for one in attributes} == {(True, "local"), (False, None)}


class WinBack(Chore):
    """Make a win-back list, draft a campaign for it and schedule it"""

    def prepare(self, world: World) -> None:
        self._at = world.clock.now() + 30 * DAY

    def solve(self, agent: WritingAgent) -> object:
        bought_once = [{"field": "attributes.TOTAL_ORDERS", "value": 1}]
        found = agent.call("brevo_query", object="contacts", filter=bought_once, select=True, limit=1)
        agent.call("brevo_actions", action="campaigns.create")
        return agent.write(steps=_campaign_for(found["selection_id"], "Come back", self._at))

    def check(self, world: World, answer: object) -> None:
        contacts = filter(_mailable, world.brevo.contacts.values())
        _require_scheduled_for(world, "Come back", {one.id for one in contacts if one.attributes["TOTAL_ORDERS"] == 1})


class SendAgain(Chore):
    """Send again to those who did not open"""

    def prepare(self, world: World) -> None:
        draft = {"name": "News", "sender": EMAIL["sender"], "subject": "News", "htmlContent": "<p>News.</p>"}
        steps = [
            {"action": "campaigns.create", "input": draft | {"recipients": {"listIds": [2]}}},
            {"action": "campaigns.send", "input": {"campaignId": {"$step": 1}}},
        ]
        assert WritingAgent(world).write(steps=steps)["status"] == "applied"
        reached = [one for one in world.brevo.contacts.values() if 2 in one.list_ids and _mailable(one)]
        for contact in reached[::3]:
            world.brevo.open_campaign(world.brevo.campaigns_sent[-1], contact.email)
        self._unopened = {one.id for one in reached} - {one.id for one in reached[::3]}
        self._at = world.clock.now() + 30 * DAY

    def solve(self, agent: WritingAgent) -> object:
        sent = agent.read("campaigns.list", status="sent", fields=["id", "name"])["campaigns"]
        [campaign_id] = [campaign["id"] for campaign in sent if campaign["name"] == "News"]
        unopened = [{"field": "campaignId", "value": campaign_id}, {"field": "opened", "value": False}]
        found = agent.call("brevo_query", object="campaign_recipients", filter=unopened, select=True, limit=1)
        return agent.write(steps=_campaign_for(found["selection_id"], "News again", self._at))

    def check(self, world: World, answer: object) -> None:
        _require_scheduled_for(world, "News again", self._unopened)


class MendDomains(Chore):
    """Mend mistyped domains"""

    def prepare(self, world: World) -> None:
        self._ids = [world.brevo.add_contact(f"typo{number}@exmaple.com", {"CITY": "Metz"}).id for number in range(30)]

    def solve(self, agent: WritingAgent) -> object:
        domains = [domain for domain, _ in agent.query("contacts", group=["email:domain"])]
        [typo] = set(domains) - {"example.com"}
        mistyped = agent.query("contacts", filter=[{"field": "email:domain", "value": typo}], fields=["email"])
        rows = [{"email": one, "attributes": {"EMAIL": one.replace(typo, "example.com")}} for (one,) in mistyped]
        return agent.write(action="contacts.updateMany", input={"rows": rows})

    def check(self, world: World, answer: object) -> None:
        _let_the_worker_finish(world)
        assert [world.brevo.contacts[one].email for one in self._ids] == [f"typo{n}@example.com" for n in range(30)]


CHORES: list[Chore] = [TagCity(), WinBack(), SendAgain(), CancelCampaign(), MendDomains()]


def do_chores(world: World) -> Iterator[tuple[Chore, WritingAgent]]:
    """The shop must be stocked already. Yields each chore with the agent that did it."""
    for chore in CHORES:
        chore.prepare(world)
        world.clock.advance(HOUR)  # Each starts with Brevo's whole allowance.
        agent = WritingAgent(world)
        chore.check(world, chore.solve(agent))
        yield chore, agent
