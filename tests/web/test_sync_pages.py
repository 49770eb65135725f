"""The pages about syncs: a new one, a guard's question, and all of them at a glance."""

import csv
import io

import pytest

from tests.support.pages import YES, link_for, page_of, words_in
from tests.support.stored import everything_stored
from tests.support.world import APPROVER, customer, customers

OPERATOR = "it@shop.example"


def define(world, **changes):
    content = {"definition": world.sync | changes}
    return world.call("syncs_propose", sync="mine", action="define", input=content)["proposal_id"]


def test_a_new_sync_is_told_in_sentences_with_its_whole_count(world):
    world.export([*customers(12_000), customer(20_001, Consent="no"), customer(20_002, City="Nice")])
    proposal_id = define(world, filter=[{"field": "City", "op": "ne", "value": "Nice"}], schedule="0 3 * * *")
    world.token()
    before = everything_stored(world.platform)
    shown = page_of(world, proposal_id).partition("The exact request")[0]
    for words in (
        "From the file customers.csv (exports)",
        "Into contacts in Brevo, on the list \u201cCustomers\u201d",
        "Records where City is not \u201cNice\u201d",
        "Only those whose Consent is \u201cyes\u201d are created or join the list",
        "at 03:00 every day",
        "No sync lifts a blocklisting",
        "12,002 records in all: 12,000 added",
        "1: It is not subscribed",
        "1: The sync's filter leaves it out",
        "For example person1@example.com is added, joins the list",
        "For example person2@example.com",
    ):
        assert words in shown
    assert "list_id" not in shown and "\u203a" not in shown
    assert (everything_stored(world.platform), world.writes) == (before, [])


def test_its_warnings_and_sentences_stay_when_the_preview_fails(world):
    shown = page_of(world, define(world, consent="assume", on_missing="delete"))
    assert "There is no preview" in shown and "treats every record as someone who has agreed" in shown
    assert "It will delete contacts" in shown and "A deleted contact loses its history" in shown


def test_a_replacement_shows_what_differs(world):
    world.export(customers(1))
    world.control("define", "mine", definition=world.sync)
    shown = page_of(world, define(world, destination=world.sync["destination"] | {"list_id": 3}))
    assert "Replace the sync mine" in shown
    changes = shown.partition("Before After")[2].partition("For example")[0]
    assert "Customers" in changes and "Newsletter" in changes and "Consent" not in changes


def held(world, change):
    """Of 40 records, the first 24 change so."""
    world.sync["on_missing"] = "delete"
    world.export(rows := [customer(1, Name="=Zo\xeb()"), *customers(39, start=2)])
    world.run()
    world.export([changed for row in rows[:24] if (changed := change(row))] + rows[24:])
    world.run()
    [waiting] = world.call("proposals_list", status="pending")["proposals"]
    return waiting["proposal_id"]


CHANGES = {
    "is deleted": lambda row: None,
    "is blocklisted": lambda row: row | {"Consent": "withdrawn"},
    "gets the address newperson": lambda row: row | {"Email": f"new{row['Email']}"},
}


@pytest.mark.parametrize("what", CHANGES)
def test_a_guards_page_names_people_the_source_and_the_list_and_has_them_all_as_csv(world, what):
    proposal_id = held(world, CHANGES[what])
    shown = page_of(world, proposal_id)
    assert "Source the file customers.csv" in shown and "on the list \u201cCustomers\u201d" in shown
    assert "If you reject" in shown and shown.count(f"@example.com) {what}") == 10
    file = world.browser.get(f"{world.link(proposal_id)}&view=csv")
    rows = {row["email"]: row for row in csv.DictReader(io.StringIO(file.content.decode("utf-8-sig")))}
    assert rows.keys() == {f"person{number}@example.com" for number in range(1, 25)}
    assert rows["person1@example.com"]["name"] == "'=Zo\xeb()"
    assert "person1" not in world.browser.get(f"/approvals/{proposal_id}?view=csv").text


@pytest.mark.parametrize(
    ("what", "told"), list(zip(CHANGES, ("deleted", "blocklisted", "given a new address"), strict=True))
)
def test_an_approved_question_says_what_the_sync_then_did(world, what, told):
    proposal_id = held(world, CHANGES[what])
    world.decide(proposal_id)
    world.work()
    assert f"Of the 24 that were approved: 24 {told}." in page_of(world, proposal_id)


def test_none_of_24_deleted_is_not_called_carried_out(world):
    proposal_id = held(world, CHANGES["is deleted"])
    world.decide(proposal_id)
    world.export(customers(40))
    world.work()
    shown = page_of(world, proposal_id)
    assert shown.startswith("Nothing changed") and "Of the 24 that were approved: none was changed" in shown


def test_what_was_done_is_counted_across_slices_and_a_pause(world, monkeypatch):
    monkeypatch.setattr("syncward.sync.removals.REMOVALS_PER_BATCH", 10)
    proposal_id = held(world, CHANGES["is deleted"])
    world.decide(proposal_id)
    world.at_write(3, lambda: world.control("pause"))
    world.work()
    assert "so far: 10 deleted" in page_of(world, proposal_id)
    world.control("resume")
    world.tick(after=3600)
    assert "Of the 24 that were approved: 24 deleted." in page_of(world, proposal_id)


def test_the_syncs_page_has_a_sentence_health_a_chart_and_failures(world):
    world.export(customers(3))
    world.run()
    world.export([*customers(4), customer(5, Email="broken")])
    world.run()
    page = world.browser.get(link_for(world, APPROVER, "syncs"))
    shown = words_in(page)
    assert (
        "customers Needs attention Copies the file customers.csv (exports) to contacts in Brevo, on the list" in shown
    )
    assert "Line 6, email: This is not an email address" in shown and "syncward run customers" in shown
    assert page.text.count("<rect") == 2 and "it ran: 3 added" in page.text


def test_an_operator_can_look_and_pause_but_not_decide(each_world):
    world = each_world
    world.config["operators"] = [OPERATOR]
    proposal_id = world.propose()
    link = link_for(world, OPERATOR, "syncs")
    query = link.partition("?")[2]
    for address in ("/approvals", f"/approvals/{proposal_id}", "/activity"):
        page = world.browser.get(f"{address}?{query}")
        assert page.status_code == 200 and 'name="decision"' not in page.text
    digest = world.proposal(proposal_id)["digest"]
    form = YES | {"digest": digest, "proposal": f"{proposal_id}:{digest}"}
    for address in ("/approvals", f"/approvals/{proposal_id}"):
        assert world.browser.post(f"{address}?{query}", data=form).status_code == 403
    assert world.proposal(proposal_id)["status"] == "pending"

    world.browser.get(f"{link}&pause=customers")
    assert world.browser.post("/syncs", data={"pause": "customers"}).status_code == 403
    assert world.status()["health"] == "ok"
    assert f"{OPERATOR} paused it" in words_in(world.browser.post(link, data={"pause": "customers"}))
    [entry] = world.call("activity_list", kind="pause")["entries"]
    assert (world.status()["health"], entry["by"], entry["action"]) == ("paused", OPERATOR, "pause")
    world.config["operators"] = []
    assert world.browser.get(link).status_code == 403
