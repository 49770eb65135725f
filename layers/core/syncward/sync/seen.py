"""What a search for missing records has seen, as digests, kept from one slice to the next."""

from collections.abc import Iterable

from syncward.core.clock import DAY, is_ahead
from syncward.core.digests import SHORT_BYTES
from syncward.core.errors import Refusal
from syncward.platform.ports import Bytes
from syncward.records.cursor import Cursor, Search
from syncward.records.packed import PackedRows, rows_of
from syncward.records.segments import fetch_rows, store_rows
from syncward.runtime import Runtime
from syncward.sync.mapping import MappedPage

OLDEST_SEARCH_SECONDS = 2 * DAY
MAX_SEGMENTS = 16

# A row is the digest of a key or of an address, and one of these.
_LEFT_OUT, _LIVE = b"\0", b"\1"
_ROW_BYTES = SHORT_BYTES + 1


class Seen:
    def __init__(self, runtime: Runtime, cursor: Cursor, folder: str) -> None:
        self._runtime = runtime
        self._cursor = cursor
        self._folder = folder
        self._rows = PackedRows(_ROW_BYTES)
        self._unstored = bytearray()

    def begin_or_resume(self, basis: str) -> Search:
        search, now = self._cursor.search, self._runtime.now()
        if search and search.basis == basis and self._is_recent(search, now):
            stored = self._fetch_all(search)
            if stored is not None:
                for rows in (*stored, bytes(self._unstored)):
                    self._rows.put_all(rows_of(rows, _ROW_BYTES))
                return search
        self.discard()
        self._cursor.search = Search(basis=basis, started_at=now)
        return self._cursor.search

    def discard(self) -> None:
        self._cursor.search = None
        self._rows = PackedRows(_ROW_BYTES)
        self._unstored = bytearray()

    def add(self, page: MappedPage, rows: Iterable[int], address_at: int | None) -> None:
        seen = []
        for row in rows:
            seen.append(page.keys[row] + (_LIVE if page.is_live(row) else _LEFT_OUT))
            if page.is_live(row) and address_at is not None and page.rows[row][address_at]:
                seen += (digest + _LIVE for digest in self._runtime.digests.all_of_address(page.rows[row][address_at]))
        self._rows.put_all(seen)
        self._unstored += b"".join(seen)

    def has(self, key: bytes) -> bool:
        return self._rows.get(key) is not None

    def is_live(self, digest: bytes) -> bool:
        """Of a key or an address. They are digested for different purposes, so neither passes for the other."""
        return self._rows.get(digest) == digest + _LIVE

    def flush(self) -> None:
        """Before the cursor is saved."""
        search = self._cursor.search
        if not (search and self._unstored):
            return
        parts: list[Bytes] = [self._unstored]
        if len(search.segments) >= MAX_SEGMENTS:
            stored = self._fetch_all(search)
            if stored is None:
                self.discard()
                return
            parts = [*stored, *parts]
            search.segments = []
        search.segments = [*search.segments, store_rows(self._runtime.platform, self._folder, parts)]
        self._unstored = bytearray()

    def _is_recent(self, search: Search, now: float) -> bool:
        return now - search.started_at < OLDEST_SEARCH_SECONDS and not is_ahead(search.started_at, now)

    def _fetch_all(self, search: Search) -> list[Bytes] | None:
        """None if a part is lost. That costs nothing but the search."""
        try:
            return [fetch_rows(self._runtime.platform, self._folder, segment) for segment in search.segments]
        except Refusal as refusal:
            if refusal.code != "ledger_damaged":
                raise
            return None
