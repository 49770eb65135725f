"""The tables and views that an agent may read."""

from contextlib import closing
from typing import Any

from syncward.connectors.context import Context
from syncward.connectors.postgres.database import Database
from syncward.connectors.postgres.settings import DatabaseSettings

_TABLES = """
SELECT c.oid::int8, n.nspname::text, c.relname::text, pg_catalog.pg_table_is_visible(c.oid)
FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition
  AND pg_catalog.has_schema_privilege(n.oid, 'USAGE') AND pg_catalog.has_any_column_privilege(c.oid, 'SELECT')
ORDER BY 2, 3
"""
_COLUMNS = """
SELECT attname::text, pg_catalog.format_type(atttypid, atttypmod) FROM pg_catalog.pg_attribute
WHERE attrelid = $1::int8::oid AND attnum > 0 AND NOT attisdropped
  AND pg_catalog.has_column_privilege(attrelid, attnum, 'SELECT')
ORDER BY attnum
"""


def describe_tables(context: Context, connection: DatabaseSettings, skip: int, limit: int) -> list[dict[str, Any]]:
    with closing(Database(context, connection)) as database, database.snapshot():
        offered = []
        for oid, schema, table, visible in database.select(_TABLES).fetchall():
            spellings = [f"{schema}.{table}"]
            if visible and "." not in table and schema != "information_schema":
                spellings.insert(0, table)
            if name := next(filter(connection.offers, spellings), None):
                offered.append((name, oid))
        return [
            {"table": name, "fields": dict(database.select(_COLUMNS, [oid]).fetchall())}
            | ({"writable": True} if name in connection.writable else {})
            for name, oid in offered[skip : skip + limit]
        ]
