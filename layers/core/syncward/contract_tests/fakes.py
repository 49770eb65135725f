"""What a suite needs of a provider's fake: how to reach it, and how to see and change what it holds."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import httpx


class Fake(ABC):
    connection: Mapping[str, Any]  # The `[connections.NAME]` table.
    settings: Mapping[str, Any] = {}  # The sync's `source` or `destination` table, without `connection`.
    secrets: Mapping[str, str] = {}  # The value behind each of the connection's references.
    name_field = "name"  # A field that takes any text.

    def handle(self, request: httpx.Request) -> httpx.Response:
        """Answer one of the connector's requests. None reaches the network."""
        raise NotImplementedError(f"The connector called {request.url.host}, so its fake needs a `handle` method.")

    def is_write(self, request: httpx.Request) -> bool:
        return request.method != "GET"


class FakeSource(Fake):
    """It starts empty, and gives its records in the order in which they were added."""

    key_field = "id"
    records_in_two_pages = 1001  # More than the first page of a complete read holds.

    @abstractmethod
    def add(self, name: str) -> str:
        """Add a record that last changed an hour ago, and return its key."""

    def add_many(self, names: Sequence[str]) -> list[str]:
        return [self.add(name) for name in names]

    @abstractmethod
    def rename(self, key: str, name: str) -> None: ...

    @abstractmethod
    def remove(self, key: str) -> None: ...

    @abstractmethod
    def go_down(self) -> None:
        """Make every read fail from now on."""


class FakeDestination(Fake):
    def record(self, key: int, name: str) -> dict[str, Any]:
        """A record that the destination takes, by field. Its `id` is the key."""
        return {"id": key, self.name_field: name}

    @abstractmethod
    def names(self) -> dict[int, str]:
        """The name of each record that it holds, by key."""

    def refusal(self) -> httpx.Response:
        """The provider's answer to a write with a bad value in it."""
        return httpx.Response(400, json={"code": "invalid_parameter", "message": "Unwanted is not valid"})

    def throttle(self) -> httpx.Response:
        """The provider's answer when it wants a wait of a few seconds."""
        return httpx.Response(429, headers={"retry-after": "3"})


class Person(NamedTuple):
    id: str
    email: str
    name: str
    listed: bool  # On the list that `settings` names.
    blocklisted: bool


class FakePeople(FakeDestination):
    """Its `settings` name a mailing list."""

    @abstractmethod
    def people(self) -> Sequence[Person]: ...

    @abstractmethod
    def opt_out(self, person_id: str) -> None:
        """Blocklist someone, as a click on an unsubscribe link does."""

    @abstractmethod
    def delete(self, person_id: str) -> None: ...

    def record(self, key: int, name: str) -> dict[str, Any]:
        return {"email": address_of(key), self.name_field: name}

    def names(self) -> dict[int, str]:
        return {_key_of(person.email): person.name for person in self.people()}


def address_of(key: int) -> str:
    return f"person{key}@example.com"


def _key_of(address: str) -> int:
    return int(address.removeprefix("person").partition("@")[0])
