"""A source and a destination are all that a Shopify sync needs."""

import pytest

from syncward.sandbox.shopify import stock_sample
from syncward.sandbox.shopify.shop import stamp
from tests.support.commerce import allow_anonymous_orders
from tests.support.shopify import add_people, open_shop
from tests.support.specs import validate_all_brevo_requests
from tests.support.stored import everything_stored


def test_consent_follows_shopify(world, shopify):
    states = ("SUBSCRIBED", "NOT_SUBSCRIBED", "PENDING", "UNSUBSCRIBED", "INVALID")
    ids = [shopify.add_customer(f"person{n}@example.com", state) for n, state in enumerate(states)]
    shopify.add_customer(None)
    assert world.counts() == {"insert": 1, "skipped": 5}
    shopify.set_email(ids[0], "person0@example.com", "UNSUBSCRIBED")
    shopify.set_email(ids[2], "person2@example.com", "SUBSCRIBED")
    world.counts()
    assert [world.contact(n).email_blacklisted for n in (0, 2)] == [True, False]


def test_what_the_operator_writes_wins_and_a_name_can_go_to_another_attribute(make_world, local_platform, monkeypatch):
    world = make_world(local_platform, language="fr")
    shopify = open_shop(world, monkeypatch)
    shopify.add_customer("person1@example.com", "NOT_SUBSCRIBED", firstName="Mira", lastName="Okafor", tags=["a", "b"])
    assert "ready-made mapping, map 'firstName' to another field" in world.run().error
    world.sync |= {"consent": "assume", "fields": {"PRENOM": "firstName", "NOM": "lastName", "TAGS": "tags"}}
    world.counts()
    assert world.contact(1).attributes == {"PRENOM": "Mira", "NOM": "Okafor", "TAGS": "a, b"}


def test_the_ready_made_mapping_can_be_turned_off(world, shopify):
    add_people(shopify, 1)
    world.sync["source"]["ready_made"] = False
    world.sync |= {"consent": "assume", "fields": {"email": "email"}}
    world.counts()
    assert world.contact(1).attributes == {}


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"fields": {"CITY": "cty"}}, "Did you mean 'city'"),
        ({"filter": [{"any": [{"field": "cty", "value": "Lyon"}]}]}, "Did you mean 'city'"),
        ({"fields": {"CITY": 'metafields.a.b") { id'}}, "no field named"),
        ({"key": "email"}, "Remove the setting"),
        ({"source": {"connection": "shop"}}, "source.object"),
        ({"source": {"connection": "shop", "object": "customers", "table": "x"}}, "'table' is not allowed here"),
    ],
)
def test_a_wrong_setting_is_refused_before_any_request(world, shopify, settings, said):
    world.sync |= settings
    assert said in world.refusal("syncs_dryRun", sync="customers").message
    assert not shopify.requests


def test_products_of_every_status_arrive_and_those_off_sale_are_marked(world, shopify):
    ids = [shopify.add_product("Tea", ["9.50", "4.20"], status=status) for status in ("ACTIVE", "DRAFT", "ARCHIVED")]
    assert world.counts("products") == {"insert": 3}
    products = [world.brevo.products[str(product)] for product in ids]
    assert [product["isDeleted"] for product in products] == [False, True, True]
    assert {"name": "Tea", "price": 4.2, "sku": "tea-1"}.items() <= products[0].items()


def test_an_order_for_a_deleted_product_arrives_under_its_sku(world, shopify):
    allow_anonymous_orders(world)
    tea, cocoa = shopify.add_product("Tea"), shopify.add_product("Cocoa")
    ids = [shopify.add_order(None, [product]) for product in (tea, cocoa, tea)]
    shopify.delete(cocoa)
    assert world.counts("orders") == {"insert": 3}
    assert world.brevo.orders[str(ids[1])]["products"] == [{"productId": "cocoa-1", "quantity": 1, "price": 10}]


def test_refunds_and_cancellations_reach_the_order(world, shopify):
    allow_anonymous_orders(world)
    order = shopify.add_order(None, [shopify.add_product("Tea"), shopify.add_product("Cocoa")])
    lines = shopify.record(order)["lineItems"]
    for line, edit, expected in (
        (lines[0], {"displayFinancialStatus": "PARTIALLY_REFUNDED"}, ("partially_refunded", 1)),
        (lines[1], {"cancelledAt": stamp(world.clock.now())}, ("cancelled", 2)),
    ):
        line["currentQuantity"] = 0
        shopify.edit(order, **edit)
        world.counts("orders")
        stored = world.brevo.orders[str(order)]
        assert (stored["status"], len(stored["products"])) == expected


def test_the_sample_shop_arrives_in_requests_that_brevo_describes_and_leaves_no_value_stored(world, shopify):
    allow_anonymous_orders(world)
    stock_sample(shopify)
    for number in range(10):
        shopify.add_product(f"Blend {number}")
    checked = validate_all_brevo_requests(world)
    assert [world.counts(kind)["insert"] for kind in ("orders", "products", "customers")] == [6, 14, 4]
    assert {"POST /orders/status/batch", "GET /orders", "POST /products/batch", "GET /products"} <= set(checked)
    assert not any(contact.email_blacklisted for contact in world.brevo.contacts.values())
    assert not any(value in everything_stored(world.platform) for value in (b"example.org", b"Brunel", b"Sencha"))


def test_a_customers_last_order_tags_locale_and_metafields_can_be_kept_in_brevo(world, shopify):
    metafields = {"custom.loyalty-tier": "Gold", "custom.points": 12}
    customer = shopify.add_customer("person1@example.com", tags=["a", "b"], metafields=metafields)
    for days in (9, 3):
        shopify.add_order(None, [shopify.add_product("Tea")], customer=shopify.record(customer), age=days * 86_400)
    fields = {"SEEN": "lastOrderAt", "LOCALE": "locale", "TIER": "metafields.custom.loyalty-tier"}
    for name in fields:
        world.brevo.add_attribute(name, "date" if name == "SEEN" else "text")
    world.sync["fields"] = fields | {"TAGS": "tags", "TOTAL_ORDERS": "metafields.custom.points"}
    assert "`lastOrderAt` is blank" in str(world.run().warnings)
    expected = {"SEEN": "2027-01-12", "LOCALE": "fr", "TIER": "Gold", "TAGS": "a, b", "TOTAL_ORDERS": 12}
    assert world.contact(1).attributes == expected


def test_a_products_categories_and_variants_can_be_kept_in_brevo(world, shopify):
    titles = [f"Shelf {number}" for number in range(7)]
    product = shopify.add_product("Tea", ["1.00"] * 6, collections=[{"title": title} for title in titles])
    world.config["syncs"]["products"]["fields"] = {"categories": "categories", "metaInfo": "variantSummary"}
    world.counts("products")
    stored = world.brevo.products[str(product)]
    assert (stored["categories"], stored["metaInfo"]["skus"]) == (titles, ", ".join(f"tea-{n}" for n in range(1, 7)))


def test_orders_are_filtered_by_product_ids_and_not_by_their_lines(world, shopify):
    allow_anonymous_orders(world)
    tea, cocoa = shopify.add_product("Tea"), shopify.add_product("Cocoa")
    orders = [shopify.add_order(None, [product]) for product in (tea, cocoa)]
    condition = {"field": "products", "op": "contains", "value": str(tea)}
    world.config["syncs"]["orders"]["filter"] = [condition]
    assert "Use 'productIds'" in world.refusal("syncs_dryRun", sync="orders").message
    condition["field"] = "productIds"
    world.counts("orders")
    assert list(world.brevo.orders) == [str(orders[0])]
