"""The ledger: what a sync has delivered, as keyed digests, in immutable segments that the cursor names.

Later rows and notes replace earlier ones, so merging segments is joining them.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from syncward.core.clock import DAY
from syncward.platform.ports import Bytes, Platform
from syncward.records.cursor import Cursor, Segment
from syncward.records.packed import PackedRows, rows_of
from syncward.records.segments import ROW, fetch_segment, row_count, store_segment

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
LARGEST_KEPT_SEGMENT = 256_000  # In bytes. A larger one is fetched again on the rare occasion that it is merged.

_LOW_FLAGS, _HIGH_FLAGS = ROW.size - 2, ROW.size - 1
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


@dataclass
class _Content:
    weight: int  # Rows and notes.
    rows: Bytes | None
    notes: dict[str, Note | None]


class Ledger:
    """Segments are fetched on first use. Changes stay in memory until `flush`."""

    def __init__(self, platform: Platform, cursor: Cursor) -> None:
        self._platform = platform
        self._cursor = cursor
        self._folder = f"ledger/{cursor.key}"
        self._new_rows: dict[bytes, bytes] = {}
        self._recent: dict[bytes, bytes] = {}  # Not packed yet. Most are in doubt, and about to be replaced.
        self._new_notes: dict[str, Note | None] = {}
        self._may_have_tombstones = False
        self._claims: PackedRows | None = None  # By address or id: the first key seen with it.
        self._rivals: dict[bytes, set[bytes]] = {}  # The rare others.

    def get(self, key: bytes) -> Entry | None:
        if (row := self._recent.get(key) or self._rows.get(key)) is None:
            return None
        entry = Entry._make(ROW.unpack(row))
        return None if entry.flags & FORGOTTEN else entry

    def put(self, key: bytes, values: bytes, address: bytes, destination_id: int, scope: bytes, flags: int) -> None:
        self._recent[key] = self._new_rows[key] = ROW.pack(key, values, address, destination_id, scope, flags)
        if self._claims:
            self._claim(self._claims, key, address, destination_id)

    def forget(self, key: bytes) -> None:
        self._may_have_tombstones = True
        self.put(key, b"", NO_ADDRESS, 0, b"", FORGOTTEN)

    def __iter__(self) -> Iterator[Entry]:
        entries = map(Entry._make, ROW.iter_unpack(self._packed_rows().packed()))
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

    @property
    def unflushed(self) -> int:
        return len(self._new_rows) + len(self._new_notes)

    def flush(self) -> None:
        """Store the changes as one new segment, and name it in the cursor. They count once the cursor is saved.

        The new segment swallows each earlier one that is not twice its size, so there are only ever a few.
        """
        if not self.changed:
            return  # An empty segment would swallow nothing, so they would pile up.
        self._rows  # noqa: B018 (loaded now, while each segment's rows are at hand)
        contents, weight = self._contents, self.unflushed
        kept = len(contents)
        while kept and contents[kept - 1].weight < 2 * weight:
            kept -= 1
            weight += contents[kept].weight
        rows, notes = self._merged(kept) if kept else self._snapshot()
        segment = store_segment(self._platform, self._folder, rows, notes)
        self._cursor.segments = [*self._cursor.segments[:kept], segment]
        is_small = segment.size <= LARGEST_KEPT_SEGMENT
        contents[kept:] = [_Content(row_count(rows) + len(notes), b"".join(rows) if is_small else None, notes)]
        self._new_rows, self._new_notes = {}, {}
        self._rows.put_all(row for row in self._recent.values() if not row[_LOW_FLAGS] & IN_DOUBT)
        self._recent = {key: row for key, row in self._recent.items() if row[_LOW_FLAGS] & IN_DOUBT}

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
        rows = PackedRows(ROW.size)
        for content in self._contents:
            rows.put_all(rows_of(content.rows or b"", ROW.size))
            content.rows = content.rows if len(content.rows or b"") <= LARGEST_KEPT_SEGMENT else None
        self._may_have_tombstones |= len(self._contents) > 1
        return rows

    def _packed_rows(self) -> PackedRows:
        self._rows.put_all(self._recent.values())
        self._recent = {}
        return self._rows

    def _fetch(self, segment: Segment) -> _Content:
        rows, stored = fetch_segment(self._platform, self._folder, segment)
        notes = {key: Note(*note) if note else None for key, note in stored.items()}
        return _Content(row_count([rows]) + len(notes), rows, notes)

    def _merged(self, kept: int) -> tuple[list[Bytes], dict[str, Note | None]]:
        """The segments after the first `kept`, and the changes."""
        rows: list[Bytes] = []
        notes: dict[str, Note | None] = {}
        for segment, content in zip(self._cursor.segments[kept:], self._contents[kept:], strict=True):
            rows.append(
                fetch_segment(self._platform, self._folder, segment)[0] if content.rows is None else content.rows
            )
            notes |= content.notes
        return [*rows, b"".join(self._new_rows.values())], notes | self._new_notes

    def _snapshot(self) -> tuple[list[Bytes], dict[str, Note | None]]:
        """The whole ledger, without its tombstones."""
        rows: list[Bytes] = list(filter(None, self._packed_rows().buckets()))
        if self._may_have_tombstones:
            rows = list(map(_without_tombstones, rows))
        return rows, {key.hex(): note for key, note in self.notes.items()}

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


def _without_tombstones(rows: Bytes) -> Bytes:
    if not any(flags & (FORGOTTEN >> 8) for flags in set(rows[_HIGH_FLAGS :: ROW.size])):
        return rows
    return b"".join(row for row in rows_of(rows, ROW.size) if not row[_HIGH_FLAGS] & (FORGOTTEN >> 8))
