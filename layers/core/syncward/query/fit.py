"""Telling a filter that matches nothing from one that could never match, which is refused and not answered with 0."""

from itertools import combinations
from typing import Any

from syncward.core.errors import BadValue, invalid
from syncward.core.filters import Condition, Test, conditions_in, holds_records
from syncward.core.paths import value_at
from syncward.core.values import comparable, is_blank, to_number
from syncward.query.model import Query, value_of

FITS = "fits"


class Fit:
    """Holds each condition against the values that are read, until one is of a kind that it could match.

    `verdicts` has, by each condition's number, FITS or what its field has held instead. It is changed in place.
    """

    def __init__(self, query: Query, verdicts: dict[str, str]) -> None:
        self._verdicts = verdicts
        self._conditions = {str(number): one for number, one in enumerate(conditions_in(query.filter))}
        self._open = {
            number: condition.compile()
            for number, condition in self._conditions.items()
            if condition.value is not None and verdicts.get(number) != FITS
        }
        self._rivals = _fields_with_two_values(query)

    def see(self, record: dict[str, Any]) -> None:
        for number, test in list(self._open.items()):
            condition = self._conditions[number]
            value = value_of(record, condition.field)
            if is_blank(value):
                continue
            if holds_records(value) and not condition.can_test_records(value):
                raise invalid(_cannot_match(condition, "whole records"))
            if condition.field in self._rivals and not isinstance(value, list):
                raise invalid(
                    f"filter: {condition.field[:60]!r} cannot equal two values at once. For either, use `in`."
                )
            self._verdicts[number] = _misfit(condition, test, value) or FITS
            if self._verdicts[number] == FITS:
                del self._open[number]

    def require_all(self) -> None:
        """Once the reading has ended."""
        for number, verdict in self._verdicts.items():
            if verdict != FITS:
                raise invalid(_cannot_match(self._conditions[number], verdict))


def refuse_path_through_list(record: dict[str, Any], path: str) -> None:
    """For a path at which this record has nothing."""
    parent = path
    while parent := parent.rpartition(".")[0]:
        value = value_at(record, parent)
        if value and isinstance(value, list):
            raise invalid(f"{path[:60]!r} cannot be read: {parent[:60]!r} is a list, and a path does not go into one.")


def _fields_with_two_values(query: Query) -> set[str]:
    equalities = [part for part in query.filter if isinstance(part, Condition) and part.op == "eq"]
    return {
        one.field
        for one, other in combinations(equalities, 2)
        if one.field == other.field and not (_accepts(one, other.value) or _accepts(other, one.value))
    }


def _accepts(condition: Condition, value: object) -> bool:
    try:
        return condition.compile()(value)
    except BadValue:
        return False


def _misfit(condition: Condition, test: Test, value: Any) -> str | None:
    """What the value is, if no value of its kind could meet the condition."""
    items = value if isinstance(value, list) else [value]
    wanted = condition.value if isinstance(condition.value, list) else [condition.value]
    if all(isinstance(item, bool) for item in items):
        if not any(comparable(one) in ("yes", "no") for one in wanted):
            return "true or false"
    elif all(isinstance(item, int | float) for item in items) and not any(map(_is_number, wanted)):
        return "numbers"
    try:
        test(value)
    except BadValue:
        return "values of another type"
    return None


def _is_number(value: object) -> bool:
    try:
        to_number(value, ".")
    except BadValue:
        return comparable(value) in ("yes", "no")  # These equal 1 and 0.
    return True


def _cannot_match(condition: Condition, held: str) -> str:
    return (
        f"filter: {condition.field[:60]!r} holds {held}, so `{condition.op}` with this value can never match. "
        "Ask for the field in `fields` to see its values."
    )
