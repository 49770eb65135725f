"""A read that gathers all that a provider holds on one person. It takes many requests, and may take several calls."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, NamedTuple

from pydantic import Field

from syncward.connectors.actions import ReadAction, Traces
from syncward.core.models import Email

# Given a place, or "" for the start, it yields each place after that with the record there, or None if not theirs.
Section = Callable[[str], Iterator[tuple[str, dict[str, Any] | None]]]


class Person(NamedTuple):
    contact: dict[str, Any] | None
    traces: Traces
    sections: dict[str, Section]  # The same names, in the same order, at every call.


class PersonExport(ReadAction):
    not_reached: ClassVar[tuple[str, ...]] = ()  # What the provider holds and does not give.

    email: Email
    after: str | None = Field(None, max_length=500, description="Where an earlier call stopped; `next_input` sets it")

    @abstractmethod
    def find(self, client: Any) -> Person:
        """Make one request, for the contact. The sections make theirs as they are read."""

    def fetch(self, client: Any) -> dict[str, Any]:
        return self.find(client).contact or {}
