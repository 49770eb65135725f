"""Which faults there are, and when each strikes."""

from collections import Counter

from tests.simulation.event_loop import Crash
from tests.simulation.internals import StoreUnavailable

RATES = {
    "crash": 0.004,
    "freeze": 0.003,
    "store outage": 0.02,  # Throttling and transaction conflicts reach the product as this.
    "store reply lost": 0.02,
    "store down": 0.001,
    "provider 429": 0.03,
    "provider 5xx": 0.03,
    "provider time-out": 0.03,
    "provider reply lost": 0.06,
    "job lost": 0.1,
    "job late": 0.2,
    "job twice": 0.2,
    "mail failure": 0.3,
    "search cut": 0.4,  # A search for missing records runs out of time after a page.
}
WRITES_BEFORE_CUT = 4


class Faults:
    """Each seed has its own mix: some faults are off, and some come far more often."""

    def __init__(self, loop, chance, cuts_long_runs):
        self.loop, self._chance = loop, chance
        self.rates = {name: rate * chance.choice((0, 1, 1, 3)) for name, rate in RATES.items()}
        self.struck = Counter()
        self._down_until = 0
        self._cuts_long_runs = cuts_long_runs
        self._writes = Counter()  # By process.

    def strikes(self, fault, scale=1):
        struck = self._chance.random() < self.rates.get(fault, 0) * scale
        if struck:
            self.struck[fault] += 1
        return struck

    def stop(self):
        self.rates = {}
        self._down_until = 0
        self._cuts_long_runs = False

    def after_provider_write(self):
        """A crash by chance seldom comes several batches into a run, so some stories bring one about."""
        process = self.loop.current
        self._writes[process] += 1
        if self._cuts_long_runs and self._writes[process] == WRITES_BEFORE_CUT:
            process.crashed = True
            raise Crash

    def interrupt(self, scale=1, may_freeze=True):
        """Let others run. The process may be frozen past its lease here, or die."""
        frozen = may_freeze and self.strikes("freeze", scale)
        self.loop.sleep(self._chance.uniform(50, 900) if frozen else self._chance.uniform(0.001, 0.05))
        if self.strikes("crash", scale):
            self.loop.current.crashed = True
            raise Crash

    def after_search_page(self, budget):
        self.interrupt()
        if self.strikes("search cut"):
            budget.end_now()

    def store_call(self, call, *, writes):
        self.interrupt()
        if self.strikes("store down"):
            self._down_until = self.loop.time + self._chance.uniform(1, 90)
        if self.loop.time < self._down_until or self.strikes("store outage", 1 if writes else 0.2):
            raise StoreUnavailable("simulated")
        result = call()
        if writes:
            self.interrupt()
            if self.strikes("store reply lost"):
                raise StoreUnavailable("simulated")
        return result
