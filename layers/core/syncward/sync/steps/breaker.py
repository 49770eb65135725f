"""Part of confirming: notice when refusals are about the connection, and not about each record."""

from collections import defaultdict

from syncward.core.errors import Fault, ProviderError
from syncward.sync.open_sync import OpenSync
from syncward.sync.values import Decision

REFUSED_ALIKE = 20


class AllRefused(ProviderError):
    def __init__(self, reason: str, keys: set[bytes]) -> None:
        message = (
            f"The destination refused {len(keys)} records in the same way ({reason}) and took none, so the run has "
            "stopped. Check the connection and the mapping. The next run tries other records first."
        )
        super().__init__(Fault.CONNECTION, message, reason="all_refused")
        self.keys = keys


class Breaker:
    """It counts only until the destination has taken one record of this job."""

    def __init__(self, sync: OpenSync) -> None:
        self._sync = sync
        self._refused: defaultdict[str, set[bytes]] = defaultdict(set)  # By reason.

    def saw(self, decision: Decision) -> AllRefused | None:
        """For a write that has ended, before it is recorded."""
        record = decision.record
        if decision.written or not record.problem:
            self._sync.cursor.progress.has_written = True
            self._sync.cursor.suspects_connection = False
            return None
        earlier = self._sync.ledger.undelivered.get(record.key)
        if record.purpose == "missing" or (earlier and earlier.state != "deferred"):
            return None
        alike = self._refused[record.problem.reason]
        alike.add(record.key)
        if len(alike) < REFUSED_ALIKE:
            return None
        return AllRefused(record.problem.reason, self._refused.pop(record.problem.reason))
