"""What an approver is told of a change to a sync, and what an agent is told after it."""

import html

import pytest

from tests.support.world import customers


def question_about(world, change):
    """The page and the mail, once half of the records have changed so."""
    world.export(rows := customers(40))
    world.run()
    world.export([changed for row in rows[:20] if (changed := change(row))] + rows[20:])
    world.run()
    [waiting] = world.call("proposals_list", status="pending")["proposals"]
    page = world.browser.get(world.link(waiting["proposal_id"])).text
    return html.unescape(page), world.mails()[-1]


def test_the_question_about_blocklistings_says_who_can_still_be_reached_and_what_rejecting_does(world):
    page, mail = question_about(world, lambda row: row | {"Consent": "withdrawn"})
    for words in (
        "Let the sync customers blocklist 20",
        "can still be mailed through any other list",
        "A no to SMS takes nobody off a list",
        "None of them is blocklisted",
        "Download all 20 as CSV",
    ):
        assert words in page
    text = mail.get_body(("plain",)).get_content()
    assert "campaigns may still reach them" in text and "pauses no sync, and no campaign" in text
    assert "Nothing is sent" not in text and "off its list" not in text


@pytest.mark.parametrize(
    ("change", "summary", "subject"),
    [
        (lambda row: row | {"Email": f"new{row['Email']}"}, "change the email address of 20", "new email addresses"),
        (lambda row: None, "unlist 20", "removals"),
    ],
)
def test_the_other_questions_name_the_sync_the_people_and_what_rejecting_does(world, change, summary, subject):
    world.sync["on_missing"] = "unlink"
    page, mail = question_about(world, change)
    assert f"Let the sync customers {summary}" in page
    assert "If you reject" in page and "Name1 (person1@example.com)" in page
    assert mail["Subject"] == f"Approve {subject} by the sync customers?"


@pytest.mark.parametrize(("action", "content"), [("allow_again", {"email": "mira@example.com"}), ("set_aside", {})])
def test_a_subject_has_words_for_the_change_and_names_no_customer(world, action, content):
    world.call("syncs_propose", sync="customers", action=action, input=content)
    world.work()
    [subject] = [mail["Subject"] for mail in world.mails()]
    assert subject.endswith("the sync customers?") and "_" not in subject and "mira" not in subject


def test_nobody_is_told_to_run_a_sync_that_was_deleted(world):
    world.export(customers(1))
    assert "syncs_run" in world.control("define", "more", definition=world.sync)["next"]
    step = world.control("delete", "more")["next"]
    assert "The sync is gone" in step and "syncs_run" not in step and "syncs_dryRun" not in step
