"""Syncward's suites, which run its real engine against the fake."""

import httpx
import pytest

from fake_acme import KEY, FakeAcme
from syncward.connectors.testing import FakePeople, FakeSource, PeopleSuite, Person, SourceSuite, VirtualClock

CONNECTION = {"type": "acme", "api_key": "env:ACME_API_KEY"}
SECRETS = {"env:ACME_API_KEY": KEY}


class AcmeAsSource(FakeSource):
    connection = CONNECTION
    secrets = SECRETS

    def __init__(self, acme: FakeAcme) -> None:
        self.acme = acme

    def handle(self, request: httpx.Request) -> httpx.Response:
        return self.acme.handle(request)

    def add(self, name: str) -> str:
        person = self.acme.create(email=f"{name}@example.com", name=name, changed_at=self.acme.now() - 3600)
        return str(person["id"])

    def rename(self, key: str, name: str) -> None:
        self.acme.people[key].update(name=name, changed_at=self.acme.now())

    def remove(self, key: str) -> None:
        del self.acme.people[key]

    def go_down(self) -> None:
        self.acme.is_down = True


class AcmeAsDestination(FakePeople):
    connection = CONNECTION
    secrets = SECRETS
    settings = {"list_id": "news"}

    def __init__(self, acme: FakeAcme) -> None:
        self.acme = acme

    def handle(self, request: httpx.Request) -> httpx.Response:
        return self.acme.handle(request)

    def people(self) -> list[Person]:
        return [
            Person(one["id"], one["email"], one["name"], listed="news" in one["lists"], blocklisted=one["blocked"])
            for one in self.acme.people.values()
        ]

    def opt_out(self, person_id: str) -> None:
        self.acme.people[person_id]["blocked"] = True

    def delete(self, person_id: str) -> None:
        del self.acme.people[person_id]


class TestSource(SourceSuite):
    @pytest.fixture
    def fake(self, clock: VirtualClock) -> AcmeAsSource:
        return AcmeAsSource(FakeAcme(clock.now))


class TestDestination(PeopleSuite):
    @pytest.fixture
    def fake(self, clock: VirtualClock) -> AcmeAsDestination:
        return AcmeAsDestination(FakeAcme(clock.now))
