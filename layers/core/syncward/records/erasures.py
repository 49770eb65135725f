"""Addresses that were erased on request, as keyed digests. No sync writes them again."""

from syncward.core.clock import HOUR, iso
from syncward.records.table import Record, Table


class Erasure(Record):
    partition = "erasure"

    address: str


def record_erasure(table: Table, address: bytes) -> None:
    key = f"{iso(table.clock.now())}#{table.platform.random_hex(6)}"
    table.save(Erasure(key=key, address=address.hex()))


class Erasures:
    def __init__(self, table: Table) -> None:
        self._table = table
        self._addresses: set[bytes] = set()
        self._read_up_to: str | None = None

    def current(self) -> set[bytes]:
        """After the first call, only recent ones are read. The overlap allows for clocks that differ."""
        overlap_from = iso(self._table.clock.now() - HOUR)
        erasures = self._table.all(Erasure, after=self._read_up_to)
        self._addresses.update(bytes.fromhex(erasure.address) for erasure in erasures)
        self._read_up_to = overlap_from
        return self._addresses
