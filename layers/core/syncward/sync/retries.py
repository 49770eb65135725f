"""Reading records again that failed, were deferred or wait at the guard, in an order that a slice can go on from."""

from collections.abc import Callable, Container

from syncward.core.clock import is_ahead
from syncward.records.segments import Undelivered
from syncward.sync.delivery import Delivery
from syncward.sync.leased_sync import LeasedSync

# Each chunk is twice the one before, so a short slice finishes some and a long one needs few.
FIRST_CHUNK = 250
LARGEST_CHUNK = 16_000

_FREED_BY_OTHERS = ("duplicate_address", "other_file")


class Retries:
    def __init__(self, leased: LeasedSync, delivery: Delivery) -> None:
        self._leased = leased
        self._sync = leased.sync
        self._delivery = delivery

    def send_undelivered(self, in_whole_pass: set[bytes]) -> None:
        """Those of `in_whole_pass` that it did not come across are read even if not due, as they may have gone."""
        progress = self._sync.cursor.progress
        unmet = in_whole_pass - self._leased.recorder.put_off
        self._retry("undelivered", lambda key, record: record.state != "set_aside" or key in unmet, unmet)
        progress.retries_all = False

    def addresses_were_freed(self) -> None:
        """By removals or new addresses. The search for removals also finds records in another file."""
        progress = self._sync.cursor.progress
        progress.duplicates_due = True
        self._forget_places("duplicates")

    def send_duplicates(self) -> None:
        cursor = self._sync.cursor
        if not cursor.progress.duplicates_due:
            return
        undelivered = self._sync.ledger.undelivered
        self._leased.recorder.tried -= {key for key, one in undelivered.items() if one.reason == "duplicate_address"}
        removals_due = cursor.removals_due
        try:
            self._retry("duplicates", lambda _, record: record.reason in _FREED_BY_OTHERS)
        finally:  # A duplicate that fails again would ask for the search that has just been made.
            cursor.removals_due = removals_due
        cursor.progress.duplicates_due = False

    def send_guarded(self, keys: set[bytes], stage: str | None = None) -> None:
        """With a `stage`, a later slice of this job passes over those that have been sent."""
        for scope in self._sync.scopes if keys else ():
            locators = {key: one.locator for key, one in self._sync.guarded_in(scope).items() if key in keys}
            self._send_in_order(scope, locators, stage)

    def try_all_now(self) -> None:
        self._sync.cursor.progress.retries_all = True
        self._forget_places("undelivered")

    def _retry(self, stage: str, is_wanted: Callable[[bytes, Undelivered], bool], unmet: Container[bytes] = ()) -> None:
        sync, cursor, recorder = self._sync, self._sync.cursor, self._leased.recorder
        if not (cursor.waiting_scopes or cursor.set_aside or sync.ledger.unflushed):
            return  # An idle run does not load the ledger.
        for scope in sync.scopes:
            undelivered = sync.undelivered_in(scope).items()
            wanted = {key: one for key, one in undelivered if key not in recorder.tried and is_wanted(key, one)}
            # A deferred record is a change that was never tried, so it goes first. Once sent, it is deferred no more.
            self._send_in_order(scope, {key: one.locator for key, one in wanted.items() if one.state == "deferred"})
            failed = {key: one for key, one in wanted.items() if one.state != "deferred"}
            due = sync.due_for_retry = {key for key, one in failed.items() if self._is_due(one)}
            self._send_in_order(
                scope, {key: failed[key].locator for key in failed if key in due or key in unmet}, stage
            )
            sync.due_for_retry = set()
            recorder.count_as_failing(key for key, one in sync.undelivered_in(scope).items() if one.state == "failed")

    def _is_due(self, record: Undelivered) -> bool:
        progress, now = self._sync.cursor.progress, self._sync.runtime.now()
        if record.refused_in == progress.number:
            return False
        return progress.retries_all or record.retry_at <= now or is_ahead(record.refused_at, now)

    def _send_in_order(self, scope: str, locators: dict[bytes, str], stage: str | None = None) -> None:
        places, name = self._sync.cursor.progress.resent_up_to, f"{stage}/{scope}"
        keys = sorted(locators, key=lambda key: _rank(locators[key]))
        if name in places:
            keys = [key for key in keys if _rank(locators[key]) > _rank(places[name])]
        size = FIRST_CHUNK
        while keys:
            chunk, keys = keys[:size], keys[size:]
            self._delivery.send_again(scope, set(chunk))
            if stage:
                places[name] = locators[chunk[-1]]
                self._sync.has_progressed = True
            size = min(2 * size, LARGEST_CHUNK)

    def _forget_places(self, stage: str) -> None:
        progress = self._sync.cursor.progress
        kept = {name: place for name, place in progress.resent_up_to.items() if not name.startswith(f"{stage}/")}
        progress.resent_up_to = kept


def _rank(locator: str) -> tuple[int, str]:
    """Lines come in their order in the file."""
    return len(locator), locator
