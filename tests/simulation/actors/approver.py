"""The person who decides. They act only on mail, and settle an unknown write by looking in Brevo."""

import re
from functools import partial

from tests.simulation import internals
from tests.simulation.actors import sync_agents, write_agents
from tests.simulation.checks.proposals import marker_in


def review(sim, is_thorough=False):
    stored = sim.observer.proposals.stored.values()
    waiting = [proposal for proposal in stored if proposal.status in ("pending", "unknown")]
    tokens = re.findall(r"token=(\w+)", "".join(sim.mailer.texts))
    if not (waiting and tokens):
        return
    services = sim.services()
    approver = internals.approver_of(services, tokens[-1])
    if not approver:  # The link has expired.
        internals.ask_for_a_fresh_link(services)
        return
    sim.chance.shuffle(waiting)
    if not is_thorough and sim.chance.random() < 0.5:
        del waiting[sim.chance.randint(1, len(waiting)) :]
    for proposal in waiting:
        page = internals.ApprovalPage(services, proposal.id)
        if page.input is not None:
            verdict = _verdict(sim, proposal, page, is_thorough)
            _take_note(sim, proposal, page, verdict)
            page.submit(approver, verdict)
    if not is_thorough and sim.chance.random() < 0.85:  # Otherwise the approvals wait, and may expire.
        write_agents.apply_writes(sim)
        sim.start("apply approved", partial(sync_agents.apply_approved, sim))


def _verdict(sim, proposal, page, is_thorough):
    if page.status == "unknown":
        was_sent = marker_in(page.input) in sim.observer.proposals.sent_markers()
        return "was_sent" if was_sent else sim.chance.choice(("send_again", "give_up"))
    if proposal.action in sync_agents.ASKED_BY_RUNS:  # Most of these are asked only once faults have stopped.
        return "reject" if sim.chance.random() < 0.35 else "approve"
    if is_thorough or proposal.action == "resume" or sim.chance.random() < 0.75:
        return "approve"
    return "reject"


def _take_note(sim, proposal, page, verdict):
    """Before the form is sent, since its reply may never come."""
    observer = sim.observer
    if proposal.action in sync_agents.ASKED_BY_RUNS:
        checks = observer.removals if proposal.action == "remove" else observer.guards
        checks.note_decision(proposal.id, "reject" if verdict in ("reject", "give_up") else "approve")
    elif verdict == "approve" and proposal.action == "allow_again":
        observer.consent.note_allowed_again(page.input["email"])
    elif verdict == "approve" and proposal.action == "privacy.erase":
        observer.people.note_erasure(proposal.id, page.input["email"])
    elif verdict == "approve":
        observer.proposals.approved.add(marker_in(page.input))
    elif verdict == "send_again":
        observer.proposals.sent_again.add(marker_in(page.input))
