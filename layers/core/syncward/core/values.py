"""Reading values as people write them. A value with two readings is refused, never guessed."""

import json
import math
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import cache

from syncward.core import addresses
from syncward.core.errors import BadValue

SERIAL_DATES = "serial"  # In place of a date's format: a spreadsheet's count of days.
YEARS_AHEAD = 10  # A year of two digits that is further ahead may as well be of the last century.

# What databases and spreadsheets write where there is no value. The case matters, since Null is a surname.
PLACEHOLDERS = ("NULL", "\\N", "#N/A", "#NV", "#N/D", "#N/B", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!")
ZERO_DATES = ("0000-00-00", "0000-00-00 00:00:00")

_YES = ("yes", "y", "true", "t", "1", "oui", "vrai", "ja", "wahr", "waar", "sí", "verdadero", "vero", "verdadeiro")
_NO = ("no", "n", "false", "f", "0", "non", "faux", "nein", "falsch", "nee", "onwaar", "falso", "não")
_BOOLEANS = dict.fromkeys(_YES, True) | dict.fromkeys(_NO, False)
_WHOLE_AS_FLOAT = re.compile(r"([+-]?\d+)[.,]0{1,2}")  # Three zeros may be a thousand.
_CODE_AS_FLOAT = re.compile(r"(\+?\d{3,})[.,]0")  # Shorter ones, such as 2.0, are as likely to be meant.
_ROUNDED = re.compile(r"\d([.,]\d+)?[Ee]\+\d+")
_QUOTED_ITEMS = re.compile(r""""[^"]*"(\s*[,;]\s*"[^"]*")*|\[\s*(('[^']*'|"[^"]*")\s*,?\s*)*\]""")
_QUOTED_ITEM = re.compile(r"\"([^\"]*)\"|'([^']*)'")
_SERIAL = re.compile(r"(\d{5})([.,]\d+)?")  # Four digits are more likely a year.
_SERIAL_ZERO = date(1899, 12, 30)
_CURRENCY = re.compile(r"^([+-]?)[$€£]\s*|\s?[$€£]$")
_ALWAYS_GROUPING = str.maketrans(dict.fromkeys("\u00a0\u202f\u2019'", " ") | {"\u2212": "-"})
# A number has one kind of grouping, and none if it has an exponent.
_NUMBERS = {
    ".": re.compile(
        r"[+-]?((\d+\.?|\d*\.\d+)([eE][+-]?\d{1,4})?"
        r"|([1-9]\d{0,2}((,\d{3})+|( \d{3})+)|[1-9]\d?(,\d\d)+,\d{3})(\.\d*)?)"
    ),
    ",": re.compile(r"[+-]?((\d+,?|\d*,\d+)([eE][+-]?\d{1,4})?|[1-9]\d{0,2}((\.\d{3})+|( \d{3})+)(,\d*)?)"),
}
# Most numbers. They have one reading, and a float holds all their digits.
_PLAIN_NUMBER = re.compile(r"-?[0-9]{1,12}(\.[0-9]{1,2})?")
_TIME_OF_DAY = re.compile(r"(,? |T)\d\d?:\d\d.*")
_NUMERIC_DATE = re.compile(r"(\d{1,4})[-/.](\d{1,2})[-/.](\d{1,4})(?:[ T,].*)?")
_WORDED_DATES = ("%d %B %Y", "%d %b %Y", "%B %d, %Y", "%b %d, %Y", "%d-%b-%Y", "%B %d %Y", "%b %d %Y")


def is_blank(value: object) -> bool:
    return not value.strip() if isinstance(value, str) else value is None or value == []


def to_text(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, list):
        return ", ".join(map(to_text, value))
    if isinstance(value, dict):
        return json.dumps(value, default=str, ensure_ascii=False, sort_keys=True)
    return "" if value is None else str(value)


def to_text_field(value: object) -> str:
    """For a field that holds text, where a code must not arrive as some tool spelt it on the way."""
    if type(value) is str and value[-1:].isalpha():  # Neither a number nor a list in quotes.
        return value
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    text = to_text(value)
    if text[:1] == '"' and len(items := items_in(text) or ()) > 1:
        return to_text(items)
    if text[-1:].isdigit():
        if is_rounded(text):
            raise BadValue("rounded_number")
        if code := _CODE_AS_FLOAT.fullmatch(text):
            return code[1]
    return text


def is_rounded(text: str) -> bool:
    return "+" in text and bool(_ROUNDED.fullmatch(text))


def items_in(text: str) -> list[str] | None:
    """Of a list that was written into one cell, as `"tea","coffee"` or `['tea', 'coffee']`."""
    if not _QUOTED_ITEMS.fullmatch(text):
        return None
    return [item for found in _QUOTED_ITEM.findall(text) if (item := "".join(found).strip())]


def to_email(value: object) -> str:
    return addresses.checked(to_text(value))


def to_boolean(value: object) -> bool:
    word = comparable(value)
    if word not in ("yes", "no"):
        raise BadValue("invalid_boolean")
    return word == "yes"


def comparable(value: object) -> str:
    """One spelling for words that mean the same: case and padding go, and TRUE, Y, 1 and 1.0 are all "yes"."""
    word = to_text(value).strip().casefold()
    if word.endswith("0") and (whole := _WHOLE_AS_FLOAT.fullmatch(word)):
        word = whole[1]
    if word not in _BOOLEANS:
        return word
    return "yes" if _BOOLEANS[word] else "no"


def to_number(value: object, decimal: str | None = None) -> int | float:
    """A whole number that fits in 64 bits stays exact, since it may be an id."""
    if type(value) is str and decimal != "," and _PLAIN_NUMBER.fullmatch(value):
        plain = float(value)
        return int(plain) if plain.is_integer() else plain
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        readings = {Decimal(value)} if Decimal(value).is_finite() else set()
    else:
        text = _CURRENCY.sub(r"\1", to_text(value).translate(_ALWAYS_GROUPING).strip()).strip()
        readings = {
            Decimal(text.replace(" ", "").replace("," if mark == "." else ".", "").replace(mark, "."))
            for mark in (decimal or ".,")
            if _NUMBERS[mark].fullmatch(text)
        }
    if len(readings) > 1:
        raise BadValue("ambiguous_number")
    if not readings or not math.isfinite(number := readings.pop()):
        raise BadValue("invalid_number")
    return int(number) if -(2**63) <= number < 2**63 and number == int(number) else float(number)


def to_date(value: object, date_format: str | None = None, *, this_year: int | None = None, past: bool = False) -> date:
    """`this_year` and `past` give a year of two digits its century."""
    if isinstance(value, date):
        return value.date() if isinstance(value, datetime) else value
    text = to_text(value).strip()
    if date_format == SERIAL_DATES:
        serial = _SERIAL.fullmatch(text)
        return _SERIAL_ZERO + timedelta(int(serial[1])) if serial else to_date(text)
    layouts = [date_format] if date_format else []
    if not date_format and any(map(str.isalpha, text[:6])):
        layouts.extend(_WORDED_DATES)
    for layout in layouts:
        for candidate in dict.fromkeys((text, _TIME_OF_DAY.sub("", text))):
            with suppress(ValueError, re.error):  # A format that names one part twice raises re.error.
                return _with_real_year(datetime.strptime(candidate, layout), layout, this_year, past).date()
    if _SERIAL.fullmatch(text):
        raise BadValue("serial_date")
    match = _NUMERIC_DATE.fullmatch(text)
    if not match or (date_format and len(match[1]) != 4):
        raise BadValue("invalid_date")
    first, second, third = map(int, match.groups())
    if len(match[1]) == 4:
        orders = [(first, second, third)]
    elif len(match[3]) == 4:
        orders = [(third, second, first), (third, first, second)]
    else:
        raise BadValue("ambiguous_date")  # Two digits name neither the century nor which part is the year.
    readings = set()
    for order in orders:
        with suppress(ValueError):
            readings.add(date(*order))
    if len(readings) != 1:
        raise BadValue("ambiguous_date" if readings else "invalid_date")
    return readings.pop()


def _with_real_year(moment: datetime, layout: str, this_year: int | None, past: bool) -> datetime:
    """`strptime` takes 1900 for a year that is not there, and 2057 for 57."""
    if not re.search("%[YyGcx]", layout):
        raise BadValue("date_without_year")
    if "%y" not in layout or this_year is None or moment.year <= this_year:
        return moment
    if past:
        return moment.replace(year=moment.year - 100)
    if moment.year > this_year + YEARS_AHEAD:
        raise BadValue("ambiguous_century")
    return moment


def to_moment(
    value: object, date_format: str | None = None, *, this_year: int | None = None, past: bool = False
) -> datetime:
    """A point in time, in UTC. One that names no zone is taken to be in UTC."""
    text = to_text(value).strip()
    if date_format == SERIAL_DATES:
        if not _SERIAL.fullmatch(text):
            return to_moment(text)
        seconds = round(float(text.replace(",", ".")) * 86_400)
        return datetime.combine(_SERIAL_ZERO, datetime.min.time(), UTC) + timedelta(seconds=seconds)
    if not date_format and _SERIAL.fullmatch(text):
        raise BadValue("serial_date")
    if not date_format and re.match(r"\d{9}", text):
        raise BadValue("invalid_date")  # `fromisoformat` reads some counts of milliseconds as days in the 1700s.
    try:
        if date_format and not isinstance(value, date):
            moment = _with_real_year(datetime.strptime(text, date_format), date_format, this_year, past)
        else:
            moment = datetime.fromisoformat(text)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError, re.error):
        raise BadValue("invalid_date") from None


def to_phone(value: object, country: str | None = None) -> str:
    return _phone_reader()(phone_text(value), country)


@cache
def _phone_reader() -> Callable[[str, str | None], str]:
    from syncward.core.phones import read_phone  # Its library is slow to import.

    return read_phone


def phone_text(value: object) -> str:
    text = to_text(value).strip()
    if text[1:].isdigit():
        return text
    if re.search(r"\d[Ee]\+\d", text):
        raise BadValue("rounded_number")
    # A column saved as floats ends each number with ".0", and that zero would be read as one more digit.
    return re.sub(r"^(\+?\d+)[.,]0{1,2}$", r"\1", text)
