"""The activity log: what enters it, and who may read what."""

import csv
import io
import json
import re
from html import unescape

import pytest

from syncward.core.callers import Caller
from syncward.core.clock import DAY, HOUR, iso
from syncward.core.errors import StoreUnavailable
from syncward.records.activity import Activity
from syncward.web.keys import create_key, list_keys, revoke_key
from tests.support.pages import link_for, words_in
from tests.support.world import AGENT, APPROVER, SMS, crashing, customers


def entries(world, caller=AGENT, **filters):
    found, after = [], None
    while True:
        result = world.call("activity_list", caller, **filters, **({"after": after} if after else {}))
        found += result["entries"]
        if not (after := result.get("after")):
            return found


def story(world, **filters):
    return [(entry["kind"], entry["what"], entry["by"]) for entry in reversed(entries(world, **filters))]


def test_each_kind_of_change_is_one_entry_with_the_configurations_digest(each_world):
    world = each_world
    world.sync["on_missing"] = "delete"
    world.tick()
    for happen in (
        lambda: create_key(world.platform, AGENT, "cli:ana"),
        lambda: revoke_key(world.platform, list_keys(world.platform)[0].id, "cli:ana"),
        lambda: (world.approved("sms.send", SMS), world.call("brevo_apply")),
        lambda: (world.export(customers(20)), world.run()),
        lambda: (world.export(customers(2)), world.run()),
        lambda: world.control("pause"),
    ):
        world.clock.advance(1)
        happen()
    world.config["result_bytes"] = 30_000
    world.tick(), world.tick()
    told = story(world)
    assert told[:7] == [
        ("config", "first_seen", "scheduler"),
        ("key", "created", "cli:ana"),
        ("key", "revoked", "cli:ana"),
        ("proposal", "proposed", "agent"),
        ("decision", "approved", APPROVER),
        ("write", "applied", "agent"),
        ("run", "complete", "test"),
    ]
    assert sorted(told[7:9]) == [("guard", "proposed", "syncward"), ("run", "complete", "test")]
    assert told[-2:] == [("pause", "applied", "agent"), ("config", "changed", "scheduler")]
    digests = [entry["config"] for entry in entries(world)]
    assert digests[0] == world.services().config.digest != digests[1] and len(set(digests[1:])) == 1
    first_run = entries(world, kind="run")[-1]
    assert first_run["counts"] == {"insert": 20, "list_joins": 20}
    assert first_run["run_id"] == world.status()["runs"][-1]["run_id"]


def test_who_approved_many_writes_takes_a_few_calls_and_none_is_missed(world):
    world.config["result_bytes"] = 8000
    world.config["connections"]["brevo"]["auto_approve"] = ["contacts.upsert"]
    ids = [world.propose(content={"email": f"p{number}@example.com"}) for number in range(80)]
    ids.append(world.approved("sms.send", SMS))
    while world.call("brevo_apply")["applied"]:
        pass
    assert len(world.call("activity_list", kind="write")["entries"]) > 20
    writes = entries(world, kind="write")
    assert sorted(entry["proposal_id"] for entry in writes) == sorted(ids)
    assert [entry["approved_by"] for entry in writes].count("policy") == 80
    assert story(world, by=APPROVER) == [("decision", "approved", APPROVER)]


def test_a_run_that_died_is_in_the_log_once_with_what_it_had_done(each_world):
    world = each_world
    world.sync["batch_size"] = 2
    world.export(customers(6))
    world.crash_at_write(3)
    crashing(world.run)
    assert entries(world) == []
    world.clock.advance(HOUR)
    [died] = entries(world)
    assert (died["what"], died["counts"]["insert"]) == ("interrupted", 2)
    world.run()
    assert entries(world)[1:] == [died]


def test_a_lost_reply_from_the_store_makes_no_second_entry(world):
    commit, lost = world.platform.store.commit, []

    def lose_one_reply(writes):
        commit(writes)
        if not lost:
            lost.append(True)
            raise StoreUnavailable("lost")

    world.platform.store.commit = lose_one_reply
    world.propose()
    assert lost and len(entries(world)) == 1


def test_times_filter_and_entries_are_kept_for_400_days(world):
    world.propose()
    world.clock.advance(DAY)
    middle = iso(world.clock.now())
    world.propose("sms.send", SMS)
    assert [entry["action"] for entry in entries(world, since=middle)] == ["sms.send"]
    assert [entry["action"] for entry in entries(world, until=middle)] == ["contacts.upsert"]
    assert all(entry.discard_after() == entry.at + 400 * DAY for entry in world.table.all(Activity))
    world.clock.advance(399.5 * DAY)
    assert len(entries(world)) == 1
    assert "since: must be a time" in world.refusal("activity_list", since="last week").message


@pytest.mark.parametrize(
    ("limits", "seen"),
    [
        ({"connections": ["other"]}, {"other"}),
        ({"connections": ["brevo"]}, {"brevo"}),
        ({"connections": ["brevo", "exports"]}, {"brevo", "customers"}),
        ({"syncs": ["customers"]}, {"customers"}),
        ({"syncs": ["another"]}, set()),
    ],
)
def test_a_limited_key_sees_only_its_own(world, limits, seen):
    world.config["connections"]["other"] = world.config["connections"]["brevo"]
    world.export(customers(1))
    world.run(), world.propose(connection="brevo"), world.propose(connection="other"), world.tick()
    create_key(world.platform, AGENT)
    found = entries(world, Caller("narrow", ["read"], **limits))
    assert {entry.get("sync") or entry["connections"][0] for entry in found} == seen


def test_the_page_filters_pages_and_exports_what_a_spreadsheet_will_not_run(world):
    sly = Caller("=cmd()", ["propose"])
    world.call("brevo_propose", sly, action="sms.send", input=SMS)
    world.clock.advance(DAY)
    world.export(customers(2))
    for _ in range(51):
        world.run()
        world.clock.advance(1)
    link = link_for(world, APPROVER, "activity")
    first = world.browser.get(f"{link}&kind=run&sync=customers")
    older = world.browser.get("/activity" + unescape(re.search(r'href="([^"]+)">Older', first.text)[1]))
    assert [words_in(page).count("The sync customers ran") for page in (first, older)] == [50, 1]
    shown = words_in(world.browser.get(f"{link}&since=2027-01-15&until=2027-01-15"))
    assert "Asked for: send an SMS in Brevo" in shown and "customers ran" not in shown
    file = world.browser.get(f"{link}&by=%3Dcmd()&view=csv").content.decode("utf-8-sig")
    assert [row["by"] for row in csv.DictReader(io.StringIO(file))] == ["'=cmd()"]
    assert world.browser.get(f"{link}&since=soon").status_code == 400
    assert "customers" not in world.browser.get("/activity?view=csv").text


def test_the_command_prints_lines_json_and_csv(shop):
    shop.syncward("run", "customers", "--limit", "3")
    assert "3 added" in shop.syncward("activity", "--since", "1h").out
    found = json.loads(shop.syncward("activity", "--json").out)["entries"]
    assert [entry["kind"] for entry in found] == ["run", "config"]
    rows = list(csv.DictReader(io.StringIO(shop.syncward("activity", "--csv", "--kind", "run").out)))
    assert [row["run_id"] for row in rows] == [found[0]["run_id"]]
