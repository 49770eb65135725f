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


def test_thirty_proposals_in_a_minute_make_a_few_mails(world):
    for number in range(30):
        world.propose(content={"email": f"p{number}@example.com"})
        world.clock.advance(1.9)
        world.work()
    world.tick()
    assert [mail["Subject"] for mail in world.mails()][4:] == ["26 writes need your decision"]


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
