"""Webhooks, as a connector sees them. One is never data: it only says which record to read again."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from hmac import compare_digest
from typing import Any, NamedTuple

import orjson

from syncward.core.errors import invalid


class Hook(NamedTuple):
    """A request, as it arrived."""

    headers: Mapping[str, str]  # By their names in lower case.
    body: bytes

    def bears(self, token: str) -> bool:
        scheme, _, sent = self.headers.get("authorization", "").partition(" ")
        return bool(token) and scheme.lower() == "bearer" and compare_digest(sent.strip().encode(), token.encode())

    def json(self) -> Any:
        try:
            return orjson.loads(self.body)
        except orjson.JSONDecodeError:
            raise invalid("The body is not JSON.") from None


class Hint(NamedTuple):
    object: str | None = None  # It is for the syncs whose source has this `object`. None: for all of the connection's.
    locator: str | None = None  # What their source's `fetch` takes. None: they are to run.


class Subscriptions(ABC):
    """The provider's subscriptions that lead to one address. Those that lead elsewhere are never touched."""

    @abstractmethod
    def wanted(self) -> list[str]:
        """The topics that the connection's syncs need."""

    @abstractmethod
    def present(self) -> list[str]: ...

    @abstractmethod
    def replace_with(self, topics: Sequence[str]) -> None:
        """Safe to repeat. With no topics, none is left."""
