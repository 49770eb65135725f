"""A connection. PostgreSQL's messages quote values and addresses, so none of them is passed on."""

import json
import os
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from decimal import Decimal
from pathlib import Path
from typing import Any, LiteralString

import psycopg
from psycopg import errors, sql
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.json import set_json_loads

from syncward.connectors.context import Context
from syncward.connectors.nesting import MAX_DEPTH, is_too_deep
from syncward.connectors.postgres.settings import DatabaseSettings
from syncward.core.errors import Fault, ProviderError, Refusal
from syncward.core.models import LOOPBACK_HOSTS

Rows = psycopg.RawCursor[tuple[Any, ...]]

TOO_DEEP = object()  # Read in place of JSON that is nested too deeply.

# By SQLSTATE, or by its class.
_ADVICE = {
    "25006": "A sync only reads, and this would write. Change the query or view.",
    "42501": "The role may not read this. Grant it SELECT.",
    "42P01": "A table does not exist. Check its name, with its schema and case.",
    "42703": "A column does not exist. Check the query.",
    "42883": "A function or operator does not exist. Check the query, and that the key's type can be sorted.",
    "42601": "The query is not valid SQL. Write one SELECT.",
    "57014": "The statement took too long. Add an index on the key, and one on (cursor, key).",
    "22": "A value does not fit its type. Check the casts in the query or view.",
}
_WRITE_ADVICE = {
    "25006": "The server takes no writes. Connect to the primary.",
    "42501": "The role or a row's policy forbids it. Grant the role SELECT and UPDATE, and INSERT if needed.",
    "428C9": "A mapped column is generated. Take it out of the sync.",
}
# A value that does not fit, a constraint, a view's check option, or a trigger that raises.
_ABOUT_VALUES = ("22", "23", "44", "P0")
# What libpq says, and what we say instead.
_CONNECTION_ADVICE = {
    "certificate": "Its certificate could not be verified. Check the host's name, or set `ca_certificate`.",
    "does not support SSL": "It offers no TLS. Turn TLS on, or add `sslmode=disable` to the DSN.",
    "password": "It refused the role or the password. Check the DSN.",
    "does not exist": "The role or the database does not exist. Check the DSN.",
    "pg_hba.conf": "It does not admit this machine. Check its pg_hba.conf.",
}

# A standby has its primary's system identifier and oids, so a fail-over changes none of these.
_IDENTITY = """
SELECT (SELECT system_identifier FROM pg_catalog.pg_control_system()),
       (SELECT oid::int8 FROM pg_catalog.pg_database WHERE datname = pg_catalog.current_database()),
       coalesce((SELECT n.nspname FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
                 WHERE c.oid = pg_catalog.to_regclass($1)), pg_catalog.current_schema())::text
"""
# Any role may call that function, unless a provider has taken it away.
_IDENTITY_HIDDEN = (errors.InsufficientPrivilege, errors.UndefinedFunction, errors.FeatureNotSupported)


class Database:
    def __init__(self, context: Context, connection: DatabaseSettings) -> None:
        self._context = context
        self._settings = connection
        self._connection: psycopg.Connection[tuple[Any, ...]] | None = None
        self._in_use = threading.RLock()  # A long read asks for its next rows from another thread.

    def snapshot(self) -> AbstractContextManager[None]:
        """A short one that only reads. Its rows can be fetched after it ends, so none is open while a batch is sent."""
        return self.transaction(writes=False)

    @contextmanager
    def transaction(self, *, writes: bool) -> Iterator[None]:
        try:
            with self._in_use:
                connection = self._begin("READ COMMITTED READ WRITE" if writes else "REPEATABLE READ READ ONLY")
                try:
                    yield
                    if writes:
                        connection.commit()
                finally:
                    with suppress(psycopg.OperationalError):
                        connection.rollback()
        except psycopg.Error as error:
            raise self._translated(error, writes) from None

    def select(self, query: str, parameters: Sequence[object] = ()) -> Rows:
        """Inside a transaction. Binary results need the extended protocol, which takes only one statement."""
        assert self._connection
        return psycopg.RawCursor(self._connection).execute(query.encode(), parameters, binary=True)

    def is_under_row_security(self, source: str) -> bool:
        """Whether a policy limits any table behind it. With policies off, PostgreSQL refuses rather than filter."""
        with self.snapshot():
            self.select("SET LOCAL row_security = off")
            try:
                self.select(f"SELECT FROM {source} LIMIT 0")
            except errors.InsufficientPrivilege:
                return True
            return False

    def now(self) -> float:
        with self.snapshot():
            return float(self.select("SELECT extract(epoch FROM now())::float8").fetchall()[0][0])

    def identity(self, table: str | None) -> str:
        """The cluster, the database in it, and the schema that the quoted table's name leads to, or else the first."""
        with self.snapshot():
            assert self._connection
            try:
                return repr(self.select(_IDENTITY, [table]).fetchall()[0])
            except _IDENTITY_HIDDEN:
                reached = self._connection.info
                return repr((reached.host, reached.port, reached.dbname))

    def close(self) -> None:
        with self._in_use:
            if self._connection:
                self._connection.close()
                self._connection = None

    def _begin(self, mode: LiteralString) -> psycopg.Connection[tuple[Any, ...]]:
        timeout = self._context.budget.check()
        # Settings are local to the transaction, so a pooler may hand the session to someone else afterwards.
        begin = sql.SQL(
            "BEGIN ISOLATION LEVEL {}; "
            "SET LOCAL statement_timeout = {}; SET LOCAL TimeZone = {}; SET LOCAL DateStyle = ISO"
        ).format(sql.SQL(mode), int(timeout * 900), self._settings.time_zone)
        if self._connection:
            try:
                self._connection.execute(begin)
                return self._connection
            except psycopg.Error:  # It may have been dropped while a slow batch was being sent.
                self.close()
        self._connection = self._connect(timeout)
        self._connection.execute(begin)
        return self._connection

    def _connect(self, timeout: float) -> psycopg.Connection[tuple[Any, ...]]:
        reference = self._settings.dsn
        try:
            with self._authority_file() as authority:
                options = connection_options(self._context.secret(reference), authority)
                options["connect_timeout"] = max(2, int(timeout / 2))
                connection = psycopg.connect(autocommit=True, prepare_threshold=None, **options)
        except (psycopg.ProgrammingError, UnicodeError):
            message = f"{reference} is not a DSN such as postgresql://role:password@host/database. Correct it."
            raise Refusal("invalid_config", message) from None
        except psycopg.Error as error:
            advice = next((advice for said, advice in _CONNECTION_ADVICE.items() if said in str(error)), None)
            message = f"PostgreSQL at {reference} cannot be used. {advice or 'Check that it is up, and the DSN.'}"
            raise ProviderError(Fault.CONNECTION, message, reason="refused" if advice else "unreachable") from None
        set_json_loads(_exact_json, connection)
        return connection

    @contextmanager
    def _authority_file(self) -> Iterator[str | None]:
        """libpq takes an authority only as a file, which it reads while it connects."""
        reference = self._settings.ca_certificate
        if not reference:
            yield None
            return
        pem = self._context.secret(reference).replace("\\n", "\n")  # As a one-line variable holds it.
        if "-----BEGIN CERTIFICATE-----" not in pem:
            message = f"{reference} is not a certificate. Store the PEM text itself, and not the name of its file."
            raise Refusal("invalid_config", message)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "authority.pem")
            path.write_text(pem, encoding="utf-8")
            yield str(path)

    def _translated(self, error: psycopg.Error, writes: bool) -> ProviderError:
        state = error.sqlstate or ""
        if state == "57014":
            self._context.budget.check()  # If it was our own time that ran out, the work is only unfinished.
        if writes and state[:2] in _ABOUT_VALUES:
            return ProviderError(Fault.RECORD, "PostgreSQL refused a value.", reason="bad_value")
        advice = _WRITE_ADVICE.get(state) if writes else _ADVICE.get(state) or _ADVICE.get(state[:2])
        if not advice and isinstance(error, psycopg.OperationalError):
            message = f"PostgreSQL broke off ({type(error).__name__}). Try again later."
            return ProviderError(Fault.CONNECTION, message, reason="no_answer")
        work = "write" if writes else "read"
        message = f"PostgreSQL refused the {work} ({type(error).__name__}). {advice or 'Its log says why.'}"
        return ProviderError(Fault.CONNECTION, message, reason="bad_value" if state[:2] == "22" else "refused")


def connection_options(dsn: str, authority_file: str | None = None) -> dict[str, Any]:
    """libpq's default takes any certificate, or none. Ours verifies a remote host unless the DSN says otherwise."""
    options: dict[str, Any] = {"application_name": "syncward", "keepalives_idle": 10, "tcp_user_timeout": 30_000}
    options |= conninfo_to_dict(dsn) | {"client_encoding": "utf8"}
    if authority_file:
        options["sslrootcert"] = authority_file

    def stated(name: str) -> str:
        return str(options.get(name) or os.environ.get(f"PG{name.upper()}", ""))

    hosts = f"{stated('host')},{stated('hostaddr')}".split(",")
    remote = stated("service") or any(host and host not in LOOPBACK_HOSTS and host[0] not in "/@" for host in hosts)
    if (remote or authority_file) and not stated("sslmode"):
        options["sslmode"] = "verify-full"
        if not stated("sslrootcert") and not os.path.exists(os.path.expanduser("~/.postgresql/root.crt")):
            import certifi  # The libpq in psycopg's wheel does not know where this system keeps its authorities.

            options["sslrootcert"] = certifi.where()
    return options


def _exact_json(text: str | bytes) -> Any:
    try:
        value = json.loads(text, parse_float=Decimal, parse_int=_exact_whole_number)
    except RecursionError:
        return TOO_DEEP
    return TOO_DEEP if len(text) > 2 * MAX_DEPTH and is_too_deep(value) else value


def _exact_whole_number(digits: str) -> int | Decimal:
    return int(digits) if len(digits) < 19 else Decimal(digits)
