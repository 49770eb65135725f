"""The demo's story, for any stack that can be reached over HTTP: moto's handlers, or the emulator."""

from syncward.cli.demo.cast import Approver

WELCOME = {
    "sender": {"email": "shop@shop.example"},
    "to": [{"email": "new.neighbour@example.org"}],
    "subject": "Welcome",
    "htmlContent": "<p>Our shop is round the corner.</p>",
}


def plan_and_apply_twice(stack, agent):
    brevo = stack.brevo
    writes, contacts = len(brevo.writes), len(brevo.contacts)
    plan = agent.call("syncs_dryRun", sync="customers")
    assert plan["counts"]["insert"] > 20 and len(brevo.writes) == writes

    applied = agent.call("syncs_apply", plan_id=plan["plan_id"])
    assert applied["status"] == "applied"
    assert len(brevo.contacts) - contacts == applied["counts"]["insert"] == plan["counts"]["insert"]

    writes = len(brevo.writes)
    assert agent.call("syncs.apply", plan_id=plan["plan_id"]) == applied
    assert len(brevo.writes) == writes


def run_one_edit(stack, agent):
    writes = len(stack.brevo.writes)
    export = (stack.folder / "exports/customers.csv").read_bytes()
    stack.upload("customers.csv", export.replace(b",Lyon,", b",Marseille,", 1))
    agent.call("syncs_run", sync="customers")
    assert agent.wait_for_run("customers")["counts"]["update"] == 1
    assert [write.body for write in stack.brevo.writes[writes:]] == [{"attributes": {"CITY": "Marseille"}}]


def propose_approve_and_send_once(stack, agent, other_agent, meanwhile=lambda: None):
    brevo, approver = stack.brevo, Approver(stack.folder)
    sent = len(brevo.emails)
    proposal = agent.call("brevo_propose", action="email.send", input=WELCOME)
    proposal_id = proposal["proposal_id"]
    assert agent.call("brevo_apply")["stopped"]["proposal_id"] == proposal_id
    assert approver.approve(proposal["approval_url"]).status_code == 403
    link = stack.mailed_link(proposal_id)

    meanwhile()
    assert agent.call("proposals_get", proposal_id=proposal_id)["status"] == "pending"
    assert approver.approve(link).status_code == 200
    assert len(brevo.emails) == sent

    [found] = other_agent.call("proposals_list", status="approved")["proposals"]
    assert found["proposal_id"] == proposal_id
    assert [len(other_agent.call("brevo_apply", proposal_id=proposal_id)["applied"]) for _ in "12"] == [1, 0]
    assert len(brevo.emails) == sent + 1
    return link
