"""What the sync engine asks of a source and of a destination."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Protocol

from syncward.core.clock import Budget
from syncward.core.digests import Digests
from syncward.core.errors import BadValue
from syncward.platform.ports import Platform
from syncward.records.cursor import Mark
from syncward.records.ledger import NO_ADDRESS, Entry
from syncward.records.table import Table

if TYPE_CHECKING:
    from syncward.core.definition import FieldType

ADDRESS_FIELD = "email"
DEFAULT_LOOKBACK_SECONDS = 600

Consent = Literal["subscribed", "withdrawn", "unasked"]
Op = Literal["insert", "update", "unchanged", "skipped", "failed"]


@dataclass(frozen=True)
class Context:
    """What a connector is handed. One that is `read_only` leaves no trace, not even in a rate limit's record."""

    platform: Platform
    table: Table
    digests: Digests
    budget: Budget
    read_only: bool = False
    stand_in: Callable[["Destination"], "Destination"] | None = None  # For a preview, which only pretends to write.


@dataclass(slots=True)
class Page:
    """Records, each with the fields that the source was asked for, in that order. The first field is the key."""

    rows: list[Sequence[Any]]
    locators: Sequence[object]
    mark: Mark | None = None  # Just after the last row.
    problems: dict[int, BadValue] = field(default_factory=dict)  # By row.
    deleted: set[int] = field(default_factory=set)
    baseline: bool = False  # Older than the sync's starting point: to be remembered, not sent.


class Source(Protocol):
    locator_name: Literal["line", "id"]

    def scopes(self) -> list[str]:
        """The slices that are read by themselves. Where two hold the same key, the earlier one wins."""

    def begin(self, scope: str, previous: Mark | None, floor: float | None) -> Mark | None:
        """Where to read from: `previous` if its pass is unfinished, else a new pass. None if nothing can be new."""

    def read(self, scope: str, start: Mark, page_size: int) -> Iterator[Page]:
        """The rest of that pass. The last page, which may be empty, has a mark that is done."""

    def fetch(self, scope: str, locators: Sequence[str]) -> Iterator[Page]:
        """The current values at those locators. Records that are gone are left out."""

    def everything(self, scope: str) -> Iterator[Page]:
        """Every record, however old. It raises rather than end early."""

    def warnings(self) -> list[str]:
        """What a reader of the result should know, such as history that the source hides."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class FieldSpec:
    type: "FieldType | Literal['category', 'any']"
    options: dict[str, object] | None = None  # By case-folded label: the value to send.
    required: bool = False


@dataclass(slots=True)
class Change:
    """One record that differs from the ledger, on its way to the destination."""

    key: bytes
    digest: bytes
    locator: object
    entry: Entry | None
    values: dict[str, Any]  # None clears a field.
    consent: Consent = "subscribed"
    op: Op = "update"
    address: bytes = NO_ADDRESS
    verify: bool = False  # Compare every field with the destination, though the source has not changed.
    must_read: bool = False  # Look at the destination first, even where the write needs no look.

    # With a problem the record fails. Its op may still be a write: a withdrawal goes through whatever else is wrong.
    problem: BadValue | None = None
    dropped: tuple[BadValue, ...] = ()
    skipped_because: str = ""
    left_out: bool = False  # The sync no longer takes this record, and only its withdrawal is sent.
    replaces: bytes | None = None  # The key of a record that has left the source, whose contact this one takes over.
    edited: tuple[str, ...] = ()  # Fields that a reconciliation found changed at the destination.
    marked: bool = False  # Stored as in doubt.

    destination_id: int = 0
    flags: int = 0
    before: dict[str, Any] | None = None  # What the destination held, if it was read.
    writes: dict[str, Any] | None = None  # What will be sent, if not all of `values`.
    done: Literal[False, "delivered", "accepted", "refused"] = False

    def fail(self, reason: str, field_name: str | None = None) -> None:
        self.op, self.problem = "failed", BadValue(reason, field_name)

    def skip(self, reason: str, flags: int = 0) -> None:
        self.op, self.skipped_because, self.flags = "skipped", reason, flags


class Destination(Protocol):
    batch_size: int
    by_address: bool  # Records are people: matched by address, and subject to consent.

    def fields(self) -> dict[str, FieldSpec] | None:
        """The fields that may be written, or None if any may."""

    def credential(self) -> str:
        """Changes whenever `account` might have. Makes no request."""

    def account(self) -> str:
        """Whose data this is. A ledger made for another account would name other people's records."""

    def compare(self, changes: list[Change]) -> Iterator[Change]:
        """Decide each change's op, and yield them in order. Writes nothing."""

    def current(self, change: Change) -> dict[str, Any] | None:
        """What the destination holds for this record now, if it has it and can tell."""

    def write(self, changes: list[Change], on_job: Callable[[str], None]) -> None:
        """Send them, and set `done` on each. One that is left without it, by an error, stays in doubt."""

    def wait_for(self, job: str | None) -> None:
        """Return once background work from an interrupted batch has ended. Its id may have been lost."""

    def remove(self, entries: list[Entry], delete: bool) -> Iterator[tuple[Entry, bool]]:
        """Remove records that left the source. Yield each, with whether it is gone or was only unlinked."""
