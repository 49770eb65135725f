import json
import math
from dataclasses import replace

import pytest

from syncward.core.errors import Refusal, StoreUnavailable
from syncward.platform.store import Conflict, Row, Write
from syncward.records.table import FORMAT, OUTAGE_ATTEMPTS, STAMPS_REMEMBERED, Record, Table
from tests.support.stores import FaultyStore, race


class Tally(Record):
    partition = "tally"

    count: int = 0
    until: float = 0
    packed: bytes = b""


@pytest.fixture
def store(platform):
    return FaultyStore(platform.store)


@pytest.fixture
def table(platform, store):
    return Table(replace(platform, store=store))


def add_one(table):
    def attempt():
        tally = table.get(Tally, "a") or Tally(key="a")
        tally.count += 1
        table.save(tally)

    table.retrying(attempt)


def test_a_record_comes_back_as_saved_and_can_be_saved_again_without_reading(table):
    tally = Tally(key="a", packed=bytes(range(256)), until=math.inf)
    table.save(tally)
    tally.count = 1
    table.save(tally)
    assert table.get(Tally, "a") == tally


def test_a_record_that_changed_since_it_was_read_is_neither_saved_nor_deleted(table):
    add_one(table)
    stale = table.get(Tally, "a")
    add_one(table)
    for records, delete in (([stale], []), ([Tally(key="a")], []), ([], [stale])):
        with pytest.raises(Conflict):
            table.save(*records, delete=delete)
    assert table.get(Tally, "a").count == 2


def test_a_record_that_was_deleted_and_made_again_is_not_the_one_that_was_read(table):
    add_one(table)
    stale = table.get(Tally, "a")
    table.save(delete=[stale])
    add_one(table)
    with pytest.raises(Conflict):
        table.save(stale)


def test_one_stale_record_stops_the_whole_save_and_leaves_the_others_usable(table):
    add_one(table)
    new, doomed = Tally(key="b"), Tally(key="c")
    table.save(doomed)
    with pytest.raises(Conflict):
        table.save(new, Tally(key="a"), delete=[doomed])
    assert [tally.key for tally in table.all(Tally)] == ["a", "c"]
    table.save(new, delete=[doomed])
    assert [tally.key for tally in table.all(Tally)] == ["a", "b"]


@pytest.mark.parametrize("later_writes", [0, 1, STAMPS_REMEMBERED - 1])
def test_a_winner_whose_reply_was_lost_recognises_its_write_under_later_ones(table, store, later_writes):
    store.lose_reply(then=lambda: [add_one(table) for _ in range(later_writes)])
    add_one(table)
    assert table.get(Tally, "a").count == 1 + later_writes


def test_a_winner_recognises_its_write_after_one_of_the_records_was_deleted(table, store):
    store.lose_reply(then=lambda: table.save(delete=[table.get(Tally, "a")]))
    table.save(Tally(key="a"), kept := Tally(key="b"))
    assert list(table.all(Tally)) == [kept]


def test_a_winner_that_was_written_over_cannot_save_again_without_reading(table, store):
    store.lose_reply(then=lambda: add_one(table))
    table.save(tally := Tally(key="a"))
    with pytest.raises(Conflict):
        table.save(tally)


def test_a_loser_does_not_take_an_equal_write_for_its_own(table, store):
    add_one(table)
    store.fail(times=1)
    with pytest.raises(Conflict):
        table.save(Tally(key="a", count=1))


def test_a_short_outage_is_waited_out_and_a_long_one_is_reported(table, store):
    store.fail(times=OUTAGE_ATTEMPTS - 1)
    add_one(table)
    store.fail(times=OUTAGE_ATTEMPTS)
    with pytest.raises(StoreUnavailable):
        add_one(table)
    assert table.get(Tally, "a").count == 1


def test_racing_writers_lose_no_update(platform):
    table = Table(platform)
    race(6, lambda _: [add_one(table) for _ in range(3)])
    assert table.get(Tally, "a").count == 18


def test_a_writer_that_always_loses_gives_up(local_platform):
    table = Table(local_platform)
    add_one(table)
    with pytest.raises(StoreUnavailable, match="too many callers"):
        table.retrying(lambda: table.save(Tally(key="a")))


def test_a_newer_format_is_refused_before_its_fields_are_read(table, store):
    body = json.dumps({"format": FORMAT + 1, "count": "laid out differently"})
    store.commit([Write("tally", "a", None, Row("a", "s1", body))])
    for read in (lambda: table.get(Tally, "a"), lambda: list(table.all(Tally))):
        with pytest.raises(Refusal, match=rf"tally has format {FORMAT + 1}.*Upgrade") as refusal:
            read()
        assert refusal.value.code == "newer_format"


def test_an_older_format_is_upgraded_as_it_is_read_and_stored_anew_only_at_its_next_save(table, store, monkeypatch):
    monkeypatch.setattr(Tally, "from_format_1", lambda body: body | {"count": body["total"]})
    body = {"format": 1, "key": "a", "stamps": ["s1"], "total": 2**70 + 1, "until": "Infinity", "packed": "_w=="}
    old = Row("a", "s1", json.dumps(body))
    store.commit([Write("tally", "a", None, old)])
    tally = table.get(Tally, "a")
    assert (tally.count, tally.until, tally.packed) == (2**70 + 1, math.inf, b"\xff")
    assert list(table.all(Tally)) == [tally]
    assert store.get("tally", "a") == old
    table.save(tally)
    assert json.loads(store.get("tally", "a").body)["format"] == FORMAT
    assert table.get(Tally, "a") == tally


def test_a_listing_crosses_pages_without_a_gap_or_a_repeat(table, monkeypatch):
    monkeypatch.setattr("syncward.records.table.PAGE_ROWS", 2)
    table.save(*(Tally(key=key) for key in "abcd"))
    assert [tally.key for tally in table.all(Tally)] == list("abcd")
    assert [tally.key for tally in table.all(Tally, after="a")] == list("bcd")
    assert [tally.key for tally in table.page(Tally, limit=2, descending=True)] == list("dc")


def test_a_key_that_no_record_can_have_finds_nothing_and_is_no_outage(table):
    assert [table.get(Tally, key) for key in ("", "é" * 513, "\ud800")] == [None] * 3
    with pytest.raises(Refusal, match="not a place in this list"):
        table.page(Tally, after="k" * 1025, limit=1)


def test_what_dynamodb_cannot_hold_is_refused_on_every_store(table, store):
    for tally in (Tally(key="a", packed=bytes(300_000)), Tally(key="k" * 1025)):
        with pytest.raises(Refusal, match="too large to store"):
            table.save(tally)
    assert store.commits == 0
    table.save(Tally(key="a", packed=bytes(299_000)))
