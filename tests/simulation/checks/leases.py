"""A sync has one writer."""

from tests.simulation.promises import Promise, require
from tests.simulation.syncs import LEASE_SECONDS

LONGEST_TRANSIT_SECONDS = 1
MAX_SKEW_SECONDS = 10


class LeaseChecks:
    def __init__(self, sim):
        self._sim = sim
        self._stored = {}  # By sync.
        self.cut_short = set()  # The tokens of leases from a wrong clock that another process has corrected.

    def on_taken(self, before, after):
        if before:
            require(after.generation == before.generation + 1, Promise.LEASE_EXCLUSIVE, "a generation was skipped")
            is_free = not before.token or before.expires_at <= self._sim.loop.now()
            require(is_free, Promise.LEASE_EXCLUSIVE, f"the lease on {after.sync} was taken from its holder")
        self._stored[after.sync] = after

    def on_changed(self, turn, lease):
        if not self._holds(turn, lease.sync):
            require(self._is_correction(lease), Promise.STORE_FENCED, f"the lease on {lease.sync} was written")
            self.cut_short.add(lease.token)
        self._stored[lease.sync] = lease

    def on_cursor(self, turn, cursor):
        require(self._holds(turn, cursor.sync), Promise.STORE_FENCED, f"the cursor of {cursor.sync} was written")

    def before_write(self, turn):
        require(turn and self._holds(turn, turn.sync.name), Promise.PROVIDER_FENCED, "a write came without the lease")
        now = self._sim.loop.time if turn.token in self.cut_short else self._sim.loop.now()
        in_time = now < self._stored[turn.sync.name].expires_at + LONGEST_TRANSIT_SECONDS
        require(in_time, Promise.PROVIDER_FENCED, "a write came after the lease had lapsed")

    def _is_correction(self, lease):
        """Anyone may bring forward an expiry that no right clock could have set, and change nothing else."""
        stored, latest = self._stored[lease.sync], self._sim.loop.time + LEASE_SECONDS + MAX_SKEW_SECONDS
        return lease.expires_at <= latest < stored.expires_at and lease == stored._replace(expires_at=lease.expires_at)

    def _holds(self, turn, sync):
        return turn is not None and sync in self._stored and turn.token == self._stored[sync].token
