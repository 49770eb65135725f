"""What is particular to SQLite, the state folder and the queue in memory."""

from contextlib import suppress

import pytest

from syncward.core.errors import Refusal, StoreUnavailable
from syncward.platform.local.folder import LocalSecrets
from syncward.platform.local.queue import MemoryQueue
from syncward.platform.local.sqlite import SqliteStore
from syncward.platform.store import Conflict, Row, Write
from tests.support.stores import race


def put(key, body="{}", expected=None, discard_after=None):
    return Write("p", key, expected, Row(key, "s1", body, discard_after))


def test_connections_that_open_one_new_file_at_once_have_one_winner(tmp_path, clock):
    def claim(number):
        with suppress(Conflict):
            SqliteStore(tmp_path / "db", clock).commit([put("a", str(number))])
            return str(number)
        return None

    winners = list(filter(None, race(6, claim)))
    assert winners == [SqliteStore(tmp_path / "db", clock).get("p", "a").body]


def test_text_that_was_overwritten_is_gone_from_the_disk(tmp_path, clock):
    store = SqliteStore(tmp_path / "db", clock)
    store.commit([put("a", "mira@example.com " * 1000)])
    store.commit([put("a", expected="s1")])
    assert [path for path in tmp_path.iterdir() if b"mira@" in path.read_bytes()] == []


def test_a_row_is_discarded_only_after_its_date(local_platform, clock):
    store = local_platform.store
    store.commit([put("a", discard_after=int(clock.now()) + 60)])
    clock.advance(60)
    store.commit([put("b")])
    assert store.get("p", "a")
    clock.advance(1)
    store.commit([put("c")])
    assert (store.get("p", "a"), bool(store.get("p", "b"))) == (None, True)


def test_a_file_that_is_no_database_is_an_outage_until_it_is_mended(tmp_path, clock):
    (tmp_path / "db").write_text("not a database " * 20)
    store = SqliteStore(tmp_path / "db", clock)
    with pytest.raises(StoreUnavailable, match="not a database"):
        store.get("p", "a")
    (tmp_path / "db").unlink()
    assert store.get("p", "a") is None


def test_the_digest_secret_is_made_once_and_for_its_owner_alone(tmp_path):
    path = tmp_path / "state" / "secret"
    assert set(race(6, lambda _: LocalSecrets(path).digest_secret())) == {path.read_text()}
    assert (len(path.read_text()), path.stat().st_mode & 0o777) == (64, 0o600)


def test_a_restored_digest_secret_may_end_in_a_newline_but_not_be_empty(tmp_path):
    (path := tmp_path / "secret").write_text("abc\n")
    assert LocalSecrets(path).digest_secret() == "abc"
    path.write_text("")
    with pytest.raises(StoreUnavailable, match="is empty"):
        LocalSecrets(path).digest_secret()


def test_a_secret_comes_from_the_environment_or_the_refusal_says_what_to_set(local_platform, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "key\n")
    assert local_platform.secrets.resolve("env:SHOP_KEY") == "key"
    with pytest.raises(Refusal, match='write "env:SHOP_KEY"'):
        local_platform.secrets.resolve("secret:SHOP_KEY")
    monkeypatch.setenv("SHOP_KEY", " ")
    with pytest.raises(Refusal, match="variable SHOP_KEY"):
        local_platform.secrets.resolve("env:SHOP_KEY")


def test_jobs_leave_in_order_and_one_that_is_waiting_is_not_queued_again():
    queue, first, second = MemoryQueue(), {"kind": "sync", "name": "a"}, {"kind": "mail", "name": "a"}
    for job in (first, second, first):
        queue.send(job)
    assert [queue.take() for _ in range(3)] == [first, second, None]
    assert first in race(2, lambda number: queue.take(30) if number else queue.send(first))


def test_ids_sort_by_the_time_they_were_made(local_platform, clock):
    ids = []
    for seconds in (0.002, 1, 10**9):
        ids.append(local_platform.new_id("plan"))
        clock.advance(seconds)
    assert sorted(set(ids)) == ids
