import time

import psycopg
import pytest

from tests.support.clock import VirtualClock
from tests.support.endpoint import Endpoint
from tests.support.postgres import postgres_server


class Shop:
    """A table of people, synced to an HTTP endpoint."""

    def __init__(self, world, connection):
        self.world = world
        self.sql = connection.execute
        self.endpoint = Endpoint(world)
        self.connection = world.config["connections"]["db"] = {"type": "postgres", "dsn": "env:SHOP_DSN"}
        self.source = {"connection": "db", "table": "people", "cursor": "updated_at"}
        self.sync = world.config["syncs"]["customers"] = {
            "source": self.source,
            "destination": {"connection": "hook"},
            "key": "id",
            "fields": {"id": "id", "name": "name"},
        }
        self.sql("CREATE TABLE people (id bigint PRIMARY KEY, name text, updated_at timestamptz DEFAULT now())")

    def add(self, first, last=None, at="now()"):
        self.sql(f"INSERT INTO people SELECT n, 'Name' || n, {at} FROM generate_series({first}, {last or first}) n")

    def rename(self, number, name, at="now()"):
        self.sql(f"UPDATE people SET name = %s, updated_at = {at} WHERE id = %s", [name, number])

    def names(self):
        return dict(self.sql("SELECT id::text, name FROM people").fetchall())

    def error(self):
        summary = self.world.run()
        assert summary.outcome == "error"
        return summary.error


@pytest.fixture(scope="session")
def dsn():
    with postgres_server() as dsn:
        yield dsn


@pytest.fixture
def clock():
    """It starts at the database's time, since `start = "now"` is by our clock."""
    return VirtualClock(time.time())


@pytest.fixture
def db(world, dsn, monkeypatch):
    monkeypatch.setenv("SHOP_DSN", dsn)
    with psycopg.connect(dsn, autocommit=True) as connection:
        connection.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        yield Shop(world, connection)
