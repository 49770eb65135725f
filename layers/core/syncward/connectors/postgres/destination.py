"""A table as a sync's destination. It updates the mapped columns of matching rows, and never deletes.

A batch goes as one JSON parameter, which PostgreSQL reads by the columns' own types.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, NamedTuple

from syncward.connectors.batches import send_in_halves
from syncward.connectors.context import Context
from syncward.connectors.conversion import converter
from syncward.connectors.destinations import Destination, FieldSpec, Found, Lookup, Write, WriteResult, WriteResults
from syncward.connectors.postgres.database import Database
from syncward.connectors.postgres.relation import as_address, quoted, quoted_table
from syncward.connectors.postgres.settings import DatabaseSettings, WrittenTable
from syncward.connectors.transport import encode
from syncward.core.errors import BadValue, ProviderError, invalid
from syncward.core.values import is_blank

Values = dict[str, Any]

_COLUMNS = """
SELECT a.attname::text, pg_catalog.format_type(a.atttypid, a.atttypmod), t.typcategory::text,
       coalesce(base.typname, t.typname)::text
FROM pg_catalog.pg_attribute a JOIN pg_catalog.pg_type t ON t.oid = a.atttypid
LEFT JOIN pg_catalog.pg_type base ON base.oid = t.typbasetype
WHERE a.attrelid = pg_catalog.to_regclass($1) AND a.attnum > 0 AND NOT a.attisdropped
"""
# By the name of a type, or else by its category. Any other is sent as text, for PostgreSQL to read.
_FIELD_TYPES: dict[str, Any] = {
    "date": "date",
    "timestamp": "datetime",
    "timestamptz": "datetime",
    "json": "any",
    "jsonb": "any",
    "B": "boolean",
    "N": "number",
    "A": "list",
}


class _Column(NamedTuple):
    type: str  # In SQL.
    spec: FieldSpec
    is_text: bool


class PostgresDestination(Destination):
    def __init__(self, context: Context, connection: DatabaseSettings, settings: WrittenTable) -> None:
        self._context = context
        self._dsn = connection.dsn
        self._database = Database(context, connection)
        self._table = quoted_table(settings.table)
        self._match = settings.match
        self.creates_records = settings.insert

    def fields(self) -> dict[str, FieldSpec]:
        return {name: column.spec for name, column in self._columns.items()}

    def credential(self) -> str:
        return self._context.secret(self._dsn)

    def account(self) -> str:
        return self._database.identity(self._table)

    def close(self) -> None:
        self._database.close()

    def look_up(self, lookups: Sequence[Lookup]) -> Iterator[Found | None]:
        """A value that its column could not even hold matches nothing."""
        rows: defaultdict[int, list[Values]] = defaultdict(list)
        if lookups:
            list(send_in_halves(range(len(lookups)), partial(self._find, lookups, rows)))
        for number in range(len(lookups)):
            yield self._as_found(lookups[number].values, rows[number]) if rows[number] else None

    def write(self, writes: Sequence[Write], on_job: Callable[[str], None]) -> WriteResults:
        """Of two records for the same rows, the second is looked up again, so that no row is inserted twice."""
        first: dict[object, Write] = {}
        for write in writes:
            value = write.values[self._match]
            if first.setdefault(value.lower() if self._is_address(value) else str(value), write) is not write:
                yield write, WriteResult("conflict")
        written: set[bytes] = set()
        for part, was_taken in send_in_halves(list(first.values()), partial(self._send, written)):
            for write in part:
                if not was_taken:
                    yield write, WriteResult("refused", problem=BadValue("refused"))
                else:
                    yield write, WriteResult("stored" if write.token in written else "conflict")

    def _find(self, lookups: Sequence[Lookup], rows: dict[int, list[Values]], numbers: Sequence[int]) -> bool:
        names = sorted({name for number in numbers for name in lookups[number].values})
        values = ", ".join(f"pg_catalog.to_jsonb(t.{quoted(name)}::{self._columns[name].type})" for name in names)
        by_kind: defaultdict[bool, list[int]] = defaultdict(list)
        for number in numbers:
            by_kind[self._is_address(lookups[number].values[self._match])].append(number)
        found = []
        try:
            with self._database.snapshot():
                for is_address, some in by_kind.items():
                    records = [{self._match: lookups[number].values[self._match]} for number in some]
                    tables = f"{self._table} t, {self._records([self._match])}"
                    query = f"SELECT e.n, {values} FROM {tables} WHERE {self._matches(is_address)}"
                    found += [(some[place - 1], row) for place, *row in self._database.select(query, [_json(records)])]
        except ProviderError as error:
            if error.reason != "bad_value":
                raise
            return False
        for number, row in found:
            rows[number].append(dict(zip(names, row, strict=True)))
        return True

    def _as_found(self, wanted: Values, rows: list[Values]) -> Found:
        """Where the matching rows differ, it gives a value that is not the wanted one."""
        values = {self._match: wanted[self._match]}
        for name in wanted.keys() - {self._match}:
            held = [self._as_sent(name, row[name]) for row in rows]
            value = next((one for one in held if one != wanted[name]), held[0])
            if value is not None:
                values[name] = value
        return Found(None, values)

    def _as_sent(self, name: str, value: object) -> object:
        with suppress(BadValue):
            return None if is_blank(value) else converter(self._columns[name].spec, decimal=".")(value)
        return value

    def _send(self, written: set[bytes], writes: Sequence[Write]) -> bool:
        """All in one transaction. False if PostgreSQL refuses a value, and so has none of them."""
        alike: defaultdict[tuple[bool, bool, tuple[str, ...]], list[Write]] = defaultdict(list)
        for write in writes:
            alike[write.found is None, self._is_address(write.values[self._match]), tuple(write.values)].append(write)
        tokens: list[bytes] = []
        try:
            with self._database.transaction(writes=True):
                for (is_new, is_address, names), some in alike.items():
                    statement = (self._insert if is_new else self._update)(names, is_address)
                    places = self._database.select(statement, [_json([write.values for write in some])])
                    tokens += (some[place - 1].token for (place,) in places)
        except ProviderError as error:
            if error.reason != "bad_value":
                raise
            return False
        written.update(tokens)
        return True

    def _update(self, names: Sequence[str], is_address: bool) -> str:
        changes = ", ".join(f"{quoted(name)} = r.{quoted(name)}" for name in names if name != self._match)
        rows = f"FROM {self._records(names)} WHERE {self._matches(is_address)}"
        return f"UPDATE {self._table} t SET {changes} {rows} RETURNING e.n"

    def _insert(self, names: Sequence[str], is_address: bool) -> str:
        """It gives the places of the records that it added: not one whose row has come meanwhile."""
        columns = list(map(quoted, names))
        is_there = f"EXISTS (SELECT FROM {self._table} t WHERE {self._matches(is_address)})"
        return (
            f"WITH added AS (INSERT INTO {self._table} ({', '.join(columns)}) "
            f"SELECT {', '.join(f'r.{column}' for column in columns)} FROM {self._records(names)} WHERE NOT {is_there} "
            f"RETURNING {quoted(self._match)}) "
            f"SELECT e.n FROM added t, {self._records(names)} WHERE {self._matches(is_address)}"
        )

    def _records(self, names: Sequence[str]) -> str:
        """The batch as `r`, with each record's place in it as `e.n`."""
        columns = ", ".join(f"{quoted(name)} {self._columns[name].type}" for name in names)
        return (
            "pg_catalog.jsonb_array_elements($1::text::jsonb) WITH ORDINALITY AS e(record, n) "
            f"CROSS JOIN LATERAL pg_catalog.jsonb_to_record(e.record) AS r({columns})"
        )

    def _matches(self, is_address: bool) -> str:
        sides = [f"{alias}.{quoted(self._match)}" for alias in "tr"]
        return " = ".join(map(as_address, sides) if is_address else sides)

    def _is_address(self, value: object) -> bool:
        return self._columns[self._match].is_text and "@" in str(value)

    @cached_property
    def _columns(self) -> dict[str, _Column]:
        with self._database.snapshot():
            rows = self._database.select(_COLUMNS, [self._table]).fetchall()
        if not rows:
            raise invalid(f"destination.table: there is no table named {self._table[:130]}. Names keep their case.")
        return {
            name: _Column(
                "timestamptz" if base == "timestamp" else declared,  # So it is put into the connection's time zone.
                FieldSpec(_FIELD_TYPES.get(base) or _FIELD_TYPES.get(category, "text"), required=name == self._match),
                is_text=category == "S",
            )
            for name, declared, category, base in rows
        }


def _json(records: list[Values]) -> str:
    return encode(records).decode()
