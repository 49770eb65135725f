"""Those who use Syncward: agents, approvers, and customers who unsubscribe. Each act is a process that may die."""

import re
from dataclasses import replace

from syncward.proposals.decisions import Decision, decide, shown_digest
from syncward.proposals.links import approver_with
from syncward.records.proposal import NEEDS_A_PERSON, Input
from tests.simulation.checks import require


def plan_and_apply(sim):
    first_version = len(sim.shop.versions) - 1
    if plan := sim.call("syncs_dryRun", sync="customers"):
        sim.plans[plan["plan_id"]] = {row["City"] for rows in sim.shop.versions[first_version:] for row in rows}
        for _ in range(sim.chance.randint(1, 3)):  # Impatient agents, and their colleagues.
            sim.start("apply", lambda: _apply(sim, plan["plan_id"]), after=sim.chance.choice((0, 0.2, 30, 120)))


def _apply(sim, plan_id):
    result = sim.call("syncs_apply", plan_id=plan_id)
    if result and result["status"] != "applying":
        require(sim.plan_results.setdefault(plan_id, result) == result, "a repeated apply returns the first result")


def ask_for_a_run(sim):
    sim.call("syncs_run", sync="customers")


def propose(sim):
    marker = f"msg-{len(sim.proposed)}"
    action, content = sim.chance.choice(
        (
            ("sms.send", {"sender": "Shop", "recipient": "+33639980001", "content": marker}),
            (
                "email.send",
                {
                    "sender": {"email": "shop@shop.example"},
                    "to": [{"email": "a@example.com"}],
                    "subject": marker,
                    "textContent": "Hello",
                },
            ),
            ("contacts.upsert", {"email": "a@example.com", "attributes": {"LASTNAME": marker}}),
        )
    )
    sim.proposed[marker] = content
    depends_on = sim.proposal_ids[-1:] if sim.chance.random() < 0.3 else []

    def attempt():
        if result := sim.call(
            "brevo_propose", action=action, input=content, idempotency_key=marker, depends_on=depends_on
        ):
            sim.proposal_ids.append(result["proposal_id"])

    attempt()
    if sim.chance.random() < 0.3:  # As if the reply had been lost.
        sim.start("propose again", attempt, after=sim.chance.uniform(0, 100))


def apply_writes(sim):
    for _ in range(sim.chance.randint(1, 2)):
        sim.start("apply writes", lambda: sim.call("brevo_apply"), after=sim.chance.uniform(0, 0.2))


def cancel(sim):
    if sim.proposal_ids:
        sim.call("proposals_cancel", proposal_id=sim.chance.choice(sim.proposal_ids))


def tamper(sim):
    """Someone with access to the table edits an input that is already approved."""
    rows = sim.store.rows.get("input", {})
    for proposal in sim.checks.all_stored("proposal"):
        if proposal["status"] == "approved" and (row := rows.get(proposal["key"])):
            rows[row.key] = replace(row, body=row.body.replace("a@example", "b@example").replace("0001", "0002"))
            return


def review(sim, lenient=False):
    """An approver acts only on mail, and settles an unknown write by looking in Brevo."""
    services, tokens = sim.services(), re.findall(r"token=(\w+)", "".join(sim.mailer.texts))
    waiting = [
        proposal["key"] for proposal in sim.checks.all_stored("proposal") if proposal["status"] in NEEDS_A_PERSON
    ]
    if not (waiting and tokens and (approver := approver_with(services.proposals, services.config, tokens[-1]))):
        return
    for proposal_id in sim.chance.sample(waiting, len(waiting) if lenient else sim.chance.randint(1, len(waiting))):
        proposal, stored = services.proposals.get(proposal_id), services.table.get(Input, proposal_id)
        marker = next(iter(re.findall(r"msg-\d+", str(stored.input))), None)
        if proposal.status == "unknown":
            verdict = "was_sent" if marker in sim.sent_markers() else sim.chance.choice(("send_again", "give_up"))
        else:
            verdict = "approve" if lenient or not marker or sim.chance.random() < 0.75 else "reject"
        if verdict == "approve":
            sim.approved.add(marker)
        decide(
            services.proposals,
            services.config,
            proposal_id,
            Decision(approver, verdict, shown_digest(services.proposals, proposal, stored)),
        )
    if not lenient:
        apply_writes(sim)


def unsubscribe(sim):
    """Not in the instant between a look at a contact and its change: Brevo has no conditional write."""
    watched = {process.looking_at for process in sim.processes if process and not process.crashed}
    contacts = [c for c in sim.brevo.contacts.values() if "FIRSTNAME" in c.attributes and c.id not in watched]
    if contacts:
        contact = sim.chance.choice(contacts)
        sim.brevo.unsubscribe(contact.email)
        sim.opted_out.add(contact.attributes["FIRSTNAME"])
        sim.opted_out_ids.add(contact.id)


def edit_the_shop(sim):
    sim.shop.edit()
    if sim.chance.random() < 0.7:
        sim.start(
            "agent", lambda: sim.chance.choice((ask_for_a_run, plan_and_apply))(sim), after=sim.chance.uniform(0, 3)
        )


ACTS = {
    edit_the_shop: 7,
    plan_and_apply: 1,
    ask_for_a_run: 1,
    propose: 5,
    review: 6,
    apply_writes: 2,
    cancel: 0.5,
    tamper: 0.7,
    unsubscribe: 1.5,
}
