"""Trying what Syncward assumes about a database and the tables that it syncs. It only reads, and names no table."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from syncward.connectors.context import Context
from syncward.connectors.postgres.database import Database
from syncward.connectors.postgres.relation import Relation, inspect, source_of
from syncward.connectors.postgres.settings import DatabaseSettings, TableSettings
from syncward.connectors.selftest import Finding, Probes, SelfTest, Untried
from syncward.connectors.sources import DEFAULT_LOOKBACK_SECONDS
from syncward.core.clock import CLOCK_SKEW_SECONDS

_MAY_READ_IDENTITY = """
SELECT coalesce(pg_catalog.has_function_privilege(
  pg_catalog.to_regprocedure('pg_catalog.pg_control_system()')::oid, 'EXECUTE'), false)
"""
_SEES_OTHER_SESSIONS = (
    "SELECT pg_catalog.pg_has_role('pg_read_all_stats', 'USAGE') AND NOT pg_catalog.pg_is_in_recovery()"
)
_OLDEST_WRITER_SECONDS = """
SELECT coalesce(extract(epoch FROM pg_catalog.clock_timestamp() - min(xact_start)), 0)::float8
FROM pg_catalog.pg_stat_activity WHERE backend_xid IS NOT NULL AND datname = pg_catalog.current_database()
"""
# Half a year apart, so that zones which differ only in their summer time are told apart.
_IS_IN_SERVERS_ZONE = """
SELECT bool_and(moment::timestamp = moment AT TIME ZONE reset_val)
FROM pg_catalog.pg_settings, (VALUES (now()), (now() + interval '6 months')) AS moments (moment) WHERE name = 'TimeZone'
"""


@dataclass(frozen=True)
class Server:
    context: Context
    database: Database
    sources: Sequence[TableSettings]

    def value(self, query: str) -> Any:
        with self.database.snapshot():
            return self.database.select(query).fetchall()[0][0]

    def with_cursor(self) -> list[TableSettings]:
        if sources := [source for source in self.sources if source.cursor]:
            return sources
        raise Untried("No sync reads this database with a `cursor`.")

    def relations(self) -> list[Relation]:
        return [inspect(self.database, source, [source.cursor or ""]) for source in self.with_cursor()]


probes = Probes[Server]()


@probes.copes_without(
    "The role can tell which database this is",
    "A new host name or a fail-over is known for the same database.",
    "It may not call pg_control_system. A new host name then counts as a new source, and people are matched again.",
)
def states_identity(server: Server) -> bool:
    return bool(server.value(_MAY_READ_IDENTITY))


@probes.copes_without(
    "The database's clock agrees with this machine's",
    '`start = "now"` means the same to both.',
    'They are over five minutes apart. Runs go by the database\'s, but `start = "now"` is off by as much.',
)
def clocks_agree(server: Server) -> bool:
    return abs(server.database.now() - server.context.now()) <= CLOCK_SKEW_SECONDS


@probes.rests_on(
    "No writing transaction is open for longer than the look-back",
    "None is now. A late commit is found by the next run.",
    "One is now. What it changes can wait for the next full scan. Raise `lookback_seconds`.",
)
def commits_in_time(server: Server) -> bool:
    stated = [source.lookback_seconds for source in server.with_cursor()]
    lookback_seconds = min(DEFAULT_LOOKBACK_SECONDS if seconds is None else seconds for seconds in stated)
    if not server.value(_SEES_OTHER_SESSIONS):
        raise Untried("Other sessions cannot be seen without pg_read_all_stats, or from a standby.")
    return bool(server.value(_OLDEST_WRITER_SECONDS) <= lookback_seconds)


@probes.rests_on(
    "A cursor with no zone is in the connection's `time_zone`",
    "The cursors have a zone, or the server's own is that one.",
    "The server's own zone is another. If it fills the column, changes can wait for the next full scan: "
    "set `time_zone` to it. If your application writes the times in `time_zone`, all is well.",
)
def zones_agree(server: Server) -> bool:
    if all(relation.cursor_has_zone for relation in server.relations()):
        return True
    return bool(server.value(_IS_IN_SERVERS_ZONE))


@probes.copes_without(
    "Every row has a time of change, in the past",
    "A run reads only what changed.",
    "Some have none, or one in the future. Every run reads those again, and still sends only what changed.",
)
def rows_are_dated(server: Server) -> bool:
    for relation in server.relations():
        undated = f"{relation.cursor} IS NULL OR {relation.cursor} = '-infinity'"
        future = f"{relation.cursor} > (SELECT clock_timestamp())"
        if server.value(f"SELECT EXISTS (SELECT FROM {relation.source} WHERE {undated} OR {future})"):
            return False
    return True


@probes.copes_without(
    "No row-level security applies to the role",
    "A sync sees every row.",
    "Policies apply. A run stops if they hide every row, but takes a single hidden row as gone from the source.",
)
def sees_every_row(server: Server) -> bool:
    if not server.sources:
        raise Untried("No sync reads this database.")
    for source in server.sources:
        server.value(f"SELECT EXISTS (SELECT FROM {source_of(source)} LIMIT 0)")  # A missing grant is no policy.
    return not any(server.database.is_under_row_security(source_of(source)) for source in server.sources)


class PostgresSelfTest(SelfTest):
    def __init__(self, connection: DatabaseSettings, sources: Sequence[TableSettings]) -> None:
        self._connection = connection
        self._sources = sources

    def plan(self) -> list[str]:
        return [
            "Read the server's clock, settings and open transactions, and the cursor columns of the syncs' tables.",
            "Write nothing, and show no row and no name.",
        ]

    def run(self, context: Context) -> Iterator[Finding]:
        with closing(Database(context, self._connection)) as database:
            server = Server(context, database, self._sources)
            for probe in probes:
                yield probe.finding(server)
