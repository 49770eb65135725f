"""Chains of writes, and their pages as a person reads them."""

from tests.support.world import EMAIL

PEOPLE = [f"p{number}@example.com" for number in range(10)]
DRAFT = {"name": "Win back", "sender": EMAIL["sender"], "subject": "We miss you", "htmlContent": "<p>Come back</p>"}
LATER = "2030-03-01T18:00:00Z"


def step(action, **content):
    return {"action": action, "input": content}


def made_by(number):
    return {"$step": number}


WIN_BACK = [
    step("lists.create", name="Lapsed", folderId=1),
    step("lists.addMembers", listId=made_by(1), emails=PEOPLE),
    step("campaigns.create", **DRAFT, recipients={"listIds": [made_by(1)]}),
    step("campaigns.schedule", campaignId=made_by(3), scheduledAt=LATER),
]


def add_people(world):
    for address in PEOPLE:
        world.brevo.add_contact(address)


def proposed_chain(world, steps=WIN_BACK):
    return world.call("brevo_propose", steps=steps)["proposal_id"]


def approved_chain(world, steps=WIN_BACK):
    proposal_id = proposed_chain(world, steps)
    world.decide(proposal_id)
    return proposal_id
