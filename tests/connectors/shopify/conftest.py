import pytest

from tests.support.endpoint import Endpoint
from tests.support.shopify import open_shop


@pytest.fixture
def shopify(world, monkeypatch):
    return open_shop(world, monkeypatch)


@pytest.fixture
def endpoint(world, shopify):
    """Sends all three syncs to an HTTP endpoint instead, with every field."""
    for sync in world.config["syncs"].values():
        sync["destination"] = {"connection": "hook"}
    return Endpoint(world)
