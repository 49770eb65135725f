"""No change in a table is missed, and nothing else is sent."""

import random
from datetime import UTC, datetime

import httpx
import psycopg
import pytest

from tests.support.stored import everything_stored
from tests.support.world import crashing, nonzero

pytestmark = pytest.mark.system

LONG_AGO = "now() - interval '1 day'"


@pytest.mark.parametrize("cursor", [True, False])
def test_a_table_edited_all_through_several_runs_ends_equal_and_an_idle_run_writes_nothing(db, world, cursor):
    if not cursor:
        del db.source["cursor"]
    db.sync["batch_size"] = 20
    db.add(1, 200, LONG_AGO)
    chance, ids = random.Random(6), iter(range(201, 10_000))

    def edit(request, carry_out):
        db.rename(chance.randint(1, 200), f"Edit{chance.random()}", chance.choice(["now()", "now()", "NULL"]))
        db.add(next(ids))
        return carry_out()

    world.on_request = edit
    for limit in (50, None, 5, None, None):
        assert world.run(limit=limit).outcome != "error"
    world.on_request = None
    world.counts()
    assert db.endpoint.column("name") == db.names()
    requests = len(db.endpoint.requests)
    assert world.counts().keys() == {"unchanged"}
    assert len(db.endpoint.requests) == requests


def test_fifty_thousand_rows_on_one_timestamp_arrive_across_interrupted_runs_and_a_touch_sends_nothing(db, world):
    world.counts()  # So that the rows arrive in a pass that is ordered by time.
    db.add(1, 50_000)
    for _ in range(4):
        world.crash_at_write(9)
        crashing(world.run)
        world.clock.advance(901)
    assert world.status()["cursors"][0]["position"]["after"][0] == "dated"
    world.counts()
    assert db.endpoint.column("name") == db.names()
    assert len(db.endpoint.received) == 50_000 + 4 * 1000  # Each crash costs one batch.
    requests = len(db.endpoint.requests)
    db.sql("UPDATE people SET updated_at = now()")
    assert world.counts() == {"unchanged": 50_000}
    assert len(db.endpoint.requests) == requests


def test_a_pass_reads_only_what_changed_within_the_look_back(db, world):
    db.add(1, 50, LONG_AGO)
    world.counts()
    db.rename(7, "Seven")
    assert world.counts() == {"update": 1}


def test_a_transaction_that_commits_behind_the_cursor_is_caught_without_resending_others(db, world, dsn):
    world.counts()
    with psycopg.connect(dsn) as slow:
        slow.execute("INSERT INTO people VALUES (1, 'Slow', now())")
        db.add(2)
        assert world.counts() == {"insert": 1}
    assert world.counts() == {"insert": 1, "unchanged": 1}


def test_the_full_scan_catches_a_commit_that_is_slower_than_the_look_back(db, world):
    world.counts()
    db.add(1, at="now() - interval '1 hour'")
    assert world.counts() == {}
    world.clock.advance(24 * 3600)
    assert world.counts() == {"insert": 1}


@pytest.mark.parametrize("odd", ["NULL", "'infinity'", "'-infinity'", "'2099-01-01'"])
def test_a_row_with_no_usable_date_arrives_and_hides_no_other(db, world, odd):
    db.sync["fields"]["changed"] = "updated_at"
    db.add(1, at=odd)
    assert world.counts() == {"insert": 1}
    db.add(2)
    db.add(3, at=odd)
    db.rename(1, "One", at=odd)
    assert world.counts() == {"insert": 2, "update": 1}
    assert db.endpoint.column("name") == db.names()


def test_a_resumed_run_finishes_its_pass_and_then_takes_what_changed_behind_it(db, world):
    db.sync["batch_size"] = 4
    db.add(1, 12, LONG_AGO)
    assert world.run(limit=8).outcome == "unfinished"
    db.rename(7, "Seven")
    assert world.counts() == {"insert": 4, "update": 1}


def test_a_first_run_from_now_that_fails_misses_nothing_and_its_full_scan_does_not_backfill(
    db, world, dsn, monkeypatch
):
    db.sync["start"] = "now"
    db.add(1, 5, LONG_AGO)
    db.add(6, 7, "NULL")
    monkeypatch.setenv("SHOP_DSN", dsn + "-gone")
    assert "does not exist" in db.error()
    monkeypatch.setenv("SHOP_DSN", dsn)
    db.add(8)
    world.clock.advance(3600)
    summary = world.run()
    assert (summary.counts.insert, summary.skipped_because) == (1, {"before_start": 2})
    assert "no time of change" in summary.warnings[0]
    db.add(9, at="NULL")
    db.rename(6, "Six", at="NULL")
    world.clock.advance(25 * 3600)
    world.counts()
    assert db.endpoint.records.keys() == {"6", "8", "9"}


def test_a_table_without_a_cursor_that_starts_now_sends_only_later_changes(db, world):
    del db.source["cursor"]
    db.sync["start"] = "now"
    db.add(1, 3)
    assert world.counts() == {"skipped": 3}
    db.rename(2, "Two")
    db.add(4)
    assert world.counts() == {"insert": 2, "skipped": 2}


def test_a_plan_applies_while_other_rows_keep_changing(db, world):
    db.add(1, 100, LONG_AGO)
    plan = world.plan()
    db.add(101, 150)
    db.rename(5, "Five")
    assert nonzero(world.call("syncs_apply", plan_id=plan["plan_id"])["counts"]) == {"insert": 99}
    world.counts()
    assert db.endpoint.column("name") == db.names()


def test_a_column_without_a_zone_is_read_in_the_connections_zone(db, world):
    db.sql("ALTER TABLE people ALTER updated_at TYPE timestamp")
    db.connection["time_zone"] = "America/Los_Angeles"
    db.sync["fields"]["changed"] = "updated_at"
    db.add(1, at="'2026-01-15 09:30:00.000001'")
    world.counts()
    assert db.endpoint.records["1"]["changed"] == "2026-01-15T09:30:00.000001-08:00"
    db.add(2, at="now() AT TIME ZONE 'America/Los_Angeles'")
    assert world.counts() == {"insert": 1}


def test_no_row_is_missed_in_the_hour_that_clocks_repeat(db, world):
    db.sql("ALTER TABLE people ALTER updated_at TYPE timestamp")
    db.connection["time_zone"] = "Europe/Paris"
    db.sync["start"] = datetime(2025, 10, 26, 0, 50, tzinfo=UTC).isoformat()  # 02:50, the first time round.
    db.add(1, at="'2025-10-26 02:05'")
    assert world.counts() == {"insert": 1}


def test_rows_that_share_a_key_are_reported_and_never_take_turns(db, world):
    db.sql("ALTER TABLE people DROP CONSTRAINT people_pkey")
    db.sync["batch_size"] = 3
    db.add(1, 5, LONG_AGO)
    db.sql(f"INSERT INTO people VALUES (3, 'Twin', {LONG_AGO})")  # At the edge of the first page.
    assert world.counts() == {"insert": 4, "failed": 1}
    assert world.counts() == {"failed": 1}
    assert [(failure["at"], failure["reason"]) for failure in world.status()["failures"]] == [("id 3", "shared_key")]
    db.sql("DELETE FROM people WHERE name = 'Twin'")
    assert world.counts() == {"insert": 1}


def test_a_row_without_a_key_is_reported(db, world):
    db.sql("ALTER TABLE people DROP CONSTRAINT people_pkey, ALTER id DROP NOT NULL")
    db.add(1, 2, LONG_AGO)
    db.sql(f"INSERT INTO people VALUES (NULL, 'Nobody', {LONG_AGO})")
    assert world.counts() == {"insert": 2, "failed": 1}
    assert world.counts() == {"failed": 1}
    db.sql("UPDATE people SET id = 3, updated_at = now() WHERE id IS NULL")
    assert world.counts() == {"insert": 1}
    assert not world.status()["failed"]


def test_a_key_that_is_an_address_is_stored_sealed(db, world):
    db.sql("UPDATE people SET name = ''; ALTER TABLE people ADD email text UNIQUE")
    db.sql("INSERT INTO people SELECT n, 'N', now(), 'person' || n || '@example.com' FROM generate_series(1, 6) n")
    db.sync |= {"key": "email", "batch_size": 2}
    db.endpoint.answers = [None, httpx.Response(401)]
    db.error()
    assert world.status()["cursors"][0]["position"]["after"] == ["all", "person2@example.com"]
    assert b"example.com" not in everything_stored(world.platform)
    world.counts()
    assert len(db.endpoint.received) == 6


@pytest.mark.parametrize(
    ("kind", "deleted"),
    [
        ("boolean", "true"),
        ("timestamptz", "now()"),
        ("int DEFAULT 0", "1"),
        ("numeric(2, 1) DEFAULT 0", "1"),
        ("char(2) DEFAULT 'N'", "'Y'"),
        ("text DEFAULT 'false'", "'true'"),
        ("bit DEFAULT B'0'", "B'1'"),
    ],
)
def test_a_soft_deleted_row_is_removed_from_contacts(db, world, kind, deleted):
    db.sql(f"ALTER TABLE people ADD gone {kind}, ADD email text GENERATED ALWAYS AS (name || '@example.com') STORED")
    db.add(1, 12, LONG_AGO)
    db.source["deleted"] = "gone"
    db.sync |= {"consent": "assume", "fields": {"email": "email"}, "on_missing": "delete"}
    db.sync["destination"] = {"connection": "brevo", "object": "contacts", "list_id": 2}
    assert world.counts() == {"insert": 12}
    db.sql(f"UPDATE people SET gone = {deleted}, updated_at = now() WHERE id = 4")
    assert world.counts() == {"delete": 1, "skipped": 1}
    assert "name4@example.com" not in world.emails_in_brevo()
