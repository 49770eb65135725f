"""Rows out of JSON Lines."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import orjson

from syncward.connectors.files.lines import FileRow, Lines
from syncward.connectors.files.locations import unreadable
from syncward.connectors.nesting import MAX_DEPTH, is_too_deep, pruned
from syncward.core.errors import BadValue, suggest

MAX_NAMES_OFFERED = 500
LINES_PER_TICK = 1000


def json_blocks(lines: Lines, fields: Sequence[str], characters: int) -> Iterator[list[FileRow]]:
    while block := lines.take(characters):
        numbered = enumerate(block, lines.count - len(block) + 1)
        yield [_row(number, line, fields) for number, line in numbered if line.strip()]


def _row(number: int, line: str, fields: Sequence[str]) -> FileRow:
    if (record := json_object(line)) is None:
        return number, [""] * len(fields), BadValue("invalid_json"), len(line)
    values = [_json_value(record, field) for field in fields]
    problem = None
    if len(line) > 2 * MAX_DEPTH and line.count("[") + line.count("{") > MAX_DEPTH:
        for at in [at for at, value in enumerate(values) if is_too_deep(value)]:
            values[at] = None
            problem = BadValue("nested_too_deeply", fields[at])
    return number, values, problem, len(line)


def check_json_fields(lines: Lines, fields: Sequence[str], tick: Callable[[], object]) -> None:
    name = lines.name
    unseen, names, empty = list(fields), set[str](), True
    for count, line in enumerate(filter(str.strip, lines)):
        if not count % LINES_PER_TICK:
            tick()
        record, empty = json_object(line) or {}, False
        names.update(itertools.islice(record, max(0, MAX_NAMES_OFFERED - len(names))))
        if not (unseen := [field for field in unseen if not _has_field(record, field)]):
            return
    if empty:
        raise unreadable(name, "it is empty. Export it again.")
    if not names:
        raise unreadable(name, "no line is a JSON object. Write one object on each line, with no array around them.")
    hint = suggest(unseen[0], names) or " Correct the name in the sync."
    raise unreadable(name, f"no record has the field {unseen[0]!r}.{hint}")


def json_object(line: str) -> dict[str, Any] | None:
    try:
        record = orjson.loads(line)
    except orjson.JSONDecodeError:
        # One value may be too deep for the parser. The others still say whose record it is, and whether they opt out.
        shallower = pruned(line)
        return json_object(shallower) if len(shallower) < len(line) else None
    return record if isinstance(record, dict) else None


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
