"""What the sync engine asks of a destination. The engine decides each write; a destination only carries it out."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from syncward.core.errors import BadValue, invalid
from syncward.core.immutable import Immutable

if TYPE_CHECKING:
    from syncward.core.definition import FieldType

ADDRESS_FIELD = "email"


@dataclass(frozen=True)
class FieldSpec:
    type: "FieldType | Literal['category', 'any']"
    options: dict[str, object] | None = None  # By case-folded label: the value to send.
    required: bool = False
    # No two records may share a value. This is the reason given when they would.
    clash_reason: str | None = None
    # Puts a converted value into the spelling that the destination gives back. It may raise BadValue.
    normalise: Callable[[Any], Any] | None = None
    labels: dict[object, str] | None = None  # By the value that is sent: what a person calls it.

    def in_words(self, value: object) -> object:
        if isinstance(value, bool):
            return "Yes" if value else "No"
        if not self.labels or not isinstance(value, str | int | float):
            return value
        return self.labels.get((self.options or {}).get(str(value).casefold(), value), value)


class Lookup(NamedTuple):
    """One record to find: by `id` if a record has it, and otherwise by its values. For people that is the address."""

    id: str | None
    values: dict[str, Any]
    delivered_before: bool = False


class Found(NamedTuple):
    """A record as the destination has it. Its values are spelt as they would be sent, and blanks are left out."""

    id: str | None
    values: dict[str, Any]
    # The rest is for people.
    lists: Sequence[str] = ()
    unsubscribed_lists: Sequence[str] = ()
    blocklisted: bool = False  # For email.
    blocklisted_sms: bool = False
    blocklisted_otherwise: bool = False  # For any other channel.
    # For a destination of opt-outs: when the person last said yes there, if it knows.
    subscribed_at: float | None = None
    subscribed_sms_at: float | None = None

    @property
    def opted_out(self) -> bool:
        return self.blocklisted or self.blocklisted_sms or self.blocklisted_otherwise or bool(self.unsubscribed_lists)


class Write(Immutable, frozen=True):
    """One record's change. Nothing here can lift an opt-out."""

    token: bytes  # Tells it from the other writes of its batch. It means nothing to a connector.
    # None clears a field. For people these are only the values that differ, and for other records all of them.
    values: dict[str, Any]
    found: Found | None = None  # What the lookup gave. For people, None means that the contact is to be created.
    # The rest is for people.
    join: Sequence[str] = ()
    leave: Sequence[str] = ()
    blocklist: bool = False
    blocklist_sms: bool = False
    delete: bool = False
    # For a destination of opt-outs: when the person said no.
    blocklist_at: float | None = None
    blocklist_sms_at: float | None = None
    # It is to start automations. It comes alone, and must not be repeated. An error that is not in doubt says that it
    # was not sent.
    live: bool = False

    @property
    def is_empty(self) -> bool:
        return not (self.values or self.join or self.leave or self.blocklist or self.blocklist_sms or self.delete)


class WriteResult(NamedTuple):
    """How one write ended.

    - `stored`: the destination took it. With `found`, which is the record read back, the engine checks each value.
    - `accepted`: the destination took it, but cannot show whether it kept it.
    - `refused`: for the reason in `problem`. If an earlier part of the write was stored, `found` shows it.
    - `conflict`: the record appeared or vanished after the lookup, and nothing was written.
    """

    status: Literal["stored", "accepted", "refused", "conflict"]
    found: Found | None = None
    problem: BadValue | None = None


WriteResults = Iterator[tuple[Write, WriteResult]]


class Destination(ABC):
    batch_size = 1000
    # "exact": a record that `look_up` does not find is not there. "partial": it may be. "none": it is never asked.
    lookups: Literal["exact", "partial", "none"] = "exact"
    creates_records = True  # Otherwise one that is not found is skipped.
    creates_fields = False

    def fields(self) -> dict[str, FieldSpec] | None:
        """The fields that may be written, or None if any may."""
        return None

    def create_field(self, name: str, kind: str) -> None:
        """Only if it `creates_fields`, and only when the operator asks. The kind is text, number, boolean or date."""
        raise invalid("destination: its connector cannot create fields.")

    def list_name(self) -> str | None:
        """What people call its `mailing_list`."""
        return None

    def credential(self) -> str:
        """Changes whenever `account` might have. It makes no request, and is stored only as a digest."""
        return ""

    def account(self) -> str:
        """Whose data this is. A ledger made for another account would name other people's records."""
        return ""

    def look_up(self, lookups: Sequence[Lookup]) -> Iterator[Found | None]:
        """One answer for each, in order. A lookup of one record must ask the provider at that moment."""
        return (None for _ in lookups)

    @abstractmethod
    def write(self, writes: Sequence[Write], on_job: Callable[[str], None]) -> WriteResults:
        """Yield each write with its result, in any order. One that an error leaves without a result stays in doubt.

        Hand `on_job` the id of any background job, so that a successor can wait for it.
        """

    def wait_for(self, job: str | None) -> None:
        """Return once the background work of an interrupted batch has ended. The job's id may have been lost."""
        return

    def waiting_fields(self, lookups: Sequence[Lookup]) -> Iterator[Sequence[str]]:
        """For each record, the fields that cannot be written yet, because they name a contact that does not exist.

        A record of which every field waits is held back.
        """
        return (() for _ in lookups)

    def owner_of(self, field: str, value: object) -> str | None:
        """The id of a record that is known to have this value, for a field with a `clash_reason`. No request."""
        return None

    def close(self) -> None:
        return None

    def everyone(self) -> Iterator[Found]:
        """Every contact. A destination of people must have it, to find one whose creation was cut short."""
        raise invalid("destination: its connector takes people, but cannot list them. Ask its author to add that.")
