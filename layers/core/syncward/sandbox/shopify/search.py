"""The `query` argument of a listing. What it does not understand it ignores, as Shopify does."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, timezone
from typing import Any

from .shop import Record, stamp

Test = Callable[[Record], bool]

SHOP_ZONE = timezone(timedelta(hours=-8))

_TERM = re.compile(r"""(\w+):([<>]=?)?(?:'([^']*)'|"([^"]*)"|(\S+))""")


def tests_for(kind: str, search: str, customers_by_day: bool, filters_by_id: bool) -> list[Test]:
    tests: list[Test] = []
    # Assumed: a products listing that names no status has only the active ones.
    statuses = {"ACTIVE"} if kind == "products" else None
    for name, comparison, single, double, bare in _TERM.findall(search):
        value = single or double or bare
        if name == "id" and value.isdigit() and filters_by_id:
            tests.append(lambda record: isinstance(record["key"], int))  # Assumed: no other id is in any range.
            tests.append(_bound(lambda record: record["key"], comparison, int(value), int(value)))
        elif name == "updated_at":
            by_day = kind == "customers" and customers_by_day
            tests.append(_time_test(comparison, value, quoted=not bare, by_day=by_day))
        elif name == "status" and statuses:
            statuses = set(value.upper().split(","))
    return [*tests, lambda record: record["status"] in statuses] if statuses else tests


def _time_test(comparison: str, value: str, *, quoted: bool, by_day: bool) -> Test:
    if quoted and not by_day and "T" in value:
        first = last = datetime.fromisoformat(value).astimezone(UTC).timestamp()
    else:
        # The time of day is dropped, and the date is taken in the shop's zone. An unquoted one means its midnight.
        first = datetime.fromisoformat(value[:10]).replace(tzinfo=SHOP_ZONE).timestamp()
        last = first + 86_399 * quoted
    return _bound(lambda record: str(record["updatedAt"]), comparison, stamp(first), stamp(last))


def _bound(value_of: Callable[[Record], object], comparison: str, first: object, last: object) -> Test:
    """A strict comparison includes its bound too."""

    def test(record: Record) -> bool:
        value: Any = value_of(record)
        return bool((comparison.startswith("<") or value >= first) and (comparison.startswith(">") or value <= last))

    return test
