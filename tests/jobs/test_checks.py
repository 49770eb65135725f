"""What `check` can tell from the definitions alone."""

from syncward.jobs.checks import run_checks
from tests.support.world import customers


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
