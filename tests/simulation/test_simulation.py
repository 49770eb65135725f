from collections import Counter

import pytest

from tests.simulation import mutations
from tests.simulation.faults import RATES
from tests.simulation.simulation import simulate


@pytest.mark.parametrize("first", range(0, 200, 25))
def test_every_promise_holds_under_every_kind_of_fault(first):
    struck = sum((simulate(seed).faults.struck for seed in range(first, first + 25)), Counter())
    assert struck.keys() == RATES.keys()


def test_a_seed_replays_the_same_story():
    first, second = simulate(7), simulate(7)
    assert (first.brevo.requests, first.loom.time) == (second.brevo.requests, second.loom.time)
    assert first.store.rows == second.store.rows
    assert first.brevo.requests != simulate(8).brevo.requests


@pytest.mark.parametrize("guard", mutations.GUARDS)
def test_each_guard_that_the_mutations_remove_is_in_the_source_once(guard):
    name, text, _ = mutations.GUARDS[guard]
    assert (mutations.PACKAGE / name).read_text(encoding="utf-8").count(text) == 1
