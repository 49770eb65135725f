"""The settings of a PostgreSQL connection, and of a sync that reads from one or writes to it."""

from typing import Literal

from pydantic import Field

from syncward.connectors.connector import Connector, DestinationSettings, SourceSettings
from syncward.core.definition import Zone
from syncward.core.models import SecretReference


class TableSettings(SourceSettings):
    table: str | None = Field(None, description="A table or view")
    query: str | None = Field(None, description="A SELECT; the operator's syncs only")
    cursor: str | None = Field(None, description="The timestamp column that moves with each change")
    deleted: str | None = Field(None, description="A column that is set or true on deleted rows")
    lookback_seconds: int | None = Field(None, ge=0, description="How far each pass reads back; 600 if unset")


class WrittenTable(DestinationSettings):
    table: str = Field(description="One of the connection's `writable`")
    match: str = Field(description="The mapped column by which a record finds its rows")
    insert: bool = Field(False, description="Add a row for a record that matches none")


class DatabaseSettings(Connector):
    type: Literal["postgres"]
    dsn: SecretReference
    ca_certificate: SecretReference | None = Field(None, description="The authority that signs the server's, as PEM")
    time_zone: Zone = Field("UTC", description="The zone of columns that are `timestamp without time zone`")
    tables: list[str] | None = Field(None, description="If set, the only tables that an agent's sync may read")
    writable: list[str] = Field([], description="The only tables that a sync may write to")

    def offers(self, table: str) -> bool:
        """Whether an agent may read it. The catalogs hold roles, settings and other sessions' queries."""
        in_catalog = any(part.startswith("pg_") or part == "information_schema" for part in table.split("."))
        return not in_catalog and (self.tables is None or table in self.tables)
