"""A table, view or query, as the pieces of SQL that read it. It is always called `s`."""

from collections.abc import Sequence
from dataclasses import dataclass

from syncward.connectors.postgres.database import Database
from syncward.connectors.postgres.settings import TableSettings
from syncward.core.errors import invalid, suggest

_WHOLE_NUMBERS = ("int2", "int4", "int8")
_READ_AS_THEY_ARE = (*_WHOLE_NUMBERS, "numeric", "float8", "bool", "text", "varchar", "json", "jsonb")
_SAYS_NO = "^(0*[.]?0*|f|false|n|no|non|nein|off|null|0000-00-00.*)$"
_SHORT = (*_WHOLE_NUMBERS, "numeric", "float4", "float8", "bool", "date", "timestamp", "timestamptz", "uuid")

# Each column, and whether an index keeps it unique. An index does not reach into tables that inherit from this one.
_COLUMNS = """
SELECT a.attname::text, a.attnotnull AND c.relkind IN ('r', 'p'),
       (c.relkind = 'p' OR NOT c.relhassubclass) AND EXISTS (
         SELECT FROM pg_catalog.pg_index i
         WHERE i.indrelid = c.oid AND i.indisunique AND i.indisvalid AND i.indpred IS NULL
           AND i.indnkeyatts = 1 AND i.indkey[0] = a.attnum)
FROM pg_catalog.pg_class c JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid
WHERE c.oid = pg_catalog.to_regclass($1) AND c.relkind IN ('r', 'p', 'v', 'm', 'f')
  AND a.attnum > 0 AND NOT a.attisdropped
"""
_TYPES = "SELECT oid::int8, typname::text, typcategory = 'A' FROM pg_catalog.pg_type WHERE oid::int8 = ANY($1::int8[])"


@dataclass(frozen=True)
class Relation:
    source: str
    values: list[str]
    long_columns: list[int]  # Those of the values that can be of any length.
    json_columns: list[int]
    key: str
    key_value: str
    key_is_unique: bool
    key_is_never_null: bool
    cursor: str | None
    cursor_has_zone: bool
    is_deleted: str | None


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def quoted_table(table: str) -> str:
    return ".".join(map(quoted, table.split(".", 1)))


def as_address(value: str) -> str:
    """SQL for the value without case or padding."""
    return f"""lower(btrim({value}::text, E' \\t\\r\\n') COLLATE "default")"""


def source_of(settings: TableSettings) -> str:
    if settings.table:
        return f"{quoted_table(settings.table)} AS s"
    return f"({(settings.query or '').strip().rstrip(';')}\n) AS s"


def inspect(database: Database, settings: TableSettings, fields: Sequence[str]) -> Relation:
    wanted = list(dict.fromkeys([*fields, *filter(None, (settings.cursor, settings.deleted))]))
    source = source_of(settings)
    with database.snapshot():
        if settings.table:
            columns = {row[0]: row[1:] for row in database.select(_COLUMNS, [quoted_table(settings.table)])}
            if not columns:
                raise invalid(
                    f"source.table: there is no table or view named {settings.table[:130]!r}. "
                    "Names keep their case; connections_describe lists them."
                )
        else:
            described = database.select(f"SELECT * FROM {source} LIMIT 0").description or ()
            columns = {column.name: (False, False) for column in described}
        # Checked here, because PostgreSQL reads `s.name` as a call of the function `name` if no column has it.
        for name in [name for name in wanted if name not in columns]:
            hint = suggest(name, columns) or f" It has: {', '.join(list(columns)[:40])}."
            raise invalid(f"The source has no column named {name[:64]!r}.{hint}")
        column = {name: f"s.{quoted(name)}" for name in wanted}
        described = database.select(f"SELECT {', '.join(column.values())} FROM {source} LIMIT 0").description or ()
        oids = [found.type_code for found in described]
        names = {oid: "array" if is_array else name for oid, name, is_array in database.select(_TYPES, [oids])}
    types = {name: names[oid] for name, oid in zip(wanted, oids, strict=True)}
    if settings.cursor and types[settings.cursor] not in ("timestamp", "timestamptz"):
        raise invalid("source.cursor: must be a timestamp column. Without `cursor`, each run compares every row.")
    key = fields[0]
    # A key must survive the trip into a position and back, which its text does.
    key_value = column[key] if types[key] in (*_WHOLE_NUMBERS, "numeric") else f"{column[key]}::text"
    return Relation(
        source=source,
        values=[key_value, *(_value(column[name], types[name]) for name in fields[1:])],
        long_columns=[at for at, name in enumerate(fields) if types[name] not in _SHORT],
        json_columns=[at for at, name in enumerate(fields) if at and types[name] in ("json", "jsonb", "array")],
        key=column[key],
        key_value=key_value,
        key_is_never_null=columns[key][0],
        key_is_unique=columns[key][1],
        cursor=column[settings.cursor] if settings.cursor else None,
        cursor_has_zone=types.get(settings.cursor or "") == "timestamptz",
        is_deleted=_is_set(column[settings.deleted], types[settings.deleted]) if settings.deleted else None,
    )


def _value(column: str, kind: str) -> str:
    if kind in _READ_AS_THEY_ARE:
        return column
    if kind in ("date", "timestamp", "timestamptz"):
        # Python has no infinite dates, and one of them would fail the whole page.
        value = f"{column}::timestamptz" if kind == "timestamp" else column
        return f"CASE WHEN {column} BETWEEN '0001-01-03' AND '9999-12-29' THEN {value} END"
    if kind == "float4":
        return f"{column}::text::float8"  # Or 0.1 would arrive as 0.10000000149.
    return f"pg_catalog.to_jsonb({column})" if kind == "array" else f"{column}::text"


def _is_set(column: str, kind: str) -> str:
    """Any value but those that say no: a date, a user's name, or a flag of whatever type."""
    if kind == "bool":
        return f"{column} IS TRUE"
    if kind in _WHOLE_NUMBERS:
        return f"({column} <> 0) IS TRUE"
    return f"(btrim({column}::text) !~* '{_SAYS_NO}') IS TRUE"
