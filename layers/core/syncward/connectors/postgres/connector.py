"""A PostgreSQL database, as a source and a destination."""

from collections.abc import Iterator, Sequence
from typing import Any

from syncward.connectors.connector import CheckResult
from syncward.connectors.context import Context
from syncward.connectors.destinations import Destination
from syncward.connectors.postgres.settings import DatabaseSettings, TableSettings, WrittenTable
from syncward.connectors.selftest import SelfTest
from syncward.connectors.sources import Source
from syncward.core.definition import SyncDefinition
from syncward.core.errors import Refusal, invalid

TABLES_COUNTED = 20


class PostgresConnector(DatabaseSettings):
    title = "PostgreSQL"
    source_settings = TableSettings
    destination_settings = WrittenTable

    def open_source(self, context: Context, settings: TableSettings, fields: Sequence[str]) -> Source:
        from syncward.connectors.postgres.source import PostgresSource

        return PostgresSource(context, self, settings, fields)

    def complete_source(self, settings: TableSettings, definition: SyncDefinition) -> SyncDefinition:
        table = settings.table
        if bool(table) == bool(settings.query):
            raise invalid('source.table: name a table or view, such as "customers", or give a `query`, but not both.')
        if table and not (table.isprintable() and all(table.split(".", 1))):
            raise invalid('source.table: is not a name such as "customers" or "shop.customers". Correct it.')
        if settings.lookback_seconds is not None and not settings.cursor:
            raise invalid("source.lookback_seconds: needs `cursor`. Without one, each run compares every row.")
        return definition

    def open_destination(self, context: Context, settings: WrittenTable, fields: Sequence[str]) -> Destination:
        from syncward.connectors.postgres.destination import PostgresDestination

        return PostgresDestination(context, self, settings)

    def check_destination(self, settings: WrittenTable, definition: SyncDefinition) -> None:
        if settings.table not in self.writable:
            message = "destination.table: it is not in the connection's `writable`, which only the operator can extend."
            raise Refusal("forbidden", message)
        if settings.match not in definition.fields:
            raise invalid(f"destination.match: {settings.match[:64]!r} must be mapped in `fields`. Add it there.")
        if len(definition.fields) == 1 and not settings.insert:
            raise invalid("fields: only the column to match by is mapped, so nothing would be written. Map another.")

    def is_writable(self) -> bool:
        return bool(self.writable)

    def check_agent_source(self, settings: TableSettings) -> None:
        if settings.query is not None:
            raise Refusal("forbidden", "source.query: only the operator may write SQL. Name a `table` instead.")
        if not self.offers(settings.table or ""):
            message = "source.table: an agent may not read it. connections_describe lists those it may."
            raise Refusal("forbidden", message)

    def self_test(self, sources: Sequence[TableSettings]) -> SelfTest:
        from syncward.connectors.postgres.selftest import PostgresSelfTest

        return PostgresSelfTest(self, sources)

    def describe(self, context: Context, skip: int, limit: int) -> Iterator[dict[str, Any]]:
        from syncward.connectors.postgres.describe import describe_tables

        return iter(describe_tables(context, self, skip, limit))

    def check(self, context: Context) -> Iterator[CheckResult]:
        count = len(list(self.describe(context, 0, TABLES_COUNTED + 1)))
        shown = f"over {TABLES_COUNTED}" if count > TABLES_COUNTED else count
        yield "ok", f"It can be read. Its tables: {shown}."
