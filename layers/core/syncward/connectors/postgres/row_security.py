"""Row-level security filters without an error, so a role that no policy admits sees an empty table."""

from syncward.connectors.postgres.database import Database
from syncward.core.errors import Fault, ProviderError

# The locks of this transaction name the tables behind a view or a query. A table is left out if it has never held a
# row, or if a policy shows this role all of it.
_GUARDED_TABLES = """
WITH policy AS (
  SELECT polrelid, polpermissive, pg_catalog.pg_get_expr(polqual, polrelid) AS condition FROM pg_catalog.pg_policy
  WHERE polcmd IN ('r', '*') AND EXISTS (
    SELECT FROM unnest(polroles) r WHERE CASE WHEN r = 0 THEN true ELSE pg_catalog.pg_has_role(r, 'USAGE') END))
SELECT c.oid::regclass::text,
       pg_catalog.row_security_active(c.oid) AND pg_catalog.has_schema_privilege(c.relnamespace, 'USAGE')
         AND pg_catalog.has_any_column_privilege(c.oid, 'SELECT')
FROM pg_catalog.pg_class c
WHERE c.oid IN (SELECT relation FROM pg_catalog.pg_locks WHERE pid = pg_catalog.pg_backend_pid())
  AND c.relrowsecurity AND (c.relkind = 'p' OR pg_catalog.pg_relation_size(c.oid) > 0)
  AND NOT (EXISTS (SELECT FROM policy WHERE polrelid = c.oid AND polpermissive AND condition = 'true')
           AND NOT EXISTS (SELECT FROM policy WHERE polrelid = c.oid AND NOT polpermissive))
ORDER BY 1
"""


def require_rows_not_hidden(database: Database, source: str) -> None:
    """For a reading that found nothing. A table of which the role can see any row is taken to be shown as meant."""
    if not database.is_under_row_security(source):
        return
    with database.snapshot():
        if _has_rows(database, source):
            return
        for table, can_be_tried in database.select(_GUARDED_TABLES).fetchall():
            if not (can_be_tried and _has_rows(database, table)):
                message = (
                    f"Row-level security hides every row of {table} from this role. Let it read them: "
                    f"CREATE POLICY syncward ON {table} FOR SELECT TO your_role USING (true)."
                )
                raise ProviderError(Fault.CONNECTION, message, reason="refused")


def _has_rows(database: Database, source: str) -> bool:
    return bool(database.select(f"SELECT 1 FROM {source} LIMIT 1").rowcount)
