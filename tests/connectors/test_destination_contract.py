from types import SimpleNamespace

import httpx
import pytest

from syncward.connectors.testing import DestinationSuite, FakeDestination, FakePeople, PeopleSuite, Person
from syncward.sandbox.brevo import BrevoSimulator
from tests.support.commerce import order, product
from tests.support.endpoint import Endpoint


def named(records, field="name"):
    return {int(key): record[field] for key, record in records.items()}


class Brevo(FakeDestination):
    connection = {"type": "brevo", "api_key": "env:BREVO_API_KEY", "base_url": "https://brevo.test/v3"}

    def __init__(self, clock):
        self.brevo = BrevoSimulator(now=clock.now)
        self.brevo.ecommerce = self.brevo.takes_anonymous_orders = True
        self.secrets = {"env:BREVO_API_KEY": self.brevo.api_key}

    def handle(self, request):
        return self.brevo.handle(request)

    def throttle(self):
        return httpx.Response(429, headers={"retry-after": "3", "x-sib-ratelimit-reset": "3"})


class Contacts(Brevo, FakePeople):
    settings = {"object": "contacts", "list_id": 2}
    name_field = "FIRSTNAME"

    def people(self):
        return [
            Person(str(one.id), one.email, one.attributes["FIRSTNAME"], 2 in one.list_ids, one.email_blacklisted)
            for one in self.brevo.contacts.values()
        ]

    def opt_out(self, person_id):
        self.brevo.unsubscribe(self.brevo.contacts[int(person_id)].email)

    def delete(self, person_id):
        self.brevo.remove_contact(self.brevo.contacts[int(person_id)].email)


class Products(Brevo):
    settings = {"object": "products"}

    def record(self, key, name):
        return product(key, name=name)

    def names(self):
        return named(self.brevo.products)


class Orders(Brevo):
    connection = Brevo.connection | {"anonymous_orders": True}
    settings = {"object": "orders"}

    def record(self, key, name):
        return order(key, status=name)

    def names(self):
        self.brevo.settle()
        return named(self.brevo.orders, "status")


class Hook(FakeDestination):
    def __init__(self):
        connections = {}
        self._endpoint = Endpoint(SimpleNamespace(hosts={}, config={"connections": connections}))
        self.connection = connections["hook"]

    def handle(self, request):
        return self._endpoint.handle(request)

    def record(self, key, name):
        return product(key, name=name)

    def names(self):
        return named(self._endpoint.records)


class TestBrevoContacts(PeopleSuite):
    @pytest.fixture
    def fake(self, clock):
        return Contacts(clock)


class TestBrevoCommerce(DestinationSuite):
    @pytest.fixture(params=[Products, Orders])
    def fake(self, request, clock):
        return request.param(clock)


class TestHttp(DestinationSuite):
    @pytest.fixture
    def fake(self):
        return Hook()
