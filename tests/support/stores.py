"""A store that fails on cue, and a starting gate for threads."""

import threading
from concurrent.futures import ThreadPoolExecutor

from syncward.core.errors import StoreUnavailable


class FaultyStore:
    """Passes everything on, but for the next few commits, which meet the faults that were queued."""

    def __init__(self, store):
        self.get, self.query, self._commit = store.get, store.query, store.commit
        self.commits = 0
        self._faults = []

    def commit(self, writes):
        self.commits += 1
        (self._faults.pop(0) if self._faults else self._commit)(writes)

    def fail(self, times):
        def unreachable(writes):
            raise StoreUnavailable("unreachable")

        self._faults += [unreachable] * times

    def lose_reply(self, then=lambda: None):
        def lost(writes):
            self._commit(writes)
            then()
            raise StoreUnavailable("no reply")

        self._faults.append(lost)


def race(racers, attempt):
    """Call `attempt(number)` in that many threads at once, and return the results."""
    gate = threading.Barrier(racers)

    def run(number):
        gate.wait()
        return attempt(number)

    with ThreadPoolExecutor(racers) as pool:
        return list(pool.map(run, range(racers)))
