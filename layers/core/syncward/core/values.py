"""Reading values as people write them. A value with two readings is refused, never guessed."""

import json
import math
import re
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal

from syncward.core.errors import BadValue

_EMAIL = re.compile(r"[\w!#$%&'*+/=?^`{|}~-]+(\.[\w!#$%&'*+/=?^`{|}~-]+)*@([^\W_]([\w-]*[^\W_])?\.)+[^\W\d_][\w-]+")
_BOOLEANS = dict.fromkeys(("yes", "y", "true", "t", "1", "oui", "vrai"), True) | dict.fromkeys(
    ("no", "n", "false", "f", "0", "non", "faux"), False
)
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


def to_email(value: object) -> str:
    address = to_text(value).strip().lower()
    if len(address) > 254 or not _EMAIL.fullmatch(address):
        raise BadValue("invalid_email")
    return address


def to_boolean(value: object) -> bool:
    try:
        return _BOOLEANS[to_text(value).strip().casefold()]
    except KeyError:
        raise BadValue("invalid_boolean") from None


def comparable(value: object) -> str:
    """One spelling for words that mean the same: case and padding go, and TRUE, Y and 1 are all "yes"."""
    word = to_text(value).strip().casefold()
    if word not in _BOOLEANS:
        return word
    return "yes" if _BOOLEANS[word] else "no"


def to_number(value: object, decimal: str | None = None) -> int | float:
    """A whole number that fits in 64 bits stays exact, since it may be an id."""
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


def to_date(value: object, date_format: str | None = None) -> date:
    if isinstance(value, date):
        return value.date() if isinstance(value, datetime) else value
    text = to_text(value).strip()
    layouts = [date_format] if date_format else []
    if not date_format and any(map(str.isalpha, text[:6])):
        layouts.extend(_WORDED_DATES)
    for layout in layouts:
        for candidate in dict.fromkeys((text, _TIME_OF_DAY.sub("", text))):
            with suppress(ValueError, re.error):  # A format that names one part twice raises re.error.
                return datetime.strptime(candidate, layout).date()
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


def to_moment(value: object, date_format: str | None = None) -> datetime:
    """A point in time, in UTC. One that names no zone is taken to be in UTC."""
    text = to_text(value).strip()
    if not date_format and re.match(r"\d{9}", text):
        raise BadValue("invalid_date")  # `fromisoformat` reads some counts of milliseconds as days in the 1700s.
    try:
        stated = date_format and not isinstance(value, date)
        moment = datetime.strptime(text, date_format or "") if stated else datetime.fromisoformat(text)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError, re.error):
        raise BadValue("invalid_date") from None


def to_phone(value: object, country: str | None = None) -> str:
    """The international form, such as +33639980001."""
    import phonenumbers

    text = re.sub(r"^00", "+", to_text(value).strip())
    # A column saved as floats ends each number with ".0", and that zero would be read as one more digit.
    text = re.sub(r"^(\+?\d+)\.0$", r"\1", text)
    if not country and "+" not in text:
        raise BadValue("phone_needs_country")
    try:
        number = phonenumbers.parse(text, country)
    except phonenumbers.NumberParseException:
        raise BadValue("invalid_phone") from None
    # Only the length is judged: lists of assigned ranges age, and a real number must not be refused for that.
    possible = phonenumbers.is_possible_number_with_reason(number) == phonenumbers.ValidationResult.IS_POSSIBLE
    if not possible or re.search(r"\d[Ee]\+\d", text):
        raise BadValue("invalid_phone")
    return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)
