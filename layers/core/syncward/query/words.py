"""A query in plain words, for the person who decides what happens to the contacts that it selected."""

from collections.abc import Sequence

from syncward.core.filters import AnyOf, Requirement
from syncward.core.values import to_text
from syncward.query.model import DOMAIN, Query

_OPS = {
    "eq": "is",
    "ne": "is not",
    "in": "is one of",
    "not_in": "is none of",
    "gt": "is over",
    "gte": "is at least",
    "lt": "is under",
    "lte": "is at most",
    "contains": "contains",
    "empty": "is empty",
    "not_empty": "is not empty",
}
_OPS_ON_DATES = {"gt": "is after", "gte": "is on or after", "lt": "is before", "lte": "is on or before"}


def in_words(query: Query) -> str:
    """Such as: Contacts where CITY is "Lyon"."""
    records = query.object.replace("_", " ")
    chosen = f"{records} where {_all_of(query.filter)}" if query.filter else f"all {records}"
    if query.having:
        chosen += f", grouped by {' and '.join(map(_name, query.group))}, in the groups where {_all_of(query.having)}"
    if query.object != "contacts":
        chosen = f"the contacts behind {chosen}"
    return chosen[0].upper() + chosen[1:]


def _all_of(parts: Sequence[Requirement]) -> str:
    return " and ".join(map(_one, parts))


def _one(part: Requirement) -> str:
    if isinstance(part, AnyOf):
        return f"({' or '.join(map(_one, part.any))})"
    op = _OPS_ON_DATES.get(part.op) if isinstance(part.value, str) else None
    words = f"{_name(part.field)} {op or _OPS[part.op]}"
    if part.value is None:
        return words
    values = part.value if isinstance(part.value, list) else [part.value]
    return f"{words} {', '.join(map(_value, values))}"


def _name(field: str) -> str:
    name = field.replace("attributes.", "").replace("contact.", "the contact's ")
    return f"the domain of {name.removesuffix(DOMAIN)}" if name.endswith(DOMAIN) else name


def _value(value: object) -> str:
    # With its own quotes doubled, a value cannot pose as a further condition.
    return '"' + value.replace('"', '""') + '"' if isinstance(value, str) else to_text(value)
