"""What the steps hand to each other. None of it is changed once it is made."""

from dataclasses import dataclass
from typing import Any, Literal

from syncward.connectors.destinations import Found, Write
from syncward.core.errors import BadValue
from syncward.core.immutable import Immutable
from syncward.records.entries import NO_ADDRESS, Entry, Transition

Consent = Literal["subscribed", "withdrawn", "unasked"]
Op = Literal["insert", "update", "delete", "unchanged", "skipped", "failed"]


@dataclass(frozen=True)
class Rules:
    """All that `decide` and `confirm` know of a sync and its destination."""

    people: bool  # The records are contacts: matched by address, and subject to consent.
    finds_everything: bool = True  # A record that a lookup does not find is not there.
    list_id: str | None = None
    recreate: bool = False
    repair: bool = False
    delete_missing: bool = False
    fill_only: frozenset[str] = frozenset()
    droppable: frozenset[str] = frozenset()


class Candidate(Immutable, frozen=True):
    """A record that the ledger alone could not settle, with its values converted."""

    key: bytes
    digest: bytes
    locator: object
    scope: bytes
    known: Entry | None
    values: dict[str, Any]  # None clears a field.
    consent: Consent = "subscribed"
    address: bytes = NO_ADDRESS
    # With a problem the record fails. There may still be a write: a withdrawal goes through whatever else is wrong.
    problem: BadValue | None = None
    dropped: tuple[BadValue, ...] = ()
    # Why it is on the line, if not because it changed:
    # - "reconcile": every field is to be compared with the destination.
    # - "left_out": the sync no longer takes it, and only its withdrawal is sent.
    # - "missing": it has left the source, and is to be removed.
    purpose: Literal["change", "reconcile", "left_out", "missing"] = "change"
    # The lookup adds these.
    erased: bool = False
    replaces: bytes | None = None  # The key of a record that has left the source, whose contact this one takes over.
    waiting: tuple[str, ...] = ()  # Fields that the destination cannot take yet.


class Decision(Immutable, frozen=True):
    """What is to become of one record."""

    op: Op
    record: Candidate
    # Its ledger entry once any write is confirmed, and the transition that leads there. Without them it stays.
    entry: Entry | None = None
    transition: Transition | None = None
    write: Write | None = None
    skipped_because: str = ""
    edited: tuple[str, ...] = ()  # Fields that a reconciliation found changed at the destination.
    accepted: bool = False  # It was written, and the destination cannot show whether it kept it.

    @property
    def found(self) -> Found | None:
        return self.write.found if self.write else None

    @property
    def counted_as(self) -> Op:
        return "failed" if self.record.problem else self.op


# The names under which people are shown the two changes that are not fields.
JOINS_LIST = "joins_list"
BLOCKLISTED = "blocklisted"


def changes_in(write: Write) -> dict[str, Any]:
    changes = dict(write.values)
    if write.join:
        changes[JOINS_LIST] = True
    if write.blocklist:
        changes[BLOCKLISTED] = True
    return changes
