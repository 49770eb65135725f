"""Several writes under one decision."""

import httpx
import pytest

from syncward.core.clock import DAY
from syncward.records.proposal import Input
from syncward.records.selections import store_selection
from tests.support.chains import (
    DRAFT,
    LATER,
    PEOPLE,
    WIN_BACK,
    add_people,
    approved_chain,
    made_by,
    proposed_chain,
    step,
)
from tests.support.pages import page_of
from tests.support.stored import everything_stored
from tests.support.world import EMAIL, crashing

NEW_LIST = 4


@pytest.fixture
def world(world):
    add_people(world)
    return world


def statuses(world, proposal_id):
    return [one["status"] for one in world.proposal(proposal_id)["steps"]]


def last_code(world, proposal_id):
    return world.proposal(proposal_id)["history"][-1]["code"]


def test_one_decision_makes_a_list_fills_it_and_schedules_a_campaign_for_it(each_world):
    world = each_world
    add_people(world)
    proposal_id = approved_chain(world)
    assert not world.writes
    [applied] = world.call("brevo_apply")["applied"]
    responses = [one["response"] for one in applied["response"]["steps"]]
    assert (responses[0], responses[1]["added"], responses[2]) == ({"id": NEW_LIST}, 10, {"id": 1})
    campaign = world.brevo.campaigns[1]
    assert (campaign["status"], campaign["recipients"]["lists"], len(world.writes)) == ("queued", [NEW_LIST], 4)
    assert [one.get("id") for one in world.proposal(proposal_id)["steps"]] == [NEW_LIST, None, 1, None]


def test_a_selection_is_counted_in_the_audience_and_may_fill_an_attribute_that_the_chain_adds(world):
    services = world.services()
    selection = store_selection(services.table, services.digests, "brevo", "agent", "12345", "The first five").key
    steps = [
        WIN_BACK[0],
        step("lists.addMembers", listId=made_by(1), selection_id=selection),
        *WIN_BACK[2:],
        step("attributes.create", attributeName="WOOED", type="text"),
        step("contacts.updateMany", selection_id=selection, attributes={"WOOED": "March"}),
    ]
    proposal_id = proposed_chain(world, steps)
    shown = page_of(world, proposal_id)
    assert "Drawn from Lapsed (5)" in shown and "WOOED (empty) March" in shown and "will fail" not in shown
    assert "Read the warning in step 2." in shown
    world.decide(proposal_id)
    world.call("brevo_apply")
    world.tick()
    assert statuses(world, proposal_id) == ["done"] * 6
    wooed = [one for one in world.brevo.contacts.values() if one.attributes.get("WOOED") and one.list_ids == {NEW_LIST}]
    assert (len(wooed), world.brevo.campaigns[1]["status"]) == (5, "queued")


def test_the_page_shows_each_step_by_name_with_the_highest_risk(world):
    shown = page_of(world, proposed_chain(world))
    assert shown.startswith("Needs a decision High risk Send the campaign \u201cWin back\u201d on 1 Mar 2030")
    assert "Step 2 of 4 Medium risk Add 10 contacts to the list \u201cLapsed\u201d" in shown
    assert "Up to 10 contacts" in shown and "Drawn from Lapsed (10)" in shown
    assert "Limit It fails if the audience is over 11" in shown
    assert "will fail" not in shown and "9000000" not in shown and not world.writes


def test_a_chain_is_approved_only_on_its_own_page_and_only_with_all_that_it_binds(world):
    proposal_id = proposed_chain(world)
    link = world.link(proposal_id)
    form = world.form(link) | {"confirm": "yes", "decision": "approve"}
    from_inbox = world.browser.post("/approvals", data=form | {"proposal": f"{proposal_id}:{form['digest']}"})
    assert "only on its own page" in from_inbox.text
    assert world.browser.post(link, data=form | {"content": ""}).status_code == 400
    assert world.browser.post(link, data=form | {"content": "ab"}).status_code == 409
    assert world.proposal(proposal_id)["status"] == "pending"


def test_a_send_whose_content_cannot_be_read_leaves_no_approve_button(world):
    proposal_id = proposed_chain(world, [WIN_BACK[0], step("campaigns.send", campaignId=9)])
    assert 'value="approve"' not in world.browser.get(world.link(proposal_id)).text


@pytest.mark.parametrize(("allowed", "status"), [(1, "pending"), (2, "approved")])
def test_policy_approves_a_chain_only_if_it_approves_every_step(world, allowed, status):
    world.config["connections"]["brevo"]["auto_approve"] = ["lists.create", "lists.addMembers"][:allowed]
    assert world.call("brevo_propose", steps=WIN_BACK[:2])["status"] == status


@pytest.mark.parametrize(
    ("steps", "named"),
    [
        ([step("lists.delete", listId=made_by(1))], "must name an earlier step"),
        ([WIN_BACK[0], step("lists.delete", listId=made_by(True))], "must name an earlier step"),
        ([WIN_BACK[0], step("campaigns.send", campaignId=made_by(1))], "Step 2: input.campaignId: the id from step 1"),
        ([*WIN_BACK[:2], step("lists.delete", listId=made_by(2))], "creates no id"),
        ([WIN_BACK[0], step("lists.create", name="No folder")], "Step 2: input.folderId: is required"),
        ([step("lists.get", listId=2)], "Step 1: action: lists.get is a read"),
        ([step("privacy.erase", email=PEOPLE[0])], "by itself"),
        ([step("campaigns.cancel", campaignId=1)], "by itself"),
        (WIN_BACK[:1] * 21, "at most 20"),
    ],
)
def test_a_chain_that_cannot_work_is_refused_with_its_step(world, steps, named):
    assert named in world.refusal("brevo_propose", steps=steps).message


def test_steps_stand_in_place_of_an_action(world):
    assert "not both" in world.refusal("brevo_propose", steps=WIN_BACK, **WIN_BACK[0]).message
    assert "action: is required" in world.refusal("brevo_propose").message


def test_a_failure_stops_the_rest_and_says_what_was_done(world):
    proposal_id = approved_chain(world)
    world.brevo.senders.clear()
    result = world.call("brevo_apply")
    assert result["stopped"]["message"].startswith("Steps 1 to 2 of 4 were carried out, and are not undone. Step 3:")
    assert [one["step"] for one in result["partial_response"]["steps"]] == [1, 2]
    assert (result["applied"], result["steps"][0]["id"]) == ([], NEW_LIST)
    assert statuses(world, proposal_id) == ["done", "done", "failed", "not_done"]
    assert "Step 2 of 4 Done" in page_of(world, proposal_id)


@pytest.mark.parametrize("write", [2, 4])
def test_after_a_crash_the_worker_goes_on_and_repeats_no_finished_step(world, write):
    proposal_id = approved_chain(world)
    world.crash_at_write(write)
    crashing(world.call, "brevo_apply")
    world.tick(after=120)
    assert world.proposal(proposal_id)["status"] == "applied"
    assert (len(world.brevo.lists), [one["status"] for one in world.brevo.campaigns.values()]) == (3, ["queued"])


@pytest.mark.parametrize(
    ("arrived", "verdict", "expected"),
    [(False, "send_again", ["done"] * 4), (True, "was_sent", ["done", "done", "done", "failed"])],
)
def test_a_person_settles_one_step_and_not_the_whole_chain(world, arrived, verdict, expected):
    proposal_id = approved_chain(world)
    world.crash_at_write(3, after=arrived)
    crashing(world.call, "brevo_apply")
    world.tick(after=120)
    assert "Did step 3 go out?" in page_of(world, proposal_id)
    world.decide(proposal_id, verdict)
    world.work()
    assert (statuses(world, proposal_id), len(world.brevo.campaigns)) == (expected, 1)
    assert not arrived or last_code(world, proposal_id) == "created_id_unknown"


def test_each_email_has_a_key_of_its_own_that_is_kept_for_its_repeat(world):
    approved_chain(world, [step("email.send", **EMAIL), step("email.send", **EMAIL)])

    def lose_the_reply():
        raise httpx.ReadTimeout("The reply was lost")

    world.at_write(2, lose_the_reply)
    assert world.call("brevo_apply")["applied"] and len(world.brevo.emails) == 2


@pytest.mark.parametrize(
    "change",
    [
        {"subject": "Other"},
        {"htmlContent": "Other"},
        {"footer": "Other"},
        {"sender": {"email": "shop@shop.example", "name": "Other"}},
        {"recipients": {"lists": [2]}},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_campaign_that_the_chain_made_is_not_sent_if_someone_edits_it(world, change):
    proposal_id = approved_chain(world)
    world.at_write(3, lambda: world.brevo.campaigns[1].update(change))
    world.call("brevo_apply")
    assert (last_code(world, proposal_id), world.brevo.campaigns[1]["status"]) == ("content_changed", "draft")


def test_what_brevo_fills_in_by_itself_is_no_change(world):
    approved_chain(world)
    defaults = {"header": "[DEFAULT_HEADER]", "replyTo": "shop@shop.example", "abTesting": False}
    world.at_write(3, lambda: world.brevo.campaigns[1].update(defaults))
    assert world.call("brevo_apply")["applied"]


@pytest.mark.parametrize(("strangers", "status"), [(1, "queued"), (2, "draft")])
def test_the_audience_may_grow_by_a_tenth_and_no_more(world, strangers, status):
    proposal_id = approved_chain(world)
    world.at_write(3, lambda: [world.brevo.add_contact(f"s{n}@example.com", {}, [NEW_LIST]) for n in range(strangers)])
    world.call("brevo_apply")
    assert world.brevo.campaigns[1]["status"] == status
    assert status == "queued" or last_code(world, proposal_id) == "audience_grew"


def test_later_steps_are_shown_and_bound_as_the_earlier_ones_leave_things(world):
    steps = [
        step("templates.create", templateName="Hello", sender=EMAIL["sender"], subject="A", htmlContent="<p>First</p>"),
        step("templates.update", templateId=made_by(1), htmlContent="<p>Second</p>", isActive=True),
        step("email.send", to=EMAIL["to"], templateId=made_by(1)),
        step("campaigns.create", name="Hello", sender=EMAIL["sender"], subject="B", templateId=made_by(1)),
        step("campaigns.update", campaignId=made_by(4), subject="Edited", recipients={"listIds": [3]}),
        step("attributes.create", attributeName="SHOE", type="float"),
        step("contacts.update", identifier=PEOPLE[0], attributes={"SHOE": 40}, listIds=[3]),
        step("campaigns.send", campaignId=made_by(4)),
        step("companies.create", name="Acme"),
        step("companies.update", id=made_by(9), name="Ace"),
    ]
    proposal_id = proposed_chain(world, steps)
    shown = page_of(world, proposal_id)
    send = shown.partition("Step 8 of 10")[2]
    assert "Up to 1 contact" in send and "Subject Edited" in send and "Second" in send
    assert "will fail" not in shown and "9000000" not in shown
    world.decide(proposal_id)
    assert world.call("brevo_apply", proposal_id=proposal_id)["status"] == "applied"
    assert world.brevo.campaigns_sent == [1]


def test_a_created_id_is_erased_with_the_input(world):
    proposal_id = approved_chain(world, [step("companies.create", name="Acme")])
    world.call("brevo_apply")
    [company_id] = world.brevo.companies
    assert world.table.get(Input, proposal_id).created == {1: company_id}
    world.tick(after=31 * DAY)
    assert company_id not in str(everything_stored(world.platform))


def test_an_erased_person_is_taken_out_of_a_step_and_the_approval_holds(world):
    world.approved("privacy.erase", {"email": PEOPLE[0]})
    proposal_id = approved_chain(world)
    world.call("brevo_apply")
    assert statuses(world, proposal_id) == ["done"] * 4
    assert world.proposal(proposal_id)["input"]["steps"][1]["input"] == {"listId": made_by(1), "emails": PEOPLE[1:]}
    assert PEOPLE[0] not in str(everything_stored(world.platform))


def test_a_chain_with_a_step_for_an_erased_person_alone_is_cancelled(world):
    world.approved("privacy.erase", {"email": PEOPLE[0]})
    proposal_id = approved_chain(world, [WIN_BACK[0], step("contacts.update", identifier=1, listIds=[made_by(1)])])
    world.call("brevo_apply")
    assert (world.proposal(proposal_id)["status"], world.table.get(Input, proposal_id)) == ("cancelled", None)


def test_cancelling_a_campaign_reaches_a_chain_that_made_it_and_has_yet_to_send_it(world):
    steps = [
        step("campaigns.create", **DRAFT, recipients={"listIds": [2]}),
        step("campaigns.schedule", campaignId=made_by(1), scheduledAt=LATER),
    ]
    proposal_id = approved_chain(world, steps)
    world.brevo.fail("PUT", "/emailCampaigns", status=401)
    assert world.call("brevo_apply")["stopped"]["status"] == "approved"
    world.approved("campaigns.cancel", {"campaignId": 1})
    world.call("brevo_apply")
    assert world.brevo.campaigns[1]["status"] == "draft"
    assert world.proposal(proposal_id)["next"].endswith("was carried out, and is not undone. The rest was cancelled.")
