"""Finding one person in a stored input: by their address, and by keyed digests of their phones and ids."""

import re
from collections.abc import Iterable, Iterator
from html import unescape
from urllib.parse import unquote

from syncward.connectors.actions import Traces
from syncward.core.digests import Digests

FEWEST_DIGITS = 8  # A shorter number could be anything.
MOST_DIGITS = 17  # The longest phone number, after 00.

_GAP = r"[ \u00a0.()-]{0,2}"
_LONG_NUMBER = re.compile(rf"[0-9](?:{_GAP}[0-9]){{{FEWEST_DIGITS - 1},}}")

Named = tuple[str, object]  # A value, after the name of its field.


def phone_digests(digests: Digests, traces: Traces) -> set[str]:
    return _phone_digests(digests, (digits for phone in traces.phones for digits in _spellings(phone)))


def id_digests(digests: Digests, traces: Traces) -> set[str]:
    return _id_digests(digests, ((name, value) for name, value in traces.ids.items() if value is not None))


class Mentions:
    def __init__(self, digests: Digests, address: str, phones: Iterable[str], ids: Iterable[str]) -> None:
        self._digests = digests
        self._address = address.lower()
        # The whole address, so that erasing mira@ leaves amira@ and jo.mira@ alone.
        self._whole_address = re.compile(rf"(?<!\w)(?<!\w[.+'-]){re.escape(self._address)}(?!\w|[.-]\w)")
        self._phones = set(phones)
        self._ids = set(ids)

    def by_address_or_phone(self, value: object) -> bool:
        text = "\n".join(str(inner) for _, inner in _values("", value))
        return any(map(self._is_in, {text, unquote(text), unescape(text)}))

    def by_id(self, value: object, field: str = "") -> bool:
        """It means this person only in the account that they were erased from."""
        return bool(self._ids) and not self._ids.isdisjoint(_id_digests(self._digests, _values(field, value)))

    def _is_in(self, text: str) -> bool:
        lowered = text.lower()
        if self._address in lowered and self._whole_address.search(lowered):  # The first test is far quicker.
            return True
        return bool(self._phones) and not self._phones.isdisjoint(_phone_digests(self._digests, _numbers_in(text)))


def _phone_digests(digests: Digests, numbers: Iterable[str]) -> set[str]:
    return {digest.hex() for digest in digests.short("erased phone", map(str.encode, set(numbers)))}


def _id_digests(digests: Digests, values: Iterable[Named]) -> set[str]:
    return {digest.hex() for digest in digests.short("erased id", (repr(named).encode() for named in values))}


def _values(name: str, value: object) -> Iterator[Named]:
    """Names are values too, since an agent chooses some of them."""
    if isinstance(value, dict):
        for inner_name, inner in value.items():
            yield "", inner_name
            yield from _values(inner_name, inner)
    elif isinstance(value, list):
        for item in value:
            yield from _values(name, item)
    elif value is not None:
        yield name, value


def _numbers_in(text: str) -> Iterator[str]:
    """The digits of all that could be a phone number. One may begin or end at any gap, since numbers can adjoin."""
    for written in set(_LONG_NUMBER.findall(text)):
        groups = re.findall("[0-9]+", written)
        for first in range(len(groups)):
            digits = ""
            for group in groups[first : first + MOST_DIGITS]:
                digits += group
                if len(digits) > MOST_DIGITS:
                    break
                if len(digits) >= FEWEST_DIGITS:
                    yield digits


def _spellings(phone: str) -> set[str]:
    """Its digits, as dialled from abroad and at home."""
    import phonenumbers

    digits = re.sub(r"\D", "", phone).removeprefix("00")
    spellings = {digits, f"00{digits}"}
    try:
        number = phonenumbers.parse(f"+{digits}")
        spellings.add(re.sub(r"\D", "", phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.NATIONAL)))
    except phonenumbers.NumberParseException:
        pass
    return spellings
