"""The store: consistent reads, and small transactions of conditional writes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True)
class Row:
    key: str
    stamp: str  # Unique to the write that made this version.
    body: str
    discard_after: int | None = None  # Housekeeping only: a row may outlive it by days.


@dataclass(frozen=True)
class Write:
    """Put `row`, or delete when it is None, if the stored row's stamp is `expected` (None: there is no row)."""

    partition: str
    key: str
    expected: str | None
    row: Row | None


class Conflict(Exception):
    """A condition did not hold, so none of the transaction was written."""


class Store(Protocol):
    """Every method raises StoreUnavailable when it cannot tell what happened."""

    def get(self, partition: str, key: str) -> Row | None: ...

    def query(self, partition: str, *, after: str | None, limit: int, descending: bool) -> list[Row]:
        """Rows in key order, beyond `after`. Fewer than `limit` means that there are no more."""

    def commit(self, writes: Sequence[Write]) -> None:
        """All of the writes, or Conflict and none."""
