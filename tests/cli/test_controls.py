"""An operator pauses, resumes and undoes with commands, and types no JSON."""

import os
import pty
import re
import socket

import pytest

from syncward.cli.demo.cast import Approver
from syncward.sync.standing import for_a_person
from syncward.tools import names


def health(shop):
    return shop.call("syncs_status", sync="customers")["health"]


def test_a_pause_acts_at_once_and_with_no_terminal_the_rest_only_propose(shop):
    assert (shop.syncward("pause", "customers").code, health(shop)) == (0, "paused")
    assert "`syncward resume customers`" in shop.syncward("run", "customers").err
    asked = shop.syncward("resume", "customers", "--json")
    assert (asked.code, asked.json["status"], health(shop)) == (3, "pending", "paused")
    shop.approve(asked.json["proposal_id"])
    assert shop.syncward("resume", "customers", "--json").json == asked.json | {"status": "applied"}
    assert health(shop) == "ok"


def test_on_a_terminal_with_no_server_it_serves_the_page_waits_and_applies(shop):
    shop.syncward("pause", "customers")
    with socket.create_server(("127.0.0.1", 0)) as free:
        (shop.folder / ".syncward/url").write_text(f"http://127.0.0.1:{free.getsockname()[1]}")
    keyboard, terminal = pty.openpty()
    with shop.start("resume", "customers", stdin=terminal) as process:
        proposal_id = re.search(r"prop_\w+", process.stdout.readline())[0]
        approver = Approver(shop.folder / ".syncward/outbox")
        assert approver.approve(approver.mail_about(proposal_id)[1]).status_code == 200
        assert "Done" in process.communicate(timeout=30)[0]
    os.close(keyboard)
    os.close(terminal)
    assert (process.returncode, health(shop)) == (0, "ok")


def test_undo_takes_the_id_that_a_run_prints(shop):
    shop.edit(shop.config, 'type = "brevo"', 'type = "brevo"\nundo_days = 1')
    shop.syncward("run", "customers", "--limit", 3)
    shop.edit(shop.config, '"Default Address City"', '"Last Name"')
    run_id = re.search(r"run_\w{23}", shop.syncward("run", "customers", "--limit", 3).out)[0]
    shop.approve(shop.syncward("undo", run_id, "--json").json["proposal_id"])
    outcome = shop.syncward("undo", run_id)
    assert (outcome.code, "3 updated" in outcome.out, "syncward resume customers" in outcome.out) == (0, True, True)
    assert shop.brevo.contact("mira.okafor@example.com").attributes["CITY"] == "Lyon"
    assert "undo_days" in shop.syncward("undo", "run_0").err


def test_run_all_takes_contacts_first_and_goes_on_past_trouble(shop):
    (shop.folder / "exports/orders.csv").write_text(
        'id,at,lines,email\n1,2026-01-01T00:00:00Z,"[{""productId"":1,""quantity"":1,""price"":2}]",mira.okafor@example.com\n'
    )
    fields = 'id = "id", createdAt = "at", updatedAt = "at", status = "id", amount = "id", '
    fields += 'products = "lines", email = "email"'
    with shop.config.open("a") as config:
        for name, path in (("a-orders", "orders.csv"), ("broken", "missing.csv")):
            config.write(
                f'[syncs.{name}]\nsource = {{ connection = "exports", path = "{path}" }}\nkey = "id"\n'
                f'destination = {{ connection = "brevo", object = "orders" }}\nfields = {{ {fields} }}\n'
            )
    outcome = shop.syncward("run", "--all", "--json")
    assert ([run["sync"] for run in outcome.json["runs"]], outcome.code) == (["customers", "a-orders", "broken"], 1)
    assert len(shop.brevo.orders) == 1
    assert shop.syncward("run").code == shop.syncward("run", "customers", "--all").code == 2


def test_an_offline_check_needs_no_secret_and_makes_no_request_and_no_state(shop, monkeypatch):
    monkeypatch.delenv("BREVO_API_KEY")
    assert (shop.syncward("check", "--offline").code, shop.brevo.requests) == (0, [])
    assert "a stack has no folders" in shop.syncward("check", "--offline", "--stack", "shop").err
    shop.edit(shop.config, "list_id", "lsit_id")
    outcome = shop.syncward("check", "--offline")
    assert (outcome.code, "list_id" in outcome.err, (shop.folder / ".syncward").exists()) == (1, True, False)


def test_explain_and_describe_need_no_json(shop):
    assert shop.syncward("explain", "customers", "--email", "mira.okafor@example.com").json["why"]
    assert "customers.csv" in shop.syncward("describe", "exports").out


@pytest.mark.parametrize("action", ["resume", "set_aside", "release_lease", "pause"])
def test_a_message_to_a_person_names_a_command_that_exists(shop, action):
    text = for_a_person(f'Call syncs_run, or use syncs_propose, action "{action}". See `syncs_explain`.', "customers")
    assert not any(tool in text for tool in names.LISTED) and "{" not in text
    for command in re.findall(r"`syncward ([\w-]+)", text):
        assert shop.syncward(command, "--help").code == 0
