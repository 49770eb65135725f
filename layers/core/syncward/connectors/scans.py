"""What a query asks of a connector: one kind of record, in order, from a position."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

from syncward.core.allowance import Allowance
from syncward.core.filters import Condition


class ScanRequest(NamedTuple):
    object: str
    filter: list[Condition]  # A scan may use these to read less. The query tests these again, and others.
    paths: list[str]  # Every field that the query reads.
    position: dict[str, Any]  # An earlier scan's `position()`, or empty at the start.
    memo: dict[str, Any] | None = None  # That scan's `memo()`, unless it was too large to carry.
    selects: bool = False  # `contact_of` will be asked.


class Cost(NamedTuple):
    """Of a scan that draws on an hourly allowance."""

    requests: int  # About how many it still needs.
    allowance: Allowance


class Scan(ABC):
    total: int | None = None  # About how many records there are, once that is known.
    has_contacts: bool = False  # Its records are people's, so a query can select those people.

    @abstractmethod
    def records(self) -> Iterator[dict[str, Any]]: ...

    @abstractmethod
    def position(self) -> dict[str, Any]:
        """Plain JSON that says where to go on, just after the record last yielded."""

    def count(self) -> int | None:
        """How many records match the filter, if the provider can say so exactly in one request."""
        return None

    def memo(self) -> dict[str, Any] | None:
        """Plain JSON that would spare the next call some requests. The scan must get further without it too."""
        return None

    def cost(self) -> Cost | None:
        """As of the record last yielded. It makes no request."""
        return None

    def contact_of(self, record: dict[str, Any]) -> str | None:
        """The id of the contact behind a record, if it has one."""
        return None

    def field_names(self) -> list[str] | None:
        """All that a record can have, if that is known. `*` stands for any text.

        It is asked only when no record had a field that the query reads, and may make a request.
        """
        return None

    def may_have_missed(self) -> bool:
        """Whether records were passed over because others moved during the reading."""
        return False

    def warnings(self) -> list[str]:
        return []
