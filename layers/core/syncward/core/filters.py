"""The filter language of syncs and queries: a list of conditions, all of which must hold. `any` says "or"."""

import operator
import re
from collections.abc import Callable, Sequence
from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from syncward.core.errors import BadValue
from syncward.core.models import Strict
from syncward.core.values import comparable, is_blank, items_in, to_date, to_moment, to_number, to_text

Scalar = str | bool | int | float
Test = Callable[[object], bool]

_ORDERINGS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
_OPPOSITES = {"ne": "eq", "not_in": "in", "not_empty": "empty"}


class Condition(Strict):
    field: str
    op: Literal["eq", "ne", "in", "not_in", "gt", "gte", "lt", "lte", "contains", "empty", "not_empty"] = "eq"
    value: Scalar | list[Scalar] | None = None

    @field_validator("value", mode="before")
    @classmethod
    def _accept_toml_dates(cls, value: object) -> object:
        if isinstance(value, list):
            return [item.isoformat() if isinstance(item, date) else item for item in value]
        return value.isoformat() if isinstance(value, date) else value

    @model_validator(mode="after")
    def _value_fits_op(self) -> Self:
        if self.value == "" and self.op.endswith("empty"):  # Some clients send that for whatever they do not use.
            self.value = None
        if (self.value is None) != self.op.endswith("empty"):
            raise ValueError(f"op {self.op!r} {'needs a' if self.value is None else 'takes no'} `value`")
        if isinstance(self.value, list) != (self.op in ("in", "not_in")):
            raise ValueError("`value` is a list for `in` and `not_in`, and a single value otherwise")
        if self.value == []:
            raise ValueError(f"op {self.op!r} needs at least one value in its list")
        try:
            self.compile()
        except BadValue:
            raise ValueError(f"op {self.op!r} needs a number or a real date such as 2026-03-01") from None
        return self

    @property
    def fields(self) -> list[str]:
        return [self.field]

    @property
    def needs_a_match(self) -> bool:
        """Whether it keeps a record only if the field's value can be compared with its own."""
        return self.value is not None and self.op not in _OPPOSITES

    def can_test_records(self, value: object) -> bool:
        """A nested record is compared as its JSON: whole, or by `contains` if it is not in a list."""
        if self.op == "contains" and isinstance(value, dict):
            return True
        choices = self.value if isinstance(self.value, list) else [self.value]
        return any(to_text(choice).lstrip().startswith("{") for choice in choices)

    def compile(self) -> Test:
        """The test for one value. It raises BadValue for one that cannot be read as the condition's type."""
        test = self._test()
        if not self.needs_a_match:
            return test

        def checked(value: object) -> bool:
            if holds_records(value) and not self.can_test_records(value):
                raise BadValue("not_comparable")
            return test(value)

        return checked

    def _test(self) -> Test:
        if self.op in _OPPOSITES:
            opposite = self.model_copy(update={"op": _OPPOSITES[self.op]})._test()
            return lambda value: not opposite(value)
        if self.op == "empty":
            return lambda value: is_blank(value) or value == "[]"
        if self.op == "contains":
            part = to_text(self.value).casefold()
            return lambda value: (
                part in (to_text(item).casefold() for item in value)
                if isinstance(value, list)
                else part in to_text(value).casefold()
            )
        if self.op in _ORDERINGS:
            read, holds = _reader_for(self.value, ordered=True), _ORDERINGS[self.op]
            bound = read(self.value)
            return _of_any_item(lambda value: holds(read(value), bound))
        choices = self.value if isinstance(self.value, list) else [self.value]
        read = _reader_for(*choices, ordered=False)
        accepted = set(map(read, choices))
        return _of_any_item(lambda value: read(value) in accepted)


class AnyOf(Strict):
    any: list[Condition] = Field(min_length=1, max_length=50)

    @property
    def fields(self) -> list[str]:
        return [condition.field for condition in self.any]

    def compile(self) -> Callable[..., bool]:
        """The test takes a value for each of `fields`. One that cannot be read matters only if no other passes."""
        tests = [condition.compile() for condition in self.any]

        def passes(*values: object) -> bool:
            unreadable = None
            for condition, test, value in zip(self.any, tests, values, strict=True):
                try:
                    if test(value):
                        return True
                except BadValue as problem:
                    unreadable = BadValue(problem.reason, condition.field)
            if unreadable:
                raise unreadable
            return False

        return passes


def as_requirement(written: object, info: ValidationInfo) -> object:
    """Choosing here keeps the errors of the other form out of a refusal."""
    if isinstance(written, AnyOf) or (isinstance(written, dict) and "any" in written):
        return AnyOf.model_validate(written, context=info.context)
    return Condition.model_validate(written, context=info.context)


# One entry of a filter. Either kind has `fields`, and compiles to a test that takes a value for each of them.
Requirement = Annotated[Condition | AnyOf, BeforeValidator(as_requirement)]


def conditions_in(requirements: Sequence[Requirement]) -> list[Condition]:
    """Those inside `any` too."""
    return [one for part in requirements for one in (part.any if isinstance(part, AnyOf) else [part])]


def holds_records(value: object) -> bool:
    if isinstance(value, list):
        return bool(value) and all(isinstance(item, dict) for item in value)
    return isinstance(value, dict) and bool(value)


def _of_any_item(test: Test) -> Test:
    """A blank never passes, and a list passes if one of its items does."""
    return lambda value: any(not is_blank(item) and test(item) for item in _items(value))


def _items(value: object) -> Sequence[object]:
    """A file has a list as text, such as `['a', 'b']`. That text itself can be asked for too."""
    if isinstance(value, str) and value.startswith("[") and (items := items_in(value)) is not None:
        return [value, *items]
    return value if isinstance(value, list) else [value]


def _reader_for(*examples: object, ordered: bool) -> Callable[[object], Any]:
    """Values are compared as whatever the condition's own value is."""
    if all(isinstance(example, int | float) and not isinstance(example, bool) for example in examples):
        return to_number
    if all(re.fullmatch(r"\d{4}-\d\d-\d\d", str(example)) for example in examples):
        return to_date
    moments = all(re.match(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d", str(example)) for example in examples)
    return to_moment if ordered or moments else comparable
