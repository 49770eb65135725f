"""A sync has one writer."""

from tests.simulation.promises import Promise, require

LONGEST_TRANSIT_SECONDS = 1


class LeaseChecks:
    def __init__(self, sim):
        self._sim = sim
        self._stored = {}  # By sync.

    def on_taken(self, before, after):
        if before:
            require(after.generation == before.generation + 1, Promise.LEASE_EXCLUSIVE, "a generation was skipped")
            is_free = not before.token or before.expires_at <= self._sim.loop.now()
            require(is_free, Promise.LEASE_EXCLUSIVE, f"the lease on {after.sync} was taken from its holder")
        self._stored[after.sync] = after

    def on_changed(self, turn, lease):
        require(self._holds(turn, lease.sync), Promise.STORE_FENCED, f"the lease on {lease.sync} was written")
        self._stored[lease.sync] = lease

    def on_cursor(self, turn, cursor):
        require(self._holds(turn, cursor.sync), Promise.STORE_FENCED, f"the cursor of {cursor.sync} was written")

    def before_write(self, turn):
        require(turn and self._holds(turn, turn.sync.name), Promise.PROVIDER_FENCED, "a write came without the lease")
        in_time = self._sim.loop.now() < self._stored[turn.sync.name].expires_at + LONGEST_TRANSIT_SECONDS
        require(in_time, Promise.PROVIDER_FENCED, "a write came after the lease had lapsed")

    def _holds(self, turn, sync):
        return turn is not None and sync in self._stored and turn.token == self._stored[sync].token
