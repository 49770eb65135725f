"""The embedded store. Several processes may share the file, and a commit survives `kill -9`."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from syncward.core.clock import Clock
from syncward.core.errors import StoreUnavailable
from syncward.platform.store import Conflict, Row, Write

BUSY_SECONDS = 15
_SETUP = """
PRAGMA synchronous = FULL;
PRAGMA secure_delete = ON;
PRAGMA journal_mode = TRUNCATE;
CREATE TABLE IF NOT EXISTS rows (
    partition TEXT, key TEXT, stamp TEXT NOT NULL, body TEXT NOT NULL, discard_after INTEGER,
    PRIMARY KEY (partition, key)
);
CREATE INDEX IF NOT EXISTS discards ON rows (discard_after) WHERE discard_after IS NOT NULL;
"""  # No write-ahead log: it would keep erased inputs on disk.
_SELECT = "SELECT key, stamp, body, discard_after FROM rows WHERE partition = ?"


class SqliteStore:
    def __init__(self, path: Path | str, clock: Clock) -> None:
        self._path = path
        self._clock = clock
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None

    def get(self, partition: str, key: str) -> Row | None:
        with self._connected() as connection:
            found = connection.execute(f"{_SELECT} AND key = ?", (partition, key)).fetchone()
        return Row(*found) if found else None

    def query(self, partition: str, *, after: str | None, limit: int, descending: bool) -> list[Row]:
        beyond, order, first = ("<", "DESC", "\U0010ffff") if descending else (">", "ASC", "")
        statement = f"{_SELECT} AND key {beyond} ? ORDER BY key {order} LIMIT ?"
        with self._connected() as connection:
            return [Row(*found) for found in connection.execute(statement, (partition, after or first, limit))]

    def commit(self, writes: Sequence[Write]) -> None:
        with self._connected() as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            for write in writes:
                where = (write.partition, write.key)
                found = connection.execute("SELECT stamp FROM rows WHERE partition = ? AND key = ?", where).fetchone()
                if (found[0] if found else None) != write.expected:
                    raise Conflict
                if row := write.row:
                    values = (*where, row.stamp, row.body, row.discard_after)
                    connection.execute("INSERT OR REPLACE INTO rows VALUES (?, ?, ?, ?, ?)", values)
                else:
                    connection.execute("DELETE FROM rows WHERE partition = ? AND key = ?", where)
            connection.execute("DELETE FROM rows WHERE discard_after < ?", (self._clock.now(),))

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                if self._connection is None:
                    opened = sqlite3.connect(self._path, BUSY_SECONDS, isolation_level=None, check_same_thread=False)
                    opened.executescript(_SETUP)
                    self._connection = opened
                yield self._connection
            except sqlite3.Error as error:
                raise StoreUnavailable(f"{self._path}: {error}") from error
