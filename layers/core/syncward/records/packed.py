"""A hash table of fixed-width rows that costs little more memory than the rows themselves."""

import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator
from operator import itemgetter

from syncward.core.digests import SHORT_BYTES
from syncward.platform.ports import Bytes


class PackedRows:
    """Each row starts with its key. Rows are spread over 8,192 byte arrays by it, and found with one `find`."""

    def __init__(self, width: int, key_bytes: int = SHORT_BYTES) -> None:
        self._width = width
        self._key_bytes = key_bytes
        self._buckets: defaultdict[int, bytearray] = defaultdict(bytearray)

    def get(self, key: bytes) -> bytes | None:
        bucket = self._buckets[(key[0] << 5) ^ key[1]]
        at = bucket.find(key)
        while at > 0 and at % self._width:
            at = bucket.find(key, at + 1)
        return None if at < 0 else bytes(bucket[at : at + self._width])

    def get_all(self, keys: Iterable[bytes]) -> list[bytes | None]:
        width, buckets = self._width, self._buckets
        rows: list[bytes | None] = []
        for key in keys:
            bucket = buckets[(key[0] << 5) ^ key[1]]
            at = bucket.find(key)
            while at > 0 and at % width:
                at = bucket.find(key, at + 1)
            rows.append(None if at < 0 else bytes(bucket[at : at + width]))
        return rows

    def starting_with(self, prefix: bytes) -> list[bytes]:
        bucket = self._buckets[(prefix[0] << 5) ^ prefix[1]]
        rows = []
        at = bucket.find(prefix)
        while at >= 0:
            if not at % self._width:
                rows.append(bytes(bucket[at : at + self._width]))
            at = bucket.find(prefix, at + 1)
        return rows

    def put(self, row: bytes) -> None:
        self.put_all((row,))

    def put_all(self, rows: Iterable[bytes]) -> None:
        width, key_bytes, buckets = self._width, self._key_bytes, self._buckets
        for row in rows:
            key = row[:key_bytes]
            bucket = buckets[(key[0] << 5) ^ key[1]]
            at = bucket.find(key)
            while at > 0 and at % width:
                at = bucket.find(key, at + 1)
            if at < 0:
                bucket += row
            else:
                bucket[at : at + width] = row

    def buckets(self) -> Iterable[bytearray]:
        return self._buckets.values()

    def packed(self) -> bytes:
        return b"".join(self.buckets())

    def __iter__(self) -> Iterator[bytes]:
        return rows_of(self.packed(), self._width)


def rows_of(packed: Bytes, width: int) -> Iterator[bytes]:
    return map(itemgetter(0), struct.iter_unpack(f"{width}s", packed))
