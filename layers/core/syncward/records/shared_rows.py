"""A set of fixed-width rows that several syncs read and add to, in immutable segments that one record names.

It is stored as a ledger is, but no lease protects it. A writer that loses the race reads the winner's segments, and
adds its own changes after them.
"""

from collections.abc import Iterable
from operator import itemgetter

from syncward.platform.ports import Bytes
from syncward.platform.store import Conflict
from syncward.records.cursor import Segment
from syncward.records.packed import PackedRows, rows_of, rows_starting_with
from syncward.records.segments import fetch_rows, store_rows, sweep_segments
from syncward.records.table import Record, Table

SEARCHES_BEFORE_INDEXING = 100  # So many take about half as long as indexing.


class SharedSegments(Record):
    partition = "people"

    segments: list[Segment] = []
    swept_at: float = 0
    segments_at_sweep: list[str] = []


class SharedRows:
    """A row's last byte is its value, and the rest its key. A value of 0 means that the row has been removed."""

    def __init__(self, table: Table, name: str, width: int) -> None:
        self._table = table
        self._name = name
        self._folder = f"ledger/people.{name}"  # No sync's name has a dot.
        self._width = width
        self._head: SharedSegments | None = None
        self._rows = PackedRows(width, key_bytes=width - 1)
        self._unindexed: list[bytes] = []  # Segments that are newer than those rows, oldest first.
        self._searches = 0
        self._changes: dict[bytes, bytes] = {}
        self.version = 0  # Grows whenever another writer's rows come in.

    def starting_with(self, prefix: bytes) -> list[bytes]:
        rows = self._rows.starting_with(prefix) if self._is_indexed() else self._search(prefix)
        return [row for row in rows if row[-1]] if rows else rows

    def get(self, key: bytes) -> int:
        rows = self.starting_with(key)
        return rows[0][-1] if rows else 0

    def all(self) -> Iterable[bytes]:
        return filter(itemgetter(-1), self._indexed())

    def put(self, key: bytes, value: int) -> None:
        row = key + value.to_bytes()
        if value and self._is_indexed():  # One search does for both the test and the change.
            is_news = self._rows.put(row) != row
        elif is_news := self.get(key) != value:
            self._rows.put(row)
        if is_news:
            self._changes[key] = row

    def refresh(self) -> None:
        head = self._table.get(SharedSegments, self._name) or SharedSegments(key=self._name)
        known = self._head.segments if self._head else []
        new = [segment for segment in head.segments if segment not in known]
        if new or known != head.segments:
            contents = [bytes(self._fetch(segment)) for segment in new]
            if known[:1] != head.segments[:1]:  # A new first segment has all the rows, and no longer the removed ones.
                self._rows = PackedRows(self._width, key_bytes=self._width - 1)
                self._unindexed = []
            self._unindexed += contents or [b""]  # Indexing also puts our own changes back on top.
            self.version += 1
        self._head = head

    def flush(self) -> None:
        if self._changes:
            self._table.retrying(self._try_flush)

    def discard(self) -> None:
        """Start empty. For segments that are lost or damaged."""

        def attempt() -> None:
            head = self._table.get(SharedSegments, self._name)
            if head:
                head.segments = []
                self._table.save(head)

        self._table.retrying(attempt)

    def _is_indexed(self) -> bool:
        """A run that asks about a few people is spared indexing them all."""
        if self._head is None:
            self.refresh()
        if self._unindexed:
            self._searches += 1
            if self._searches > SEARCHES_BEFORE_INDEXING:
                self._indexed()
        return not self._unindexed

    def _indexed(self) -> PackedRows:
        if self._head is None:
            self.refresh()
        if self._unindexed:
            self._rows.make_room(sum(map(len, self._unindexed)) // self._width)
            while self._unindexed:
                self._rows.put_all(rows_of(self._unindexed.pop(0), self._width))
            self._rows.put_all(self._changes.values())
        return self._rows

    def _search(self, prefix: bytes) -> list[bytes]:
        rows = self._rows.starting_with(prefix)
        for content in self._unindexed:
            rows += rows_starting_with(prefix, content, self._width)
        rows += (row for row in self._changes.values() if row.startswith(prefix))
        return list({row[:-1]: row for row in rows}.values())  # The last one with each key counts.

    def _try_flush(self) -> None:
        assert self._head
        head, platform = self._head.model_copy(), self._table.platform
        # The new segment swallows each earlier one that is not twice its size, so there are only ever a few.
        size = len(self._changes) * self._width
        kept = len(head.segments)
        while kept and head.segments[kept - 1].size < 2 * size:
            kept -= 1
            size += head.segments[kept].size
        if kept:
            parts = [*map(self._fetch, head.segments[kept:]), b"".join(self._changes.values())]
        else:
            parts = [b"".join(self.all())]
        sweep_segments(platform, self._folder, head)
        segment = store_rows(platform, self._folder, parts)
        head.segments = [*head.segments[:kept], segment]
        try:
            self._table.save(head)
        except Conflict:
            self.refresh()
            raise
        self._head = head
        if self._unindexed:
            self._unindexed.append(b"".join(self._changes.values()))
        self._changes = {}

    def _fetch(self, segment: Segment) -> Bytes:
        return fetch_rows(self._table.platform, self._folder, segment)
