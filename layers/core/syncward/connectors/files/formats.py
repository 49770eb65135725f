"""Reading a file as CSV or as JSON Lines, whichever its name says."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import BinaryIO

from syncward.connectors.files.csv_rows import CsvRows
from syncward.connectors.files.headers import Layout, find_header, likeliest_header
from syncward.connectors.files.json_rows import check_json_fields, json_blocks, json_object
from syncward.connectors.files.lines import FileRow, Lines, Place

HEADER_WITHIN_LINES = 30


class Parser:
    """Reads one open file for one sync."""

    def __init__(self, name: str, stream: BinaryIO, encoding: str | None, fields: Sequence[str]) -> None:
        self.fields = fields
        self._open = partial(Lines, name, stream, encoding)
        self._layout: Layout | None = None
        self.is_json = _is_json(name)
        if not self.is_json:
            with self._open() as lines:
                self._layout = find_header(name, list(itertools.islice(lines, HEADER_WITHIN_LINES)), fields)

    def lines(self, place: Place | None = None) -> Lines:
        """They share the stream, so only the latest can be used."""
        lines = self._open()
        if place:
            lines.go_to(place)
        return lines

    def blocks(self, lines: Lines, characters: int) -> Iterator[list[FileRow]]:
        """The rows, about so many characters at a time. After each block, `lines` is at a place from which to go on."""
        if self._layout:
            return CsvRows(self._layout, self.fields).blocks(lines, characters)
        return json_blocks(lines, self.fields, characters)

    def check_fields(self, tick: Callable[[], object]) -> None:
        """Refuse JSON Lines in which no record has one of the fields. It stops once it has seen them all.

        This comes before the first row, or a misspelt field would be delivered as blank until the file's end.
        """
        if not self._layout:
            with self._open() as lines:
                check_json_fields(lines, self.fields, tick)


def read_header(name: str, stream: BinaryIO, encoding: str | None) -> list[str]:
    """The likeliest field names, for someone who does not know any yet."""
    with Lines(name, stream, encoding) as lines:
        head = list(itertools.islice(lines, HEADER_WITHIN_LINES))
    if _is_json(name):
        return list(dict.fromkeys(field for line in head for field in json_object(line) or ()))
    return likeliest_header(head)


def _is_json(name: str) -> bool:
    return name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson"))
