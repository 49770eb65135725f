"""Addresses that were erased on request, as keyed digests. No sync writes them again."""

from contextlib import suppress
from datetime import datetime

from syncward.core.clock import HOUR, iso
from syncward.core.digests import SHORT_BYTES
from syncward.core.errors import Refusal
from syncward.records.cursor import ErasureCopy
from syncward.records.packed import rows_of
from syncward.records.segments import fetch_rows, store_rows
from syncward.records.table import Record, Table

COPY_FROM = 100  # So many erasures that are not in a sync's copy are worth a new copy.


class Erasure(Record):
    partition = "erasure"

    address: str


def record_erasure(table: Table, address: bytes) -> None:
    """Its key sorts after all others even if this clock is slow, since readers go on from the last key they saw."""
    moment = table.clock.now()
    for latest in table.page(Erasure, limit=1, descending=True):
        moment = max(moment, datetime.fromisoformat(latest.key.partition("#")[0]).timestamp() + 1)
    table.save(Erasure(key=f"{iso(moment)}#{table.platform.random_hex(6)}", address=address.hex()))


class Erasures:
    """With a copy of the older ones, which is kept in `folder`, only those that came after it are read one by one."""

    def __init__(self, table: Table, folder: str = "", copy: ErasureCopy | None = None) -> None:
        self._table = table
        self._folder = folder
        self._unread_copy = copy
        self._addresses: set[bytes] = set()
        self._read_up_to: str | None = None
        self._not_copied = 0

    def current(self) -> set[bytes]:
        """Those of the last hour are read each time, as another may yet be stored among them."""
        self._read_copy()
        an_hour_ago = iso(self._table.clock.now() - HOUR)
        for erasure in self._table.all(Erasure, after=self._read_up_to):
            self._addresses.add(bytes.fromhex(erasure.address))
            if erasure.key < an_hour_ago:
                self._read_up_to = erasure.key
                self._not_copied += 1
        return self._addresses

    def new_copy(self) -> ErasureCopy | None:
        if self._not_copied < COPY_FROM or not self._read_up_to:
            return None
        self._not_copied = 0
        segment = store_rows(self._table.platform, self._folder, sorted(self._addresses))
        return ErasureCopy(segment=segment, up_to=self._read_up_to)

    def _read_copy(self) -> None:
        copy, self._unread_copy = self._unread_copy, None
        if not copy:
            return
        with suppress(Refusal):  # The records are the truth, so a lost copy only costs time.
            self._addresses.update(rows_of(fetch_rows(self._table.platform, self._folder, copy.segment), SHORT_BYTES))
            self._read_up_to = copy.up_to
