"""The examples in docs/connectors.md, as one configuration."""

import re
import tomllib
from pathlib import Path

import pytest

from syncward.core.clock import Budget
from syncward.sandbox.shopify import ShopifySimulator, stock_sample
from syncward.sync.open_sync import OpenSync
from syncward.sync.pipeline import Pipeline

PAGE = (Path(__file__).parents[2] / "docs" / "connectors.md").read_text(encoding="utf-8")
EXAMPLES = tomllib.loads("\n".join(re.findall(r"```toml\n(.*?)```", PAGE, re.DOTALL)))


@pytest.fixture
def documented(make_world, local_platform):
    def make(language="en"):
        world = make_world(local_platform, language=language)
        world.config = EXAMPLES
        world.hosts["api.brevo.com"] = world.brevo.handle
        return world

    return make


@pytest.mark.parametrize("name", EXAMPLES["syncs"])
def test_each_example_fits_its_destination(documented, name):
    world = documented("fr" if name == "clients" else "en")
    services = world.services()
    if name == "opted-out":  # Its columns need a server. The system tests run this mapping on one.
        assert services.syncs.get(name).check()
        return
    assert Pipeline(OpenSync(services.runtime(Budget(world.clock)), services.syncs.get(name))).conversion.fields


def test_the_shopify_examples_run(documented, monkeypatch):
    world = documented()
    shopify = ShopifySimulator(now=world.clock.now)
    shopify.client = ("your-app-id", "secret")
    monkeypatch.setenv("SHOPIFY_SECRET", "secret")
    world.hosts["my-shop.myshopify.com"] = shopify.handle
    stock_sample(shopify)
    assert [world.counts(name)["insert"] for name in ("customers", "products", "orders")] == [4, 4, 4]
