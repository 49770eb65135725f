"""The first records of a file or a table, by column. A column that may hold a password is never read."""

from contextlib import closing
from dataclasses import dataclass
from typing import Any

from syncward.cli.first_sync import names
from syncward.connectors.connector import Connector
from syncward.connectors.context import Context
from syncward.core.errors import BadValue, invalid
from syncward.core.models import parse
from syncward.core.values import is_blank, to_email, to_text

MAX_ROWS = 20_000


@dataclass(frozen=True)
class Sample:
    values: dict[str, list[str]]  # By column, without the blanks.
    rows: int = 0

    @property
    def columns(self) -> list[str]:
        return list(self.values)

    def named(self, *meanings: str) -> str | None:
        return names.column_meaning(meanings, self.values)

    def address_columns(self) -> list[str]:
        """Going by their values, since the name may be in any language. One with a known name comes first."""
        shares = {column: _share_of_addresses(values) for column, values in self.values.items()}
        found = [column for column, share in shares.items() if share >= 0.5]
        found.sort(key=lambda column: -len(self.values[column]))
        named = names.column_meaning(names.ADDRESS, found or self.values)
        return [named] if named else found


def take_sample(connection: Connector, context: Context, source: dict[str, Any], columns: list[str]) -> Sample:
    assert connection.source_settings
    if not columns:
        raise invalid("It is empty. Export it again.")
    readable = [column for column in columns if columns.count(column) == 1 and not names.is_secret(column)]
    # A source sorts by its first field, and passes over rows that lack it.
    first = names.column_meaning((*names.KEY, *names.ADDRESS), readable)
    fields = sorted(readable, key=lambda column: column != first)
    with closing(connection.open_source(context, parse(connection.source_settings, source), fields)) as opened:
        rows = opened.first_rows(opened.scopes()[0], MAX_ROWS)
    values = {name: [to_text(row[at]) for row in rows if not is_blank(row[at])] for at, name in enumerate(fields)}
    return Sample({column: values[column] for column in readable}, len(rows))


def _share_of_addresses(values: list[str]) -> float:
    return sum(map(_is_address, values[:200])) / len(values[:200]) if values else 0


def _is_address(value: str) -> bool:
    try:
        return bool(to_email(value))
    except BadValue:
        return False
