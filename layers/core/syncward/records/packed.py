"""A hash table of fixed-width rows that costs little more memory than the rows themselves."""

import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator
from operator import itemgetter

from syncward.core.digests import SHORT_BYTES
from syncward.platform.ports import Bytes

# With more rows in a bucket the search is slow, and with fewer the buckets' own memory counts.
MAX_ROWS_PER_BUCKET = 40
FIRST_BITS = 13
MOST_BITS = 24


class PackedRows:
    """Each row starts with its key. Rows are spread over byte arrays by its first bits, and found with one `find`."""

    def __init__(self, width: int, key_bytes: int = SHORT_BYTES) -> None:
        self._width = width
        self._key_bytes = key_bytes
        self._buckets: defaultdict[int, bytearray] = defaultdict(bytearray)
        self._shift = MOST_BITS - FIRST_BITS
        self._count = 0
        self._room = MAX_ROWS_PER_BUCKET << FIRST_BITS

    def make_room(self, count: int) -> None:
        """For that many rows in all. Asking ahead of a large load spares moving its rows."""
        shift = self._shift
        while shift and count > MAX_ROWS_PER_BUCKET << (MOST_BITS - shift):
            shift = max(0, shift - 2)
        if shift == self._shift:
            return
        self._room = MAX_ROWS_PER_BUCKET << (MOST_BITS - shift)
        earlier, self._buckets, self._shift = self._buckets, defaultdict(bytearray), shift
        while earlier:
            self._append(earlier.popitem()[1])

    def put_distinct(self, packed: Bytes) -> None:
        """Quicker than `put_all`, for rows whose keys are all new and differ from each other."""
        self._count += len(packed) // self._width
        self.make_room(self._count)
        self._append(packed)

    def __bool__(self) -> bool:
        return self._count > 0

    def get(self, key: bytes) -> bytes | None:
        bucket = self._buckets[(key[0] << 16 | key[1] << 8 | key[2]) >> self._shift]
        at = bucket.find(key)
        while at > 0 and at % self._width:
            at = bucket.find(key, at + 1)
        return None if at < 0 else bytes(bucket[at : at + self._width])

    def get_all(self, keys: Iterable[bytes]) -> list[bytes | None]:
        width, buckets, shift = self._width, self._buckets, self._shift
        rows: list[bytes | None] = []
        for key in keys:
            bucket = buckets[(key[0] << 16 | key[1] << 8 | key[2]) >> shift]
            at = bucket.find(key)
            while at > 0 and at % width:
                at = bucket.find(key, at + 1)
            rows.append(None if at < 0 else bytes(bucket[at : at + width]))
        return rows

    def starting_with(self, prefix: bytes) -> list[bytes]:
        if not self._count:
            return []
        bucket = self._buckets[(prefix[0] << 16 | prefix[1] << 8 | prefix[2]) >> self._shift]
        return rows_starting_with(prefix, bucket, self._width) if bucket.find(prefix) >= 0 else []

    def put(self, row: bytes, *, replace: bool = True) -> bytes | None:
        """Returns the row that had its key before."""
        key, width = row[: self._key_bytes], self._width
        bucket = self._buckets[(key[0] << 16 | key[1] << 8 | key[2]) >> self._shift]
        at = bucket.find(key)
        while at > 0 and at % width:
            at = bucket.find(key, at + 1)
        if at < 0:
            bucket += row
            self._count += 1
            if self._count > self._room:
                self.make_room(self._count)
            return None
        earlier = bytes(bucket[at : at + width])
        if replace:
            bucket[at : at + width] = row
        return earlier

    def put_all(self, rows: Iterable[bytes]) -> None:
        width, key_bytes, buckets, shift = self._width, self._key_bytes, self._buckets, self._shift
        added = 0
        for row in rows:
            key = row[:key_bytes]
            bucket = buckets[(key[0] << 16 | key[1] << 8 | key[2]) >> shift]
            at = bucket.find(key)
            while at > 0 and at % width:
                at = bucket.find(key, at + 1)
            if at < 0:
                bucket += row
                added += 1
            else:
                bucket[at : at + width] = row
        self._count += added
        self.make_room(self._count)

    def buckets(self) -> Iterable[bytearray]:
        return self._buckets.values()

    def packed(self) -> bytes:
        return b"".join(self.buckets())

    def __iter__(self) -> Iterator[bytes]:
        return rows_of(self.packed(), self._width)

    def _append(self, packed: Bytes) -> None:
        buckets, shift = self._buckets, self._shift
        for row in rows_of(packed, self._width):
            buckets[(row[0] << 16 | row[1] << 8 | row[2]) >> shift] += row


def rows_of(packed: Bytes, width: int) -> Iterator[bytes]:
    return map(itemgetter(0), struct.iter_unpack(f"{width}s", packed))


def rows_starting_with(prefix: bytes, packed: bytes | bytearray, width: int) -> list[bytes]:
    rows = []
    at = packed.find(prefix)
    while at >= 0:
        if not at % width:
            rows.append(bytes(packed[at : at + width]))
        at = packed.find(prefix, at + 1)
    return rows
