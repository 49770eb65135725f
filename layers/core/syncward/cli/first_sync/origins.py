"""Where a first sync can read from: an export, a PostgreSQL table or a Shopify shop."""

import os
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from syncward.cli.first_sync import names
from syncward.cli.first_sync.samples import Sample, take_sample
from syncward.config import Config
from syncward.connectors.connector import Connector
from syncward.connectors.context import Context
from syncward.core.clock import Budget
from syncward.core.errors import Refusal, unknown
from syncward.core.models import parse
from syncward.wiring.local import LocalInstallation

SECONDS_TO_LOOK = 60

# The columns of a Shopify export, for when there is nothing to look at.
_USUAL = (
    "Customer ID",
    "First Name",
    "Last Name",
    "Email",
    "Accepts Email Marketing",
    "Phone",
    "Accepts SMS Marketing",
)
_OF_A_SHOP = ("id", "email", "firstName", "lastName", "emailMarketingState", "phone", "smsMarketingState")


@dataclass(frozen=True)
class Origin:
    connection: dict[str, Any]
    source: dict[str, Any]
    sample: Sample


def from_nothing() -> Origin:
    source = {"connection": "exports", "path": "customers.csv"}
    return Origin({"type": "files", "url": "exports"}, source, Sample({column: [] for column in _USUAL}))


def from_export(export: Path, encoding: str | None, sheet: str | None, config: Path, state: Path) -> Origin:
    files, context = connect({"type": "files", "url": str(export.resolve().parent)}, state)
    assert files.source_settings
    stated = {"connection": "exports", "path": export.name, "encoding": encoding, "sheet": sheet}
    source = {name: value for name, value in stated.items() if value}
    real = source | {"path": export.resolve().name}
    try:
        with closing(files.open_source(context, parse(files.source_settings, real), [])) as opened:
            columns = opened.field_names(real["path"])
        sample = take_sample(files, context, real, columns)
    except Refusal as refusal:
        message = refusal.message.replace("`source.encoding`", "--encoding").replace("`source.sheet`", "--sheet")
        raise Refusal(refusal.code, message.replace("It is empty", f"{export} is empty")) from None
    folder = os.path.relpath(export.absolute().parent, config.absolute().parent)
    return Origin({"type": "files", "url": folder}, source, sample)


def from_table(table: str, state: Path) -> Origin:
    connection = {"type": "postgres", "dsn": "env:DATABASE_URL"}
    database, context = connect(connection, state)
    tables = {found["table"]: found["fields"] for found in database.describe(context, 0, 10_000)}
    types = tables.get(table) or tables.get(table.removeprefix("public."))
    if not types:
        raise unknown("table", table, tables)
    source: dict[str, Any] = {"connection": "db", "table": table}
    times = [column for column, kind in types.items() if kind.startswith("timestamp")]
    found = {"cursor": names.column_meaning(names.CURSOR, times), "deleted": names.column_meaning(names.DELETED, types)}
    source |= {setting: column for setting, column in found.items() if column}
    return Origin(connection | {"tables": [table]}, source, take_sample(database, context, source, list(types)))


def from_shop(url: str, state: Path) -> Origin:
    connection = {"type": "shopify", "url": url if "://" in url else f"https://{url}"}
    if os.environ.get("SHOPIFY_CLIENT_ID"):
        connection |= {"client_id": os.environ["SHOPIFY_CLIENT_ID"], "client_secret": "env:SHOPIFY_CLIENT_SECRET"}
    else:
        connection["access_token"] = "env:SHOPIFY_ACCESS_TOKEN"
    shop, context = connect(connection, state)
    offered = next(found["fields"] for found in shop.describe(context, 0, 10) if found["object"] == "customers")
    # Every shop has the same fields, and the connector knows their consent.
    values: dict[str, list[str]] = {name: [] for name in (*_OF_A_SHOP, *offered)}
    return Origin(connection, {"connection": "shop", "object": "customers", "sms": True}, Sample(values))


def connect(settings: dict[str, Any], state: Path) -> tuple[Connector, Context]:
    """A connection that no configuration has yet."""
    name = settings["type"]
    connection = parse(Config, {"connections": {name: settings}}).connections[name]
    services = LocalInstallation(None, state).services()
    runtime = services.runtime(Budget(services.clock, SECONDS_TO_LOOK), read_only=True)
    return connection, replace(runtime.context_for(name, connection), folder=Path.cwd())
