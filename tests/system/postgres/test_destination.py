"""A table as a destination, on a real server."""

from datetime import date, datetime
from decimal import Decimal

import pytest
from psycopg.conninfo import make_conninfo

from tests.support.world import Crash, crashing

pytestmark = pytest.mark.system


@pytest.fixture
def sync(world, db):
    db.sql(
        'CREATE TABLE "Shop customers" (id serial PRIMARY KEY, email text, '
        "city varchar(9) CHECK (city <> 'Nowhere'), note text DEFAULT 'kept')"
    )
    db.connection["writable"] = ["Shop customers"]
    sync = world.config["syncs"]["customers"] = {
        "source": {"connection": "exports", "path": "customers.csv"},
        "destination": {"connection": "db", "table": "Shop customers", "match": "email"},
        "key": "id",
        "fields": {"email": "Email", "city": "City"},
    }
    return sync


def add(db, *addresses):
    for address in addresses:
        db.sql('INSERT INTO "Shop customers" (email, city) VALUES (%s, %s)', [address, "Old"])


def rows(db, columns="email, city, note"):
    return db.sql(f'SELECT {columns} FROM "Shop customers" ORDER BY id').fetchall()


def export(world, *cities):
    world.export([{"id": n, "Email": f"p{n}@example.com", "City": city} for n, city in enumerate(cities, 1)])


def test_it_updates_the_mapped_columns_of_matching_rows_and_neither_inserts_nor_deletes(world, db, sync):
    add(db, "P1@Example.com ", "p1@example.com", "p2@example.com", "other@example.com")
    export(world, "'); DROP", "", "Paris")
    assert world.plan()["counts"]["update"] == 1 and rows(db, "city") == [("Old",)] * 4
    assert world.counts() == {"update": 1, "unchanged": 1, "skipped": 1}
    assert rows(db)[:2] == [("P1@Example.com ", "'); DROP", "kept"), ("p1@example.com", "'); DROP", "kept")]
    assert rows(db, "city")[2:] == [("Old",), ("Old",)]
    add(db, "p3@example.com")
    sync["fields"]["city"] = {"from": "City", "clear": True}
    export(world, "Lyon", "", "Paris")
    world.counts()
    world.export([{"id": 9, "Email": "p9@example.com", "City": "Rome"}])
    world.counts()
    assert rows(db, "city") == [("Lyon",), ("Lyon",), (None,), ("Old",), ("Paris",)]


def test_it_inserts_if_told_to_and_no_row_twice(world, db, sync):
    sync["destination"]["insert"] = True
    world.export(
        [{"id": n, "Email": address, "City": "Lyon"} for n, address in enumerate(["a@x.fr", "A@x.fr", "b@x.fr"])]
    )
    assert world.counts() == {"insert": 2, "unchanged": 1}
    assert rows(db) == [("a@x.fr", "Lyon", "kept"), ("b@x.fr", "Lyon", "kept")]


def test_a_batch_is_one_transaction(world, db, sync):
    add(db, *(f"p{n}@example.com" for n in range(1, 4)))
    sync["destination"]["insert"] = True
    export(world, "Lyon", "Paris", "Rome", "Oslo")
    world.counts()
    assert len(set(rows(db, "xmin::text"))) == 1


def test_a_crash_before_the_commit_leaves_nothing_and_the_next_run_writes_it_once(world, db, sync, monkeypatch):
    def crash(connection):
        raise Crash

    sync["destination"]["insert"] = True
    export(world, "Lyon", "Paris")
    with monkeypatch.context() as patched:
        patched.setattr("psycopg.Connection.commit", crash)
        crashing(world.run)
    assert rows(db) == []
    world.clock.advance(1000)
    assert (world.counts(), len(rows(db))) == ({"insert": 2}, 2)


def test_a_value_that_the_table_refuses_costs_one_record_and_is_not_quoted(world, db, sync):
    add(db, *(f"p{n}@example.com" for n in range(1, 5)))
    export(world, "Lyon", "Much too long a name", "Nowhere", "Rome")
    assert world.counts() == {"update": 2, "failed": 2}
    assert rows(db, "city") == [("Lyon",), ("Old",), ("Old",), ("Rome",)] and "Nowhere" not in str(world.status())


def test_each_type_is_written_and_then_compares_as_equal(world, db, sync):
    columns = "n int, price numeric(8,2), yes bool, born date, seen timestamp, tags text[], extra jsonb, ref uuid"
    db.sql(f"CREATE TABLE typed ({columns}); INSERT INTO typed (n) VALUES (1)")
    db.connection |= {"writable": ["typed"], "time_zone": "Europe/Paris"}
    row = {"n": 1, "price": "9.50", "yes": "yes", "born": "1990-05-01", "seen": "2026-07-01T10:00:00Z"}
    row |= {"tags": '["a", "b"]', "extra": "text", "ref": "00000000-0000-0000-0000-000000000001"}
    sync |= {
        "destination": {"connection": "db", "table": "typed", "match": "n"},
        "key": "n",
        "fields": {name: name for name in row},
    }
    world.export([row, row | {"n": "1.5"}, row | {"n": "x"}])
    assert world.counts() == {"update": 1, "skipped": 1, "failed": 1}
    written = db.sql("SELECT price, yes, born, seen, tags, extra FROM typed").fetchone()
    assert written == (Decimal("9.50"), True, date(1990, 5, 1), datetime(2026, 7, 1, 12), ["a", "b"], "text")
    world.control("resync")
    assert "update" not in world.counts()


def test_brevos_opt_outs_reach_a_table(world, db, sync):
    db.sql('ALTER TABLE "Shop customers" ADD opted_out bool, ADD why text, ADD at timestamptz')
    add(db, "p1@example.com")
    world.brevo.add_contact("p1@example.com")
    world.brevo.unsubscribe("p1@example.com", world.brevo.mail_everyone())
    sync["source"] = {"connection": "brevo", "object": "opt_outs"}
    sync["fields"] = {"email": "email", "opted_out": "emailBlacklisted", "why": "reason", "at": "at"}
    world.counts()
    assert rows(db, "opted_out, why, at IS NOT NULL") == [(True, "unsubscribed", True)]


def test_only_a_table_that_the_operator_lists_is_written_to(world, db, sync):
    export(world, "Lyon")
    definition = sync | {"destination": sync["destination"] | {"table": "people"}}
    assert (
        world.refusal("syncs_propose", sync="mine", action="define", input={"definition": definition}).code
        == "forbidden"
    )
    sync["fields"]["cty"] = "City"
    assert "city" in world.run().error
    db.connection["writable"] = []
    assert "writable" in world.refusal("syncs_dryRun", sync="customers").message


def test_a_role_that_may_not_write_stops_the_run_and_is_told_why(world, db, sync, dsn, monkeypatch):
    add(db, "p1@example.com")
    db.sql("DROP ROLE IF EXISTS looker; CREATE ROLE looker LOGIN; GRANT USAGE ON SCHEMA public TO looker")
    db.sql('GRANT SELECT ON "Shop customers" TO looker')
    monkeypatch.setenv("SHOP_DSN", make_conninfo(dsn, options="-c role=looker"))
    export(world, "Lyon")
    assert "Grant the role" in db.error()
