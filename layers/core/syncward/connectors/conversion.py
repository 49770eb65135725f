"""Turning a value into the type that a destination declares for its field."""

from collections.abc import Callable
from typing import Any

from syncward.connectors.destinations import FieldSpec
from syncward.core.errors import BadValue
from syncward.core.values import (
    items_in,
    to_boolean,
    to_date,
    to_email,
    to_moment,
    to_number,
    to_phone,
    to_text,
    to_text_field,
)

Converter = Callable[[Any], Any]


def converter(
    spec: FieldSpec,
    *,
    date_format: str | None = None,
    decimal: str | None = None,
    country: str | None = None,
    this_year: int | None = None,
    past: bool = False,
) -> Converter:
    """The result raises BadValue for a value that does not fit. It is never given a blank."""

    def option(value: object) -> object:
        if spec.options is None:
            return value
        for label in (to_text(value).casefold(), to_text(value).removesuffix(".0")):
            if label in spec.options:
                return spec.options[label]
        raise BadValue("unknown_option")

    def options(value: object) -> list[Any]:
        items = items_in(value) if isinstance(value, str) else value
        chosen = map(option, items if isinstance(items, list) else [value])
        return list(chosen) if spec.options is None else sorted(set(chosen), key=str)

    def moment(value: object) -> str:
        return to_moment(value, date_format, this_year=this_year, past=past).isoformat().replace("+00:00", "Z")

    converters: dict[str, Converter] = {
        "any": lambda value: value,
        "text": to_text_field,
        "email": to_email,
        "boolean": to_boolean,
        "number": lambda value: to_number(value, decimal),
        "date": lambda value: to_date(value, date_format, this_year=this_year, past=past).isoformat(),
        "datetime": moment,
        "phone": lambda value: to_phone(value, country),
        "category": option,
        "list": options,
    }
    return converters[spec.type]
