"""A ledger entry as bytes, in the current format and in the earlier one."""

import struct
from functools import cache

from syncward.platform.ports import Bytes
from syncward.records.entries import NO_ADDRESS, NO_NUMBER, NO_VALUES, UNKNOWN_NUMBER, Presence, State

# Digests of the key, the values and the address; the destination's id; a digest of the scope; the state and the
# presence; a digest of the SMS number; facts.
ROW = struct.Struct("<8s8s8sQ4sBB4sB")
VALUES = slice(8, 16)
SCOPE = slice(32, 36)
STANDING = slice(36, 38)  # The state and the presence.
STATE_AT = 36
PRESENCE_AT = 37

# The bits of `facts`.
CREATED = 1
LISTED = 2
TEXT_ID = 4  # The id is not a number. The row has a digest of it, and the segment has its text.
ADDED = 8

# Format 1 had sixteen bits of flags in place of the last four fields.
FORMAT_1_ROW = struct.Struct("<8s8s8sQ4sH")
_FORMAT_1_FLAGS = (
    "in_doubt",
    "created",
    "creating",
    "listed",
    "absent",
    "removed",
    "baseline",
    "released",
    "held",
    "kept",
    "removing",
    "forgotten",
    "partial",
)
# The first flag of these that is set gives the state, or the presence.
_FORMAT_1_STATES = {
    "forgotten": State.NEW,
    "removing": State.REMOVING,
    "creating": State.CREATING,
    "baseline": State.BASELINE,
    "removed": State.DELETED,
    "absent": State.ABSENT,
    "in_doubt": State.UNVERIFIED,
    "partial": State.PARTIAL,
}
_FORMAT_1_PRESENCES = {
    "removing": Presence.MISSING,
    "kept": Presence.KEPT,
    "held": Presence.HELD,
    "released": Presence.MISSING,
}


def from_format_1(rows: Bytes) -> bytearray:
    upgraded = bytearray()
    for key, values, address, destination_id, scope, flags in FORMAT_1_ROW.iter_unpack(rows):
        state, presence, facts, keeps_digest = _meaning_of(flags)
        digest = values if keeps_digest else NO_VALUES
        number = NO_NUMBER if address == NO_ADDRESS else UNKNOWN_NUMBER
        upgraded += ROW.pack(key, digest, address, destination_id, scope, state, presence, number, facts)
    return upgraded


@cache
def _meaning_of(flags: int) -> tuple[State, Presence, int, bool]:
    names = {name for bit, name in enumerate(_FORMAT_1_FLAGS) if flags >> bit & 1}
    state = next((state for name, state in _FORMAT_1_STATES.items() if name in names), State.DELIVERED)
    presence = next((presence for name, presence in _FORMAT_1_PRESENCES.items() if name in names), Presence.PRESENT)
    facts = (CREATED if "created" in names else 0) | (LISTED if "listed" in names else 0)
    if {"created", "listed"} <= names:  # Anyone else may have been on the list before the sync came.
        facts |= ADDED
    # A resync put every entry in doubt, but never made a record of the baseline due.
    keeps_digest = "in_doubt" not in names or state is State.BASELINE
    return state, presence, facts, keeps_digest
