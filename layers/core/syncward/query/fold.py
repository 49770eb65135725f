"""Folding records into an answer. What is kept is plain JSON, so that a continuation can carry it."""

import itertools
import re
from typing import Any, NamedTuple

from syncward.core.errors import BadValue, Refusal, invalid
from syncward.core.values import is_blank, to_text
from syncward.query.figures import State, figure, in_utc, new_state, rank, take
from syncward.query.model import DOMAIN, PERIODS, Query, value_of

MAX_GROUPS = 100_000

Row = list[Any]

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


class Folded(NamedTuple):
    rows: list[dict[str, Any]]  # From `offset`, up to `limit`.
    groups: int  # All that pass `having`.
    contacts: set[str]  # Those behind the matching records, or behind the groups that pass.


class Fold:
    """Memory is bounded: by `limit` for plain rows, and by `MAX_GROUPS` for groups.

    A median, a count of distinct values and a selection also keep each different value that they meet.
    """

    def __init__(self, query: Query, kept: list[Row], contacts: list[str]) -> None:
        self._query = query
        self._tests = [(part.fields, part.compile()) for part in query.filter]
        self._having = [(part.fields, part.compile()) for part in query.having]
        width = len(query.group)
        self._rows = [] if query.aggregates else kept
        self._groups = {tuple(row[:width]): row[width:] for row in kept} if query.aggregates else {}
        self._last_row = query.offset + query.limit
        # Which groups pass is known only at the end, so each keeps its contacts, as one more state.
        self._selects_by_group = query.select and bool(query.having)
        self.contacts = set(contacts)
        self.unreadable: set[str] = set()

    @property
    def kept(self) -> list[Row]:
        return [[*key, *states] for key, states in self._groups.items()] or self._sorted(self._rows)

    def matches(self, record: dict[str, Any]) -> bool:
        for names, test in self._tests:
            try:
                if not test(*[value_of(record, name) for name in names]):
                    return False
            except BadValue as problem:
                self.unreadable.add(problem.field or names[0])
                return False
        return True

    def add(self, record: dict[str, Any], contact: str | None = None) -> None:
        query = self._query
        if contact and not self._selects_by_group:
            self.contacts.add(contact)
        if query.aggregates:
            for key in itertools.product(*(self._group_values(record, name) for name in query.group)):
                self._add_to_group(key, record, contact)
        elif query.fields:
            self._rows.append([value_of(record, name) for name in query.fields])
            if len(self._rows) >= 2 * self._last_row:
                self._rows = self._sorted(self._rows)

    def answer(self) -> Folded:
        query = self._query
        rows, contacts = self._passing_groups() if query.aggregates else (self._rows, set())
        first = 0 if query.streams else query.offset  # A stream never adds the rows before it.
        shown = [dict(zip(query.columns, row, strict=True)) for row in self._sorted(rows)[first:]]
        return Folded(shown, len(rows) if query.group else 0, contacts or self.contacts)

    def _add_to_group(self, key: tuple[Any, ...], record: dict[str, Any], contact: str | None) -> None:
        if key not in self._groups:
            if len(self._groups) >= MAX_GROUPS:
                raise Refusal("too_large", f"There are over {MAX_GROUPS:,} groups. Filter more, or group by less.")
            self._groups[key] = self._new_states()
        states = self._groups[key]
        for aggregate, state in zip(self._query.aggregates, states, strict=False):
            try:
                take(aggregate.fn, state, value_of(record, aggregate.field) if aggregate.field else True)
            except BadValue:
                self.unreadable.add(aggregate.field or "")
        if self._selects_by_group:
            take("count_distinct", states[-1], contact)

    def _new_states(self) -> list[State]:
        count = len(self._query.aggregates)
        return [new_state() for _ in range(count + 1 if self._selects_by_group else count)]

    def _passing_groups(self) -> tuple[list[Row], set[str]]:
        query = self._query
        groups = self._groups or ({} if query.group else {(): self._new_states()})
        functions = [aggregate.fn for aggregate in query.aggregates]
        rows: list[Row] = []
        contacts: set[str] = set()
        for key, states in groups.items():
            row = [*key, *map(figure, functions, states)]
            if self._having and not self._passes(dict(zip(query.columns, row, strict=True))):
                continue
            rows.append(row)
            if self._selects_by_group:
                contacts.update(states[-1][1] or ())
        rows.sort(key=lambda row: [rank(value) for value in row[: len(query.group)]])
        return rows, contacts

    def _passes(self, row: dict[str, Any]) -> bool:
        for columns, test in self._having:
            try:
                if not test(*[row[column] for column in columns]):
                    return False
            except BadValue as problem:
                column = problem.field or columns[0]
                raise invalid(f"having: {column[:60]!r} is not of the type of the condition's value.") from None
        return True

    def _group_values(self, record: dict[str, Any], name: str) -> list[Any]:
        """A record with a list, such as `listIds`, counts once under each of its values."""
        path, _, period = name.partition(":")
        value = value_of(record, path)
        if name.endswith(DOMAIN):
            domain = value_of(record, name)
            if not domain and not is_blank(value):
                self.unreadable.add(path)
            return [domain]
        values = value if isinstance(value, list) and value else [None if is_blank(value) else value]
        if not period:
            return list(dict.fromkeys(to_text(item) if isinstance(item, dict | list) else item for item in values))
        dates = [in_utc(item)[: PERIODS[period]] for item in values if _ISO_DATE.match(to_text(item))]
        if not dates and not is_blank(value):
            self.unreadable.add(path)
        return list(dict.fromkeys(dates)) or [None]

    def _sorted(self, rows: list[Row]) -> list[Row]:
        """Blanks come last in either direction."""
        for name in reversed(self._query.sort):
            at, descending = self._query.columns.index(name.removeprefix("-")), name.startswith("-")
            filled = sorted(
                (row for row in rows if row[at] is not None), key=lambda row: rank(row[at]), reverse=descending
            )
            rows = filled + [row for row in rows if row[at] is None]
        return rows[: self._last_row]
