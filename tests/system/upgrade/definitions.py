"""Definitions that between them use every setting of a source and a destination, and some that are refused."""

# Nothing connects to these.
CONNECTIONS = {
    "db": {"type": "postgres", "dsn": "env:UNSET_DSN", "time_zone": "Europe/Paris", "tables": ["people", "shop.t"]},
    "app": {"type": "shopify", "url": "http://127.0.0.1:9", "client_id": "id", "client_secret": "env:UNSET_SECRET"},
    "signed": {"type": "http", "url": "http://127.0.0.1:9/in", "headers": {"Authorization": "env:BREVO_API_KEY"}},
    "lenient": {
        "type": "brevo",
        "api_key": "env:BREVO_API_KEY",
        "base_url": "http://127.0.0.1:9/v3",
        "auto_approve": ["contacts.upsert"],
        "apply_on_approval": "true",
    },
}

FILE = {"connection": "exports", "path": "customers.csv"}
TABLE = {"connection": "db", "table": "people"}
SHOP = {"connection": "shop", "object": "customers"}
CONTACTS = {"connection": "brevo", "object": "contacts", "list_id": 2}
HOOK = {"connection": "hook"}


def people(source=FILE, destination=CONTACTS, **settings):
    usual = {"key": "id", "consent": "assume", "fields": {"email": "email"}}
    return {"source": source, "destination": destination} | usual | settings


def records(destination, source=FILE, **settings):
    return {"source": source, "destination": destination, "key": "id", "fields": {"id": "id"}} | settings


def ready_made(kind, target):
    return {"source": SHOP | {"object": kind}, "destination": {"connection": "brevo", "object": target}}


ACCEPTED = {
    "file": people(),
    "folder": people(FILE | {"path": "daily/", "encoding": "cp1252"}),
    "default encoding written out": people(FILE | {"encoding": "utf-8"}),
    "settings in another order": people(dict(reversed(FILE.items())), dict(reversed(CONTACTS.items()))),
    "table": people(TABLE),
    "whole table": people(TABLE | {"table": "shop.t", "cursor": "at", "deleted": "gone", "lookback_seconds": 30}),
    "default look-back written out": people(TABLE | {"cursor": "at", "lookback_seconds": 600}),
    "no look-back": people(TABLE | {"cursor": "at", "lookback_seconds": 0}),
    "empty query": people(TABLE | {"query": ""}),
    "query": people({"connection": "db", "query": "SELECT 1", "cursor": "at"}),
    "table that is not offered": people(TABLE | {"table": "staff"}),
    "customers": ready_made("customers", "contacts"),
    "products": ready_made("products", "products"),
    "orders": ready_made("orders", "orders"),
    "shop to endpoint": {"source": SHOP | {"connection": "app", "lookback_seconds": 5}, "destination": HOOK},
    "ready-made on": people(SHOP | {"ready_made": True}),
    "ready-made off": people(SHOP | {"ready_made": False}),
    "no list": people(destination={"connection": "lenient", "object": "contacts"}),
    "endpoint with headers": records({"connection": "signed"}, TABLE),
    "file to products": records({"connection": "brevo", "object": "products"}),
    "list as text": people(destination=CONTACTS | {"list_id": "2"}),
    "list as a fraction": people(destination=CONTACTS | {"list_id": 2.0}),
    "look-back as text": people(TABLE | {"cursor": "at", "lookback_seconds": "30"}),
    "ready-made as text": people(SHOP | {"ready_made": "false", "lookback_seconds": "5"}),
    "other numbers as text": people(batch_size="50", lease_seconds="900", drift_tolerance="0.1", full_scan_hours="2"),
    "every other setting": people(
        consent={"field": "ok", "subscribed": ["yes", 1], "withdrawn": [False]},
        fields={
            "email": "email",
            "A": {"from": ["a", "b"], "join": "-", "split": ",", "part": "last", "map": {"x": 1}, "default": "y"},
            "B": {"value": 1.5, "type": "number", "decimal": ",", "write": "if_empty"},
            "C": {"from": "c", "date_format": "%d/%m/%Y", "country": "FR", "clear": True, "on_invalid": "drop"},
        },
        filter=[{"field": "n", "op": "gte", "value": 1}],
        schedule="0 3 * * *",
        time_zone="Europe/Paris",
        start="2026-03-01",
        on_failure="set_aside",
        on_missing="unlink",
        recreate=True,
        reconcile={"schedule": "0 4 * * 0", "repair": True},
    ),
}

# TOML has no null.
ONLY_IN_JSON = {"nulls": people(FILE | {"table": None, "encoding": None}, CONTACTS | {"list_id": None})}

REFUSED = {
    "no path": people({"connection": "exports"}),
    "empty path": people(FILE | {"path": ""}),
    "path outside the folder": people(FILE | {"path": "../customers.csv"}),
    "unknown encoding": people(FILE | {"encoding": "none"}),
    "another connector's setting": people(FILE | {"table": "people"}),
    "misspelt setting": people(FILE | {"pth": "a.csv"}),
    "unknown connection": people(FILE | {"connection": "nowhere"}),
    "table and query": people(TABLE | {"query": "SELECT 1"}),
    "look-back with no cursor": people(TABLE | {"lookback_seconds": 5}),
    "negative look-back": people(SHOP | {"lookback_seconds": -1}),
    "no object to read": people({"connection": "shop"}),
    "no object to write": people(destination={"connection": "brevo"}),
    "list zero": people(destination=CONTACTS | {"list_id": 0}),
    "endpoint with an object": records(HOOK | {"object": "contacts"}),
    "endpoint with a list": records(HOOK | {"list_id": 2}),
    "endpoint with consent": records(HOOK, consent="assume"),
    "orders with a list": records(CONTACTS | {"object": "orders"}),
    "orders with another id": records({"connection": "brevo", "object": "orders"}, key="other"),
    "destination as source": people(HOOK),
    "source as destination": records({"connection": "exports"}),
    "unlink with no list": people(destination={"connection": "brevo", "object": "contacts"}, on_missing="unlink"),
}
