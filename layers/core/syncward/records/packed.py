"""A hash table of fixed-width rows that costs little more memory than the rows themselves."""

from collections import defaultdict
from collections.abc import Iterator

from syncward.core.digests import SHORT_BYTES


class PackedRows:
    """Each row starts with its key. Rows are spread over 8,192 byte arrays by it, and found with one `find`."""

    def __init__(self, width: int) -> None:
        self._width = width
        self._buckets: defaultdict[int, bytearray] = defaultdict(bytearray)

    def get(self, key: bytes) -> bytes | None:
        bucket = self._buckets[(key[0] << 5) ^ key[1]]
        at = bucket.find(key)
        while at > 0 and at % self._width:
            at = bucket.find(key, at + 1)
        return None if at < 0 else bytes(bucket[at : at + self._width])

    def put(self, row: bytes) -> None:
        key, width = row[:SHORT_BYTES], self._width
        bucket = self._buckets[(key[0] << 5) ^ key[1]]
        at = bucket.find(key)
        while at > 0 and at % width:
            at = bucket.find(key, at + 1)
        if at < 0:
            bucket += row
        else:
            bucket[at : at + width] = row

    def packed(self) -> bytes:
        return b"".join(self._buckets.values())

    def __iter__(self) -> Iterator[bytes]:
        return rows_of(self.packed(), self._width)


def rows_of(packed: bytes, width: int) -> Iterator[bytes]:
    return (packed[at : at + width] for at in range(0, len(packed), width))
