"""The release stores state through its commands, and this version goes on with it."""

import json
import signal
import subprocess
import sys

import pytest

from syncward.cli.demo.cast import Agent, Server
from syncward.core.clock import DAY
from tests.support.commerce import add_sync, allow_anonymous_orders, order
from tests.support.shopify import add_people
from tests.support.world import SMS, customer, customers, nonzero, refusal_of
from tests.system.upgrade import definitions
from tests.system.upgrade.installation import Installation, as_toml
from tests.system.upgrade.release import ROOT, Release, calling, install, outcome_of

pytestmark = pytest.mark.system

RUN = ("run", "customers")
LEASE_SECONDS = 60
SLOW_JOB_SECONDS = 300  # Brevo is still at work when the dead process's lease has lapsed.


@pytest.fixture(scope="module")
def released_python(tmp_path_factory):
    return install(tmp_path_factory.mktemp("release"))


@pytest.fixture
def site(shop, released_python):
    with Installation(shop, Release(released_python, shop.folder)) as site:
        site.sync["lease_seconds"] = LEASE_SECONDS
        site.configure()
        yield site


def moved(rows):
    return [row | {"City": "Paris"} for row in rows]


def paths(writes):
    return [(write.method, write.path) for write in writes]


def updates_of(site, *numbers):
    return [("PUT", f"/contacts/{site.contact(number).id}") for number in numbers]


def assert_nothing_is_sent(site, *names):
    """Neither by the next run, nor by the full scan of the next day."""
    site.new_writes()
    site.posted.clear()
    for seconds in (0, DAY + 1):
        site.wait(seconds)
        for name in names:
            assert site.counts(name).keys().isdisjoint({"insert", "update", "delete"}), name
    assert (site.new_writes(), site.posted) == ([], [])


def places_in(value, place=""):
    """Each field of a result, with its type."""
    places = {f"{place}: {type(value).__name__}"}
    if isinstance(value, dict):
        places.update(*(places_in(item, f"{place}.{name}") for name, item in value.items()))
    elif isinstance(value, list):
        places.update(*(places_in(item, f"{place}[]") for item in value))
    return places


def test_a_ledger_of_contacts_keeps_its_failures_deletions_and_held_removals(site):
    site.sync |= {"on_missing": "delete", "destination": site.sync["destination"] | {"list_id": "2"}}
    site.configure()
    site.brevo.add_contact("person20@example.com")
    others = [customer(21, Email="set aside"), customer(22, Consent="no")]
    site.export([*customers(20), *others])
    site.old.syncward(*RUN)
    set_aside = site.old.call("syncs_propose", sync="customers", action="set_aside")["proposal_id"]
    site.old.approve(set_aside)
    site.old.call("syncs_apply", proposal_id=set_aside)
    site.brevo.remove_contact("person5@example.com")
    rows = [*moved(customers(5)), *customers(10, start=6)]
    site.export([*rows, *others, customer(23, Email="failed")])
    site.old.syncward(*RUN)
    before = site.old.call("syncs_status", sync="customers")
    assert (before["failed"], before["set_aside"], before["held_removals"]["count"]) == (1, 1, 5)
    assert site.batch_calls

    site.upgrade()
    after = site.new.call("syncs_status", sync="customers")
    assert all(run.pop("run_id") for run in after["runs"])
    assert after == before
    site.brevo.edit_contact("person6@example.com", CITY="Edited")  # A sync that had lost its ledger would undo this.
    assert_nothing_is_sent(site, "customers")
    after = site.new.call("syncs_status", sync="customers")
    assert [after[name] for name in ("failed", "set_aside", "held_removals")] == [1, 1, before["held_removals"]]

    assert site.new.approve(before["held_removals"]["proposal_id"]).status_code == 200
    site.tick()
    site.counts()
    # The sync did not create the last of them, so it only takes them off the list.
    assert ([site.contact(number) for number in range(16, 20)], site.contact(20).list_ids) == ([None] * 4, set())
    assert len(site.new_writes()) == 5

    rows[0] |= {"Email": "new@example.com"}
    rows[4] |= {"City": "Nice"}
    readdressed = updates_of(site, 1)
    site.export([*rows, customer(21), others[1], customer(23)])
    assert site.counts() == {"update": 1, "insert": 2, "unchanged": 14, "skipped": 1}
    assert sorted(paths(site.new_writes())) == [("POST", "/contacts")] * 2 + readdressed
    assert (site.contact(5), site.new.call("syncs_status", sync="customers")["health"]) == (None, "ok")


def test_ledgers_of_an_endpoint_of_orders_and_of_a_shop_send_only_what_changed(site):
    to_hook = {"source": site.sync["source"], "destination": {"connection": "hook"}}
    site.syncs["hook"] = to_hook | {"key": "id", "fields": {"id": "id", "city": "City"}}
    shop = {"connection": "shop", "object": "customers", "lookback_seconds": "60"}
    site.syncs["shop"] = {"source": shop, "destination": site.sync["destination"]}
    add_sync(site, "orders", order(1))
    site.configure()
    site.export(customers(3))
    orders = [order(1, email="person1@example.com"), order(2), order(3, email="later@example.com")]
    site.export(orders, "orders.csv")
    people = add_people(site.shopify, 3)
    names = ("shop", "hook", "orders")
    assert [site.old.syncward("run", name, "--json").json["counts"]["insert"] for name in names] == [3, 3, 3]

    site.upgrade()
    site.brevo.edit_contact("person1@example.com", FIRSTNAME="Edited")
    assert_nothing_is_sent(site, *names)
    allow_anonymous_orders(site)
    site.configure()
    site.export([*customers(2), customer(3, City="Paris")])
    site.export([orders[0], order(2, status="refunded"), orders[2]], "orders.csv")
    site.shopify.edit(people[1], firstName="Other")
    assert [site.counts(name).get("update") for name in names] == [1, 1, 1]
    contact, batch = site.new_writes()
    assert (paths([contact]), [sent["id"] for sent in batch.body["orders"]]) == (updates_of(site, 2), ["2"])
    assert site.posted == [{"id": "3", "city": "Paris"}]

    site.brevo.add_contact("later@example.com")  # The release stored this order without its buyer.
    site.wait(DAY + 1)
    site.counts("orders")
    assert [sent["id"] for write in site.new_writes() for sent in write.body["orders"]] == ["3"]


def test_an_erasure_a_key_a_mailed_link_open_proposals_and_an_agents_sync_go_on(site):
    site.export(customers(3))
    key = site.old.syncward("keys", "create", "helper").out.strip()
    definition = site.sync | {"destination": site.sync["destination"] | {"list_id": "3"}}
    define = site.old.call("syncs_propose", sync="mine", action="define", input=definition)["proposal_id"]
    undecided = site.old.call("syncs_propose", sync="later", action="define", input=definition)["proposal_id"]
    erase = site.old.call("brevo_propose", action="privacy.erase", input={"email": "person2@example.com"})
    first = {"action": "sms.send", "input": SMS | {"content": "First"}, "idempotency_key": "first"}
    approved = site.old.call("brevo_propose", **first)["proposal_id"]
    second = {"action": "sms.send", "input": SMS | {"content": "Second"}, "depends_on": [approved]}
    pending = site.old.call("brevo_propose", **second)["proposal_id"]
    site.old.approve(define, erase["proposal_id"], approved)
    site.old.call("syncs_apply", proposal_id=define)
    site.old.syncward("run", "mine")
    site.old.call("brevo_apply", proposal_id=erase["proposal_id"])
    listed = site.old.call("proposals_list")
    assert (len(site.brevo.contacts), site.brevo.sms) == (2, [])

    site.upgrade()
    assert site.new.call("proposals_list") == listed
    assert site.new.call("brevo_propose", **first)["proposal_id"] == approved
    outbox = site.new.folder / ".syncward" / "outbox"
    mails = set(outbox.iterdir())
    site.tick()
    assert set(outbox.iterdir()) == mails  # So the links that follow are those of the release.
    assert [site.new.approve(proposal).status_code for proposal in (pending, undecided)] == [200, 200]
    assert site.new.call("syncs_apply", proposal_id=undecided)["status"] == "applied"
    server = Server(site.new.folder, {})
    server.start()
    try:
        Agent(server.url, key).call("brevo_apply")
        assert refusal_of(Agent(server.url, key).call, "plans_get", plan_id="x").code == "not_found"
    finally:
        server.kill()
    assert [sms["content"] for sms in site.brevo.sms] == ["First", "Second"]
    site.brevo.edit_contact("person1@example.com", CITY="Edited")
    assert_nothing_is_sent(site, "mine")
    site.counts("later")  # It has no ledger, so only the erasure keeps that person out.
    assert site.contact(2) is None


def test_an_open_plan_is_applied_and_results_keep_their_fields(site):
    site.export(customers(4))
    site.old.syncward(*RUN)
    site.export([*moved(customers(1)), *customers(4, start=2), customer(6, Email="broken")])
    commands = [
        ("check", "--json"),
        ("preview", "customers", "--json"),
        ("status", "--json"),
        calling("syncs_explain", sync="customers", key="1"),
        calling("syncs_explain", sync="customers", key="6"),
        calling("connections_describe", connection="brevo"),
        calling("syncs_dryRun", sync="customers"),
    ]
    before = [site.old.syncward(*command) for command in commands]
    plan = before[-1].json
    released_run = site.old.call("syncs_status", sync="customers")["runs"][0]

    site.upgrade()
    after = [site.new.syncward(*command) for command in commands]
    for command, old, new in zip(commands, before, after, strict=True):
        assert (new.code, places_in(old.json) - places_in(new.json)) == (old.code, set()), command
    assert after[-1].json["samples"] == plan["samples"]
    assert after[3].json | {"why": "", "next": ""} == before[3].json | {"why": "", "next": ""}
    assert site.new.call("syncs_apply", plan_id=plan["plan_id"])["counts"] == plan["counts"]
    assert sorted(paths(site.new_writes())) == [("POST", "/contacts"), *updates_of(site, 1)]
    assert released_run.keys() <= site.new.syncward(*RUN, "--json").json.keys()
    assert_nothing_is_sent(site, "customers")


def test_the_scheduler_finishes_a_half_applied_plan(site):
    site.sync["batch_size"] = 5
    site.configure()
    site.export(customers(12))
    plan_id = site.old.call("syncs_dryRun", sync="customers")["plan_id"]
    site.kill_at(calling("syncs_apply", plan_id=plan_id), "POST", "/contacts", 7)

    site.upgrade()
    assert site.tick() == []  # The dead process still has the lease.
    site.wait(LEASE_SECONDS)
    assert (site.tick(), site.tick()) == (["customers"], [])
    plan = site.new.call("plans_get", plan_id=plan_id)
    assert (plan["status"], nonzero(plan["result"]["counts"])) == ("applied", {"insert": 12})
    assert (len(site.new_writes()), len(site.brevo.contacts)) == (5, 12)
    assert_nothing_is_sent(site, "customers")


def test_the_scheduler_takes_up_a_queued_reconciliation(site):
    site.export(customers(3))
    with site.stalled(RUN, "POST", "/contacts") as run:  # Its lease keeps the request waiting.
        site.old.call("syncs_run", sync="customers", reconcile=True)
    assert outcome_of(run).code == 0
    site.brevo.edit_contact("person1@example.com", CITY="Edited")

    site.upgrade()
    assert site.new.call("syncs_status", sync="customers")["queued"]
    assert (site.tick(), site.tick(), site.new_writes()) == (["customers"], [], [])
    findings = site.new.call("syncs_status", sync="customers")["runs"][0]["findings"]
    assert [finding["reason"] for finding in findings] == ["edited_at_destination"]


def test_the_scheduler_finishes_an_unfinished_run(site):
    site.export(customers(8))
    with site.stalled(calling("syncs_run", sync="customers"), "POST", "/contacts", 3) as run:
        run.send_signal(signal.SIGINT)
        next(line for line in run.stderr if "Stopping" in line)
    outcome_of(run)

    site.upgrade()
    assert site.new.call("syncs_status", sync="customers")["runs"][0]["outcome"] == "unfinished"
    assert (site.tick(), site.tick()) == (["customers"], [])
    assert (len(site.new_writes()), len(site.brevo.contacts)) == (5, 8)
    assert_nothing_is_sent(site, "customers")


@pytest.mark.parametrize("moment", [("POST", "/contacts/import"), ("GET", "/processes/")], ids=["sent", "polled"])
def test_an_import_in_flight_is_waited_for_and_not_sent_again(site, moment):
    site.brevo.import_seconds = SLOW_JOB_SECONDS
    site.export(customers(120))
    site.kill_at(RUN, *moment)
    assert not site.brevo.contacts

    site.upgrade()
    site.wait(LEASE_SECONDS)
    site.export([*moved(customers(1)), *customers(119, start=2)])
    assert site.counts() == {"insert": 119, "update": 1}
    assert (paths(site.new_writes()), site.contact(1).attributes["CITY"]) == (updates_of(site, 1), "Paris")
    assert_nothing_is_sent(site, "customers")


def test_single_updates_in_flight_are_finished_and_not_sent_again(site):
    site.export(customers(6))
    site.old.syncward(*RUN)
    ids = [site.contact(number).id for number in range(1, 7)]
    site.export([customer(number, Email=f"new{number}@example.com") for number in range(1, 7)])
    site.kill_at(RUN, "PUT", "/contacts/", 2)

    site.upgrade()
    site.wait(LEASE_SECONDS)
    site.counts()
    assert paths(site.new_writes()) == [("PUT", f"/contacts/{contact_id}") for contact_id in ids[2:]]
    assert [site.brevo.contact(f"new{number}@example.com").id for number in range(1, 7)] == ids
    assert_nothing_is_sent(site, "customers")


def test_an_order_batch_in_flight_is_waited_for_and_overwrites_nothing_newer(site):
    add_sync(site, "orders", order(1))["lease_seconds"] = LEASE_SECONDS
    site.configure()
    site.brevo.import_seconds = SLOW_JOB_SECONDS
    site.export([order(1), order(2), order(3)], "orders.csv")
    site.kill_at(("run", "orders"), "POST", "/orders/status/batch")
    assert not site.brevo.orders

    site.upgrade()
    allow_anonymous_orders(site)
    site.configure()
    site.wait(LEASE_SECONDS)
    site.brevo.import_seconds = 0  # A batch that did not wait would overtake the first.
    site.export([order(1), order(2, status="refunded"), order(3)], "orders.csv")
    began = site.now()
    site.counts("orders")
    assert site.now() - began < 1.5 * SLOW_JOB_SECONDS  # It saw the batch end, and did not just give up waiting.
    site.brevo.settle()
    assert [sent["id"] for write in site.new_writes() for sent in write.body["orders"]] == ["2"]
    assert [site.brevo.orders[number]["status"] for number in "123"] == ["paid", "refunded", "paid"]
    assert_nothing_is_sent(site, "orders")


def test_each_definition_has_the_same_meaning_digests_and_error_code(site):
    folder, written = site.new.folder, definitions.ACCEPTED | definitions.REFUSED
    site.config["connections"] |= definitions.CONNECTIONS
    site.configure()
    files = {name: f"case-{number}.toml" for number, name in enumerate(written)}
    for name, file in files.items():
        (folder / file).write_text(as_toml(site.config | {"syncs": {"probed": written[name]}}))
    (folder / "cases.json").write_text(json.dumps({"files": files, "definitions": written | definitions.ONLY_IN_JSON}))
    probe = ROOT / "tests/system/upgrade/probe.py"

    old = outcome_of(site.old.python(probe))
    new = subprocess.run([sys.executable, probe], cwd=folder, capture_output=True, text=True)
    assert (old.code, new.returncode) == (0, 0), old.err + new.stderr
    assert [name for name in written if old.json[f"operator: {name}"] == "invalid_config"] == list(definitions.REFUSED)
    # As text, since Python takes 2 and 2.0 for the same.
    found = [
        {name: json.dumps(one, sort_keys=True) for name, one in json.loads(out).items()}
        for out in (old.out, new.stdout)
    ]
    assert {name: (before, found[1][name]) for name, before in found[0].items() if found[1][name] != before} == {}
    assert site.brevo.requests == []
