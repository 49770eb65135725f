"""CSV that is safe to open in a spreadsheet."""

import csv
from collections.abc import Callable, Iterable
from typing import TextIO

from syncward.core.text import visible


def row_writer(file: TextIO) -> Callable[[Iterable[str]], object]:
    writer = csv.writer(file, quoting=csv.QUOTE_ALL, lineterminator="\n")
    return lambda cells: writer.writerow(map(_as_text_cell, cells))


def _as_text_cell(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    text = visible(text)
    return f"'{text}" if text.lstrip()[:1] in tuple("=+-@\uff1d\uff0b\uff0d\uff20") else text
