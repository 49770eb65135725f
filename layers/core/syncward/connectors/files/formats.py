"""Rows out of CSV and JSON Lines, as people and spreadsheets save them. Files are streamed, never loaded whole."""

import csv
import gzip
import io
import itertools
import re
import zlib
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

import orjson

from syncward.connectors.files.locations import unreadable
from syncward.core.errors import BadValue, Refusal, suggest

SEPARATORS = ",;\t|"
HEADER_WITHIN_LINES = 30
MOST_LINE_CHARACTERS = 1_000_000
MOST_FILE_CHARACTERS = 4_000_000_000

# Its line, its values in the order asked for, and what is wrong with it.
FileRow = tuple[int, list[Any], BadValue | None]

csv.field_size_limit(MOST_LINE_CHARACTERS)

# Shopify puts an apostrophe before ids and phones, and Excel users write ="007". A name like 't Hooft is left alone.
_PROTECTED = re.compile(r"""'(?=[\d+=@-])(.*)|="([^"]*)\"""", re.DOTALL)


def read_rows(name: str, stream: BinaryIO, encoding: str | None, fields: Sequence[str]) -> Iterator[FileRow]:
    lines = _lines(name, stream, encoding)
    return _json_rows(name, lines, fields) if _is_json(name) else _csv_rows(name, lines, fields)


def read_header(name: str, stream: BinaryIO, encoding: str | None) -> list[str]:
    """The likeliest field names, for someone who does not know any yet."""
    head = list(itertools.islice(_lines(name, stream, encoding), HEADER_WITHIN_LINES))
    if _is_json(name):
        return list(dict.fromkeys(field for line in head for field in _json_object(line) or ()))
    return [cell.strip() for cell in max((cells for _, _, cells in _candidates(head)), key=_filled, default=[]) if cell]


def _is_json(name: str) -> bool:
    return name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson"))


def _lines(name: str, stream: BinaryIO, encoding: str | None) -> Iterator[str]:
    unpacked: Any = gzip.GzipFile(fileobj=stream) if name.lower().endswith(".gz") else stream
    text = io.TextIOWrapper(unpacked, encoding or "utf-8-sig", newline="")
    total = 0
    try:
        while line := text.readline(MOST_LINE_CHARACTERS + 1):
            if len(line) > MOST_LINE_CHARACTERS:
                raise Refusal(
                    "too_large", f"{name} has a line of over {MOST_LINE_CHARACTERS:,} characters. Shorten it."
                )
            if (total := total + len(line)) > MOST_FILE_CHARACTERS:
                raise Refusal("too_large", f"{name} holds over {MOST_FILE_CHARACTERS:,} characters. Split it.")
            yield line
    except UnicodeError:
        cause = (
            f'it is not {encoding or "UTF-8"} text. Set `source.encoding` ("cp1252", "utf-16"), or save it as UTF-8.'
        )
        raise unreadable(name, cause) from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise unreadable(name, "it is cut off, or is not gzip. Copy or export it again.") from None


def _plain(header: str) -> str:
    return " ".join(header.replace("\ufeff", "").replace("_", " ").strip().strip('"').split()).casefold()


def _filled(cells: list[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def _candidates(head: list[str]) -> Iterator[tuple[int, str, list[str]]]:
    for index, line in enumerate(head):
        for separator in SEPARATORS:
            yield index, separator, next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _find_header(name: str, head: list[str], fields: Sequence[str]) -> tuple[int, str, list[str]]:
    """The header is the line that names the fields we need. That settles the separator, and skips any title."""
    if not any(line.strip() for line in head):
        raise unreadable(name, "it is empty. Export it again.")
    wanted = set(map(_plain, fields))
    index, separator, cells = max(
        _candidates(head), key=lambda found: (len(wanted & set(map(_plain, found[2]))), _filled(found[2]))
    )
    headers = list(map(_plain, cells))
    for field in fields:
        if _plain(field) not in headers:
            # With no field found, this line may be a customer's, and must not be quoted.
            hint = suggest(field, cells) if wanted & set(headers) else " Check its header row and `source.encoding`."
            raise unreadable(name, f"it has no column {field!r}.{hint or ' Correct the name in the sync.'}")
        if headers.count(_plain(field)) > 1:
            raise unreadable(name, f"it has two columns named {field!r}. Rename one.")
    return index, separator, cells


def _csv_rows(name: str, lines: Iterator[str], fields: Sequence[str]) -> Iterator[FileRow]:
    head = list(itertools.islice(lines, HEADER_WITHIN_LINES))
    index, separator, header = _find_header(name, head, fields)
    headers = list(map(_plain, header))
    columns = [headers.index(_plain(field)) for field in fields]
    width = max(number for number, cell in enumerate(headers, 1) if cell)
    body = itertools.chain(head[index + 1 :], lines)
    reader = csv.reader(body, delimiter=separator, skipinitialspace=True, strict=True)
    next_line = index + 2
    try:
        for cells in reader:
            line, next_line = next_line, index + 2 + reader.line_num
            if cells == header or not any(map(str.strip, cells)):
                continue
            if len(cells) < width or any(map(str.strip, cells[width:])):
                yield line, [""] * len(columns), BadValue("wrong_column_count")
                continue
            values = [cells[column].strip() for column in columns]
            yield line, [_unprotected(value) if value[:1] in "'=" else value for value in values], None
    except csv.Error:
        cause = f"the row at line {next_line} has a misplaced quote or is cut off. Mend it, or export the file again."
        raise unreadable(name, cause) from None


def _unprotected(value: str) -> str:
    match = _PROTECTED.fullmatch(value)
    return match[1] or match[2] if match else value


def _json_object(line: str) -> dict[str, Any] | None:
    try:
        record = orjson.loads(line.lstrip("\ufeff"))
    except orjson.JSONDecodeError:
        return None
    return record if isinstance(record, dict) else None


def _json_rows(name: str, lines: Iterator[str], fields: Sequence[str]) -> Iterator[FileRow]:
    unseen, names = set(fields), set[str]()
    for line_number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        if (record := _json_object(line)) is None:
            yield line_number, [""] * len(fields), BadValue("invalid_json")
            continue
        values = [_json_value(record, field) for field in fields]
        if unseen:
            names.update(itertools.islice(record, max(0, 500 - len(names))))
            unseen -= {
                field for field, value in zip(fields, values, strict=True) if value is not None or field in record
            }
        yield line_number, values, None
    if unseen:  # A field may be absent from any record, so only the end of the file shows a misspelt one.
        field = min(unseen, key=fields.index)
        raise unreadable(name, f"no record has the field {field!r}.{suggest(field, names)}")


def _json_value(record: dict[str, Any], field: str) -> Any:
    value: Any = record
    for step in [field] if field in record else field.split("."):
        value = value.get(step) if isinstance(value, dict) else None
    return value.strip() if isinstance(value, str) else value
