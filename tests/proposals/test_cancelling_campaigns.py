"""Stopping a campaign, whatever else is queued."""

import pytest

from syncward.core.clock import DAY, iso
from tests.support.chains import DRAFT, approved_chain, step
from tests.support.pages import page_of
from tests.support.world import crashing


@pytest.fixture
def world(world):
    approved_chain(world, [step("campaigns.create", **DRAFT, recipients={"listIds": [2]})] * 2)
    world.call("brevo_apply")
    return world


def schedule(world):
    return world.approved("campaigns.schedule", {"campaignId": 1, "scheduledAt": iso(world.clock.now() + DAY)})


def test_it_waits_behind_neither_a_write_nor_another_cancellation(world):
    schedule(world)
    world.call("brevo_apply")
    world.propose()
    world.propose("campaigns.cancel", {"campaignId": 2})
    cancel = world.approved("campaigns.cancel", {"campaignId": 1})
    assert len(world.call("proposals_list", status="open", connection="brevo")["proposals"]) == 3
    assert world.call("brevo_apply", proposal_id=cancel)["status"] == "applied"
    world.brevo.run_jobs(world.clock.now() + 2 * DAY)
    assert (world.brevo.campaigns[1]["status"], world.brevo.campaigns_sent) == ("suspended", [])


def test_it_overtakes_and_cancels_the_open_sends_of_its_own_campaign_only(world):
    ours = [world.approved("campaigns.send", {"campaignId": 1}), schedule(world)]
    world.approved("campaigns.send", {"campaignId": 2})
    cancel = world.propose("campaigns.cancel", {"campaignId": 1})
    assert "Also cancelled 2 open proposals" in page_of(world, cancel)
    world.decide(cancel)
    response = world.call("brevo_apply")["applied"][0]["response"]
    assert (response, world.brevo.campaigns_sent) == ({"campaign": "draft", "proposals_cancelled": ours}, [2])


def test_a_send_in_doubt_is_not_tried_again_after_it(world):
    send = world.approved("campaigns.send", {"campaignId": 1})
    world.crash_at_write(1, after=False)
    crashing(world.call, "brevo_apply")
    cancel = world.approved("campaigns.cancel", {"campaignId": 1})
    [applied] = world.call("brevo_apply", proposal_id=cancel)["applied"]
    world.tick(after=120)
    assert applied["response"]["proposals_already_under_way"] == [send]
    assert (world.proposal(send)["status"], world.brevo.campaigns_sent) == ("unknown", [])


def test_a_campaign_that_has_gone_out_is_not_called_cancelled(world):
    world.brevo.campaigns[1]["status"] = "sent"
    cancel = world.propose("campaigns.cancel", {"campaignId": 1})
    assert "already gone out, so this will fail" in page_of(world, cancel)
    assert world.call("brevo_apply")["stopped"]["reason"] == "pending"
    world.decide(cancel)
    assert world.call("brevo_apply")["stopped"]["status"] == "failed"


def test_a_scheduled_campaign_cannot_be_edited(world):
    schedule(world)
    world.approved("campaigns.update", {"campaignId": 1, "subject": "Other"})
    assert world.call("brevo_apply")["stopped"]["status"] == "failed"
    assert world.brevo.campaigns[1]["subject"] == DRAFT["subject"]
