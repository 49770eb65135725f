"""Phone numbers and SMS consent are read only where a sync asks for them."""

from tests.support.shopify import add_people
from tests.support.world import refusal_of


def definition(world, name="customers"):
    return world.services().syncs.get(name).definition


def test_sms_adds_the_number_together_with_its_consent(world, shopify):
    assert ("SMS" in definition(world).fields, definition(world).sms_consent) == (False, None)
    world.sync["source"]["sms"] = True
    rule = {"field": "smsMarketingState", "subscribed": ["SUBSCRIBED"], "withdrawn": ["UNSUBSCRIBED"]}
    assert definition(world).sms_consent.model_dump(exclude_defaults=True) == rule
    shopify.set_phone(add_people(shopify, 1)[0], "+33639980001", "SUBSCRIBED")
    world.counts()
    assert world.contact(1).attributes["SMS"] == "33639980001"


def test_a_sync_that_maps_the_phone_itself_gains_no_rule(world, shopify):
    world.sync["fields"] = {"SMS": "phone"}
    assert "sms_consent" not in definition(world).written()


def test_an_endpoint_that_takes_every_field_gets_sms_consent_only_if_it_asks(world, shopify, endpoint):
    shopify.set_phone(add_people(shopify, 1)[0], "+33639980001", "UNSUBSCRIBED")
    assert "smsMarketingState" not in definition(world).fields
    world.sync["source"]["sms"] = True
    world.counts()
    assert list(endpoint.column("smsMarketingState").values()) == ["UNSUBSCRIBED"]


def test_wrong_sms_settings_are_refused(world, shopify):
    world.sync["sms_consent"] = {"field": "smsMarketingStat", "subscribed": ["SUBSCRIBED"]}
    assert "sms_consent.field: Shopify customers have no field" in refusal_of(definition, world).message
    world.config["syncs"]["orders"]["source"]["sms"] = True
    assert "only customers" in refusal_of(definition, world, "orders").message
