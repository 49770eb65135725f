"""What a column's values suggest: the type of a field for them, and how its dates and numbers are written."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal

from syncward.core.errors import BadValue
from syncward.core.values import SERIAL_DATES, comparable, to_boolean, to_date, to_number

LikelyType = Literal["text", "number", "boolean", "date"]

VALUES_TRIED = 1000

_DATE_FORMATS = (
    *(order.replace("/", mark) for mark in "/-" for order in ("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y")),
    *("%d.%m.%Y", "%d.%m.%y", SERIAL_DATES),
)
_CODES = ("zip", "post", "plz", "phone", "sms", "code", "_id")  # These are digits, but not amounts.


def likely_type(name: str, values: Sequence[str]) -> LikelyType:
    values = _distinct(values)
    if not values or any(part in name.lower() for part in _CODES):
        return "text"
    has_words = not all(value[0].isdigit() for value in values)
    if has_words and all_fit(to_boolean, values) and len(set(map(comparable, values))) <= 2:
        return "boolean"
    if decimal_marks(values) and not any(value[0] == "0" and value[1:2].isdigit() for value in values):
        return "number"
    return "date" if date_formats(values) else "text"


def date_formats(values: Sequence[str]) -> list[str | None]:
    """Those that read every value. None stands for dates that need no format."""
    values = _distinct(values)
    # The day-first and month-first dates of one file must be read alike, even if each can be read only one way.
    if all(value[:4].isdigit() or not value[:1].isdigit() for value in values) and all_fit(to_date, values):
        return [None]
    fitting = [layout for layout in _DATE_FORMATS if all_fit(partial(to_date, date_format=layout), values)]
    return list(fitting) or ([None] if all_fit(to_date, values) else [])


def decimal_marks(values: Sequence[str]) -> list[str | None]:
    """Those that read every value. None stands for numbers that are read alike with either."""
    values = _distinct(values)
    marks: list[str | None] = [mark for mark in ".," if all_fit(partial(to_number, decimal=mark), values)]
    return [None] if len(marks) == 2 and all_fit(to_number, values) else marks


def all_fit(read: Callable[[str], object], values: Sequence[str]) -> bool:
    try:
        for value in _distinct(values):
            read(value)
    except BadValue:
        return False
    return True


def _distinct(values: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(values))[:VALUES_TRIED]
