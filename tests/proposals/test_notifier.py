import pytest

from syncward.connectors.actions import WriteAction
from syncward.connectors.brevo.actions import ACTIONS
from syncward.core.clock import DAY
from syncward.platform.ports import MailError
from tests.support.world import APPROVER, EMAIL


def test_the_mail_has_both_parts_links_to_the_page_and_names_no_customer(each_world):
    proposal_id = each_world.propose("email.send", EMAIL, reason="For Mira")
    each_world.work()
    [mail] = each_world.mails()
    assert mail["To"] == APPROVER
    for kind in ("plain", "html"):
        text = mail.get_body((kind,)).get_content()
        assert f"http://127.0.0.1:8787/approvals/{proposal_id}?token=" in text
        assert "mira" not in text.lower() and "parcel" not in text
    assert each_world.brevo.requests == []  # Mail never goes through a connection that an agent can read.


def test_each_approver_is_told_once_with_a_link_of_their_own(each_world):
    each_world.config["approvers"].append("owner@shop.example")
    each_world.propose()
    for _ in range(3):
        each_world.tick()
    mails = each_world.mails()
    assert [mail["To"] for mail in mails] == each_world.config["approvers"]
    assert len({mail.get_body(("plain",)).get_content() for mail in mails}) == 2


@pytest.mark.parametrize("seconds_apart", [0.5, 5])
def test_sixty_proposals_in_five_minutes_make_five_mails_at_most_which_cover_them_all(world, seconds_apart):
    for number in range(60):
        world.propose(content={"email": f"p{number}@example.com"})
        world.clock.advance(seconds_apart)
        world.work()
    for _ in range(6):
        world.tick()
    subjects = [mail["Subject"] for mail in world.mails()]
    assert subjects[:3] == ["May agent add or update a contact in Brevo?"] * 3 and len(subjects) <= 5
    assert sum(int(subject.split()[0]) for subject in subjects[3:]) == 57


def test_a_request_to_stop_a_campaign_is_not_kept_back_for_company(world):
    for number in range(4):
        world.propose(content={"email": f"p{number}@example.com"})
        world.work()
    world.propose("campaigns.cancel", {"campaignId": 1})
    world.work()
    assert [mail["Subject"] for mail in world.mails()][3:] == ["May agent stop a campaign in Brevo?"]


def test_every_write_has_plain_words_for_a_subject():
    assert [action.action for action in ACTIONS if issubclass(action, WriteAction) and not action.gist] == []


def test_approvers_and_operators_hear_once_of_an_approved_write_that_failed_or_expired(each_world):
    world = each_world
    world.config["operators"] = ["it@shop.example"]
    failed = world.approved("lists.create", {"name": "For Mira", "folderId": 99})
    world.call("brevo_apply")
    world.tick(), world.tick()
    mails = world.mails()[1:]
    assert [(mail["To"], mail["Subject"]) for mail in mails] == [
        (person, "Not done: create a list in Brevo") for person in (APPROVER, "it@shop.example")
    ]
    text = mails[0].get_body(("plain",)).get_content()
    assert failed in text and f"approved by {APPROVER}" in text and "Mira" not in text
    world.approved("email.send", EMAIL)
    world.tick(after=8 * DAY), world.tick()
    assert "expired before it was applied" in world.mails()[-1].get_body(("plain",)).get_content()


def test_many_failures_are_gathered(world):
    world.config["connections"]["brevo"]["auto_approve"] = ["lists.create"]
    for number in range(14):
        world.propose("lists.create", {"name": f"List {number}", "folderId": 99})
        world.call("brevo_apply")
        world.work()
    world.tick(after=300)
    assert [mail["Subject"] for mail in world.mails()][1:] == ["13 approved requests were not carried out"]


def test_people_hear_at_once_who_paused_a_sync(world):
    world.control("pause")
    world.work()
    [mail] = world.mails()
    assert mail["Subject"] == "The sync customers is paused"
    assert "agent paused it" in mail.get_body(("plain",)).get_content()


def test_mail_that_failed_to_go_out_is_sent_later_to_those_who_missed_it(each_world, monkeypatch):
    each_world.config["approvers"].append("owner@shop.example")
    deliver = each_world.platform.mailer.send

    def refuse_owner(message):
        if message["To"] == "owner@shop.example":
            raise MailError("down")
        deliver(message)

    with monkeypatch.context() as patch:
        patch.setattr(each_world.platform.mailer, "send", refuse_owner)
        each_world.propose()
        each_world.tick()
    assert len(each_world.mails()) == 1
    each_world.tick()
    assert [mail["To"] for mail in each_world.mails()] == each_world.config["approvers"]


def test_a_proposal_whose_job_was_lost_is_mailed_at_the_next_tick(world):
    world.propose()
    world.platform.queue.take()
    world.tick()
    assert len(world.mails()) == 1
