"""Whatever stops a sync is told to a person once, by each channel."""

import json

import httpx
import pytest
from starlette.applications import Starlette
from starlette.testclient import TestClient

from syncward.core.clock import MINUTE
from syncward.jobs.alerts import Alerts
from syncward.jobs.mail import ConfigurationWatch
from syncward.jobs.scheduler import tick
from syncward.platform.ports import MailError
from syncward.proposals.links import request_fresh_link
from syncward.records.control import update_control
from syncward.web.health import health_route
from tests.support.stored import everything_stored
from tests.support.world import customers


class Chat:
    def __init__(self, world, monkeypatch):
        self.texts, self.status = [], 200
        monkeypatch.setenv("ALERT_URL", "https://chat.test/hooks/s3cret")
        world.config["alert_webhook"] = "env:ALERT_URL"
        world.hosts["chat.test"] = self.handle

    def handle(self, request):
        if self.status == 200:
            self.texts.append(json.loads(request.content)["text"])
        return httpx.Response(self.status)

    @property
    def subjects(self):
        return [text.partition("\n")[0] for text in self.texts]


def subjects(world):
    return [mail["Subject"] for mail in world.mails()]


def ticks(world):
    for _ in range(3):
        jobs = world.tick()
    return jobs


def refuse(message):
    raise MailError("refused")


def test_the_webhook_works_with_nobody_to_mail(world, monkeypatch):
    world.config["approvers"] = []
    chat = Chat(world, monkeypatch)
    world.sync["source"]["path"] = "<!channel>.csv"
    world.run()
    assert (ticks(world), chat.subjects, world.mails()) == ([], ["The sync customers has failed"], [])
    assert "&lt;!channel&gt;" in chat.texts[0] and b"s3cret" not in everything_stored(world.platform)


def test_a_recovery_just_before_the_failure_is_posted_is_told_at_the_next_tick(world, monkeypatch):
    world.config["approvers"] = []
    chat = Chat(world, monkeypatch)
    world.run()
    telling_health = Alerts.telling_health

    def recover_first(alerts, name):
        world.export(customers(1))
        world.run()
        tick(world.services())
        return telling_health(alerts, name)

    with monkeypatch.context() as patch:
        patch.setattr(Alerts, "telling_health", recover_first)
        world.tick()
    world.tick()
    assert chat.subjects == ["The sync customers has failed", "The sync customers has recovered"]


@pytest.mark.parametrize("broken", ["mail", "webhook"])
def test_a_channel_that_fails_loses_nothing_and_repeats_nothing_on_the_other(each_world, monkeypatch, caplog, broken):
    world, news = each_world, ["The sync customers has failed", "Many people have left the list of customers"]
    chat = Chat(world, monkeypatch)
    world.run()
    update_control(world.table, "customers", lambda control: setattr(control, "notice", "40 people have left."))
    with monkeypatch.context() as outage, caplog.at_level("INFO"):
        if broken == "mail":
            outage.setattr(world.platform.mailer, "send", refuse)
        else:
            outage.setattr(chat, "status", 500)
        ticks(world)
    assert (subjects(world), chat.subjects) == (([], news) if broken == "mail" else (news, []))
    assert (ticks(world), subjects(world), chat.subjects) == ([], news, news)
    assert "s3cret" not in repr([vars(record) for record in caplog.records])

    update_control(world.table, "customers", lambda control: setattr(control, "notice", "40 people have left."))
    assert (ticks(world), subjects(world)[2:], chat.subjects[2:]) == ([], news[1:], news[1:])


def test_a_configuration_that_stops_loading_is_told_once_and_so_is_its_recovery(each_world, monkeypatch):
    world = each_world
    chat, watch = Chat(world, monkeypatch), ConfigurationWatch(world.services)
    news = ["Syncward's configuration cannot be loaded", "Syncward's configuration loads again"]
    world.sync["shedule"] = "* * * * *"
    for _ in range(3):
        watch.look()
    assert (subjects(world), "Did you mean 'schedule'" in chat.texts[0]) == (news[:1], True)
    del world.sync["shedule"]
    watch.look()
    assert (ticks(world), subjects(world), chat.subjects) == ([], news, news)


def test_a_pause_is_told_since_an_agent_needs_nobody_for_it(world):
    world.control("pause")
    assert (ticks(world), subjects(world)) == ([], ["The sync customers is paused"])


@pytest.mark.parametrize("change", [{"time_zone": "Mars/Olympus"}, {"source": {"connection": "gone"}}])
def test_an_agents_sync_that_has_become_invalid_is_told_and_stops_no_other(each_world, change):
    world = each_world
    world.export(customers(1))
    world.sync["schedule"] = "* * * * *"
    update_control(world.table, "mine", lambda control: setattr(control, "definition", world.sync | change))
    ticks(world)
    assert (subjects(world), len(world.brevo.contacts)) == (["The sync mine has failed"], 1)
    assert world.control("delete", sync="mine")["status"] == "applied"


def test_a_new_link_for_a_decided_proposal_does_not_ask_again(world):
    request_fresh_link(world.services().proposals, world.approved())
    world.work()
    assert subjects(world)[1:] == ["Your new link"]


def test_health_needs_a_configuration_that_loads_and_a_scheduler_that_ticks(each_world):
    world = each_world
    monitor = TestClient(Starlette(routes=[health_route(world.services)]))
    assert monitor.get("/health").status_code == 503
    tick(world.services())
    assert (monitor.get("/health").text, monitor.head("/health").status_code) == ("ok", 200)
    world.config["aprovers"] = []
    assert (monitor.get("/health").status_code, monitor.get("/health").text) == (503, "unavailable")
    del world.config["aprovers"]
    world.clock.advance(6 * MINUTE)
    assert monitor.get("/health").status_code == 503
