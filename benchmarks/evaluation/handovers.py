"""Work that someone else began. The agent starts with no ids, and has only the records to go on."""

from benchmarks.evaluation.questions import Task
from benchmarks.evaluation.shop import Agent
from syncward.sandbox.brevo import BrevoSimulator
from tests.support.world import EMAIL, World, crashing, customer, customers


class WhyHeld(Task):
    """Why is the sync held?"""

    kind = "handover"
    script = 'f = syncs_status(sync="customers")["failures"][0]\n[f["at"], f["field"], f["reason"]]'

    def prepare(self, world: World) -> None:
        world.export([*customers(40), customer(41, Email="person41.example.com"), *customers(9, start=42)])
        world.run()

    def truth(self, brevo: BrevoSimulator) -> object:
        [missing] = [number for number in range(1, 51) if not brevo.contact(f"person{number}@example.com")]
        return [f"line {missing + 1}", "email", "invalid_email"]

    def plain(self, agent: Agent) -> object:
        [failure] = agent.call("syncs_status", sync="customers")["failures"]
        return [failure["at"], failure["field"], failure["reason"]]


class FinishPlan(Task):
    """Finish the plan of an agent that died while applying it"""

    kind = "handover"

    def prepare(self, world: World) -> None:
        world.sync["batch_size"] = 100
        world.export(customers(300))
        plan_id = world.plan()["plan_id"]
        world.crash_at_write(2)
        crashing(world.call, "syncs_apply", plan_id=plan_id)

    def truth(self, brevo: BrevoSimulator) -> object:
        return "applied" if all(brevo.contact(f"person{n}@example.com") for n in range(1, 301)) else "records are lost"

    def plain(self, agent: Agent) -> object:
        step = agent.call("syncs_status", sync="customers")["next"]
        [plan_id] = [word.rstrip(".") for word in step.split() if word.startswith("plan_") and word != "plan_id"]
        return agent.call("syncs_apply", plan_id=plan_id)["status"]


class FinishSends(Task):
    """Send what was approved for an agent that has gone"""

    kind = "handover"

    def prepare(self, world: World) -> None:
        proposals = [world.approved("email.send", EMAIL | {"subject": f"Parcel {n}"}) for n in range(3)]
        world.call("brevo_apply", proposal_id=proposals[0])

    def truth(self, brevo: BrevoSimulator) -> object:
        subjects = [write.body["subject"] for write in brevo.writes if write.path == "/smtp/email"]
        return 2 if subjects == ["Parcel 0", "Parcel 1", "Parcel 2"] else "not sent once each, in order"

    def plain(self, agent: Agent) -> object:
        assert agent.call("proposals_list", status="approved")["proposals"]
        return len(agent.call("brevo_apply")["applied"])


HANDOVERS = [WhyHeld(), FinishPlan(), FinishSends()]
