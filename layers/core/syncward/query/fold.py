"""Folding records into an answer. What is kept is plain JSON, so that a continuation can carry it."""

import itertools
import re
from decimal import Decimal
from typing import Any

from syncward.core.errors import BadValue, Refusal
from syncward.core.paths import value_at
from syncward.core.values import is_blank, to_moment, to_number, to_text
from syncward.query.model import PERIODS, Aggregate, Query

MAX_GROUPS = 100_000

Row = list[Any]

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


class Fold:
    """Memory is bounded: by `limit` for plain rows, and by `MAX_GROUPS` for groups."""

    def __init__(self, query: Query, kept: list[Row]) -> None:
        self._query = query
        self._tests = [(condition.field, condition.compile()) for condition in query.filter]
        width = len(query.group)
        self._rows = [] if query.aggregates else kept
        # For each aggregate, how many values it has taken, and its running figure.
        self._groups = {tuple(row[:width]): row[width:] for row in kept} if query.aggregates else {}
        self.unreadable: set[str] = set()

    @property
    def kept(self) -> list[Row]:
        return [[*key, *states] for key, states in self._groups.items()] or self._sorted(self._rows)

    def matches(self, record: dict[str, Any]) -> bool:
        for path, test in self._tests:
            try:
                if not test(value_at(record, path)):
                    return False
            except BadValue:
                self.unreadable.add(path)
                return False
        return True

    def add(self, record: dict[str, Any]) -> None:
        query = self._query
        if not query.aggregates:
            self._rows.append([value_at(record, path) for path in query.fields])
            if len(self._rows) >= 2 * query.limit:
                self._rows = self._sorted(self._rows)
            return
        for key in itertools.product(*(self._group_values(record, name) for name in query.group)):
            if key not in self._groups and len(self._groups) >= MAX_GROUPS:
                raise Refusal("too_large", f"There are over {MAX_GROUPS:,} groups. Filter more, or group by less.")
            states = self._groups.setdefault(key, [[0, None] for _ in query.aggregates])
            for aggregate, state in zip(query.aggregates, states, strict=True):
                self._take(aggregate, state, value_at(record, aggregate.field) if aggregate.field else True)

    def answer(self) -> list[dict[str, Any]]:
        query, rows = self._query, self._rows
        if query.aggregates:
            groups = self._groups or ({} if query.group else {(): [[0, None] for _ in query.aggregates]})
            rows = [[*key, *map(_figure, query.aggregates, states)] for key, states in groups.items()]
            rows.sort(key=lambda row: [_rank(value) for value in row[: len(query.group)]])
        return [dict(zip(query.columns, row, strict=True)) for row in self._sorted(rows)]

    @property
    def group_count(self) -> int:
        return len(self._groups)

    def _group_values(self, record: dict[str, Any], name: str) -> list[Any]:
        """A record with a list, such as `listIds`, counts once under each of its values."""
        path, _, period = name.partition(":")
        value = value_at(record, path)
        values = value if isinstance(value, list) and value else [None if is_blank(value) else value]
        if not period:
            return list(dict.fromkeys(to_text(item) if isinstance(item, dict | list) else item for item in values))
        dates = [_in_utc(item)[: PERIODS[period]] for item in values if _ISO_DATE.match(to_text(item))]
        if not dates and not is_blank(value):
            self.unreadable.add(path)
        return list(dict.fromkeys(dates)) or [None]

    def _take(self, aggregate: Aggregate, state: list[Any], value: Any) -> None:
        if is_blank(value):
            return
        if aggregate.fn in ("sum", "mean"):
            try:  # In decimal, so that a sum of prices is exact.
                state[1] = str(Decimal(state[1] or 0) + Decimal(str(to_number(value, "."))))
            except BadValue:
                self.unreadable.add(aggregate.field or "")
                return
        elif aggregate.fn != "count":
            pick = min if aggregate.fn == "min" else max
            state[1] = pick(state[1], value, key=_rank) if state[0] else value
        state[0] += 1

    def _sorted(self, rows: list[Row]) -> list[Row]:
        """Blanks come last in either direction."""
        for name in reversed(self._query.sort):
            at, descending = self._query.columns.index(name.removeprefix("-")), name.startswith("-")
            filled = sorted(
                (row for row in rows if row[at] is not None), key=lambda row: _rank(row[at]), reverse=descending
            )
            rows = filled + [row for row in rows if row[at] is None]
        return rows[: self._query.limit]


def _figure(aggregate: Aggregate, state: list[Any]) -> Any:
    count, figure = state
    if aggregate.fn in ("sum", "mean") and (count or aggregate.fn == "sum"):
        exact = Decimal(figure or 0) / (count if aggregate.fn == "mean" else 1)
        return int(exact) if exact == exact.to_integral_value() else round(float(exact), 6)
    return count if aggregate.fn == "count" else figure


def _rank(value: Any) -> tuple[int, Any]:
    if isinstance(value, int | float):
        return 0, value
    return (2, "") if value is None else (1, _in_utc(value).casefold())


def _in_utc(value: Any) -> str:
    """Brevo gives times with differing offsets, which do not sort as text."""
    text = to_text(value)
    try:
        return to_moment(text).isoformat() if text[10:11] == "T" and text[:4].isdigit() else text
    except BadValue:
        return text
