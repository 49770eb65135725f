"""The rows of one version of a file. Of rows that share a key the first counts, wherever a reading starts."""

from collections.abc import Generator, Iterator, Sequence
from typing import Any

from syncward.connectors.files.formats import FileRow, Parser, Place
from syncward.connectors.files.index import Index, IndexBuilder
from syncward.core.clock import Budget
from syncward.core.errors import BadValue, Refusal
from syncward.core.values import is_rounded, to_text

INDEX_AFTER_CHARACTERS = 8_000_000  # Up to here, parsing from the top takes under a second.
MIN_SECONDS_TO_INDEX = 60  # A worker has that, and a call does not.
CHARACTERS_PER_TICK = 100_000


class Reader:
    def __init__(
        self, parser: Parser, budget: Budget, valid_for: str, index: Index | None, *, keys_are_addresses: bool
    ) -> None:
        self.index = index if index and index.valid_for == valid_for else None
        self._parser = parser
        self._budget = budget
        self._valid_for = valid_for
        self._keys_are_addresses = keys_are_addresses

    def rows_from(self, first_line: int) -> Iterator[FileRow]:
        if not self.index:
            self._parser.check_fields(self._budget.check)
            stopped_at = yield from self._from_the_top(first_line, stops_to_index=True)
            if not stopped_at:
                return
            first_line = max(first_line, stopped_at)
            self.index = self._make_index()
        if self.index:
            yield from self._by_index(self.index, first_line)
        else:
            yield from self._from_the_top(first_line, stops_to_index=False)

    def rows_at(self, lines: Sequence[int]) -> Iterator[FileRow]:
        """`lines` are ascending."""
        rows = self.rows_from(lines[0])
        row = next(rows, None)
        for line in lines:
            if row and self.index and (place := self.index.place_before(line)) and place.lines_before > row[0]:
                rows = self.rows_from(line)
            while row and row[0] < line:
                row = next(rows, None)
            if row and row[0] == line:
                yield row

    def _from_the_top(self, first_line: int, *, stops_to_index: bool) -> Generator[FileRow, None, int | None]:
        """Returns the line at which it stopped, if it did."""
        stops_to_index = stops_to_index and self._budget.remaining() >= MIN_SECONDS_TO_INDEX
        seen: dict[int, int] = {}
        read = 0
        for line, values, problem, size in self._parsed(None):
            if stops_to_index and read > INDEX_AFTER_CHARACTERS:
                return line
            read += size
            if hashes := self._hashes(values):
                key, content = hashes
                if key not in seen:
                    seen[key] = content
                elif seen[key] == content:
                    continue
                else:
                    problem = BadValue("duplicate_key", self._parser.fields[0])
            if line >= first_line:
                yield line, values, self._rounded(values[0]) or problem, size
        return None

    def _by_index(self, index: Index, first_line: int) -> Iterator[FileRow]:
        for line, values, problem, size in self._parsed(index.place_before(first_line)):
            if line < first_line or line in index.copies:
                continue
            if line in index.conflicts:
                problem = BadValue("duplicate_key", self._parser.fields[0])
            yield line, values, self._rounded(values[0]) or problem, size

    def _parsed(self, place: Place | None) -> Iterator[FileRow]:
        next_tick = 0
        with self._parser.lines(place) as lines:
            for row in self._parser.rows(lines):
                if lines.characters >= next_tick:
                    self._budget.check()
                    next_tick = lines.characters + CHARACTERS_PER_TICK
                yield row

    def _make_index(self) -> Index | None:
        """None if it takes over half of the time that is left, or if the file cannot be read to its end."""
        builder = IndexBuilder()
        seconds_kept = self._budget.remaining() / 2
        next_tick = 0
        try:
            with self._parser.lines() as lines:
                for line, values, _, _ in self._parser.rows(lines):
                    if hashes := self._hashes(values):
                        builder.add_row(line, *hashes)
                    if lines.characters >= next_tick:
                        self._budget.check()
                        if self._budget.remaining() < seconds_kept:
                            return None
                        builder.offer_place(lines)
                        next_tick = lines.characters + CHARACTERS_PER_TICK
        except Refusal as refusal:
            if refusal.code not in ("source_error", "too_large"):
                raise
            return None  # The rows before the fault are still delivered.
        return builder.finish(self._valid_for)

    def _hashes(self, values: list[Any]) -> tuple[int, int] | None:
        """Of the row's key and of its content, if it has a key that can be trusted."""
        key = to_text(values[0])
        if not key or is_rounded(key):
            return None
        if self._keys_are_addresses:
            return hash(key.strip().lower()), hash(repr(values[1:]))
        return hash(key), hash(repr(values))

    def _rounded(self, key: object) -> BadValue | None:
        if isinstance(key, str) and is_rounded(key):
            return BadValue("rounded_number", self._parser.fields[0])
        return None
