import os

import httpx
import pytest

from syncward.connectors.testing import FakeSource, SourceSuite
from syncward.sandbox.shopify import ShopifySimulator


class Export(FakeSource):
    settings = {"path": "customers.csv"}

    def __init__(self, folder, clock):
        self.connection = {"type": "files", "url": str(folder)}
        self._path, self._clock, self._names = folder / "customers.csv", clock, {}

    def add(self, name):
        key = str(len(self._names) + 1)
        self.rename(key, name)
        return key

    def add_many(self, names):
        self._names = {str(number): name for number, name in enumerate(names, 1)}
        self.rename("1", names[0])
        return list(self._names)

    def rename(self, key, name):
        self._names[key] = name
        self._path.write_text("id,name\n" + "".join(f"{key},{name}\n" for key, name in self._names.items() if name))
        self._clock.advance(1)
        os.utime(self._path, (self._clock.now(), self._clock.now()))

    def remove(self, key):
        self.rename(key, None)

    def go_down(self):
        self._path.unlink()


class Customers(FakeSource):
    connection = {"type": "shopify", "url": "https://shop.test", "access_token": "env:SHOPIFY_TOKEN"}
    settings = {"object": "customers"}
    name_field = "firstName"
    records_in_two_pages = 251

    def __init__(self, clock, id_style):
        self._shopify = ShopifySimulator(now=clock.now)
        self._shopify.id_style, self._shopify.filters_by_id = id_style, False
        self._ids = {}
        self.secrets = {"env:SHOPIFY_TOKEN": self._shopify.access_token}
        self._is_down = False

    def handle(self, request):
        return httpx.Response(503) if self._is_down else self._shopify.handle(request)

    def add(self, name):
        added = self._shopify.add_customer(None, firstName=name, age=3600 - len(self._ids))
        self._ids[str(added)] = added
        return str(added)

    def rename(self, key, name):
        self._shopify.edit(self._ids[key], firstName=name)

    def remove(self, key):
        self._shopify.delete(self._ids[key])

    def go_down(self):
        self._is_down = True


class TestFiles(SourceSuite):
    @pytest.fixture
    def fake(self, tmp_path, clock):
        return Export(tmp_path, clock)


class TestShopify(SourceSuite):
    @pytest.fixture(params=["random", "long", "text"])
    def fake(self, request, clock):
        return Customers(clock, request.param)
