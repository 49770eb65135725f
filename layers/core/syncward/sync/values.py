"""What the steps hand to each other. None of it is changed once it is made."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, Literal

from syncward.connectors.destinations import ADDRESS_FIELD, Found, Write
from syncward.core.errors import BadValue
from syncward.core.immutable import Immutable
from syncward.records.entries import NO_ADDRESS, Entry, Transition
from syncward.records.people import Channel, Filled

Consent = Literal["subscribed", "withdrawn", "unasked"]
Op = Literal["insert", "update", "delete", "unchanged", "skipped", "failed"]

# The kinds of change that a guard counts, beside removals.
BLOCKLISTINGS = "blocklistings"
ADDRESS_CHANGES = "address_changes"
LIST_REMOVALS = "list_removals"  # From a list whose filter the record no longer passes. They count as removals.
LIST_EXITS = "list_exits"  # For want of consent. These are counted too, but never wait.

LIST_JOINS = "list_joins"  # No guard counts these.

# In place of a reason for skipping: the destination refused these values, and they are not to be sent again yet.
PUT_OFF = "put_off"

# A row with no usable key is known only by its line, which may change. Its withdrawal is remembered under this.
NO_KEY = bytes(8)


@dataclass(frozen=True)
class Rules:
    """All that `decide` and `confirm` know of a sync and its destination."""

    people: bool  # The records are contacts: matched by address, and subject to consent.
    digest_number: Callable[[object], bytes]
    opt_outs: bool = False  # Each record is an opt-out, and can only unsubscribe someone.
    only_live: bool = False  # A record that is not new is not sent.
    creates: bool = True
    finds_everything: bool = True  # A record that a lookup does not find is not there.
    list_id: str | None = None
    filtered_lists: frozenset[str] = frozenset()
    sms_field: str | None = None
    list_change: Literal["join", "leave"] | None = None  # What a bulk edit does with `list_id`.
    suppress: bool = False
    recreate: bool = False
    repair: bool = False
    delete_missing: bool = False
    unlist_missing: bool = True
    cleared_when_missing: frozenset[str] = frozenset()
    fields: frozenset[str] = frozenset()
    fill_only: frozenset[str] = frozenset()
    add_only: frozenset[str] = frozenset()
    droppable: frozenset[str] = frozenset()


class History(Immutable, frozen=True):
    """What the account's memory says of a record's person."""

    address: bytes = NO_ADDRESS  # The one that their contact was delivered under.
    deleted: bool = False  # They have had a contact, and someone deleted it.
    withdrawn: bool = False  # In this record or in any other.
    sms_withdrawn: bool = False
    # How their contact came to be on the sync's list. A ledger forgets that when its sync is renamed or rebuilt.
    listed_by_a_sync: bool = False
    listed_by_this_source: bool = False
    sent: frozenset[Channel] = frozenset()  # This record's withdrawals that are not to be sent again.
    overruled: frozenset[Channel] = frozenset()  # Those of them that a person has ended. They are still no yes.
    filled: Mapping[str, Filled] = MappingProxyType({})  # The sync's filtered lists that it has had the contact on.


class Reversal(Immutable, frozen=True):
    """What an undo asks of one contact. The values to put back are its candidate's own."""

    written: dict[str, Any]  # A field goes back only while it holds this.
    join: Sequence[str] = ()
    leave: Sequence[str] = ()
    delete: bool = False
    contact_id: str | None = None  # From the ledger, for a contact that the write created.


class Candidate(Immutable, frozen=True):
    """A record that the ledger alone could not settle, with its values converted."""

    key: bytes
    digest: bytes
    locator: object
    scope: bytes
    known: Entry | None
    values: dict[str, Any]  # None clears a field.
    # With a problem the record fails. There may still be a write: what only takes away is sent regardless.
    problem: BadValue | None = None
    dropped: tuple[BadValue, ...] = ()
    # Why it is on the line, if not because it changed:
    # - "reconcile": every field is to be compared with the destination.
    # - "consent": only its consent counts. Its row was left out or has failed, or it stands for a second contact.
    # - "missing": it has left the source, and is to be removed.
    # - "edit": it is part of a bulk edit, and has no source. Its locator is its contact's id or address.
    purpose: Literal["change", "reconcile", "consent", "missing", "edit"] = "change"
    reversal: Reversal | None = None  # If that edit is an undo.

    # For people.
    address: bytes = NO_ADDRESS
    consent: Consent = "subscribed"
    sms_consent: Consent = "subscribed"
    number: object = None  # Their SMS number. It is among the values only if they subscribed.
    withdrawal_key: bytes = NO_KEY
    lists: tuple[str, ...] = ()  # Those whose filter it passes.

    # The lookup adds the rest.
    erased: bytes | None = None  # The address under which the person was erased.
    history: History = History()
    replaces: bytes | None = None  # The key of a record that has left the source, whose contact this one takes over.
    turn: int = 0  # How many records must give their address up, one after another, before it can have its new one.
    exchange: Entry | None = None  # It has swapped addresses with others, and takes this one's contact.
    other_lists: tuple[str | None, ...] = ()  # For each other sync that has its contact, the lists that it fills.
    other_fields: frozenset[str] = frozenset()  # Those that such syncs write.
    is_new: bool = False  # It has come about since the sync's backfill, and has never been sent live.
    waiting: tuple[str, ...] = ()  # Fields that the destination cannot take yet.

    @property
    def token(self) -> bytes:
        """Tells it from the others of its batch. One row can give a candidate for each of two contacts."""
        if self.purpose != "consent":
            return self.key
        return self.key + self.address + (b"known" if self.known else b"")

    @property
    def withdrawn_channels(self) -> list[Channel]:
        if "withdrawn" not in (self.consent, self.sms_consent):
            return []
        consents = ((Channel.EMAIL, self.consent), (Channel.SMS, self.sms_consent))
        return [channel for channel, consent in consents if consent == "withdrawn"]

    @property
    def lacks_some_consent(self) -> bool:
        return self.consent != "subscribed" or self.sms_consent != "subscribed"


class Decision(Immutable, frozen=True):
    """What is to become of one record."""

    op: Op
    record: Candidate
    # Its ledger entry once any write is confirmed, and the transition that leads there. Without them it stays.
    entry: Entry | None = None
    transition: Transition | None = None
    write: Write | None = None
    skipped_because: str = ""
    notices: tuple[BadValue, ...] = ()  # Things to report that fail nothing.
    contact: Found | None = None  # The person's contact as it was last seen: by the lookup, or by the read-back.
    written: bool = False  # For people: its write was confirmed. The record may still have a problem.
    backs_off: bool = False  # The destination refused its values, so it is tried again less and less often.
    waits: bool = False  # A guard keeps all or part of it back.
    accepted: bool = False  # It was written, and the destination cannot show whether it kept it.

    @property
    def counted_as(self) -> Op | None:
        """None for what has no row of its own to be counted as."""
        if self.record.problem:
            return "failed"
        return None if self.record.purpose == "consent" and not self.write else self.op


def filter_exits(decision: Decision) -> list[str]:
    """The lists that its write leaves because the record no longer passes their filters."""
    record, write = decision.record, decision.write
    if not (write and record.history.filled) or record.consent != "subscribed" or record.purpose == "missing":
        return []
    return [one for one in write.leave if one in record.history.filled and one not in record.lists]


def effects_of(decision: Decision) -> list[str]:
    """What its write does to a person, beyond their fields."""
    write, is_removal = decision.write, decision.record.purpose == "missing"
    if not write:
        return []
    if decision.op == "insert" and not (write.leave or write.delete):
        return [LIST_JOINS] if write.join else []
    removed = write.leave if is_removal else filter_exits(decision)
    existed = write.found is not None and decision.op != "insert"
    happens = {
        LIST_JOINS: write.join,
        BLOCKLISTINGS: existed and (write.blocklist or write.blocklist_sms),
        LIST_EXITS: len(write.leave) > len(removed),
        ADDRESS_CHANGES: existed and ADDRESS_FIELD in write.values,
        LIST_REMOVALS: removed,
        "deletes": write.delete,
    }
    return [effect for effect, does in happens.items() if does]


# The names under which people are shown the changes that are not fields.
JOINS_LIST = "joins_list"
LEAVES_LIST = "leaves_list"
BLOCKLISTED = "blocklisted"
BLOCKLISTED_SMS = "blocklisted_for_sms"
DELETED = "deleted"


def changes_in(write: Write) -> dict[str, Any]:
    others = {
        JOINS_LIST: write.join,
        LEAVES_LIST: write.leave,
        BLOCKLISTED: write.blocklist,
        BLOCKLISTED_SMS: write.blocklist_sms,
        DELETED: write.delete,
    }
    return write.values | {name: True for name, happens in others.items() if happens}
