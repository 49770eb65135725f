"""Rows that are hidden, very wide or very deep, and the age of a table."""

from contextlib import closing

import pytest

from syncward.connectors.postgres.database import Database
from syncward.core.clock import Budget
from syncward.jobs.checks import run_checks
from syncward.sync.open_sync import OpenSync
from tests.support.world import refusal_of

pytestmark = pytest.mark.system

HIDDEN = "Row-level security hides every row of people"


def opened(world):
    services = world.services()
    return closing(OpenSync(services.runtime(Budget(world.clock)), services.syncs.get("customers")).source)


@pytest.fixture
def guarded(db, dsn, monkeypatch):
    """The sync reads as a role to which the table's policies apply. There is none yet."""
    db.sql("DROP ROLE IF EXISTS tenant; CREATE ROLE tenant LOGIN; GRANT USAGE ON SCHEMA public TO tenant")
    db.sql("CREATE VIEW seen AS SELECT * FROM people; ALTER VIEW seen OWNER TO tenant")
    db.sql("GRANT SELECT ON people TO tenant; ALTER TABLE people ENABLE ROW LEVEL SECURITY")
    monkeypatch.setenv("SHOP_DSN", f"{dsn}?user=tenant")


@pytest.mark.parametrize("source", [{"table": "people"}, {"table": "seen"}, {"query": "SELECT * FROM people"}])
def test_a_table_whose_every_row_is_hidden_fails_the_check_and_the_run(db, world, guarded, source):
    db.sync["source"] = {"connection": "db", "cursor": "updated_at"} | source
    assert world.counts() == {}  # It is really empty.
    db.add(1, 3)
    assert HIDDEN in db.error()
    failed = [check for check in run_checks(world.services(), False, on_aws=False) if check.outcome == "failed"]
    assert HIDDEN in failed[0].message
    with opened(world) as reading:
        assert HIDDEN in refusal_of(list, reading.everything("people")).message
    db.sql("CREATE POLICY syncward ON people FOR SELECT TO tenant USING (true)")
    assert world.counts() == {"insert": 3}
    db.sql("DELETE FROM people")
    assert world.counts() == {}


def test_a_policy_that_shows_some_rows_is_no_fault_even_if_the_query_takes_none(db, world, guarded):
    db.add(1, 3)
    db.sql("CREATE POLICY own ON people USING (id = 1)")
    db.sync["source"] = {"connection": "db", "query": "SELECT * FROM people WHERE id > 1"}
    assert world.counts() == {}
    db.sql("ALTER POLICY own ON people USING (id = 0)")
    assert HIDDEN in db.error()


@pytest.mark.parametrize(
    ("kind", "wide"), [("text", "repeat('x', 180000)"), ("jsonb", "to_jsonb(repeat('x', 180000))")]
)
@pytest.mark.parametrize("first_wide", [1, 1500])
def test_no_query_brings_much_over_a_page_of_bytes(db, world, monkeypatch, kind, wide, first_wide):
    db.sql(f"ALTER TABLE people ALTER name TYPE {kind} USING NULL; INSERT INTO people SELECT generate_series(1, 7000)")
    db.sql(f"UPDATE people SET name = {wide} WHERE id BETWEEN {first_wide} AND {first_wide + 59}")
    wide_rows, select = [], Database.select

    def counted(database, query, parameters=()):
        result = select(database, query, parameters)
        if "value1" in query:
            wide_rows.append(sum(result.pgresult.get_value(row, 1) is not None for row in range(result.rowcount)))
        return result

    monkeypatch.setattr(Database, "select", counted)
    ids = list(range(1, 7001))
    with opened(world) as source:
        readings = [
            (source.read("people", source.begin("people", None, None), 1000), ids),
            (source.read("people", source.begin("people", None, 1e9), 1000), ids),
            (source.everything("people"), ids),
            (source.fetch("people", list(map(str, ids[::-1]))), ids[::-1]),
        ]
        for pages, expected in readings:
            assert [key for page in pages for key in page.locators] == expected
    assert max(wide_rows) == 23


@pytest.mark.parametrize("depth", [251, 300, 5000])
def test_a_deep_value_costs_one_record(db, world, depth):
    db.sql("ALTER TABLE people ALTER name TYPE jsonb USING NULL")
    for number, levels in enumerate((1, depth, 250)):
        db.sql("INSERT INTO people VALUES (%s, %s::jsonb)", [number, "[" * levels + "1.5" + "]" * levels])
    assert world.counts() == {"insert": 2, "failed": 1}
    (failure,) = world.status()["failures"]
    assert (failure["at"], failure["field"], failure["reason"]) == ("id 1", "name", "nested_too_deeply")


@pytest.mark.parametrize("kind", ["timestamptz", "timestamp"])
def test_a_table_last_changed_at_its_greatest_cursor_that_is_not_in_the_future(db, world, kind):
    def changed_at():
        with opened(world) as source:
            return source.changed_at()

    db.connection["time_zone"] = "Europe/Paris"
    db.sql(f"SET TimeZone = 'Europe/Paris'; ALTER TABLE people ALTER updated_at TYPE {kind}")
    for number, at in enumerate(("NULL", "'-infinity'", "'infinity'", "now() + interval '1 minute'")):
        db.add(number, at=at)
    assert changed_at() is None
    db.add(8, at="to_timestamp(1500000000)")
    db.add(9, at="to_timestamp(1400000000)")
    assert changed_at() == 1_500_000_000
    del db.source["cursor"]
    assert changed_at() is None
