from dataclasses import replace

from syncward.core.clock import DAY, MINUTE
from syncward.records.erasures import Erasures, record_erasure
from syncward.records.table import Table


def test_erasures_of_one_second_are_all_kept_and_for_good(platform, clock):
    table = Table(platform)
    record_erasure(table, b"first...")
    record_erasure(table, b"second..")
    clock.advance(4000 * DAY)
    record_erasure(table, b"third...")
    assert Erasures(table).current() == {b"first...", b"second..", b"third..."}


def test_a_running_sync_sees_a_new_erasure_even_from_a_clock_that_lags(platform, clock):
    erasures = Erasures(Table(platform))
    assert erasures.current() == set()
    record_erasure(Table(replace(platform, clock=type(clock)(clock.now() - 30 * MINUTE))), b"lagging.")
    clock.advance(DAY)
    assert erasures.current() == {b"lagging."}


def test_old_erasures_are_read_once(local_platform, clock, monkeypatch):
    table = Table(local_platform)
    record_erasure(table, b"long ago")
    clock.advance(DAY)
    erasures, query, read = Erasures(table), local_platform.store.query, []

    def counted(*args, **kwargs):
        read.append(len(rows := query(*args, **kwargs)))
        return rows

    monkeypatch.setattr(local_platform.store, "query", counted)
    assert erasures.current() == erasures.current() == {b"long ago"}
    assert read == [1, 0]
