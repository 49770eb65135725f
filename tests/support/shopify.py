"""A simulated Shopify shop in a world, with a ready-made sync for each of its objects."""

from syncward.sandbox.shopify import ShopifySimulator

DAY = 86_400


def open_shop(world, monkeypatch):
    shopify = ShopifySimulator(now=world.clock.now)
    monkeypatch.setenv("SHOPIFY_TOKEN", shopify.access_token)
    world.hosts["shop.test"] = shopify.handle
    connection = {"type": "shopify", "url": "https://shop.test", "access_token": "env:SHOPIFY_TOKEN"}
    world.config["connections"]["shop"] = connection
    for kind in ("customers", "products", "orders"):
        target = {"object": "contacts", "list_id": 2} if kind == "customers" else {"object": kind}
        source = {"connection": "shop", "object": kind}
        world.config["syncs"][kind] = {"source": source, "destination": {"connection": "brevo"} | target}
    world.sync = world.config["syncs"]["customers"]
    return shopify


def add_people(shopify, count, age=DAY):
    first = len(shopify.records["customers"]) + 1
    numbers = range(first, first + count)
    return [shopify.add_customer(f"person{n}@example.com", firstName=f"Name{n}", age=age) for n in numbers]
