"""Dotted paths into JSON records, such as attributes.CITY."""

from collections.abc import Sequence
from typing import Any


def value_at(record: dict[str, Any], path: str) -> Any:
    value: Any = record
    for step in path.split("."):
        value = value.get(step) if isinstance(value, dict) else None
    return value


def picked(record: dict[str, Any], paths: Sequence[str] | None) -> dict[str, Any]:
    """The record with only those paths, in its own shape. With no paths, all of it."""
    if not paths:
        return record
    kept: dict[str, Any] = {}
    for path in paths:
        if (value := value_at(record, path)) is not None:
            *parents, last = path.split(".")
            place = kept
            for parent in parents:
                place = place.setdefault(parent, {})
            place[last] = value
    return kept
