"""Passing on what webhooks have left, to the syncs that it concerns."""

from collections import defaultdict
from contextlib import suppress

from syncward.connectors.batches import chunks
from syncward.core.clock import MINUTE, SHORTEST_CALL_SECONDS, Budget
from syncward.platform.store import Conflict
from syncward.records.cursor import Cursor
from syncward.records.hints import HOOK, Arrival, hint
from syncward.records.lease import OwnedLease
from syncward.services import Services
from syncward.sync.catalog import Sync

_LEASE = "~hints"  # No sync's name has a tilde.
ARRIVALS_AT_ONCE = 500
DELETES_AT_ONCE = 50


def pass_on_hints(services: Services, budget: Budget) -> None:
    """One worker does it for all. It looks once more after its release, for any whose own job found the lease held."""
    table = services.table
    while budget.remaining() > SHORTEST_CALL_SECONDS and table.page(Arrival, limit=1):
        lease = OwnedLease(table, _LEASE, HOOK, MINUTE)
        try:
            arrivals = table.page(Arrival, limit=ARRIVALS_AT_ONCE)
            _pass_on(services, arrivals)
            for some in chunks(arrivals, DELETES_AT_ONCE):
                with suppress(Conflict):  # Those that are left are passed on again, which does no harm.
                    table.save(delete=some)
        finally:
            lease.release()


def _pass_on(services: Services, arrivals: list[Arrival]) -> None:
    by_connection: defaultdict[str, dict[tuple[str | None, str | None], None]] = defaultdict(dict)
    for arrival in arrivals:
        by_connection[arrival.connection].update(dict.fromkeys(arrival.hints))
    for sync, _ in services.syncs.all():
        source = sync.written.source
        hints = [one for one in by_connection[source.connection] if one[0] in (None, source.setting("object"))]
        # A provider's news must not start a first load that nobody has asked for.
        if hints and ((None, None) in hints or _has_been_loaded(services, sync)):
            locators = [locator for _, locator in hints if locator]
            hint(services.table, sync.name, locators, run=len(locators) < len(hints))


def _has_been_loaded(services: Services, sync: Sync) -> bool:
    cursor = services.table.get(Cursor, sync.name)
    return cursor is not None and bool(cursor.scanned_at)
