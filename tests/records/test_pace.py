import math
from dataclasses import replace
from itertools import pairwise

import pytest

from syncward.core.clock import HOUR, Budget
from syncward.records.rate_limits import RateLimit, SharedRateLimiter
from syncward.records.table import Table
from tests.support.clock import running_ahead
from tests.support.stores import FaultyStore, race


@pytest.fixture
def table(local_platform):
    return Table(replace(local_platform, store=FaultyStore(local_platform.store)))


def pacer(table, limit=10, window=1, shared=True):
    return SharedRateLimiter(table, "brevo/contacts", limit, window, shared=shared)


def wait(pacer, clock, budget=math.inf):
    return pacer.seconds_to_next_turn(Budget(clock, budget))


def most_in_a_second(moments):
    return max(sum(start <= moment < start + 1 for moment in moments) for start in moments)


def test_one_worker_goes_evenly_just_under_the_limit_and_seldom_writes(table, clock):
    worker, moments = pacer(table), []
    for _ in range(100):
        clock.sleep(wait(worker, clock))
        moments.append(clock.now())
    assert all(0.1 < later - earlier < 0.11 for earlier, later in pairwise(moments))
    assert table.platform.store.commits <= 10


def test_racing_workers_never_get_the_same_turn(platform, clock):
    stopped = replace(platform, clock=type(clock)())
    stopped.clock.sleep = lambda seconds: None
    waits = sorted(race(6, lambda _: wait(pacer(Table(stopped)), clock)))
    assert all(later - earlier > 0.1 for earlier, later in pairwise(waits))


def test_a_worker_that_was_held_up_does_not_run_into_the_turns_of_another(table, clock):
    workers, moments = [pacer(table), pacer(table)], []
    due = [clock.now() + wait(worker, clock) for worker in workers]
    for step in range(300):
        number = due.index(min(due))
        clock.sleep(due[number] - clock.now())
        moments.append(clock.now())
        clock.sleep(1.2 if step % 37 == 0 else 0)
        due[number] = clock.now() + wait(workers[number], clock)
    assert most_in_a_second(moments) <= 12  # Each may send the one request that was late.


def test_an_hourly_allowance_may_be_spent_at_once_and_then_comes_back_evenly(table, clock):
    waits = [wait(pacer(table, 50, HOUR), clock) for _ in range(52)]
    assert waits[:50] == [0] * 50
    assert 0 < waits[50] < waits[51] == pytest.approx(waits[50] + HOUR / 50, rel=0.03)


def test_when_the_provider_says_nothing_is_left_every_worker_waits(table, clock):
    worker = pacer(table)
    wait(worker, clock)
    worker.learn(None, 0, 40)
    assert wait(worker, clock) == 40
    assert wait(pacer(table), clock) > 40


def test_the_last_turn_of_a_second_is_no_reason_to_stop(table):
    pacer(table).learn(10, 0, 1)
    assert table.get(RateLimit, "brevo/contacts") is None


def test_an_absurd_reset_closes_the_connection_for_an_hour_at_most(table, clock):
    pacer(table).learn(None, 0, clock.now())
    assert wait(pacer(table), clock) == HOUR


def test_a_turn_beyond_the_budget_is_not_taken_or_kept(table, clock):
    worker = pacer(table)
    worker.learn(None, 0, 40)
    before = table.get(RateLimit, "brevo/contacts")
    assert [wait(worker, clock, budget=25) for _ in range(3)] == [40] * 3
    assert table.get(RateLimit, "brevo/contacts") == before


def test_a_limit_that_one_worker_learns_holds_for_all_and_is_not_undone_by_another(table, clock):
    unaware, later = pacer(table), pacer(table)
    pacer(table).learn(20, 19, 1)
    unaware.learn(None, 0, 2)
    wait(later, clock)
    assert later.interval == pytest.approx(1 / 20, rel=0.03)


@pytest.mark.parametrize(
    ("window", "limit", "reset"),
    [(1, 36_000, 1), (1, 50, 1800), (1, 0, 1), (1, 0.5, 1), (1, -1, 1), (HOUR, math.inf, 1), (HOUR, math.nan, 1)],
)
def test_a_limit_that_cannot_be_for_this_window_is_ignored(table, window, limit, reset):
    worker = pacer(table, window=window)
    worker.learn(limit, 5, reset)
    assert worker.interval == pacer(table, window=window).interval


def test_a_pacer_that_must_write_nothing_heeds_the_record_and_leaves_it_alone(table, clock):
    pacer(table).learn(None, 0, 10)
    reader, commits = pacer(table, shared=False), table.platform.store.commits
    waits = [wait(reader, clock) for _ in range(5)]
    reader.learn(20, 19, 1)
    assert waits == pytest.approx([10 + turn * 0.102 for turn in range(5)])
    assert table.platform.store.commits == commits


def sparing(clock):
    budget = Budget(clock)
    budget.leaves_reserve = True
    return budget


def test_work_that_leaves_the_reserve_waits_for_the_next_hour_and_holds_nobody_up(platform, clock):
    table = Table(platform)
    waits = [pacer(table, 20, HOUR).seconds_to_next_turn(sparing(clock)) for _ in range(17)]
    assert waits == [0] * 15 + [HOUR] * 2
    assert [wait(pacer(table, 20, HOUR), clock) for _ in range(5)] == [0] * 5


def test_the_reserve_goes_by_what_the_provider_says_is_left(table, clock):
    pacer(table, 100, HOUR).learn(200, 50, 600)
    assert pacer(table, 100, HOUR).seconds_to_next_turn(sparing(clock)) == 600
    assert wait(pacer(table, 100, HOUR), clock) == 0


def test_a_limit_for_one_second_is_not_taken_for_the_hours(table, clock):
    pacer(table, 100, HOUR).learn(2, 1, 1)
    assert max(wait(pacer(table, 100, HOUR), clock) for _ in range(3)) < 3


@pytest.mark.parametrize("window", [1, HOUR])
@pytest.mark.parametrize("ahead", [600, 24 * HOUR])
def test_times_from_a_clock_that_was_ahead_hold_nobody_up(platform, clock, window, ahead):
    table = Table(platform)
    worker = pacer(table, window=window)
    with running_ahead(clock, ahead):
        wait(worker, clock)
        worker.learn(None, 0, 40)
    for later in (pacer(table, window=window, shared=False), worker, pacer(table, window=window)):
        assert later.seconds_to_next_turn(sparing(clock)) < 1


def test_short_runs_that_take_turns_with_each_other_waste_next_to_none(table, clock):
    began = clock.now()
    for _ in range(10):
        worker = pacer(table)
        for _ in range(7):
            clock.sleep(wait(worker, clock))
    assert clock.now() - began < 8  # Seventy requests, at ten a second.
