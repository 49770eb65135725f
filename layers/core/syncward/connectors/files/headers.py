"""Finding a CSV file's header: under a title, with any separator, and perhaps spread over two rows."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from syncward.connectors.files.locations import unreadable
from syncward.core.errors import suggest

SEPARATORS = ",;\t|"
SHEET_LINE_BREAK = "\ue000"  # Stands for one inside a workbook's cell, so that each row of a sheet is one line.

_DATA = re.compile(r"@|^[\d\s.,/:+-]+$")  # No column is named like an address, a number or a date.


class Layout(NamedTuple):
    header: list[str]
    separator: str
    last_header_line: int


def find_header(name: str, head: list[str], fields: Sequence[str]) -> Layout:
    """The header is the line that names the fields we need. That settles the separator, and skips any title."""
    if not any(line.strip() for line in head):
        raise unreadable(name, "it is empty. Export it again.")
    wanted = set(map(_plain, fields))

    def fit(layout: Layout) -> tuple[int, int, int]:
        return len(wanted & set(map(_plain, layout.header))), _filled(layout.header), -layout.last_header_line

    rows = list(_candidates(head))
    layout = max(rows, key=fit, default=Layout([], ",", 0))
    if fit(layout)[0] < len(wanted):
        joined = [_joined(top, bottom, wanted) for top, bottom in _pairs(rows)]
        layout = max([layout, *joined], key=lambda found: fit(found)[0])
    cells = layout.header
    for field in fields:
        if not (columns := columns_named(field, cells)):
            # With no field found, this line may be a customer's, and must not be quoted.
            hint = suggest(field, cells) if fit(layout)[0] else " Check its header row and `source.encoding`."
            raise unreadable(name, f"it has no column {field!r}.{hint or ' Correct the name in the sync.'}")
        if len(columns) > 1:
            raise unreadable(name, f"it has two columns named {field!r}. Rename one.")
    return _with_second_row(layout, rows)


def likeliest_header(head: list[str]) -> list[str]:
    """With no field known, it is the first line of the table's shape. The fullest line may be a customer's."""
    rows = [row for row in _candidates(head) if _filled(row.header)]
    shapes = Counter((len(row.header), row.separator) for row in rows if len(row.header) > 1)
    shape = max(shapes, key=lambda shape: (shapes[shape], shape[0]), default=(1, ","))
    table = [row for row in rows if (len(row.header), row.separator) == shape]
    if not table:
        return []
    at = next((at for at, row in enumerate(table) if _filled(row.header) > 1), 0)
    header, below = table[at], table[at + 1 :]
    if len(below) > 1 and _is_names(below[0]) and not _is_names(below[1]):
        header = _joined(header, below[0], _distinct_names(header, below[0]))
    return [_tidy(cell) for cell in header.header if cell.strip()]


def columns_named(field: str, header: list[str]) -> list[int]:
    exact = [column for column, cell in enumerate(header) if cell.strip() == field]
    return exact or [column for column, cell in enumerate(header) if _plain(cell) == _plain(field)]


def _candidates(head: list[str]) -> Iterator[Layout]:
    """Each way to read a row that starts on one of these lines."""
    for index in range(len(head)):
        for separator in SEPARATORS:
            reader = csv.reader(head[index:], delimiter=separator, skipinitialspace=True)
            with suppress(csv.Error):
                cells = next(reader)
                yield Layout(cells, separator, index + reader.line_num)


def _pairs(rows: list[Layout]) -> Iterator[tuple[Layout, Layout]]:
    """Rows of names that follow each other."""
    by_end = {(row.separator, row.last_header_line): row for row in rows}
    for top in rows:
        bottom = by_end.get((top.separator, top.last_header_line + 1))
        if bottom and len(top.header) == len(bottom.header) > 1 and _is_names(top) and _is_names(bottom):
            yield top, bottom


def _joined(top: Layout, bottom: Layout, wanted: set[str]) -> Layout:
    """A column's name is both of its cells. A merged cell above several columns is written only over the first."""
    header, group = [], ""
    for upper, lower in zip(top.header, bottom.header, strict=True):
        group = upper.strip() or group
        names = [f"{upper} {lower}".strip(), f"{group} {lower}" if lower.strip() else "", lower, upper]
        header.append(next((name for name in names if _plain(name) in wanted), names[0]))
    return Layout(header, top.separator, bottom.last_header_line)


def _distinct_names(top: Layout, bottom: Layout) -> set[str]:
    """If the lower row names every column and the upper one only groups them, the lower names are enough."""
    names = [_plain(cell) for cell in bottom.header]
    is_enough = all(names) and _filled(top.header) <= len(names) / 2
    return {name for name in names if is_enough and names.count(name) == 1}


def _with_second_row(layout: Layout, rows: list[Layout]) -> Layout:
    """A row under the header that holds only units or formats, such as "(0/1)", is no record."""
    for top, bottom in _pairs(rows):
        if top == layout and all(re.fullmatch(r"\s*(\(.*\)\s*)?", cell) for cell in bottom.header):
            return layout._replace(last_header_line=bottom.last_header_line)
    return layout


def _is_names(row: Layout) -> bool:
    return _filled(row.header) > 0 and not any(_DATA.search(cell) for cell in row.header if cell.strip())


def _tidy(cell: str) -> str:
    return " ".join(cell.replace(SHEET_LINE_BREAK, " ").split()) if re.search("[\n\ue000]", cell) else cell.strip()


def _plain(header: str) -> str:
    spaced = unicodedata.normalize("NFC", header).replace("_", " ").replace(SHEET_LINE_BREAK, " ")
    return " ".join(spaced.strip().strip('"').split()).casefold()


def _filled(cells: list[str]) -> int:
    return sum(1 for cell in cells if cell.strip())
