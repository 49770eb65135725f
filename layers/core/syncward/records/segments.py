"""A ledger segment as stored: a header (magic, format, row count), fixed-width rows, then JSON.

The JSON has what does not fit in a row: the records that are not delivered, and ids that are not numbers.
"""

import hashlib
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import orjson

from syncward.core.errors import Refusal
from syncward.platform.ports import Bytes, Platform
from syncward.records.cursor import Segment
from syncward.records.rows import FORMAT_1_ROW, ROW, from_format_1
from syncward.records.table import FORMAT, require_known_format

_MAGIC = b"SWLG"
_CHECKSUM_BYTES = 16
_HEADER = struct.Struct("<4sHI")


class Undelivered(NamedTuple):
    """A record that is not delivered, and where to read it again."""

    state: Literal["failed", "set_aside", "deferred"]
    scope: str
    locator: str
    field: str | None
    reason: str
    values: str  # The digest that failed, to tell when the record changes.


@dataclass
class Extras:
    """Both by the hex of a record's key. None takes back what an earlier segment said."""

    undelivered: dict[str, Undelivered | None] = field(default_factory=dict)
    sealed_ids: dict[str, str] = field(default_factory=dict)

    def __or__(self, later: "Extras") -> "Extras":
        return Extras(self.undelivered | later.undelivered, self.sealed_ids | later.sealed_ids)


def row_count(rows: Sequence[Bytes]) -> int:
    return sum(map(len, rows)) // ROW.size


def store_segment(platform: Platform, folder: str, rows: Sequence[Bytes], extras: Extras) -> Segment:
    """The rows are passed on in their pieces, so that a large ledger is never in memory twice."""
    parts = [_HEADER.pack(_MAGIC, FORMAT, row_count(rows)), *rows, orjson.dumps(extras, default=list)]
    name = platform.new_id("seg")
    checksum = hashlib.blake2b(digest_size=_CHECKSUM_BYTES)
    for part in parts:
        checksum.update(part)
    platform.blobs.put(f"{folder}/{name}", *parts)
    return Segment(name=name, size=sum(map(len, parts)), checksum=checksum.hexdigest())


def fetch_segment(platform: Platform, folder: str, segment: Segment) -> tuple[Bytes, Extras]:
    """Segments are never rewritten, so one of format 1 is upgraded each time it is read, until it is merged."""
    blob = platform.blobs.get(f"{folder}/{segment.name}")
    if blob is None or not _is_whole(blob, segment):
        raise Refusal(
            "ledger_damaged",
            f"Ledger segment {folder}/{segment.name} is {'missing' if blob is None else 'damaged'}, so the sync has "
            'stopped. Restore it from a backup, or rebuild the ledger: syncs_propose with action "resync" and input '
            '{"rebuild": true}.',
        )
    _, version, count = _HEADER.unpack_from(blob)
    require_known_format(version, "ledger")
    end = _HEADER.size + count * (FORMAT_1_ROW if version == 1 else ROW).size
    rows: Bytes = memoryview(blob)[_HEADER.size : end]
    stored = orjson.loads(blob[end:])
    if version == 1:
        rows = from_format_1(rows)
        stored = {"undelivered": stored, "sealed_ids": {}}
    undelivered = {key: Undelivered(*fields) if fields else None for key, fields in stored["undelivered"].items()}
    return rows, Extras(undelivered, stored["sealed_ids"])


def _is_whole(blob: bytes, segment: Segment) -> bool:
    # Format 1 used SHA-256, which is longer, and half as fast on a processor that has no instructions for it.
    is_format_1 = len(segment.checksum) > 2 * _CHECKSUM_BYTES
    checksum = hashlib.sha256(blob) if is_format_1 else hashlib.blake2b(blob, digest_size=_CHECKSUM_BYTES)
    return checksum.hexdigest() == segment.checksum
