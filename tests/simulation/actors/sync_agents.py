"""Agents who run, plan, pause and resync. Each act is a process that may die."""

from functools import partial

# Impatient agents, their colleagues, and one who comes back after the plan has expired.
APPLY_DELAYS = (0, 0, 0.2, 0.2, 30, 120, 4000)
ASKED_BY_RUNS = ("remove", "blocklist", "readdress")


def ask_for_a_run(sim, sync, retry=False):
    asked_at = sim.loop.time
    if sim.call("syncs_run", sync=sync.name, retry=retry):
        sim.observer.runs.note_request(sync, asked_at)


def plan_and_apply(sim, sync):
    first_versions = {export: len(export.versions) - 1 for export in sync.exports}
    plan = sim.call("syncs_dryRun", sync=sync.name)
    if not plan:
        return
    towns = {row.town for export, first in first_versions.items() for rows in export.versions[first:] for row in rows}
    sim.observer.plans.note_plan(plan["plan_id"], sync, towns)
    if sim.chance.random() < 0.3:
        sim.shop.edit(sync)
    for _ in range(sim.chance.randint(1, 3)):
        sim.start("apply", partial(_apply, sim, plan["plan_id"]), after=sim.chance.choice(APPLY_DELAYS))


def _apply(sim, plan_id):
    result = sim.call("syncs_apply", plan_id=plan_id)
    if result and result["status"] != "applying":
        sim.observer.plans.note_result(plan_id, result)


def run_or_plan(sim, sync):
    act = sim.chance.choice((ask_for_a_run, plan_and_apply))
    sim.start(act.__name__, partial(act, sim, sync), after=sim.chance.uniform(0, 2))


def pause(sim, sync):
    sim.start("resume", partial(resume, sim, sync), after=sim.chance.uniform(10, 100))
    if proposal := sim.call("syncs_propose", sync=sync.name, action="pause"):
        sim.call("syncs_apply", proposal_id=proposal["proposal_id"])


def resume(sim, sync):
    sim.call("syncs_propose", sync=sync.name, action="resume")
    sim.call_approver()


def resync(sim, sync):
    sim.call("syncs_propose", sync=sync.name, action="resync")
    sim.call_approver()


def allow_again(sim, sync):
    observer = sim.observer
    kept_out = observer.consent.ever_withdrawn | observer.people.deleted.keys()
    if addresses := [row.email for row in sync.rows() if row.person in kept_out and row.consent == "yes"]:
        sim.call("syncs_propose", sync=sync.name, action="allow_again", input={"email": sim.chance.choice(addresses)})
        sim.call_approver()


def apply_approved(sim):
    for proposal in list(sim.observer.proposals.stored.values()):
        if proposal.target in sim.syncs and proposal.status == "approved" and proposal.action not in ASKED_BY_RUNS:
            sim.call("syncs_apply", proposal_id=proposal.id)
