"""What an earlier release stored opens, whole, in this one."""

import os
import re
from dataclasses import replace
from pathlib import Path

import pytest

from syncward.platform.store import Write
from syncward.records.table import FORMAT, Record
from syncward.web.keys import find_key
from tests.formats import story
from tests.support.stored import everything_stored, stored_rows
from tests.support.world import APPROVER, SMS, customer, refusal_of


def fixture_file(request, version):
    return Path(__file__).with_name(f"format-{version}-{request.node.callspec.params['platform']}.json")


def test_the_current_format_has_a_fixture_with_every_kind_of_record(each_world, request):
    path = fixture_file(request, FORMAT)
    story.set_up(each_world)
    if os.environ.get("SYNCWARD_WRITE_FIXTURES") and not path.exists():
        path.write_text(story.dump(each_world, story.live_through(each_world)))
    else:
        story.restore(each_world, path.read_text())
    kinds = {kind.partition for kind in Record.__subclasses__() if kind.__module__.startswith("syncward.")}
    assert {kind for kind, _ in stored_rows(each_world.platform)} == kinds


@pytest.fixture(params=range(1, FORMAT + 1))
def remembered(each_world, request):
    story.set_up(each_world)
    return story.restore(each_world, fixture_file(request, request.param).read_text())


def test_cursors_ledgers_plans_and_erasures_open(each_world, remembered):
    world = each_world
    assert world.call("syncs_apply", plan_id=remembered["plan"]) == remembered["plan_result"]
    assert world.call("syncs_apply", plan_id=remembered["ready_plan"])["status"] == "applied"
    status = world.status()
    assert (status["failures"][0]["at"], status["held_removals"]["count"]) == ("line 10", 3)
    assert [sync["name"] for sync in world.call("syncs_list")["syncs"]] == ["customers", "mine"]
    world.export([customer(1, Email="new@example.com"), *story.ROWS[1:], customer(20)])
    assert world.counts() == {"update": 1, "unchanged": 8, "skipped": 1, "failed": 1}
    assert [(write.method, write.path) for write in world.writes] == [("PUT", "/contacts/1")]


def test_proposals_links_and_keys_open(each_world, remembered):
    world = each_world
    assert find_key(world.platform, remembered["key"]).caller.owner == "agent"
    assert world.propose("sms.send", SMS, idempotency_key="first") == remembered["applied"]
    link = f"/approvals/{remembered['pending']}?token={remembered['token']}"
    world.browser.post(link, data=world.form(link) | {"confirm": "yes", "decision": "approve"})
    world.call("brevo_apply")
    assert [sms["content"] for sms in world.brevo.sms] == ["Still to approve"]


def test_earlier_proposals_and_runs_are_in_the_activity_log_once(each_world, remembered):
    world = each_world
    before = world.call("activity_list")["entries"]
    [sms] = [entry for entry in before if entry["kind"] == "write" and entry["action"] == "sms.send"]
    assert (sms["proposal_id"], sms["approved_by"]) == (remembered["applied"], APPROVER)
    assert [entry["action"] for entry in before if entry["kind"] == "run"][-2:] == ["run", "plan"]
    world.clock.advance(1)
    world.run()
    world.call("proposals_cancel", proposal_id=remembered["pending"])
    after = world.call("activity_list")["entries"]
    assert after[-len(before) :] == before and len(after) == len(before) + 2


def test_a_newer_format_is_refused_clearly_and_left_as_it_is(each_world, remembered):
    store = each_world.platform.store
    row = store.get("lease", "customers")
    newer = replace(row, body=re.sub(r'"format":\d+', f'"format":{FORMAT + 1}', row.body, count=1))
    store.commit([Write("lease", "customers", row.stamp, newer)])
    before = everything_stored(each_world.platform)
    refusal = refusal_of(each_world.run)
    assert (refusal.code, "Upgrade Syncward" in refusal.message) == ("newer_format", True)
    assert everything_stored(each_world.platform) == before
