"""Reading the records that webhooks have named, and those that wait for a contact. No position moves for them."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from syncward.connectors.batches import chunks
from syncward.core.errors import Refusal
from syncward.records.control import HINTS
from syncward.records.hints import drop_hints, hinted_records
from syncward.sync.delivery import Delivery
from syncward.sync.leased_sync import LeasedSync

# Each chunk is twice the one before, so a short slice finishes some and a long one needs few.
FIRST_CHUNK = 100


def send_hinted(leased: LeasedSync, delivery: Delivery) -> None:
    sync, table = leased.sync, leased.runtime.table
    # During a backfill, a new order would be taken for an old one.
    if HINTS not in leased.owed or (sync.cursor.is_backfilling and sync.sync.destination.dated_by):
        return
    hinted = hinted_records(table, sync.sync.name).locators
    left, size = list(hinted), FIRST_CHUNK
    while left:
        chunk, left = left[:size], left[size:]
        if _send(leased, delivery, chunk) < len(chunk):
            sync.cursor.removals_due = True  # Only a complete read proves that a record has gone.
            sync.seen.discard()  # A search that is under way may have seen it before it went.
        sync.has_progressed = True
        leased.checkpoint()
        drop_hints(table, sync.sync.name, {locator: hinted[locator] for locator in chunk})
        size *= 2


def send_awaited(leased: LeasedSync, delivery: Delivery) -> None:
    for chunk in chunks(leased.recorder.awaited.not_looked_at(), FIRST_CHUNK):
        _send(leased, delivery, chunk)


def _send(leased: LeasedSync, delivery: Delivery, sealed: Iterable[str]) -> int:
    """Returns how many of them the source has. A source that takes webhooks has one scope."""
    sync = leased.sync
    by_scope: defaultdict[str, list[str]] = defaultdict(list)
    for locator in sealed:
        awaiting = sync.cursor.awaiting.get(locator)
        with suppress(Refusal):  # It was sealed just before an import replaced the secret. A run finds its record.
            opened = sync.runtime.digests.unseal(locator)
            by_scope[awaiting.scope if awaiting else next(iter(sync.scopes), "")].append(opened)
    return sum(delivery.send_located(scope, by_scope[scope]) for scope in sync.scopes if scope in by_scope)
