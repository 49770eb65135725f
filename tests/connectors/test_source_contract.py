import httpx
import pytest

from tests.support.endpoint import Endpoint
from tests.support.shopify import open_shop
from tests.support.source_contract import SourceContract


def configure(world, source, name):
    Endpoint(world)
    sync = {"source": source, "destination": {"connection": "hook"}, "key": "id"}
    world.config["syncs"]["customers"] = sync | {"fields": {"id": "id", "name": name}}


class Export:
    def __init__(self, world):
        self._world, self._names = world, {}
        configure(world, {"connection": "exports", "path": "customers.csv"}, "Name")

    def add(self, name):
        key = str(len(self._names) + 1)
        self.rename(key, name)
        return key

    def rename(self, key, name):
        self._names[key] = name
        self._world.export([{"id": key, "Name": name} for key, name in self._names.items() if name])

    def remove(self, key):
        self.rename(key, None)

    def go_down(self):
        (self._world.exports / "customers.csv").unlink()


class Customers:
    def __init__(self, world, monkeypatch):
        self._world, self._shopify = world, open_shop(world, monkeypatch)
        configure(world, {"connection": "shop", "object": "customers"}, "firstName")

    def add(self, name):
        return self._shopify.add_customer(None, firstName=name, age=3600)

    def rename(self, key, name):
        self._shopify.edit(int(key), firstName=name)

    def remove(self, key):
        self._shopify.delete(int(key))

    def go_down(self):
        self._world.hosts["shop.test"] = lambda request: httpx.Response(503)


class TestFiles(SourceContract):
    @pytest.fixture
    def system(self, world):
        return Export(world)


class TestShopify(SourceContract):
    @pytest.fixture
    def system(self, world, monkeypatch):
        return Customers(world, monkeypatch)
