"""The ledger: what a sync has delivered, as keyed digests, in immutable segments that the cursor names.

A segment is a header (magic, format, row count), packed rows, then the notes as JSON. Later rows and notes
replace earlier ones, so merging segments is joining them.
"""

import hashlib
import struct
from collections.abc import Iterator
from functools import cached_property
from typing import Literal, NamedTuple

import orjson

from syncward.core.clock import DAY
from syncward.core.errors import Refusal
from syncward.platform.ports import Platform
from syncward.records.cursor import Cursor, Segment
from syncward.records.packed import PackedRows, rows_of
from syncward.records.table import FORMAT, require_known_format

IN_DOUBT = 1  # Sent, or about to be, and not confirmed: the destination may hold any of its values.
CREATED = 2  # This sync made the destination's record.
CREATING = 4  # The write in doubt was to create it.
LISTED = 8  # This sync saw the contact on its list, and will not put it there again.
ABSENT = 16  # Not at the destination, and not to be created.
REMOVED = 32  # Someone deleted it at the destination.
BASELINE = 64  # Older than the sync's starting point, and never sent.
RELEASED = 128  # Gone from the source; another record may take its contact over.
HELD = 256  # Gone from the source; its removal waits for a person.
KEPT = 512  # Gone from the source; a person refused its removal.
REMOVING = 1024  # The write in doubt was this sync's own removal.
FORGOTTEN = 2048  # A tombstone.
PARTIAL = 4096  # Delivered without a part that had to wait, so it is looked at whenever it is read.

NO_ADDRESS = bytes(8)
_MAGIC = b"SWLG"
_HEADER = struct.Struct("<4sHI")
_ROW = struct.Struct("<8s8s8sQ4sH")
_ID = struct.Struct("<Q")


class Entry(NamedTuple):
    key: bytes
    values: bytes
    address: bytes
    destination_id: int
    scope: bytes
    flags: int


class Note(NamedTuple):
    """A record that is not delivered, and where to read it again."""

    state: Literal["failed", "set_aside", "deferred"]
    scope: str
    locator: str
    field: str | None
    reason: str
    values: str  # The digest that failed, to tell when the record changes.


class _Content(NamedTuple):
    rows: bytes
    notes: dict[str, Note | None]


class Ledger:
    """Segments are fetched on first use. Changes stay in memory until `flush`."""

    def __init__(self, platform: Platform, cursor: Cursor) -> None:
        self._platform = platform
        self._cursor = cursor
        self._folder = f"ledger/{cursor.key}"
        self._new_rows: dict[bytes, bytes] = {}
        self._new_notes: dict[str, Note | None] = {}
        self._claims: PackedRows | None = None  # By address or id: the first key seen with it.
        self._rivals: dict[bytes, set[bytes]] = {}  # The rare others.

    def get(self, key: bytes) -> Entry | None:
        if (row := self._rows.get(key)) is None:
            return None
        entry = Entry._make(_ROW.unpack(row))
        return None if entry.flags & FORGOTTEN else entry

    def put(self, key: bytes, values: bytes, address: bytes, destination_id: int, scope: bytes, flags: int) -> None:
        row = self._new_rows[key] = _ROW.pack(key, values, address, destination_id, scope, flags)
        self._rows.put(row)
        if self._claims:
            self._claim(self._claims, key, address, destination_id)

    def forget(self, key: bytes) -> None:
        self.put(key, b"", NO_ADDRESS, 0, b"", FORGOTTEN)

    def __iter__(self) -> Iterator[Entry]:
        entries = map(Entry._make, _ROW.iter_unpack(self._rows.packed()))
        return (entry for entry in entries if not entry.flags & FORGOTTEN)

    def owner_of_address(self, address: bytes) -> Entry | None:
        """Of several, one that is not RELEASED, then one that has a contact, then the lowest key."""
        return _owner(entry for entry in self._claimants(address) if entry.address == address)

    def owner_of_id(self, destination_id: int) -> Entry | None:
        claimants = self._claimants(_ID.pack(destination_id))
        return _owner(entry for entry in claimants if entry.destination_id == destination_id)

    @cached_property
    def notes(self) -> dict[bytes, Note]:
        merged = {key: note for content in self._contents for key, note in content.notes.items()}
        return {bytes.fromhex(key): note for key, note in merged.items() if note}

    def note(self, key: bytes, note: Note | None) -> None:
        if self.notes.get(key) != note:
            self._new_notes[key.hex()] = note
            if note:
                self.notes[key] = note
            else:
                del self.notes[key]

    @property
    def changed(self) -> bool:
        return bool(self._new_rows or self._new_notes)

    def flush(self) -> None:
        """Store the changes as one new segment, and name it in the cursor. They count once the cursor is saved.

        The new segment swallows each earlier one that is not twice its size, so there are only ever a few.
        """
        if not self.changed:
            return  # An empty segment would swallow nothing, so they would pile up.
        content = _Content(b"".join(self._new_rows.values()), self._new_notes)
        kept = len(self._contents)
        while kept and _weight(self._contents[kept - 1]) < 2 * _weight(content):
            kept -= 1
            content = _Content(self._contents[kept].rows + content.rows, self._contents[kept].notes | content.notes)
        if not kept:
            content = self._snapshot()
        blob = _encode(content)
        name = self._platform.new_id("seg")
        self._platform.blobs.put(f"{self._folder}/{name}", blob)
        segment = Segment(name=name, size=len(blob), checksum=hashlib.sha256(blob).hexdigest())
        self._cursor.segments = [*self._cursor.segments[:kept], segment]
        self._contents[kept:] = [content]
        self._new_rows, self._new_notes = {}, {}

    def sweep(self) -> None:
        """Once a day, delete the segments that were already out of use at the sweep before. Needs the lease."""
        cursor, now = self._cursor, self._platform.clock.now()
        if now - cursor.swept_at < DAY:
            return
        in_use = [segment.name for segment in cursor.segments]
        spared, made_before = {*in_use, *cursor.segments_at_sweep}, f"seg_{int(cursor.swept_at * 1000):011x}"
        stored = [name.rpartition("/")[2] for name in self._platform.blobs.names(self._folder)]
        self._platform.blobs.delete(
            [f"{self._folder}/{name}" for name in stored if name < made_before and name not in spared]
        )
        cursor.swept_at, cursor.segments_at_sweep = now, in_use

    @cached_property
    def _contents(self) -> list[_Content]:
        return [self._fetch(segment) for segment in self._cursor.segments]

    @cached_property
    def _rows(self) -> PackedRows:
        rows = PackedRows(_ROW.size)
        for content in self._contents:
            for row in rows_of(content.rows, _ROW.size):
                rows.put(row)
        return rows

    def _fetch(self, segment: Segment) -> _Content:
        blob = self._platform.blobs.get(f"{self._folder}/{segment.name}")
        if blob is None or hashlib.sha256(blob).hexdigest() != segment.checksum:
            raise Refusal(
                "ledger_damaged",
                f"Ledger segment {self._folder}/{segment.name} is {'missing' if blob is None else 'damaged'}, so "
                "the sync has stopped. Restore it from a backup, or rebuild the ledger: syncs_propose with action "
                '"resync" and input {"rebuild": true}.',
            )
        _, version, count = _HEADER.unpack_from(blob)
        require_known_format(version, "ledger")
        end = _HEADER.size + count * _ROW.size
        notes = {key: Note(*note) if note else None for key, note in orjson.loads(blob[end:]).items()}
        return _Content(blob[_HEADER.size : end], notes)

    def _snapshot(self) -> _Content:
        rows = self._rows.packed()
        if any(high_flags & (FORGOTTEN >> 8) for high_flags in set(rows[_ROW.size - 1 :: _ROW.size])):
            rows = b"".join(_ROW.pack(*entry) for entry in self)
        return _Content(rows, {key.hex(): note for key, note in self.notes.items()})

    def _claimants(self, claim: bytes) -> Iterator[Entry]:
        """Every entry that has had this address or id since the ledger was loaded."""
        if not self._claims:
            claims = PackedRows(16)
            for entry in self:
                self._claim(claims, entry.key, entry.address, entry.destination_id)
            self._claims = claims
        first = self._claims.get(claim)
        return filter(None, map(self.get, [first[8:], *self._rivals.get(claim, ())] if first else []))

    def _claim(self, claims: PackedRows, key: bytes, address: bytes, destination_id: int) -> None:
        for claim in (address, _ID.pack(destination_id)):
            if claim == NO_ADDRESS:  # Which is also the id 0.
                continue
            if (first := claims.get(claim)) is None:
                claims.put(claim + key)
            elif first[8:] != key:
                self._rivals.setdefault(claim, set()).add(key)


def _owner(entries: Iterator[Entry]) -> Entry | None:
    # Not by the order of writing, which a reload forgets.
    return min(entries, key=lambda entry: (entry.flags & RELEASED, not entry.destination_id, entry.key), default=None)


def _weight(content: _Content) -> int:
    return len(content.rows) // _ROW.size + len(content.notes)


def _encode(content: _Content) -> bytes:
    header = _HEADER.pack(_MAGIC, FORMAT, len(content.rows) // _ROW.size)
    return b"".join((header, content.rows, orjson.dumps(content.notes, default=list)))
