import subprocess
import sys
from collections import Counter

import pytest

from tests.simulation.both_ways import simulate_both_ways
from tests.simulation.faults import RATES
from tests.simulation.simulation import simulate

FINGERPRINT = """
import hashlib
from tests.simulation.simulation import simulate
sim = simulate(7)
print(hashlib.sha256(repr((sim.brevo.requests, sim.store.rows, sim.loop.time)).encode()).hexdigest())
"""


@pytest.mark.parametrize("first", (0, 18))
def test_every_promise_holds_under_every_kind_of_fault(first):
    struck = sum((simulate(seed).faults.struck for seed in range(first, first + 18)), Counter())
    assert struck.keys() == RATES.keys()


@pytest.mark.parametrize("seed", (0, 1))
def test_both_directions_converge_whatever_becomes_of_the_webhooks(seed):
    assert simulate_both_ways(seed).brevo.automations_fired


def test_a_seed_replays_the_same_story_in_another_process(pytestconfig, monkeypatch):
    """Sets of text are ordered differently in each process, and the story must not depend on that order."""
    fingerprints = set()
    for hash_seed in ("1", "2"):
        monkeypatch.setenv("PYTHONHASHSEED", hash_seed)
        fingerprints.add(subprocess.check_output([sys.executable, "-c", FINGERPRINT], cwd=pytestconfig.rootpath))
    assert len(fingerprints) == 1


def test_each_seed_has_its_own_story():
    assert simulate(7).brevo.requests != simulate(8).brevo.requests
