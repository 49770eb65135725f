"""What a query asks of a connector: one kind of record, in order, from a position."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

from syncward.core.filters import Condition


class ScanRequest(NamedTuple):
    object: str
    filter: list[Condition]  # A scan may use these to read less. The query tests every one again.
    paths: list[str]  # Every field that the query reads.
    position: dict[str, Any]  # An earlier scan's `position()`, or empty at the start.


class Scan(ABC):
    total: int | None = None  # About how many records there are, once that is known.

    @abstractmethod
    def records(self) -> Iterator[dict[str, Any]]: ...

    @abstractmethod
    def position(self) -> dict[str, Any]:
        """Plain JSON that says where to go on, just after the record last yielded."""

    def count(self) -> int | None:
        """How many records match the filter, if the provider can say so exactly in one request."""
        return None

    def warnings(self) -> list[str]:
        return []
