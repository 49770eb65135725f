from dataclasses import replace

import pytest

from syncward.core.clock import Budget
from syncward.core.errors import Refusal, StoreUnavailable
from syncward.records.control import get_control, update_control
from syncward.records.cursor import Cursor
from syncward.records.lease import RUNS_REMEMBERED, Lease, LeaseLost, OwnedLease, RunSummary, break_lease
from syncward.records.table import OUTAGE_ATTEMPTS, Table
from tests.support.stores import FaultyStore, race

SECONDS = 900


@pytest.fixture
def store(platform):
    return FaultyStore(platform.store)


@pytest.fixture
def table(platform, store):
    return Table(replace(platform, store=store))


def take(table, holder="mira"):
    return OwnedLease(table, "shop", holder, SECONDS)


def cursor():
    return Cursor(key="shop", started_at=0)


def test_a_second_taker_is_told_at_once_who_holds_the_lease_and_until_when(table, clock):
    take(table)
    asked_at = clock.now()
    with pytest.raises(Refusal, match=r"mira holds .* until 2027-01-15T08:15:00Z") as refusal:
        take(table, "noor")
    assert (refusal.value.code, clock.now()) == ("lease_held", asked_at)
    assert OwnedLease(table, "other", "noor", SECONDS).record.generation == 1


def test_of_racing_takers_one_wins_whether_the_lease_is_new_lapsed_or_released(table, clock):
    def attempt(number):
        try:
            return take(table, f"worker {number}")
        except Refusal as refusal:
            return refusal.code

    for generation in (1, 2, 3):
        (winner,) = [result for result in race(8, attempt) if result != "lease_held"]
        assert (table.get(Lease, "shop"), winner.record.generation) == (winner.record, generation)
        if generation == 1:
            clock.advance(SECONDS)
        else:
            winner.release()


def test_a_holder_that_keeps_working_keeps_the_lease_without_writing_at_every_step(table, store, clock):
    owned = take(table)
    for _ in range(100):
        clock.advance(10)
        assert owned.keep_alive() > SECONDS - 30
    assert table.get(Lease, "shop").is_active(clock.now())
    assert store.commits < 40


@pytest.mark.parametrize("own_clock_lags", [False, True])
def test_a_displaced_holder_cannot_renew_release_or_move_the_cursor(table, clock, own_clock_lags):
    slow = take(Table(replace(table.platform, clock=type(clock)())) if own_clock_lags else table)
    clock.advance(SECONDS)
    fresh = take(table, "noor")
    for write in (slow.save, slow.release, lambda: slow.save(cursor())):
        with pytest.raises(LeaseLost):
            write()
    assert (table.get(Lease, "shop"), table.get(Cursor, "shop")) == (fresh.record, None)


def test_a_lapsed_lease_allows_no_write_though_nobody_took_it(table, clock):
    owned = take(table)
    clock.advance(SECONDS)
    with pytest.raises(LeaseLost):
        owned.save(cursor())
    assert table.get(Cursor, "shop") is None


def test_a_released_lease_allows_no_write(table):
    owned = take(table)
    owned.release()
    with pytest.raises(LeaseLost):
        owned.save(cursor())


def test_the_record_outlives_release_with_its_generation_and_the_last_runs(table):
    runs = RUNS_REMEMBERED + 1
    for number in range(runs):
        take(table).release(RunSummary(by=str(number), noticed={"invalid_phone": 2}))
    lease = table.get(Lease, "shop")
    assert (lease.generation, lease.holder, lease.discard_after()) == (runs, None, None)
    assert [run.by for run in lease.runs] == [str(number) for number in range(runs - 1, 0, -1)]
    assert lease.runs[0].noticed == {"invalid_phone": 2}


def test_a_release_waits_out_a_change_to_its_companion_and_does_not_lose_it(table):
    def companions(lease):
        control = get_control(table, "shop")
        if not control.paused:
            update_control(table, "shop", lambda stored: setattr(stored, "paused", True))
        control.reported_health = "held"
        return [control]

    take(table).release(companions=companions)
    control = get_control(table, "shop")
    assert (control.paused, control.reported_health, table.get(Lease, "shop").token) == (True, "held", None)


def test_breaking_a_lease_ends_that_generation_and_no_later_one(table):
    first = take(table)
    break_lease(table, "shop", 1)
    with pytest.raises(LeaseLost):
        first.save(cursor())
    second = take(table, "noor")
    break_lease(table, "shop", 1)
    second.save(cursor())
    assert table.get(Lease, "shop").holder == "noor"


def test_without_the_store_no_lease_is_given(table, store):
    store.fail(times=OUTAGE_ATTEMPTS)
    with pytest.raises(StoreUnavailable):
        take(table)
    assert table.get(Lease, "shop") is None


def test_no_time_out_reaches_past_the_lease(table, clock):
    owned, budget = OwnedLease(table, "shop", "mira", 5), Budget(clock)
    budget.keep_alive = owned.keep_alive
    for pause in (0.9, 3, 20):
        budget.sleep(pause)
        assert clock.now() + budget.check() < table.get(Lease, "shop").expires_at


def test_a_holder_whose_every_reply_is_lost_still_takes_saves_and_releases_once(table, store):
    store.lose_reply()
    owned = take(table)
    store.lose_reply()
    owned.save(saved := cursor())
    store.lose_reply(then=lambda: take(table, "noor"))
    owned.release(RunSummary())
    lease = table.get(Lease, "shop")
    assert (lease.generation, lease.holder, len(lease.runs)) == (2, "noor", 1)
    assert table.get(Cursor, "shop") == saved
