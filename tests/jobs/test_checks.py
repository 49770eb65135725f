"""What `check` finds before a first run."""

import pytest

from syncward.jobs.checks import run_checks
from tests.support.commerce import add_sync, order
from tests.support.stored import stored_rows
from tests.support.world import customer, customers


def warnings(world):
    world.export(customers(1))
    checks = run_checks(world.services(), send_mail=False, on_aws=False)
    return [check.message for check in checks if check[:2] == ("sync customers, fields", "warning")]


def test_check_warns_of_an_sms_field_without_sms_consent(world):
    world.sync["fields"]["SMS"] = "Name"
    assert ["no `sms_consent`" in message for message in warnings(world)] == [True]
    world.sync["sms_consent"] = {"field": "Consent", "subscribed": ["yes"]}
    assert warnings(world) == []


def test_check_warns_of_two_syncs_that_write_one_field(world):
    other = world.config["syncs"]["other"] = world.sync | {"fields": {"email": "Email", "CITY": "Name"}}
    assert ["'other' also writes CITY." in message for message in warnings(world)] == [True]
    other["fields"]["CITY"] = {"from": "Name", "write": "if_empty"}
    assert warnings(world) == []
    world.config["connections"]["second"] = world.config["connections"]["brevo"]
    other |= {"fields": world.sync["fields"], "destination": world.sync["destination"] | {"connection": "second"}}
    assert warnings(world) == []


def findings(world, subject):
    checks = run_checks(world.services(), send_mail=False, on_aws=False)
    return [check[1:] for check in checks if check.subject == subject and check.outcome != "ok"]


def test_check_asks_each_thing_once_however_many_syncs_need_it(world):
    world.export(customers(1))
    world.config["syncs"] = {f"s{n}": world.sync | {"fields": {"email": "Email"}} for n in range(200)}
    outcomes = {check.outcome for check in run_checks(world.services(), send_mail=False, on_aws=False)}
    assert (len(world.brevo.requests), "failed" in outcomes) == (3, False)


@pytest.mark.parametrize("withdrawn", [[], ["0"]])
def test_check_fails_a_consent_rule_that_matches_nobody_and_shows_the_values(world, withdrawn):
    world.export([customer(number, Consent=number % 2) for number in range(10)])
    world.sync["consent"] |= {"subscribed": ["subscribed"], "withdrawn": withdrawn}
    [(outcome, message)] = findings(world, "sync customers, source")
    assert (outcome, "'0', '1'" in message, stored_rows(world.platform)) == ("failed", True, {})


def test_check_reads_on_to_the_first_subscriber_and_accepts_a_file_of_withdrawals(world):
    world.export([*(customer(number, Consent="no") for number in range(1, 250)), customer(0)])
    assert findings(world, "sync customers, source") == []
    world.export([customer(1, Consent="withdrawn")])
    assert [outcome for outcome, _ in findings(world, "sync customers, source")] == ["warning"]


def test_check_says_that_a_source_has_no_records(world):
    world.export([])
    assert ["has no records" in message for _, message in findings(world, "sync customers, source")] == [True]


def test_check_fails_orders_without_ecommerce_or_without_a_buyer(world):
    sync = add_sync(world, "orders", order(1))
    assert findings(world, "sync orders, destination") == []
    del sync["fields"]["email"]
    assert ["Map `email`" in message for _, message in findings(world, "sync orders, destination")] == [True]
    world.brevo.ecommerce = False
    [(outcome, message)] = findings(world, "sync orders, destination")
    assert (outcome, "eCommerce" in message) == ("failed", True)


def test_check_fails_a_webhook_that_is_no_secure_address_and_does_not_show_it(world, monkeypatch):
    world.config["alert_webhook"] = "env:ALERT_URL"
    monkeypatch.setenv("ALERT_URL", "http://chat.test/s3cret")
    [(outcome, message)] = findings(world, "alert_webhook")
    assert (outcome, "s3cret" in message) == ("failed", False)
