"""The ledger: what a sync has delivered, as keyed digests, in immutable segments that the cursor names.

Later rows replace earlier ones, so merging segments is joining them.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from syncward.core.digests import Digests
from syncward.platform.ports import Bytes, Platform
from syncward.records.claims import ClaimIndex
from syncward.records.cursor import Cursor, Segment
from syncward.records.entries import (
    IN_DOUBT,
    NO_ADDRESS,
    NO_VALUES,
    SETTLED,
    Entry,
    Presence,
    State,
    Transition,
    outcomes_of,
)
from syncward.records.packed import PackedRows, rows_of
from syncward.records.rows import ADDED, CREATED, LISTED, PRESENCE_AT, ROW, SCOPE, STANDING, STATE_AT, TEXT_ID, VALUES
from syncward.records.segments import (
    Extras,
    GuardedChange,
    Undelivered,
    fetch_segment,
    row_count,
    store_segment,
    sweep_segments,
)

LARGEST_KEPT_SEGMENT = 256_000  # In bytes. A larger one is fetched again on the rare occasion that it is merged.

# A large load would rewrite its rows at every other batch, so it lets a few segments gather before it merges them.
LARGE_FLUSH_ROWS = 1000
GATHERED_SEGMENTS = 7

_NUMERIC_ID = re.compile(r"[1-9][0-9]{0,18}")
_NO_STANDING = bytes([State.NEW, Presence.PRESENT])
_STATES = list(State)
_IS_IN_DOUBT = [state in IN_DOUBT for state in State]
_PRESENCES = list(Presence)


@dataclass
class _Content:
    weight: int  # Rows, undelivered records and guarded ones.
    rows: Bytes | None
    extras: Extras


class Ledger:
    """Segments are fetched on first use. Changes stay in memory until `flush`."""

    def __init__(self, platform: Platform, digests: Digests, cursor: Cursor) -> None:
        self._platform = platform
        self._digests = digests
        self._cursor = cursor
        self.folder = f"ledger/{cursor.key}"
        self._new_rows: dict[bytes, bytes] = {}
        self._new_extras = Extras()
        self._recent: dict[bytes, bytes] = {}  # Not packed yet. Most are in doubt, and about to be replaced.
        self._may_have_tombstones = False
        self._claims: ClaimIndex | None = None

    def get(self, key: bytes) -> Entry | None:
        row = self._recent.get(key) or self._rows.get(key)
        return self._entry(row) if row and row[STATE_AT] else None

    def __iter__(self) -> Iterator[Entry]:
        return (self._entry(row) for row in self._packed_rows() if row[STATE_AT])

    def people_at_stake(self) -> int:
        """The entries but those that are known to have no contact."""
        states = b"".join(bucket[STATE_AT :: ROW.size] for bucket in self._packed_rows().buckets())
        return len(states) - sum(map(states.count, (State.NEW, State.ABSENT, State.DELETED)))

    def differing(self, keys: Sequence[bytes], digests: Sequence[bytes], scope: bytes) -> dict[int, Entry | None]:
        """By their place in the page, the entries of those records that are not settled with this very digest."""
        rows = self._rows.get_all(keys)
        if not self._recent.keys().isdisjoint(keys):
            rows = list(map(self._recent.get, keys, rows))
        differing: dict[int, Entry | None] = {}
        if not any(rows):
            return dict.fromkeys(range(len(keys)))
        for number, row in enumerate(rows):
            if not row or not row[STATE_AT]:
                differing[number] = None
                continue
            is_same = row[VALUES] == digests[number] and row[SCOPE] == scope
            if not is_same or row[STATE_AT] not in SETTLED or row[PRESENCE_AT]:
                differing[number] = self._entry(row)
        return differing

    def move(self, transition: Transition, entries: Iterable[Entry]) -> int:
        """Store the entries, in the state that the transition leads to. Returns how many that changed."""
        outcomes = outcomes_of(transition)
        keeps_digest = transition.rule.keeps_digest
        recent, new_rows, claims, pack = self._recent, self._new_rows, self._claims, ROW.pack
        # A write may begin from any state, so a first load is spared a search for each record.
        begins_write = transition in (Transition.BEGIN_CREATE, Transition.BEGIN_UPDATE)
        changed = 0
        for entry in entries:
            key = entry.key
            stored = recent.get(key)
            if not (stored or begins_write):
                stored = self._rows.get(key)
            state, presence = outcomes[stored[STANDING] if stored else _NO_STANDING]
            id_number, facts = self._store_id(key, entry.destination_id) if entry.destination_id else (0, 0)
            if entry.created:
                facts |= CREATED
            if entry.listed:
                facts |= LISTED
            if entry.added:
                facts |= ADDED
            values = entry.values if keeps_digest else NO_VALUES
            row = pack(key, values, entry.address, id_number, entry.scope, state, presence, entry.number, facts)
            if row == stored:
                continue
            recent[key] = new_rows[key] = row
            changed += 1
            if claims:
                claims.add(row, stored)
        return changed

    def forget(self, keys: Iterable[bytes]) -> None:
        self._may_have_tombstones = True
        self.move(Transition.FORGET, (Entry(key, NO_VALUES, NO_ADDRESS, None, b"") for key in keys))

    def owner_of_address(self, address: bytes) -> Entry | None:
        """Of several, one that is in the source, then one that has a contact, then the lowest key."""
        return _owner([entry for entry in self._claimants(address) if entry.address == address])

    def owner_of_id(self, destination_id: str) -> Entry | None:
        claimants = self._claimants(self._number_for(destination_id).to_bytes(8, "little"))
        return _owner([entry for entry in claimants if entry.destination_id == destination_id])

    @cached_property
    def undelivered(self) -> dict[bytes, Undelivered]:
        merged = {key: found for content in self._contents for key, found in content.extras.undelivered.items()}
        return {bytes.fromhex(key): found for key, found in merged.items() if found}

    def set_undelivered(self, key: bytes, record: Undelivered | None) -> None:
        if self.undelivered.get(key) == record:
            return
        self._new_extras.undelivered[key.hex()] = record
        if record:
            self.undelivered[key] = record
        else:
            del self.undelivered[key]

    @cached_property
    def guarded(self) -> dict[bytes, tuple[GuardedChange, ...]]:
        merged = {key: changes for content in self._contents for key, changes in content.extras.guarded.items()}
        return {bytes.fromhex(key): changes for key, changes in merged.items() if changes}

    def get_guarded(self, key: bytes, kind: str, address: str) -> GuardedChange | None:
        return next((one for one in self.guarded.get(key, ()) if (one.kind, one.address) == (kind, address)), None)

    def set_guarded(self, key: bytes, kind: str, address: str, change: GuardedChange | None) -> None:
        earlier = self.get_guarded(key, kind, address)
        if earlier == change:
            return
        changes = tuple(one for one in self.guarded.pop(key, ()) if one != earlier)
        if change:
            changes += (change,)
        if changes:
            self.guarded[key] = changes
        self._new_extras.guarded[key.hex()] = changes

    @property
    def unflushed(self) -> int:
        return len(self._new_rows) + len(self._new_extras)

    def flush(self) -> None:
        """Store the changes as one new segment, and name it in the cursor. They count once the cursor is saved.

        The new segment swallows each earlier one that is not twice its size, so there are only ever a few.
        A large flush waits with that until several have gathered.
        """
        if not self.unflushed:
            return  # An empty segment would swallow nothing, so they would pile up.
        packed = self._rows  # Loaded now, while each segment's rows are at hand.
        contents, weight = self._contents, self.unflushed
        kept = len(contents)
        while kept and contents[kept - 1].weight < 2 * weight:
            kept -= 1
            weight += contents[kept].weight
        if self.unflushed >= LARGE_FLUSH_ROWS and len(contents) - kept < GATHERED_SEGMENTS:
            kept = len(contents)
        rows, extras = self._merged(kept) if kept else self._snapshot()
        segment = store_segment(self._platform, self.folder, rows, extras)
        self._cursor.segments = [*self._cursor.segments[:kept], segment]
        kept_rows = b"".join(rows) if segment.size <= LARGEST_KEPT_SEGMENT else None
        contents[kept:] = [_Content(row_count(rows) + len(extras), kept_rows, extras)]
        self._new_rows = {}
        self._new_extras = Extras()
        settled = [key for key, row in self._recent.items() if not _IS_IN_DOUBT[row[STATE_AT]]]
        packed.put_all(map(self._recent.pop, settled))

    def sweep(self) -> None:
        """Needs the lease."""
        cursor = self._cursor
        others = [*(cursor.search.segments if cursor.search else ())]
        if cursor.erasures:
            others.append(cursor.erasures.segment)
        sweep_segments(self._platform, self.folder, cursor, others)

    def _entry(self, row: bytes) -> Entry:
        key, values, address, id_number, scope, state, presence, number, facts = ROW.unpack(row)
        destination_id = str(id_number) if id_number else None
        if facts & TEXT_ID:
            destination_id = self._digests.unseal(self._sealed_ids[key.hex()])
        created, listed, added = bool(facts & CREATED), bool(facts & LISTED), bool(facts & ADDED)
        return Entry(
            key,
            values,
            address,
            destination_id,
            scope,
            created,
            listed,
            added,
            number,
            _STATES[state],
            _PRESENCES[presence],
        )

    def _store_id(self, key: bytes, destination_id: str) -> tuple[int, int]:
        """What stands for the id in its row, and the fact that says so. Text is sealed, as it may be an address."""
        if _NUMERIC_ID.fullmatch(destination_id):
            return int(destination_id), 0
        sealed = self._digests.seal(destination_id)
        if self._sealed_ids.get(key.hex()) != sealed:
            self._sealed_ids[key.hex()] = self._new_extras.sealed_ids[key.hex()] = sealed
        return self._number_for(destination_id), TEXT_ID

    def _number_for(self, destination_id: str) -> int:
        if _NUMERIC_ID.fullmatch(destination_id):
            return int(destination_id)
        return int.from_bytes(self._digests.short_of_text("id", destination_id), "little")

    @cached_property
    def _sealed_ids(self) -> dict[str, str]:
        return {key: sealed for content in self._contents for key, sealed in content.extras.sealed_ids.items()}

    @cached_property
    def _contents(self) -> list[_Content]:
        return [self._fetch(segment) for segment in self._cursor.segments]

    @cached_property
    def _rows(self) -> PackedRows:
        rows = PackedRows(ROW.size)
        rows.make_room(sum(content.weight for content in self._contents))
        for content in self._contents:
            if content is self._contents[0]:  # It is always a snapshot, which has each key once.
                rows.put_distinct(content.rows or b"")
            else:
                rows.put_all(rows_of(content.rows or b"", ROW.size))
            if len(content.rows or b"") > LARGEST_KEPT_SEGMENT:
                content.rows = None
        self._may_have_tombstones |= len(self._contents) > 1
        return rows

    def _packed_rows(self) -> PackedRows:
        self._rows.put_all(self._recent.values())
        self._recent.clear()
        return self._rows

    def _fetch(self, segment: Segment) -> _Content:
        rows, extras = fetch_segment(self._platform, self.folder, segment)
        return _Content(row_count([rows]) + len(extras), rows, extras)

    def _merged(self, kept: int) -> tuple[list[Bytes], Extras]:
        """The segments after the first `kept`, and the changes."""
        rows: list[Bytes] = []
        extras = Extras()
        for segment, content in zip(self._cursor.segments[kept:], self._contents[kept:], strict=True):
            if content.rows is None:
                rows.append(fetch_segment(self._platform, self.folder, segment)[0])
            else:
                rows.append(content.rows)
            extras |= content.extras
        return [*rows, b"".join(self._new_rows.values())], extras | self._new_extras

    def _snapshot(self) -> tuple[list[Bytes], Extras]:
        """The whole ledger, without any trace of what it has forgotten."""
        packed = self._packed_rows()
        rows: list[Bytes] = list(filter(None, packed.buckets()))
        if self._may_have_tombstones:
            rows = list(map(_without_tombstones, rows))
        for key in list(self._sealed_ids):
            row = packed.get(bytes.fromhex(key))
            if not (row and ROW.unpack(row)[-1] & TEXT_ID):
                del self._sealed_ids[key]
        guarded = {key.hex(): changes for key, changes in self.guarded.items()}
        return rows, Extras({key.hex(): one for key, one in self.undelivered.items()}, dict(self._sealed_ids), guarded)

    def _claimants(self, claim: bytes) -> Iterator[Entry]:
        """Every entry that has had this address or id since the ledger was loaded."""
        if not self._claims:
            claims = ClaimIndex()
            for row in self._packed_rows():
                claims.add(row)
            self._claims = claims
        return filter(None, map(self.get, self._claims.keys_of(claim)))


def _owner(entries: list[Entry]) -> Entry | None:
    return min(entries, key=_rank) if entries else None


def _rank(entry: Entry) -> tuple[bool, bool, bytes]:
    """Not by the order of writing, which a reload forgets."""
    return entry.presence is not Presence.PRESENT, not entry.destination_id, entry.key


def _without_tombstones(rows: Bytes) -> Bytes:
    if all(rows[STATE_AT :: ROW.size]):
        return rows
    return b"".join(row for row in rows_of(rows, ROW.size) if row[STATE_AT])
