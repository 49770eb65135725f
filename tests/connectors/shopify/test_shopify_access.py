"""Credentials, scopes, errors, and the queries themselves."""

import httpx
import pytest
from graphql import NoDeprecatedCustomRule, is_object_type, parse, specified_rules, validate

from syncward.connectors.shopify.objects import KINDS
from syncward.jobs.checks import run_checks
from syncward.sandbox.shopify.schema import schema as simulated_schema
from tests.support.shopify import DAY, add_people
from tests.support.specs import shopify_schema
from tests.support.stored import everything_stored


@pytest.fixture
def app(world, shopify, monkeypatch):
    monkeypatch.setenv("SHOPIFY_SECRET", shopify.client[1])
    world.config["connections"]["shop"] |= {
        "access_token": None,
        "client_id": shopify.client[0],
        "client_secret": "env:SHOPIFY_SECRET",
    }


def test_a_client_secret_is_traded_for_a_token_and_again_when_that_expires(world, shopify, endpoint, app):
    world.sync["batch_size"] = 2
    add_people(shopify, 6)
    world.at_write(2, lambda: shopify.tokens.update({"granted-1": 0}))
    assert world.counts() == {"insert": 6}
    assert len(shopify.tokens) == 2
    assert b"granted" not in everything_stored(world.platform)


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ({"client": ("other", "other")}, "env:SHOPIFY_SECRET"),
        ({"in_same_organisation": False}, "different organisations"),
        ({"scopes": {"read_orders"}}, "read_products"),
        ({"scopes": {"read_products"}}, "read_orders"),
    ],
)
def test_missing_access_stops_the_run_with_the_fix(world, shopify, app, fault, said):
    vars(shopify).update(fault)
    assert said in world.run("orders").error


def test_a_wrong_token_stops_the_run(world, shopify):
    shopify.access_token = "another"
    assert "env:SHOPIFY_TOKEN" in world.run().error


@pytest.mark.parametrize(
    "body",
    [
        {"errors": "mira@example.com"},
        {"data": None, "errors": [{"message": "mira@example.com", "extensions": {"code": "INTERNAL_SERVER_ERROR"}}]},
        {"data": {"customers": None}, "errors": [{"message": "mira@example.com", "path": ["customers"]}]},
        [],
    ],
)
def test_an_error_in_a_200_is_not_an_empty_page_and_is_not_quoted(world, shopify, body):
    def handle(request):
        return httpx.Response(200, json=body) if b"customers(" in request.content else shopify.handle(request)

    world.hosts["shop.test"] = handle
    summary = world.run()
    assert summary.error_code == "provider_error"
    assert "mira" not in summary.error
    assert not any(state.position or state.ahead for state in world.cursor().scopes.values())


def test_a_filter_on_ids_that_is_ignored_stops_the_run_that_needs_it(world, shopify, endpoint):
    shopify.paging_limit, world.sync["batch_size"] = 4, 2
    add_people(shopify, 5)

    def handle(sent):
        content = sent.content.replace(b"id:>=", b"unknown:>=")
        return shopify.handle(httpx.Request("POST", sent.url, headers=sent.headers, content=content))

    world.hosts["shop.test"] = handle
    assert "order asked for" in world.run().error


def test_a_null_beside_an_error_clears_nothing_and_costs_one_record(world, shopify):
    world.sync["fields"] = {"FIRSTNAME": {"from": "firstName", "clear": True}}
    withheld, emptied = add_people(shopify, 2)
    world.counts()
    shopify.withheld.add((withheld, "firstName"))
    shopify.edit(withheld, lastName="New")
    shopify.edit(emptied, firstName=None)
    assert world.counts() == {"update": 1, "failed": 1}
    assert [world.contact(n).attributes.get("FIRSTNAME") for n in (1, 2)] == ["Name1", None]
    failure = world.status()["failures"][0]
    assert (failure["at"], failure["field"], failure["reason"]) == (f"id {withheld}", "firstName", "unreadable_field")
    world.clock.advance(3600)
    world.counts()
    shopify.withheld.clear()
    assert world.counts() == {"update": 1}


def test_a_withheld_address_is_not_a_deletion(world, shopify):
    world.sync["on_missing"] = "delete"
    ids = add_people(shopify, 20)
    world.counts()
    shopify.withheld.add((ids[0], "defaultEmailAddress"))
    world.clock.advance(DAY)
    assert world.counts() == {"unchanged": 19, "failed": 1}


@pytest.mark.parametrize("sync", ["customers", "orders"])
@pytest.mark.parametrize(("level", "said"), [(0, "It denied access"), (1, "It withholds email")])
def test_an_app_without_protected_customer_data_is_told_where_to_enable_it(world, shopify, sync, level, said):
    add_people(shopify, 3)
    shopify.add_order("person1@example.com", [shopify.add_product("Tea")])
    shopify.protected_data_level = level
    checks = [
        check for check in run_checks(world.services(), False, on_aws=False) if check.subject == f"sync {sync}, source"
    ]
    assert [check.outcome for check in checks] == ["failed"]
    for message in (checks[0].message, world.run(sync).error):
        assert said in message and "Access requests" in message
    assert world.counts("products") == {"insert": 1}


def test_a_retired_version_is_reported(world, shopify):
    shopify.oldest_version = "2027-01"
    assert "answered with 2027-01" in world.run().warnings[0]


def test_nested_pages_are_read_to_their_end(world, shopify, endpoint):
    product = shopify.add_product("Tea", [f"{price}.10" for price in range(1, 131)])
    order = shopify.add_order(None, [product] * 120)
    world.counts("products")
    world.counts("orders")
    assert [str(variant["price"]) for variant in endpoint.records[str(product)]["variants"]] == [
        f"{price}.10" for price in range(1, 131)
    ]
    assert len(endpoint.records[str(order)]["lineItems"]) == 120


@pytest.fixture(scope="module")
def published():
    return shopify_schema()


def test_every_query_fits_the_published_schema_and_uses_nothing_deprecated(world, shopify, endpoint, published):
    product = shopify.add_product("Tea", ["1.00"] * 6)
    ids = {
        "customers": add_people(shopify, 1)[0],
        "products": product,
        "orders": shopify.add_order(None, [product] * 6),
    }
    for kind, key in ids.items():
        world.counts(kind)
        world.call("syncs_explain", sync=kind, key=str(key))
    world.sync |= {"destination": {"connection": "brevo", "object": "contacts"}, "on_missing": "delete"}
    world.counts()
    queries = {request["query"] for request in shopify.requests}
    assert len(queries) == 11
    for query in queries:
        assert not validate(published, parse(query), [*specified_rules, NoDeprecatedCustomRule])


def test_the_fields_that_are_read_on_request_fit_the_published_schema_too(published):
    for kind in KINDS.values():
        fields = kind.fields if kind.root else [*kind.on_request, "metafields.custom.loyalty-tier"]
        selection = kind.selection(fields, 5)
        query = f"{{ {kind.root or kind.name}(first: 1) {{ nodes {{ {selection} }} }} }}"
        assert not validate(published, parse(query), [*specified_rules, NoDeprecatedCustomRule])


def test_sms_consent_is_read_from_a_deprecated_field_only_while_the_schema_lacks_its_successor(
    world, shopify, endpoint, published
):
    world.sync["source"]["sms"] = True
    world.counts()
    query = shopify.requests[-1]["query"]
    assert "phoneNumber marketingState" in query and not validate(published, parse(query))
    assert "smsMarketingConsent" not in published.type_map["CustomerPhoneNumber"].fields


def test_the_simulators_fields_have_the_published_types(published):
    for name, simulated in simulated_schema().type_map.items():
        for field, found in simulated.fields.items() if is_object_type(simulated) and name[0] != "_" else ():
            assert str(found.type) == str(published.type_map[name].fields[field].type), (name, field)
