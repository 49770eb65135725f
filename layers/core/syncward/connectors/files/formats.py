"""Rows out of CSV and JSON Lines, as people and spreadsheets save them. Files are streamed, never loaded whole."""

import csv
import gzip
import io
import itertools
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, BinaryIO, NamedTuple

import orjson

from syncward.connectors.files.headers import Layout, columns_named, find_header, likeliest_header
from syncward.connectors.files.locations import unreadable
from syncward.connectors.nesting import MAX_DEPTH, is_too_deep, pruned
from syncward.core.errors import BadValue, Refusal, suggest

HEADER_WITHIN_LINES = 30
MAX_LINE_CHARACTERS = 1_000_000
MAX_FILE_CHARACTERS = 4_000_000_000
MAX_RATIO = 100  # Of unpacked to packed size. Real exports are under 30.
ANY_RATIO_UP_TO = 5_000_000
MAX_NAMES_OFFERED = 500
LINES_PER_TICK = 1000

# Its line, its values in the order asked for, what is wrong with it, and its length in characters.
FileRow = tuple[int, list[Any], BadValue | None, int]

csv.field_size_limit(MAX_LINE_CHARACTERS)

# Shopify puts an apostrophe before ids and phones, and Excel users write ="007". A name like 't Hooft is left alone.
_PROTECTED = re.compile(r"""'(?=[\d+=@-])(.*)|="([^"]*)\"""", re.DOTALL)
_TOTALS_LABEL = re.compile(
    r"(?i)\s*(grand |sub-?)?(totals?|totaux|totale|totaal|sum|somme|summe|gesamt(summe|ergebnis)?)( général| general)?"
    r"[\s:]*(\d+|\(\w+\))?"
)
_AMOUNT = re.compile(r"\W*\d[\W\d]*([^\W\d]+\s*)?")  # Perhaps with a unit.

TOTALS = BadValue("totals_row")  # Marks a row that may be one. It is only if no other follows.


class Place(NamedTuple):
    """Between two rows."""

    lines_before: int
    position: int  # As a text file's `tell` gives it, which includes the state of the decoder.


class Lines:
    """A file's text, from its top or from a place in it. The stream is left open."""

    def __init__(self, name: str, stream: BinaryIO, encoding: str | None) -> None:
        self.name = name
        self.count = 0  # The number of the last line given.
        self.characters = 0
        self._stream = stream
        self._encoding = encoding
        self._is_packed = name.lower().endswith(".gz")
        stream.seek(0)
        unpacked: Any = gzip.GzipFile(fileobj=stream) if self._is_packed else stream
        self._text = io.TextIOWrapper(unpacked, encoding or "utf-8-sig", newline="")

    def __enter__(self) -> "Lines":
        return self

    def __exit__(self, *_: object) -> None:
        if not self._text.closed:
            self._text.detach()

    def __iter__(self) -> Iterator[str]:
        with self._errors():
            while line := self._text.readline(MAX_LINE_CHARACTERS + 1):
                self.count += 1
                self.characters += len(line)
                if len(line) > MAX_LINE_CHARACTERS or self.characters > MAX_FILE_CHARACTERS or self._is_packed:
                    self._check_size(line)
                yield line.removeprefix("\ufeff")  # Files that were joined have one before each part.

    def place(self) -> Place:
        return Place(self.count, self._text.tell())

    def go_to(self, place: Place) -> None:
        """Gzip has to be unpacked up to there, but nothing is decoded or parsed."""
        with self._errors():
            self._text.seek(place.position)
        self.count = place.lines_before

    def _check_size(self, line: str) -> None:
        name, total = self.name, self.characters
        if len(line) > MAX_LINE_CHARACTERS:
            raise Refusal("too_large", f"{name} has a line of over {MAX_LINE_CHARACTERS:,} characters. Shorten it.")
        if total > MAX_FILE_CHARACTERS:
            raise Refusal("too_large", f"{name} holds over {MAX_FILE_CHARACTERS:,} characters. Split it.")
        if total > ANY_RATIO_UP_TO and total > MAX_RATIO * self._stream.tell():
            raise Refusal("too_large", f"{name} unpacks to over {MAX_RATIO} times its size. Unpack it yourself.")

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            advice = 'Set `source.encoding`, such as "cp1252", or save it as UTF-8.'
            raise unreadable(self.name, f"it is not {self._encoding or 'UTF-8'} text. {advice}") from None
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise unreadable(self.name, "it is cut off, or is not gzip. Copy or export it again.") from None


class Parser:
    """Reads one open file for one sync."""

    def __init__(self, name: str, stream: BinaryIO, encoding: str | None, fields: Sequence[str]) -> None:
        self.fields = fields
        self._open = partial(Lines, name, stream, encoding)
        self._layout: Layout | None = None
        if not _is_json(name):
            with self._open() as lines:
                self._layout = find_header(name, list(itertools.islice(lines, HEADER_WITHIN_LINES)), fields)

    def lines(self, place: Place | None = None) -> Lines:
        """They share the stream, so only the latest can be used."""
        lines = self._open()
        if place:
            lines.go_to(place)
        return lines

    def rows(self, lines: Lines) -> Iterator[FileRow]:
        """It never reads ahead, so after each row `lines` is at a place from which to go on."""
        return _csv_rows(lines, self._layout, self.fields) if self._layout else _json_rows(lines, self.fields)

    def check_fields(self, tick: Callable[[], object]) -> None:
        """Refuse JSON Lines in which no record has one of the fields. It stops once it has seen them all.

        This comes before the first row, or a misspelt field would be delivered as blank until the file's end.
        """
        if not self._layout:
            with self._open() as lines:
                _check_json_fields(lines, self.fields, tick)


def read_header(name: str, stream: BinaryIO, encoding: str | None) -> list[str]:
    """The likeliest field names, for someone who does not know any yet."""
    with Lines(name, stream, encoding) as lines:
        head = list(itertools.islice(lines, HEADER_WITHIN_LINES))
    if _is_json(name):
        return list(dict.fromkeys(field for line in head for field in _json_object(line) or ()))
    return likeliest_header(head)


def _check_json_fields(lines: Lines, fields: Sequence[str], tick: Callable[[], object]) -> None:
    name = lines.name
    unseen, names, empty = list(fields), set[str](), True
    for count, line in enumerate(filter(str.strip, lines)):
        if not count % LINES_PER_TICK:
            tick()
        record, empty = _json_object(line) or {}, False
        names.update(itertools.islice(record, max(0, MAX_NAMES_OFFERED - len(names))))
        if not (unseen := [field for field in unseen if not _has_field(record, field)]):
            return
    if empty:
        raise unreadable(name, "it is empty. Export it again.")
    if not names:
        raise unreadable(name, "no line is a JSON object. Write one object on each line, with no array around them.")
    hint = suggest(unseen[0], names) or " Correct the name in the sync."
    raise unreadable(name, f"no record has the field {unseen[0]!r}.{hint}")


def _is_json(name: str) -> bool:
    return name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson"))


def _csv_rows(lines: Lines, layout: Layout, fields: Sequence[str]) -> Iterator[FileRow]:
    name, header = lines.name, layout.header
    columns = [columns_named(field, header)[0] for field in fields]
    width = max((number for number, cell in enumerate(header, 1) if cell.strip()), default=0)
    body = iter(lines)
    for _ in range(layout.last_header_line - lines.count):
        next(body)
    reader = csv.reader(body, delimiter=layout.separator, skipinitialspace=True, strict=True)
    next_line, read = lines.count + 1, lines.characters
    try:
        for cells in reader:
            line, next_line = next_line, lines.count + 1
            size, read = lines.characters - read, lines.characters
            if cells == header or not any(map(str.strip, cells)):
                continue
            totals = TOTALS if _is_totals(cells) else None
            if len(cells) < width or any(map(str.strip, cells[width:])):
                yield line, [""] * len(columns), totals or BadValue("wrong_column_count"), size
                continue
            values = [cells[column].strip() for column in columns]
            yield line, [_unprotected(value) if value[:1] in "'=" else value for value in values], totals, size
    except csv.Error:
        cause = f"the row at line {next_line} has a misplaced quote or is cut off. Mend it, or export the file again."
        raise unreadable(name, cause) from None


def _is_totals(cells: list[str]) -> bool:
    """A label such as "Total", and after it nothing but amounts."""
    label = cells[0] or next(filter(str.strip, cells))
    if not _TOTALS_LABEL.fullmatch(label):
        return False
    return sum(1 for cell in cells if cell.strip() and not _AMOUNT.fullmatch(cell)) == 1


def _unprotected(value: str) -> str:
    match = _PROTECTED.fullmatch(value)
    return match[1] or match[2] if match else value


def _json_object(line: str) -> dict[str, Any] | None:
    try:
        record = orjson.loads(line)
    except orjson.JSONDecodeError:
        # One value may be too deep for the parser. The others still say whose record it is, and whether they opt out.
        shallower = pruned(line)
        return _json_object(shallower) if len(shallower) < len(line) else None
    return record if isinstance(record, dict) else None


def _json_rows(lines: Lines, fields: Sequence[str]) -> Iterator[FileRow]:
    for line in lines:
        if not line.strip():
            continue
        if (record := _json_object(line)) is None:
            yield lines.count, [""] * len(fields), BadValue("invalid_json"), len(line)
            continue
        values = [_json_value(record, field) for field in fields]
        problem = None
        if len(line) > 2 * MAX_DEPTH and line.count("[") + line.count("{") > MAX_DEPTH:
            for at in [at for at, value in enumerate(values) if is_too_deep(value)]:
                values[at] = None
                problem = BadValue("nested_too_deeply", fields[at])
        yield lines.count, values, problem, len(line)


def _has_field(record: dict[str, Any], field: str) -> bool:
    value: Any = record
    for step in [field] if field in record else field.split("."):
        if not isinstance(value, dict) or step not in value:
            return value is None  # What a null would have held cannot be told.
        value = value[step]
    return True


def _json_value(record: dict[str, Any], field: str) -> Any:
    value: Any = record
    for step in [field] if field in record else field.split("."):
        value = value.get(step) if isinstance(value, dict) else None
    return value.strip() if isinstance(value, str) else value
