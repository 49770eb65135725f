"""PostgreSQL's self-test notices the other side of each assumption, on a real server."""

import psycopg
import pytest

from tests.support.selftest import named, noticed, self_test

pytestmark = pytest.mark.system


@pytest.fixture
def as_reader(db, dsn, monkeypatch):
    db.sql("CREATE ROLE selftester LOGIN IN ROLE pg_read_all_stats")
    db.sql("GRANT USAGE ON SCHEMA public TO selftester; GRANT SELECT ON people TO selftester")
    monkeypatch.setenv("SHOP_DSN", dsn.replace("postgres@", "selftester@"))
    db.add(1, 3)
    yield
    db.sql("DROP OWNED BY selftester; DROP ROLE selftester")
    db.sql("GRANT EXECUTE ON FUNCTION pg_control_system TO PUBLIC")


def test_all_holds_for_a_role_that_can_only_read(db, as_reader):
    report = self_test(db.world, "db")
    assert (named(report), len(report.findings), report.exit_code) == ({}, 6, 0)


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("REVOKE EXECUTE ON FUNCTION pg_control_system FROM PUBLIC", {"states_identity": "differs"}),
        ("UPDATE people SET updated_at = NULL WHERE id = 1", {"rows_are_dated": "differs"}),
        ("UPDATE people SET updated_at = 'infinity' WHERE id = 1", {"rows_are_dated": "differs"}),
        ("ALTER TABLE people ENABLE ROW LEVEL SECURITY", {"sees_every_row": "differs"}),
        ("REVOKE pg_read_all_stats FROM selftester", {"commits_in_time": "untried"}),
    ],
)
def test_the_other_side_is_noticed(db, as_reader, statement, expected):
    db.sql(statement)
    assert named(self_test(db.world, "db")) == expected


def test_a_wrong_clock_is_noticed(db, as_reader):
    db.world.clock.advance(3600)
    assert noticed(self_test(db.world, "db")) == {"clocks_agree": "differs"}


def test_a_transaction_that_outlasts_the_look_back_is_noticed(db, as_reader, dsn):
    db.source["lookback_seconds"] = 0
    with psycopg.connect(dsn) as writer:
        writer.execute("UPDATE people SET name = 'Late'")
        assert noticed(self_test(db.world, "db")) == {"commits_in_time": "mismatch"}


def test_a_cursor_in_another_zone_is_noticed(db, as_reader):
    db.sql("ALTER TABLE people ALTER updated_at TYPE timestamp USING updated_at - interval '2 days'")
    db.sql("ALTER ROLE selftester SET TimeZone = 'Europe/London'")
    assert noticed(self_test(db.world, "db")) == {"zones_agree": "mismatch"}
    db.connection["time_zone"] = "Europe/London"
    assert noticed(self_test(db.world, "db")) == {}


def test_a_missing_grant_is_an_error_and_not_a_policy(db, as_reader):
    del db.source["cursor"]
    db.sql("REVOKE SELECT ON people FROM selftester")
    assert "Grant it SELECT" in self_test(db.world, "db").error.message
