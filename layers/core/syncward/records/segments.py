"""A ledger segment as stored: a header (magic, format, row count), fixed-width rows, then the notes as JSON."""

import hashlib
import struct
from collections.abc import Sequence
from typing import Any

import orjson

from syncward.core.errors import Refusal
from syncward.platform.ports import Bytes, Platform
from syncward.records.cursor import Segment
from syncward.records.table import FORMAT, require_known_format

# Digests of the key, the values and the address; the destination's id; a digest of the scope; flags.
ROW = struct.Struct("<8s8s8sQ4sH")

_MAGIC = b"SWLG"
_HEADER = struct.Struct("<4sHI")


def row_count(rows: Sequence[Bytes]) -> int:
    return sum(map(len, rows)) // ROW.size


def store_segment(platform: Platform, folder: str, rows: Sequence[Bytes], notes: dict[str, Any]) -> Segment:
    """The rows are passed on in their pieces, so that a large ledger is never in memory twice."""
    parts = [_HEADER.pack(_MAGIC, FORMAT, row_count(rows)), *rows, orjson.dumps(notes, default=list)]
    name, checksum = platform.new_id("seg"), hashlib.sha256()
    for part in parts:
        checksum.update(part)
    platform.blobs.put(f"{folder}/{name}", *parts)
    return Segment(name=name, size=sum(map(len, parts)), checksum=checksum.hexdigest())


def fetch_segment(platform: Platform, folder: str, segment: Segment) -> tuple[memoryview, dict[str, Any]]:
    blob = platform.blobs.get(f"{folder}/{segment.name}")
    if blob is None or hashlib.sha256(blob).hexdigest() != segment.checksum:
        raise Refusal(
            "ledger_damaged",
            f"Ledger segment {folder}/{segment.name} is {'missing' if blob is None else 'damaged'}, so the sync has "
            'stopped. Restore it from a backup, or rebuild the ledger: syncs_propose with action "resync" and input '
            '{"rebuild": true}.',
        )
    _, version, count = _HEADER.unpack_from(blob)
    require_known_format(version, "ledger")
    end = _HEADER.size + count * ROW.size
    return memoryview(blob)[_HEADER.size : end], orjson.loads(blob[end:])
