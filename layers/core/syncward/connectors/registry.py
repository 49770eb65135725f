"""Which connector serves which connection. Each is imported only when a sync uses it."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from syncward.connectors.contract import ADDRESS_FIELD, Context, Destination, Source
from syncward.core.config import (
    BrevoConnection,
    Config,
    Connection,
    FilesConnection,
    HttpConnection,
    PostgresConnection,
    ShopifyConnection,
)
from syncward.core.definition import FieldRule, SourceSettings, SyncDefinition
from syncward.core.errors import Refusal, invalid, suggest

OBJECTS_DESCRIBED = 20

# The settings that each kind of source takes, beside `connection`.
_SOURCE_SETTINGS = {
    "files": {"path", "encoding"},
    "postgres": {"table", "query", "cursor", "deleted", "lookback_seconds"},
    "shopify": {"object", "ready_made", "lookback_seconds"},
}


def open_source(context: Context, config: Config, definition: SyncDefinition, fields: Sequence[str]) -> Source:
    settings = definition.source
    connection = config.connections[settings.connection]
    if isinstance(connection, PostgresConnection):
        from syncward.connectors.postgres.source import PostgresSource

        return PostgresSource(context, connection, settings, fields)
    if isinstance(connection, ShopifyConnection):
        from syncward.connectors.shopify.source import ShopifySource

        return ShopifySource(context, connection, settings, fields)
    assert isinstance(connection, FilesConnection)
    from syncward.connectors.files.source import FileSource

    return FileSource(context, connection, settings, fields)


def open_destination(context: Context, config: Config, definition: SyncDefinition) -> Destination:
    name = definition.destination.connection
    connection = config.connections[name]
    if isinstance(connection, HttpConnection):
        from syncward.connectors.http.destination import HttpDestination

        return HttpDestination(context, connection)
    assert isinstance(connection, BrevoConnection)
    from syncward.connectors.brevo.client import Brevo

    brevo = Brevo(context, name, connection, repeat_writes=True)
    if definition.destination.object == "products":
        from syncward.connectors.brevo.products import Products

        return Products(brevo)
    if definition.destination.object == "orders":
        from syncward.connectors.brevo.orders import Orders

        return Orders(brevo)
    from syncward.connectors.brevo.contacts import Contacts

    return Contacts(brevo, definition)


def complete(config: Config, definition: SyncDefinition) -> SyncDefinition:
    """Check a definition against its connections, without reaching them, and fill in what is ready-made."""
    source = _connection(config, "source", definition.source.connection)
    _check_source(source, definition)
    if source.type == "shopify":
        from syncward.connectors.shopify.mappings import with_ready_made

        definition = with_ready_made(definition)
    _check_destination(_connection(config, "destination", definition.destination.connection), definition)
    if not definition.key:
        raise invalid('key: is required. Name the source field that identifies a record, such as "Customer ID".')
    if not definition.fields:
        raise invalid('fields: is required. Map at least one destination field, such as email = "Email".')
    return definition


def _connection(config: Config, side: str, name: str) -> Connection:
    if name not in config.connections:
        hint = suggest(name, config.connections) or " Use one from the configuration."
        raise invalid(f"{side}.connection: there is no connection named {name[:64]!r}.{hint}")
    return config.connections[name]


def _check_source(connection: Connection, definition: SyncDefinition) -> None:
    source = definition.source
    if connection.type not in _SOURCE_SETTINGS:
        raise invalid(f"source.connection: a {connection.type} connection cannot be a source.")
    allowed = _SOURCE_SETTINGS[connection.type]
    for setting in sorted(source.model_dump(exclude_none=True).keys() - allowed - {"connection"}):
        raise invalid(f"source.{setting}: a {connection.type} source takes only {', '.join(sorted(allowed))}.")
    if connection.type == "files":
        from syncward.connectors.files.locations import check_path

        if not source.path:
            raise invalid('source.path: is required. Name a file, such as "customers.csv", or a folder that ends in /.')
        check_path(source.path)
    elif connection.type == "postgres":
        _check_postgres(source)


def _check_postgres(source: SourceSettings) -> None:
    if bool(source.table) == bool(source.query):
        raise invalid('source.table: name a table or view, such as "customers", or give a `query`, but not both.')
    if source.table and not (source.table.isprintable() and all(source.table.split(".", 1))):
        raise invalid('source.table: is not a name such as "customers" or "shop.customers". Correct it.')
    if source.lookback_seconds is not None and not source.cursor:
        raise invalid("source.lookback_seconds: needs `cursor`. Without one, each run compares every row.")


def _check_destination(connection: Connection, definition: SyncDefinition) -> None:
    destination = definition.destination
    if connection.type not in ("brevo", "http"):
        raise invalid(f"destination.connection: a {connection.type} connection cannot be a destination.")
    if (connection.type == "brevo") != bool(destination.object):
        raise invalid('destination.object: Brevo needs "contacts", "products" or "orders"; an http destination, none.')
    if destination.object == "contacts":
        return _check_contacts(definition)
    only_for_contacts = {
        "consent": definition.consent,
        "destination.list_id": destination.list_id,
        "on_missing": definition.on_missing != "keep",
        "recreate": definition.recreate,
        "reconcile": definition.reconcile.schedule,
        'write = "if_empty"': any(rule.write == "if_empty" for rule in definition.fields.values()),
    }
    for setting in filter(only_for_contacts.get, only_for_contacts):
        raise invalid(f"{setting}: only a sync to Brevo contacts has this setting. Remove it.")
    # Otherwise two records could bring the same id, and take turns overwriting it.
    if (
        destination.object
        and definition.key
        and definition.fields.get("id") != FieldRule.model_validate(definition.key)
    ):
        raise invalid(f'fields.id: must be the sync\'s `key` as it is. Write id = "{definition.key[:64]}".')
    return None


def _check_contacts(definition: SyncDefinition) -> None:
    if not definition.consent:
        raise invalid(
            'consent: a contacts sync must state it, as { field = "...", subscribed = ["yes"] }, '
            'or as "assume" if every record is a subscriber.'
        )
    address = definition.fields.get(ADDRESS_FIELD)
    if not address:
        raise invalid('fields.email: is required, in lower case. Add email = "<the source field>".')
    if (
        not address.sources
        or address.default
        or address.clear
        or address.write != "always"
        or address.on_invalid != "fail"
    ):
        raise invalid(
            "fields.email: identifies the contact, so takes no `value`, `default`, `clear`, `write` or `on_invalid`."
        )
    if definition.on_missing == "unlink" and not definition.destination.list_id:
        raise invalid('on_missing: "unlink" needs `destination.list_id`.')


def check_agent_definition(config: Config, definition: SyncDefinition) -> None:
    """An agent names what a connection offers, and writes no query of its own."""
    source = definition.source
    if source.query is not None:
        raise Refusal("forbidden", "source.query: only the operator may write SQL. Name a `table` instead.")
    connection = config.connections[source.connection]
    if isinstance(connection, PostgresConnection) and not connection.offers(source.table or ""):
        raise Refusal("forbidden", "source.table: an agent may not read it. connections_describe lists those it may.")


def describe(context: Context, config: Config, name: str, skip: int) -> tuple[list[dict[str, Any]], bool]:
    """Some of a connection's objects with their fields, and whether more follow. No record's values."""
    connection = config.connections[name]
    objects: Iterator[dict[str, Any]] = iter(())
    if isinstance(connection, FilesConnection):
        from syncward.connectors.files.describe import describe_files

        objects = describe_files(context, connection, skip)
    elif isinstance(connection, PostgresConnection):
        from syncward.connectors.postgres.describe import describe_tables

        objects = iter(describe_tables(context, connection, skip, OBJECTS_DESCRIBED + 1))
    elif isinstance(connection, ShopifyConnection):
        from syncward.connectors.shopify.objects import KINDS

        objects = islice(({"object": name, "fields": list(kind.fields)} for name, kind in KINDS.items()), skip, None)
    elif isinstance(connection, BrevoConnection):
        from syncward.connectors.brevo.client import Brevo
        from syncward.connectors.brevo.describe import describe_account

        objects = islice(describe_account(Brevo(context, name, connection)), skip, None)
    found = list(islice(objects, OBJECTS_DESCRIBED + 1))
    return found[:OBJECTS_DESCRIBED], len(found) > OBJECTS_DESCRIBED
