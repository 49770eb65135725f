"""One exam for both stores."""

import pytest

from syncward.platform.store import Conflict, Row, Write


def put(key, stamp="s1", expected=None, partition="p", body="{}", discard_after=None):
    return Write(partition, key, expected, Row(key, stamp, body, discard_after))


def keys(store, after=None, limit=100, descending=False):
    return [row.key for row in store.query("p", after=after, limit=limit, descending=descending)]


@pytest.fixture
def store(platform):
    return platform.store


def test_a_row_comes_back_as_written_and_only_in_its_partition(store, clock):
    write = put("clé'; --", body='{"name": "Léa 🍵"}', discard_after=int(clock.now()) + 60)
    store.commit([write])
    assert store.get("p", write.key) == write.row
    assert store.get("other", write.key) is None
    assert store.query("other", after=None, limit=5, descending=False) == []


def test_a_write_needs_the_stamp_that_is_stored(store):
    store.commit([put("a")])
    for stale in (put("a", "s2"), put("a", "s2", expected="s0"), put("gone", "s2", expected="s1")):
        with pytest.raises(Conflict):
            store.commit([stale])
    store.commit([put("a", "s3", expected="s1")])
    assert (store.get("p", "a").stamp, store.get("p", "gone")) == ("s3", None)


def test_a_delete_needs_the_stamp_that_is_stored(store):
    store.commit([put("a")])
    for expected in (None, "s0"):
        with pytest.raises(Conflict):
            store.commit([Write("p", "a", expected, None)])
    store.commit([Write("p", "a", "s1", None)])
    assert store.get("p", "a") is None


def test_a_transaction_writes_all_or_nothing(store):
    store.commit([put("a"), put("b")])
    writes = [put("a", "s2", expected="s1"), Write("p", "b", "s1", None), put("c")]
    with pytest.raises(Conflict):
        store.commit([*writes, put("d", expected="s1")])
    assert (keys(store), store.get("p", "a").stamp) == (["a", "b"], "s1")
    store.commit(writes)
    assert (keys(store), store.get("p", "a").stamp) == (["a", "c"], "s2")


def test_a_query_runs_in_byte_order_from_beyond_a_key_in_either_direction(store):
    ordered = ["10", "9", "B", "a", "a#1", "a-1", "é"]
    store.commit([put(key) for key in reversed(ordered)])
    assert keys(store) == ordered
    assert keys(store, descending=True) == ordered[::-1]
    assert keys(store, after="B", limit=2) == ["a", "a#1"]
    assert keys(store, after="B", limit=1, descending=True) == ["9"]
    assert keys(store, after="é") == []


def test_a_query_may_start_from_a_key_that_no_row_has(store):
    store.commit([put("a"), put("c"), put("e")])
    assert keys(store, after="b") == ["c", "e"]
    assert keys(store, after="d", descending=True) == ["c", "a"]


def test_a_rewritten_row_loses_its_date_of_discarding(store, clock):
    store.commit([put("a", discard_after=int(clock.now()) + 60)])
    store.commit([put("a", "s2", expected="s1")])
    clock.advance(120)
    store.commit([put("b")])
    assert store.get("p", "a") == Row("a", "s2", "{}", None)


def test_an_empty_transaction_changes_nothing(store):
    store.commit([])
    assert keys(store) == []
