"""A ledger segment as stored: a header (magic, format, row count), fixed-width rows, then JSON.

The JSON has what does not fit in a row: the records that are not delivered, the changes that a guard has counted, and
ids that are not numbers.
"""

import hashlib
import struct
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

import orjson

from syncward.core.clock import DAY, MINUTE, is_ahead
from syncward.core.errors import Refusal
from syncward.platform.ports import Bytes, Platform
from syncward.records.cursor import Segment
from syncward.records.rows import FORMAT_1_ROW, ROW, from_format_1
from syncward.records.table import FORMAT, require_known_format

FIRST_BACKOFF_SECONDS = 5 * MINUTE

_MAGIC = b"SWLG"
_FORMAT_1_CHECKSUM_DIGITS = 64
_HEADER = struct.Struct("<4sHI")
_ROWS_MAGIC = b"SWPL"
_ROWS_HEADER = struct.Struct("<4sH")


class Undelivered(NamedTuple):
    """A record that is not delivered, and where to read it again."""

    state: Literal["failed", "set_aside", "deferred"]
    scope: str
    locator: str
    field: str | None
    reason: str
    values: str  # The digest that failed, to tell when the record changes.
    refusals: int = 0  # How often the destination has refused these very values.
    refused_at: float = 0
    refused_in: int = -1  # The number of the job.

    @property
    def retry_at(self) -> float:
        """The first retry does not wait. The next waits five minutes, and each after it twice as long, up to a day."""
        if self.refusals < 2:
            return 0
        return self.refused_at + min(DAY, FIRST_BACKOFF_SECONDS * (1 << min(self.refusals - 2, 10)))


# - "waiting": its pass has not been counted yet.
# - "held": a person has been asked.
# - "allowed": it may be sent.
# - "rejected": a person said no. That stands for as long as the record asks for this very change.
GuardState = Literal["waiting", "held", "allowed", "rejected"]


class GuardedChange(NamedTuple):
    """A blocklisting, a new address or an exit from lists that is not sent yet, and where its record is."""

    kind: str
    address: str  # The hex of a digest: of the address to blocklist, or of the new one. Or the ids of the lists.
    state: GuardState
    scope: str
    locator: str


class Swept(Protocol):
    segments: list[Segment]
    swept_at: float
    segments_at_sweep: list[str]


@dataclass
class Extras:
    """Each by the hex of a record's key. None, or no changes, takes back what an earlier segment said."""

    undelivered: dict[str, Undelivered | None] = field(default_factory=dict)
    sealed_ids: dict[str, str] = field(default_factory=dict)
    guarded: dict[str, tuple[GuardedChange, ...]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.undelivered) + len(self.guarded)

    def __or__(self, later: "Extras") -> "Extras":
        return Extras(
            self.undelivered | later.undelivered, self.sealed_ids | later.sealed_ids, self.guarded | later.guarded
        )


def row_count(rows: Sequence[Bytes]) -> int:
    return sum(map(len, rows)) // ROW.size


def store_segment(platform: Platform, folder: str, rows: Sequence[Bytes], extras: Extras) -> Segment:
    """The rows are passed on in their pieces, so that a large ledger is never in memory twice."""
    parts = [_HEADER.pack(_MAGIC, FORMAT, row_count(rows)), *rows, orjson.dumps(extras, default=list)]
    return store_blob(platform, folder, parts)


def store_blob(platform: Platform, folder: str, parts: Sequence[Bytes]) -> Segment:
    name = platform.new_id("seg")
    checksum = 0
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    platform.blobs.put(f"{folder}/{name}", *parts)
    return Segment(name=name, size=sum(map(len, parts)), checksum=f"{checksum:08x}")


def fetch_blob(platform: Platform, folder: str, segment: Segment) -> bytes:
    blob = platform.blobs.get(f"{folder}/{segment.name}")
    if blob is None or not _is_whole(blob, segment):
        raise Refusal(
            "ledger_damaged",
            f"Ledger segment {folder}/{segment.name} is {'missing' if blob is None else 'damaged'}, so the sync has "
            'stopped. Restore it from a backup, or rebuild the ledger: syncs_propose with action "resync" and input '
            '{"rebuild": true}.',
        )
    return blob


def store_rows(platform: Platform, folder: str, rows: Sequence[Bytes]) -> Segment:
    """For fixed-width rows that are not a ledger's."""
    return store_blob(platform, folder, [_ROWS_HEADER.pack(_ROWS_MAGIC, FORMAT), *rows])


def fetch_rows(platform: Platform, folder: str, segment: Segment) -> Bytes:
    blob = fetch_blob(platform, folder, segment)
    require_known_format(_ROWS_HEADER.unpack_from(blob)[1], f"blob in {folder}")
    return memoryview(blob)[_ROWS_HEADER.size :]


def fetch_segment(platform: Platform, folder: str, segment: Segment) -> tuple[Bytes, Extras]:
    """Segments are never rewritten, so one of format 1 is upgraded each time it is read, until it is merged."""
    blob = fetch_blob(platform, folder, segment)
    _, version, count = _HEADER.unpack_from(blob)
    require_known_format(version, "ledger")
    end = _HEADER.size + count * (FORMAT_1_ROW if version == 1 else ROW).size
    rows: Bytes = memoryview(blob)[_HEADER.size : end]
    stored = orjson.loads(blob[end:])
    if version == 1:
        rows = from_format_1(rows)
        stored = {"undelivered": stored, "sealed_ids": {}, "guarded": {}}
    undelivered = {key: Undelivered(*fields) if fields else None for key, fields in stored["undelivered"].items()}
    guarded = {key: tuple(map(GuardedChange._make, changes)) for key, changes in stored["guarded"].items()}
    return rows, Extras(undelivered, stored["sealed_ids"], guarded)


def sweep_segments(platform: Platform, folder: str, holder: Swept, also_in_use: Sequence[Segment] = ()) -> None:
    """Once a day, delete the segments that were already out of use at the sweep before."""
    now = platform.clock.now()
    if is_ahead(holder.swept_at, now):
        holder.swept_at = now
    if now - holder.swept_at < DAY:
        return
    in_use = [segment.name for segment in (*holder.segments, *also_in_use)]
    spared = {*in_use, *holder.segments_at_sweep}
    made_before = f"seg_{int(holder.swept_at * 1000):011x}"  # Names sort by the time they were made.
    stored = [name.rpartition("/")[2] for name in platform.blobs.names(folder)]
    unused = [name for name in stored if name < made_before and name not in spared]
    platform.blobs.delete([f"{folder}/{name}" for name in unused])
    holder.swept_at = now
    holder.segments_at_sweep = in_use


def _is_whole(blob: bytes, segment: Segment) -> bool:
    if len(segment.checksum) == _FORMAT_1_CHECKSUM_DIGITS:
        return hashlib.sha256(blob).hexdigest() == segment.checksum
    # The checksum only has to notice damage, and a CRC does that several times faster than a hash.
    return len(blob) == segment.size and f"{zlib.crc32(blob):08x}" == segment.checksum
