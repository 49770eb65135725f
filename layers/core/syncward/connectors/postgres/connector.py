"""A PostgreSQL database, as a source."""

from collections.abc import Iterator, Sequence
from typing import Any

from syncward.connectors.connector import CheckResult
from syncward.connectors.context import Context
from syncward.connectors.postgres.settings import DatabaseSettings, TableSettings
from syncward.connectors.selftest import SelfTest
from syncward.connectors.sources import Source
from syncward.core.definition import SyncDefinition
from syncward.core.errors import Refusal, invalid

TABLES_COUNTED = 20


class PostgresConnector(DatabaseSettings):
    title = "PostgreSQL"
    source_settings = TableSettings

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
