"""Agents who propose single writes and erasures, and someone who tampers with what they proposed."""

from tests.simulation import internals


def propose(sim):
    notes = sim.observer.proposals
    marker = f"msg-{len(notes.inputs)}"
    inputs = {
        "sms.send": {"sender": "Shop", "recipient": "+33639980001", "content": marker},
        "email.send": {
            "sender": {"email": "shop@shop.example"},
            "to": [{"email": "a@example.com"}],
            "subject": marker,
            "textContent": "Hello",
        },
        "contacts.upsert": {"email": "a@example.com", "attributes": {"LASTNAME": marker}},
    }
    action = sim.chance.choice(list(inputs))
    notes.inputs[marker] = inputs[action]
    depends_on = _writes(sim)[-1:] if sim.chance.random() < 0.3 else []

    def attempt():
        sim.call("brevo_propose", action=action, input=inputs[action], idempotency_key=marker, depends_on=depends_on)

    attempt()
    if sim.chance.random() < 0.3:  # As if the reply had been lost.
        sim.start("propose again", attempt, after=sim.chance.uniform(0, 100))


def erase(sim, sync):
    address = sim.chance.choice(sync.rows()).email
    sim.call("brevo_propose", action="privacy.erase", input={"email": address})
    sim.call_approver()


def apply_writes(sim):
    for _ in range(sim.chance.randint(1, 2)):
        sim.start("apply writes", lambda: sim.call("brevo_apply"), after=sim.chance.uniform(0, 0.2))


def cancel(sim):
    if writes := _writes(sim):
        sim.call("proposals_cancel", proposal_id=sim.chance.choice(writes))


def tamper(sim):
    """Someone with access to the table edits an input that is already approved."""
    stored = sim.observer.proposals.stored
    approved = [proposal_id for proposal_id in _writes(sim) if stored[proposal_id].status == "approved"]
    if approved:
        internals.edit_input(sim.store, approved[0], _to_another_recipient)


def _to_another_recipient(text):
    return text.replace("a@example", "b@example").replace("+33639980001", "+33639980002")


def _writes(sim):
    return [proposal.id for proposal in sim.observer.proposals.stored.values() if proposal.target == "brevo"]
