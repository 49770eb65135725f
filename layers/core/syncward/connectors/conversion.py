"""Turning a value into the type that a destination declares for its field."""

from collections.abc import Callable
from typing import Any

from syncward.connectors.destinations import FieldSpec
from syncward.core.errors import BadValue
from syncward.core.values import to_boolean, to_date, to_email, to_moment, to_number, to_phone, to_text

Converter = Callable[[Any], Any]


def converter(
    spec: FieldSpec, *, date_format: str | None = None, decimal: str | None = None, country: str | None = None
) -> Converter:
    """The result raises BadValue for a value that does not fit. It is never given a blank."""

    def option(value: object) -> object:
        if spec.options is None:
            return value
        try:
            return spec.options[to_text(value).casefold()]
        except KeyError:
            raise BadValue("unknown_option") from None

    def options(value: object) -> list[Any]:
        chosen = map(option, value if isinstance(value, list) else [value])
        return list(chosen) if spec.options is None else sorted(set(chosen), key=str)

    converters: dict[str, Converter] = {
        "any": lambda value: value,
        "text": to_text,
        "email": to_email,
        "boolean": to_boolean,
        "number": lambda value: to_number(value, decimal),
        "date": lambda value: to_date(value, date_format).isoformat(),
        "datetime": lambda value: to_moment(value, date_format).isoformat().replace("+00:00", "Z"),
        "phone": lambda value: to_phone(value, country),
        "category": option,
        "list": options,
    }
    return converters[spec.type]
