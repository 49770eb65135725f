"""The rows of one version of a file. Of rows that share a key the first counts, wherever a reading starts."""

from collections.abc import Callable, Generator, Iterator, Sequence
from itertools import chain
from typing import Any

from syncward.connectors.files.formats import Parser
from syncward.connectors.files.index import Index, IndexBuilder
from syncward.connectors.files.lines import FileRow, Place
from syncward.core.clock import Budget
from syncward.core.errors import BadValue, Refusal
from syncward.core.values import is_rounded, to_text

INDEX_AFTER_CHARACTERS = 24_000_000  # Up to here, parsing from the top takes about a second.
INDEX_AFTER_ROWS = 400_000  # Their keys are kept in memory until there is an index.
MIN_SECONDS_TO_INDEX = 60  # A worker has that, and a call does not.
CHARACTERS_PER_TICK = 50_000

Block = list[FileRow]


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
        return chain.from_iterable(self._blocks_from(first_line))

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

    def _blocks_from(self, first_line: int) -> Iterator[Block]:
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

    def _from_the_top(self, first_line: int, *, stops_to_index: bool) -> Generator[Block, None, int | None]:
        """Returns the line at which it stopped, if it did."""
        stops_to_index = stops_to_index and self._budget.remaining() >= MIN_SECONDS_TO_INDEX
        seen: dict[int, int] = {}
        for block, read in self._parsed(None):
            if stops_to_index and (read > INDEX_AFTER_CHARACTERS or len(seen) > INDEX_AFTER_ROWS):
                return block[0][0]
            copies, conflicts = set[int](), set[int]()
            for key, content, line in self._hashes(block):
                if key not in seen:
                    seen[key] = content
                else:
                    (copies if seen[key] == content else conflicts).add(line)
            yield self._checked(block, first_line, copies, conflicts)
        return None

    def _by_index(self, index: Index, first_line: int) -> Iterator[Block]:
        for block, _ in self._parsed(index.place_before(first_line)):
            yield self._checked(block, first_line, index.copies, index.conflicts)

    def _checked(self, block: Block, first_line: int, copies: set[int], conflicts: set[int]) -> Block:
        """Without the rows that are not wanted, and with what is wrong with the keys of the others."""
        if copies or block[0][0] < first_line:
            block = [row for row in block if row[0] >= first_line and row[0] not in copies]
        if not conflicts and _plain_keys(block) is not None:
            return block
        key_field = self._parser.fields[0]
        checked = []
        for line, values, problem, size in block:
            if isinstance(values[0], str) and is_rounded(values[0]):
                problem = BadValue("rounded_number", key_field)
            elif line in conflicts:
                problem = BadValue("duplicate_key", key_field)
            checked.append((line, values, problem, size))
        return checked

    def _parsed(self, place: Place | None) -> Iterator[tuple[Block, int]]:
        """Each block that has rows, with the number of characters that were read before it."""
        read = 0
        with self._parser.lines(place) as lines:
            for block in self._parser.blocks(lines, CHARACTERS_PER_TICK):
                self._budget.check()
                if block:
                    yield block, read
                read = lines.characters

    def _make_index(self) -> Index | None:
        """None if it takes over half of the time that is left, or if the file cannot be read to its end."""
        builder = IndexBuilder()
        seconds_kept = self._budget.remaining() / 2
        try:
            with self._parser.lines() as lines:
                for block in self._parser.blocks(lines, CHARACTERS_PER_TICK):
                    builder.add_rows(self._hashes(block))
                    self._budget.check()
                    if self._budget.remaining() < seconds_kept:
                        return None
                    builder.offer_place(lines)
        except Refusal as refusal:
            if refusal.code not in ("source_error", "too_large"):
                raise
            return None  # The rows before the fault are still delivered.
        return builder.finish(self._valid_for)

    def _hashes(self, block: Block) -> Iterator[tuple[int, int, int]]:
        """Of each row's key and of its content, with its line. Only rows with a key that can be trusted have any."""
        keys = _plain_keys(block)
        if keys is None:
            block = [row for row in block if (key := to_text(row[1][0])) and not is_rounded(key)]
            keys = [to_text(row[1][0]) for row in block]
        contents = [row[1] for row in block]
        if self._keys_are_addresses:
            keys = [key.strip().lower() for key in keys]
            contents = [values[1:] for values in contents]
        # JSON's values may be lists, and Python takes 1, 1.0 and true for the same.
        as_hashable: Callable[[list[Any]], object] = repr if self._parser.is_json else tuple
        return zip(map(hash, keys), map(hash, map(as_hashable, contents)), [row[0] for row in block], strict=True)


def _plain_keys(block: Block) -> list[str] | None:
    """The rows' keys, if each is text that is neither empty nor possibly a rounded number."""
    keys = [row[1][0] for row in block]
    is_text = set(map(type, keys)) <= {str}
    return keys if is_text and all(keys) and "+" not in "".join(keys) else None
