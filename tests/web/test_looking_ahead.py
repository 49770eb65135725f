"""The page warns of a write that will fail, before anyone approves it."""

import pytest

from tests.support.chains import DRAFT, WIN_BACK, add_people, approved_chain
from tests.support.pages import page_of

MIRA, NOOR = "mira@example.com", "noor@example.com"


@pytest.fixture
def world(world):
    world.brevo.add_contact(MIRA, {"SMS": "33639980001"})
    world.brevo.add_contact(NOOR)
    return world


@pytest.mark.parametrize(
    ("action", "content", "warning"),
    [
        ("contacts.update", {"identifier": NOOR, "attributes": {"EMAIL": MIRA}}, "That address belongs to another"),
        ("contacts.upsert", {"email": NOOR, "attributes": {"SMS": "+33639980001"}}, "That number belongs to another"),
        ("contacts.upsert", {"email": NOOR, "listIds": [9]}, "Brevo has no list 9 now"),
        ("lists.create", {"name": "New", "folderId": 9}, "Brevo has no folder 9 now"),
        ("lists.update", {"listId": 9, "name": "New"}, "Brevo has no list 9 now"),
        ("templates.update", {"templateId": 9, "subject": "New"}, "Brevo has no template 9 now"),
        ("campaigns.create", DRAFT | {"recipients": {"listIds": [9]}}, "Brevo has no list 9 now"),
        ("campaigns.create", DRAFT | {"sender": {"email": MIRA}}, "not one of the account's active senders"),
        ("attributes.create", {"attributeName": "CITY", "type": "date"}, "another attribute of that name"),
    ],
)
def test_what_the_page_warns_of_does_fail(world, action, content, warning):
    proposal_id = world.propose(action, content)
    assert warning in page_of(world, proposal_id)
    world.decide(proposal_id)
    assert world.call("brevo_apply")["stopped"]["status"] == "failed"


def test_a_contacts_own_number_is_not_taken(world):
    assert "will fail" not in page_of(
        world, world.propose(content={"email": MIRA, "attributes": {"SMS": "33639980001"}})
    )


def test_deleting_a_list_warns_of_the_sync_that_fills_it_and_the_campaign_that_goes_to_it(world):
    add_people(world)
    approved_chain(world, WIN_BACK)
    world.call("brevo_apply")
    assert "The sync customers fills this list" in page_of(world, world.propose("lists.delete", {"listId": 2}))
    other = page_of(world, world.propose("lists.delete", {"listId": 4}))
    assert "The scheduled campaign \u201cWin back\u201d goes to this list" in other and "fills" not in other


def test_a_change_to_a_scheduled_campaigns_list_or_time_says_what_it_changes(world):
    add_people(world)
    approved_chain(world, WIN_BACK)
    world.call("brevo_apply")
    leaving = world.propose("lists.removeMembers", {"listId": 4, "emails": [MIRA]})
    assert "The scheduled campaign \u201cWin back\u201d goes to this list" in page_of(world, leaving)
    moving = world.propose("campaigns.schedule", {"campaignId": 1, "scheduledAt": "2031-03-01T18:00:00Z"})
    assert "Instead of" in page_of(world, moving)
