"""A webhook says which record to read again, and nothing more."""

import httpx
import pytest
from graphql import NoDeprecatedCustomRule, parse, specified_rules, validate
from graphql.execution.values import get_variable_values

from syncward.core.clock import DAY, HOUR
from syncward.core.errors import StoreUnavailable
from syncward.records.hints import hinted_records
from tests.support.loop import Loop
from tests.support.shopify import add_people
from tests.support.specs import shopify_schema, validate_all_brevo_requests
from tests.support.stored import everything_stored, stored_rows
from tests.support.world import crashing, customers

MIRA = "person1@example.com"
BEARER = {"authorization": "Bearer a-long-random-token"}


def installed(loop, count=2):
    people = add_people(loop.shop, count)
    loop.load()
    loop.hooks("install")
    return people


def about(loop, payload, topic="customers/update"):
    return loop.shop.webhooks.signed("https://syncward.test/hooks/shop", topic, payload)


def test_a_change_arrives_by_hook_in_each_direction_and_moves_no_position(each_world, monkeypatch):
    world, loop = each_world, Loop(each_world, monkeypatch)
    mira, other = installed(loop)
    before = world.status()
    loop.shop.edit(other, firstName="Changed")
    loop.brevo.unsubscribe(MIRA, loop.brevo.mail_everyone())
    assert loop.deliver() <= 5
    assert (world.contact(2).attributes["FIRSTNAME"], loop.state(mira)) == ("Changed", "UNSUBSCRIBED")
    after = world.status()
    assert (after["cursors"], after["last_complete_at"]) == (before["cursors"], before["last_complete_at"])
    assert (after["runs"][0]["kind"], after["runs"][0]["by"], after["health"]) == ("hook", "hook", "ok")


def test_what_a_hook_says_is_never_believed(world, loop):
    mira, _ = installed(loop)
    world.sync["on_missing"] = "delete"
    loop.load("customers")
    with world.watching() as writes:
        loop.post(about(loop, {"id": mira, "first_name": "Forged", "email": "other@example.com"}))
        loop.post(about(loop, {"id": mira}, "customers/delete"))
        loop.post(about(loop, {"id": "no such thing"}))
        loop.client.post("/hooks/brevo", json={"event": "unsubscribe", "email": MIRA}, headers=BEARER)
        world.work()
    assert (writes, loop.consent_writes, world.status()["health"]) == ([], [], "ok")


def test_a_hook_that_is_not_genuine_is_refused_unparsed_and_leaves_nothing(world, loop):
    good, before = about(loop, {"id": 1}), everything_stored(world.platform)
    refused = [
        loop.post(
            httpx.Request(
                "POST",
                good.url,
                content=b'{"id": 2}',
                headers={"x-shopify-hmac-sha256": good.headers["x-shopify-hmac-sha256"]},
            )
        ),
        loop.client.post("/hooks/shop", content=b"{broken", headers={"authorization": "Bearer sandbox-secret"}),
        loop.client.post("/hooks/brevo", content=b"{broken", headers={"authorization": "Bearer wrong"}),
        loop.client.post("/hooks/brevo", headers={"authorization": "Bearer é".encode()}),
        loop.client.post("/hooks/exports", headers={"authorization": "Bearer "}),
        loop.client.post("/hooks/unknown", headers=BEARER),
    ]
    assert {(reply.status_code, reply.text) for reply in refused} == {(401, refused[0].text)}
    assert loop.client.post("/hooks/brevo", content=bytes(2_000_001), headers=BEARER).status_code == 413
    assert loop.client.post("/hooks/brevo", content=b"{broken", headers=BEARER).status_code == 400
    assert loop.post(about(loop, {"id": 1}, "themes/publish")).status_code == 200
    assert (everything_stored(world.platform), world.platform.queue.take()) == (before, None)


def test_shopify_may_sign_with_the_client_secret(world, loop, monkeypatch):
    monkeypatch.setenv("SHOP_SECRET", "the-clients")
    world.config["connections"]["shop"] |= {
        "access_token": None,
        "client_id": "app",
        "client_secret": "env:SHOP_SECRET",
    }
    for loop.shop.webhooks.secret in ("sandbox-secret", "the-clients"):
        assert loop.post(about(loop, {"id": 1})).json() == {"hints": 1}


def test_a_hook_that_cannot_be_stored_gets_the_one_status_that_brevo_retries(world, loop, monkeypatch):
    def fail(writes):
        raise StoreUnavailable("test")

    monkeypatch.setattr(world.platform.store, "commit", fail)
    assert loop.client.post("/hooks/brevo", json={"email": MIRA}, headers=BEARER).status_code == 429


def test_an_address_is_sealed_while_it_waits_and_gone_once_it_is_read(world, loop):
    installed(loop)
    batch = [{"event": "unsubscribe", "email": MIRA}, {"event": "contact_deleted", "email": ["person2@example.com"]}]
    assert loop.client.post("/hooks/brevo", json=batch, headers=BEARER).json() == {"hints": 2}
    stored = everything_stored(world.platform)
    assert b"sealed:" in stored and b"person" not in stored
    world.work()
    rows = stored_rows(world.platform)
    assert not [body for (kind, _), body in rows.items() if kind == "hint" or (kind == "hinted" and "sealed:" in body)]


def test_any_other_source_takes_a_plain_run_now(world, monkeypatch):
    sync = dict(world.sync)
    loop = Loop(world, monkeypatch)
    world.config["syncs"] = {"file": sync}
    world.config["connections"]["exports"]["webhook_secret"] = "env:HOOK_brevo"
    world.export(customers(3))
    assert loop.client.post("/hooks/exports", headers=BEARER).status_code == 200
    world.work()
    assert len(world.brevo.contacts) == 3


def test_a_providers_hook_does_not_start_a_first_load(world, loop):
    loop.hooks("install")
    add_people(loop.shop, 2)
    loop.deliver()
    assert not world.brevo.contacts


def test_hints_outlive_a_lost_job_a_crash_and_a_pause(world, loop):
    mira, other = installed(loop)
    loop.shop.edit(mira, firstName="One")
    loop.post(*loop.sent_hooks())
    world.platform.queue.take()
    world.crash_at_write(1, after=False)
    crashing(world.tick)
    world.tick(after=HOUR)
    assert world.contact(1).attributes["FIRSTNAME"] == "One"
    world.control("pause")
    loop.shop.edit(other, firstName="Two")
    loop.deliver()
    assert world.contact(2).attributes["FIRSTNAME"] == "Name2"
    world.control("resume")
    world.tick()
    assert world.contact(2).attributes["FIRSTNAME"] == "Two"


def test_a_record_that_changes_while_it_is_being_sent_is_read_once_more(world, loop):
    mira, _ = installed(loop)
    loop.shop.edit(mira, firstName="One")

    def change_again():
        loop.shop.edit(mira, firstName="Two")
        loop.post(*loop.shop.webhooks.outbox.take())
        world.work()

    world.at_write(1, change_again)
    loop.deliver()
    assert (world.contact(1).attributes["FIRSTNAME"], hinted_records(world.table, "customers").locators) == ("Two", {})


def test_a_deleted_or_merged_customer_follows_on_missing(world, loop):
    world.sync |= {"on_missing": "unlink", "guard": {"share": 1}}
    gone, lost, survivor, other = installed(loop, 4)
    loop.shop.delete(gone)
    loop.deliver()
    assert [world.contact(number).list_ids for number in (1, 2)] == [set(), {2}]
    loop.shop.merge(lost, survivor)
    loop.shop.set_email(survivor, "person3@example.com")
    loop.shop.merge(other, loop.shop.add_customer(None, firstName="Survivor"))
    assert {
        loop.post(hook).status_code for hook in loop.sent_hooks() if "merge" in hook.headers.get("x-shopify-topic", "")
    } == {200}
    world.work()
    on_list = {contact.email for contact in world.brevo.contacts.values() if contact.list_ids}
    assert on_list == {"person3@example.com", "person4@example.com"}
    assert (world.contact(4).attributes["FIRSTNAME"], world.status()["health"]) == ("Survivor", "ok")


def test_a_hook_does_not_hide_that_the_last_run_failed(world, loop):
    mira, _ = installed(loop)
    loop.shop.scopes.discard("write_customers")
    loop.shop.scopes.remove("read_customers")
    assert world.run().outcome == "error"
    loop.shop.scopes.add("read_customers")
    loop.shop.edit(mira, firstName="One")
    loop.post(*loop.sent_hooks())
    world.work()
    assert (world.contact(1).attributes["FIRSTNAME"], world.status()["health"]) == ("One", "failed")


def test_a_sync_that_only_hooks_drive_still_gets_its_full_scans(world, loop):
    mira, other = installed(loop)
    loop.shop.edit(other, firstName="Unheard")
    loop.sent_hooks()
    world.clock.advance(2 * DAY)
    loop.shop.edit(mira, firstName="Heard")
    loop.deliver()
    assert [world.contact(number).attributes["FIRSTNAME"] for number in (1, 2)] == ["Heard", "Unheard"]


def test_too_many_hints_become_a_run(world, loop, monkeypatch):
    monkeypatch.setattr("syncward.records.hints.MAX_HINTED_BYTES", 100)
    for customer in installed(loop, 5):
        loop.shop.edit(customer, firstName="Changed")
    loop.deliver()
    assert {contact.attributes["FIRSTNAME"] for contact in world.brevo.contacts.values()} == {"Changed"}


def test_install_is_safe_to_repeat_and_remove_spares_other_subscriptions(world, loop):
    loop.shop.webhooks.subscribe("ORDERS_CREATE", {"uri": "https://other.example/hook"})
    assert "ORDERS_CREATE" in loop.hooks("status")["shop"]["missing"]
    first = loop.hooks("install")
    assert first == loop.hooks("install") == loop.hooks("status")
    assert [(report["missing"], report["error"]) for report in first.values()] == [([], None)] * 2
    assert (len(loop.brevo.webhooks), len(loop.shop.webhooks.subscriptions)) == (
        1,
        len(first["shop"]["subscribed"]) + 1,
    )
    world.config["public_url"] = "https://moved.example"
    loop.hooks("install")
    assert [one["url"] for one in loop.brevo.webhooks.values()] == ["https://moved.example/hooks/brevo"]
    loop.hooks("remove")
    assert (loop.brevo.webhooks, len(loop.shop.webhooks.subscriptions)) == ({}, 1)


def test_install_says_what_it_lacks(world, loop):
    del world.config["connections"]["brevo"]["webhook_secret"]
    assert "webhook_secret" in loop.hooks("install", "brevo")["brevo"]["error"]


def test_a_dropped_subscription_is_noticed_and_told_once(world, loop):
    installed(loop)
    loop.brevo.webhooks.clear()
    for _ in range(3):
        world.tick(after=HOUR)
    status = world.status("opt_outs")
    assert (status["health"], "hooks install" in status["next"], world.status()["health"]) == ("stale", True, "ok")
    assert sum("opt_outs" in mail["Subject"] for mail in world.mails()) == 1
    loop.hooks("install")
    assert world.status("opt_outs")["health"] == "ok"


@pytest.mark.parametrize("command", ["install", "status", "remove"])
def test_the_command_shows_the_address_and_exits_by_what_is_missing(shop, monkeypatch, command):
    monkeypatch.setenv("HOOK", "token")
    shop.edit(shop.config, 'type = "brevo"', 'type = "brevo"\nwebhook_secret = "env:HOOK"')
    with shop.config.open("a") as config:
        config.write(
            '[connections.out]\ntype = "http"\nurl = "http://127.0.0.1:9"\n[syncs.out]\nfields = { id = "id" }\n'
            'source = { connection = "brevo", object = "opt_outs" }\ndestination = { connection = "out" }\n'
        )
    outcome = shop.syncward("hooks", command)
    assert "/hooks/brevo" in outcome.out
    assert (outcome.code, len(shop.brevo.webhooks)) == {"install": (0, 1), "status": (3, 0), "remove": (0, 0)}[command]


def test_every_request_fits_the_providers_published_descriptions(world, loop):
    published, checked = shopify_schema(), validate_all_brevo_requests(world)
    mira, other = installed(loop)
    loop.shop.set_phone(mira, "+33639980001", "SUBSCRIBED")
    campaign = loop.brevo.mail_everyone()
    world.clock.advance(5)
    loop.brevo.stop_sms(MIRA)
    loop.brevo.unsubscribe(MIRA, campaign)
    loop.shop.complete_checkout(cart := loop.shop.add_checkout(other, [loop.tea] * 6, age=700))
    loop.deliver()
    world.call("syncs_explain", sync="carts", key=f"{cart}/order_completed")
    loop.hooks("remove")
    assert {"POST /webhooks", "POST /orders/status", "POST /events"} <= set(checked)
    assert "SmsMarketingConsentUpdate" in loop.consent_writes[0]["query"]
    for request in loop.shop.requests:
        document = parse(request["query"])
        # The state of an SMS consent has no other field in this version.
        errors = validate(published, document, [*specified_rules, NoDeprecatedCustomRule])
        assert [error.message for error in errors if "CustomerPhoneNumber.marketing" not in error.message] == []
        declared = document.definitions[0].variable_definitions or ()
        assert not isinstance(get_variable_values(published, declared, request["variables"]), list)


def test_a_hook_from_brevo_spends_nothing_of_the_hourly_allowance_for_reading_the_account(world, loop):
    mira, _ = installed(loop)
    loop.brevo.requests.clear()
    for number in range(3):
        loop.brevo.edit_contact(MIRA, CITY=f"Town{number}")
        loop.deliver()
    loop.brevo.unsubscribe(MIRA, loop.brevo.mail_everyone())
    loop.deliver()
    assert loop.state(mira) == "UNSUBSCRIBED"
    assert not [request for request in loop.brevo.requests if "/account" in str(request)]
