"""A ledger entry, and the table of transitions by which alone its state changes."""

from collections.abc import Mapping
from enum import Enum, IntEnum
from functools import cache
from itertools import product
from typing import NamedTuple

from syncward.core.immutable import Immutable

NO_ADDRESS = bytes(8)
NO_VALUES = bytes(8)  # No record has this digest, so the record is looked at whenever it is read.
NO_NUMBER = bytes(4)
UNKNOWN_NUMBER = b"\xff" * 4  # Format 1 did not record which SMS number it had written.


class State(IntEnum):
    """What the destination has. The numbers are stored."""

    NEW = 0  # The ledger has no entry, or has forgotten it.
    BASELINE = 1
    ABSENT = 2
    CREATING = 3
    UPDATING = 4
    UNVERIFIED = 5
    DELIVERED = 6
    PARTIAL = 7
    DELETED = 8
    REMOVING = 9
    UNLINKED = 10


class Presence(IntEnum):
    """Whether the source still has the record. If not, another record may take its contact over."""

    PRESENT = 0
    MISSING = 1
    HELD = 2
    KEPT = 3


STATE_MEANINGS = {
    State.NEW: "The ledger has no entry for it.",
    State.BASELINE: "Older than the sync's `start`. It is sent once it changes.",
    State.ABSENT: "Not at the destination, and not to be created.",
    State.CREATING: "In doubt: a write that creates it may have been sent.",
    State.UPDATING: "In doubt: a write to its fields or lists may have been sent.",
    State.UNVERIFIED: "In doubt: anything may differ, its address too.",
    State.DELIVERED: "The destination has these values.",
    State.PARTIAL: "Delivered without a field that has to wait, such as an order's buyer.",
    State.DELETED: "Someone deleted it at the destination, or the person was erased.",
    State.REMOVING: "In doubt: the sync's own removal may have been sent.",
    State.UNLINKED: "The sync took it off its list.",
}
PRESENCE_MEANINGS = {
    Presence.PRESENT: "The source had it when it was last read.",
    Presence.MISSING: "It has left the source.",
    Presence.HELD: "It has left the source, and its removal waits for a person.",
    Presence.KEPT: "It has left the source, and there is nothing more to remove.",
}

IN_DOUBT = frozenset({State.CREATING, State.UPDATING, State.UNVERIFIED, State.REMOVING})
# A record in one of these needs no look for as long as its digest stays the same.
SETTLED = frozenset({State.DELIVERED, State.ABSENT})


class Entry(Immutable, frozen=True, order=True):
    """What a sync knows of one record. It holds keyed digests, and no value."""

    key: bytes
    values: bytes
    address: bytes
    destination_id: str | None
    scope: bytes
    created: bool = False  # This sync made the contact.
    listed: bool = False  # This sync has seen the contact on its list, and will not put it there again.
    added: bool = False  # This sync put it there, and takes it off if the record stops saying yes.
    # For an order or an event, `added` says instead that it was new, and that its one live send is still to come.
    # For an opt-out, it says that SMS was blocklisted.
    number: bytes = NO_NUMBER  # A digest of the SMS number that this sync wrote.
    # A transition sets these two. What a caller passes to it is ignored.
    state: State = State.NEW
    presence: Presence = Presence.PRESENT

    @property
    def may_have_contact(self) -> bool:
        return self.destination_id is not None or self.state in (State.CREATING, State.REMOVING)


class Rule(NamedTuple):
    when: str
    sources: frozenset[State]
    state: State | None  # None leaves it as it is.
    presence: Presence | None
    keeps_digest: bool = True


ANY = frozenset(State)
ANY_ENTRY = ANY - {State.NEW}
_BEING_WRITTEN = IN_DOUBT - {State.REMOVING}
_WRITTEN = frozenset({State.UPDATING, State.DELIVERED, State.PARTIAL})
_PRESENT = Presence.PRESENT


class Transition(Enum):
    BEGIN_CREATE = Rule("A create is about to be sent", ANY, State.CREATING, _PRESENT, keeps_digest=False)
    BEGIN_UPDATE = Rule("An update is about to be sent", ANY, State.UPDATING, _PRESENT, keeps_digest=False)
    BEGIN_READDRESS = Rule("A new address is about to be sent", ANY, State.UNVERIFIED, _PRESENT, keeps_digest=False)
    CONFIRM = Rule("The write was read back", _BEING_WRITTEN, State.DELIVERED, _PRESENT)
    CONFIRM_PART = Rule("It was read back, but a field waits", _BEING_WRITTEN, State.PARTIAL, _PRESENT)
    MATCH = Rule("The destination already had the values", ANY, State.DELIVERED, _PRESENT)
    MATCH_PART = Rule("It had all but a field that waits", ANY, State.PARTIAL, _PRESENT)
    SKIP_ABSENT = Rule("There is no contact, and none is to be made", ANY, State.ABSENT, _PRESENT)
    SKIP_BASELINE = Rule("It is older than the start", frozenset({State.NEW, State.BASELINE}), State.BASELINE, _PRESENT)
    FIND_DELETED = Rule("Its contact is gone, or the person was erased", ANY, State.DELETED, _PRESENT)
    AMEND = Rule("Only its list or its number changed, for want of consent", ANY_ENTRY, None, None, False)
    RELOCATE = Rule("Another file now supplies it", ANY_ENTRY, None, None)
    DISTRUST = Rule("A resync was approved", _WRITTEN, State.UNVERIFIED, None, keeps_digest=False)
    RECHECK = Rule("A resync, for one with no contact", frozenset({State.ABSENT, State.DELETED}), None, None, False)
    GO_MISSING = Rule("It left the source, or the key changed", ANY_ENTRY, None, Presence.MISSING)
    RETURN = Rule("It is in the source again", ANY_ENTRY, None, _PRESENT)
    HOLD_REMOVAL = Rule("Its removal is past the guard", ANY_ENTRY, None, Presence.HELD)
    KEEP = Rule("A person refused its removal", ANY_ENTRY, None, Presence.KEPT)
    BEGIN_REMOVAL = Rule("A removal is about to be sent", ANY_ENTRY, State.REMOVING, Presence.MISSING, False)
    CONFIRM_UNLINK = Rule("It is off the list", frozenset({State.REMOVING}), State.UNLINKED, Presence.KEPT)
    FORGET = Rule("Nothing of it is left, or another record took its contact", ANY, State.NEW, _PRESENT, False)

    # Enum's own hash is a Python function, and a batch is sorted by transition a record at a time.
    __hash__ = object.__hash__

    @property
    def rule(self) -> Rule:
        return self.value


class IllegalTransition(Exception):
    """A bug in the engine. The run stops, and its cursor stays at the last checkpoint."""


class _Outcomes(dict[bytes, tuple[int, int]]):
    def __init__(self, transition: Transition) -> None:
        self._transition = transition

    def __missing__(self, standing: bytes) -> tuple[int, int]:
        raise IllegalTransition(f"{self._transition.name} from {State(standing[0]).name}")


@cache
def outcomes_of(transition: Transition) -> Mapping[bytes, tuple[int, int]]:
    """By the two bytes of a state and a presence, the state and presence that the transition leads to."""
    rule = transition.rule
    outcomes = _Outcomes(transition)
    for state, presence in product(rule.sources, Presence):
        new_state = state if rule.state is None else rule.state
        new_presence = presence if rule.presence is None else rule.presence
        outcomes[bytes([state, presence])] = int(new_state), int(new_presence)
    return outcomes
