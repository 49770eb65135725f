"""Rows out of CSV, as people and spreadsheets save it."""

import _csv
import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, count, islice, repeat, zip_longest

from syncward.connectors.files.headers import Layout, columns_named
from syncward.connectors.files.lines import MAX_LINE_CHARACTERS, FileRow, Lines
from syncward.connectors.files.locations import unreadable
from syncward.core.errors import BadValue

csv.field_size_limit(MAX_LINE_CHARACTERS)

# Shopify puts an apostrophe before ids and phones, and Excel users write ="007". A name like 't Hooft is left alone.
_PROTECTED = re.compile(r"""'(?=[\d+=@-])(.*)|="([^"]*)\"""", re.DOTALL)
_TOTALS_LABEL = re.compile(
    r"(?i)\s*(grand |sub-?)?(totals?|totaux|totale|totaal|sum|somme|summe|gesamt(summe|ergebnis)?)( général| general)?"
    r"[\s:]*(\d+|\(\w+\))?"
)
_AMOUNT = re.compile(r"\W*\d[\W\d]*([^\W\d]+\s*)?")  # Perhaps with a unit.

TOTALS = BadValue("totals_row")  # Marks a row that may be one. It is only if no other follows.


class CsvRows:
    def __init__(self, layout: Layout, fields: Sequence[str]) -> None:
        self._layout = layout
        self._columns = [columns_named(field, layout.header)[0] for field in fields]
        self._width = max((number for number, cell in enumerate(layout.header, 1) if cell.strip()), default=0)

    def blocks(self, lines: Lines, characters: int) -> Iterator[list[FileRow]]:
        list(islice(lines, max(0, self._layout.last_header_line - lines.count)))
        while block := lines.take(characters):
            first_line = lines.count - len(block) + 1
            if plain := self._plain_rows(block, first_line):
                yield plain
            else:
                yield from self._any_rows(block, first_line, lines)

    def _plain_rows(self, block: list[str], first_line: int) -> list[FileRow] | None:
        """A column at a time. None unless each line is one whole record."""
        records: list[list[str]] = []
        with suppress(csv.Error):
            records = list(self._reader(block))
        if len(records) != len(block) or min(map(len, records)) < self._width or self._layout.header in records:
            return None
        columns = list(zip_longest(*records, fillvalue=""))
        if any(map(str.strip, chain.from_iterable(columns[self._width :]))):
            return None
        if not all(map(str.strip, columns[0])) or any(map(_TOTALS_LABEL.fullmatch, columns[0])):
            return None
        values = zip(*(_cleaned(columns[column]) for column in self._columns), strict=True)
        return list(zip(count(first_line), map(list, values), repeat(None), map(len, block)))

    def _any_rows(self, block: list[str], first_line: int, lines: Lines) -> Iterator[list[FileRow]]:
        """The block's last record may go on in `lines`. The rows before a fault are given before it is raised."""
        reader = self._reader(chain(block, lines))
        rows: list[FileRow] = []
        while (done := reader.line_num) < len(block):
            line, read = first_line + done, lines.characters
            try:
                cells = next(reader)
            except csv.Error:
                yield rows
                cause = (
                    f"the row at line {line} has a misplaced quote or is cut off. Mend it, or export the file again."
                )
                raise unreadable(lines.name, cause) from None
            if cells != self._layout.header and any(map(str.strip, cells)):
                size = sum(map(len, block[done : reader.line_num])) + lines.characters - read
                rows.append(self._row(line, cells, size))
        yield rows

    def _row(self, line: int, cells: list[str], size: int) -> FileRow:
        totals = TOTALS if _is_totals(cells) else None
        if len(cells) < self._width or any(map(str.strip, cells[self._width :])):
            return line, [""] * len(self._columns), totals or BadValue("wrong_column_count"), size
        return line, _cleaned([cells[column] for column in self._columns]), totals, size

    def _reader(self, lines: Iterable[str]) -> "_csv.Reader":
        return csv.reader(lines, delimiter=self._layout.separator, skipinitialspace=True, strict=True)


def _cleaned(cells: Sequence[str]) -> list[str]:
    values = list(map(str.strip, cells))
    joined = "".join(values)
    return list(map(_unprotected, values)) if "'" in joined or "=" in joined else values


def _is_totals(cells: list[str]) -> bool:
    """A label such as "Total", and after it nothing but amounts."""
    label = cells[0] or next(filter(str.strip, cells))
    if not _TOTALS_LABEL.fullmatch(label):
        return False
    return sum(1 for cell in cells if cell.strip() and not _AMOUNT.fullmatch(cell)) == 1


def _unprotected(value: str) -> str:
    match = _PROTECTED.fullmatch(value)
    return match[1] or match[2] if match else value
