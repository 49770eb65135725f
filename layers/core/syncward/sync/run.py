"""A run: read what is new, send what changed, try earlier failures again, and remove what has gone."""

from collections.abc import Callable
from dataclasses import dataclass

from syncward.records.control import RECONCILE, RUN, get_control, is_plan, require_not_paused
from syncward.records.lease import RunSummary
from syncward.records.plan import Plan
from syncward.records.segments import Undelivered
from syncward.runtime import Runtime
from syncward.sync.catalog import Sync
from syncward.sync.delivery import Delivery
from syncward.sync.holds import Holds
from syncward.sync.leased_sync import LeasedSync
from syncward.sync.pipeline import Pipeline
from syncward.sync.removals import Removals
from syncward.sync.steps.guard import Guard
from syncward.sync.steps.write import Writer
from syncward.sync.values import ADDRESS_CHANGES, BLOCKLISTINGS

PAGE_ROWS = 1000


@dataclass(frozen=True)
class RunOptions:
    reconcile: bool = False
    limit: int | None = None  # Write so many records at most. Nothing is removed.
    resumable: bool = True  # The scheduler may finish it.
    on_progress: Callable[[RunSummary], None] | None = None
    writer: Writer | None = None


def run_sync(runtime: Runtime, sync: Sync, by: str, options: RunOptions | None = None) -> RunSummary:
    require_not_paused(get_control(runtime.table, sync.name))
    options = options or RunOptions()
    work = [RUN, RECONCILE] if options.reconcile else [RUN]
    # A cautious first try owes nothing, so not even a crash lets the scheduler finish it.
    leased = LeasedSync(runtime, sync, by, work if options.limit is None else (), options.resumable)
    with leased.working():
        _Run(leased, options).run()
    return leased.summary


class _Run:
    def __init__(self, leased: LeasedSync, options: RunOptions) -> None:
        self._leased = leased
        self._options = options
        self._sync = leased.sync
        self._pipeline = Pipeline(leased.sync)
        self._guard = Guard(leased.sync, max_writes=options.limit)
        self._delivery = Delivery(leased, self._pipeline, self._guard, options.writer)
        self._not_met_yet: set[bytes] = set()  # Undelivered or guarded records that a complete pass should come across.

    def run(self) -> None:
        sync = self._sync
        self._begin()
        self._read_all_scopes()
        self._retry(lambda key, record: record.state != "set_aside" or key in self._not_met_yet)
        self._settle_guard(BLOCKLISTINGS)  # Opt-outs must not wait for the search for removals.
        if self._options.limit is None and Removals(self._leased, self._delivery).settle():
            self._retry_duplicates()
        if self._settle_guard(ADDRESS_CHANGES):
            self._retry_duplicates()
        self._settle_guard(BLOCKLISTINGS)
        if sync.takes_people:
            Holds(self._leased, self._guard).report_list_exits()
        sync.end_pass()
        self._leased.summary.warnings += sync.source.warnings()
        sync.ledger.sweep()

    def _begin(self) -> None:
        leased, sync = self._leased, self._sync
        now = sync.runtime.now()
        sync.set_floor(now)
        if sync.is_new:
            leased.checkpoint()
        if (self._options.reconcile or RECONCILE in leased.owed) and sync.cursor.scan != "reconcile":
            sync.start_scan("reconcile")
        for plan_id in filter(is_plan, leased.owed):
            self._supersede(plan_id)
        sync.align(now)
        self._delivery.wait_for_interrupted_batch()
        self._drop_vanished_scopes()

    def _supersede(self, plan_id: str) -> None:
        plan = self._sync.runtime.table.get(Plan, plan_id)
        if plan and plan.status == "applying":
            plan.status = "superseded"
            self._leased.lease.save(plan)
        self._leased.finish(plan_id)

    def _drop_vanished_scopes(self) -> None:
        sync = self._sync
        for scope in sync.cursor.scopes.keys() - sync.scopes.keys():
            del sync.cursor.scopes[scope]
            sync.start_scan("full")  # Older files may have the records that it supplied.
            for key in sync.undelivered_in(scope).keys() | sync.guarded_in(scope).keys():
                sync.drop_notes(scope, key)

    def _read_all_scopes(self) -> None:
        sync = self._sync
        resumed = [scope for scope in sync.scopes if self._read(scope)]
        sync.end_scan_if_complete()
        if RECONCILE in self._leased.owed and not sync.cursor.scan:
            # The rest of the run may take more slices, and none of them must start the scan again.
            self._leased.checkpoint()
            self._leased.finish(RECONCILE)
        for scope in resumed:
            self._read(scope)

    def _read(self, scope: str) -> bool:
        """True if it finished an earlier pass, whose bounds leave out what has changed since."""
        sync = self._sync
        start = sync.begin(scope)
        if not start:
            return False
        if start.since is None or sync.cursor.scan:
            sync.cursor.removals_due = True
            self._not_met_yet.update(sync.undelivered_in(scope), sync.guarded_in(scope))
        is_resumed = start.until is not None and bool(start.after)
        is_last = scope == next(reversed(sync.scopes)) and not is_resumed
        for page in sync.source.read(scope, start, min(sync.batch_size, PAGE_ROWS)):
            sync.runtime.budget.check()
            ends_pass = is_last and page.bookmark is not None and page.bookmark.done
            self._delivery.add(self._pipeline.prepare(scope, page), ends_pass=ends_pass)
            if self._options.on_progress:
                self._options.on_progress(self._leased.summary)
        self._delivery.flush()
        return is_resumed

    def _settle_guard(self, kind: str) -> bool:
        """Send the changes of that kind, or ask a person about them. True if any was sent."""
        sync = self._sync
        if not sync.takes_people:
            return False
        self._send_guarded(self._not_met_yet - self._guard.met)  # The question must not count those that have gone.
        self._not_met_yet.clear()
        keys = Holds(self._leased, self._guard).settle(kind)
        self._send_guarded(keys)
        return any(passed == kind for _, passed in self._guard.passed)

    def _send_guarded(self, keys: set[bytes]) -> None:
        for scope in self._sync.scopes if keys else ():
            self._delivery.send_again(scope, keys & self._sync.guarded_in(scope).keys())

    def _retry_duplicates(self) -> None:
        """Removals and new addresses free addresses. The search for removals also finds records in another file."""
        undelivered = self._sync.ledger.undelivered
        duplicates = {key for key, record in undelivered.items() if record.reason == "duplicate_address"}
        self._leased.recorder.tried -= duplicates
        removals_due = self._sync.cursor.removals_due
        self._retry(lambda _, record: record.reason in ("duplicate_address", "other_file"))
        # A duplicate that fails again would ask for the search that has just been made.
        self._sync.cursor.removals_due = removals_due

    def _retry(self, is_wanted: Callable[[bytes, Undelivered], bool]) -> None:
        sync, cursor, tried = self._sync, self._sync.cursor, self._leased.recorder.tried
        if not (cursor.waiting_scopes or cursor.set_aside or sync.ledger.unflushed):
            return  # An idle run does not load the ledger.
        for scope in sync.scopes:
            undelivered = sync.undelivered_in(scope).items()
            keys = {key for key, record in undelivered if key not in tried and is_wanted(key, record)}
            self._delivery.send_again(scope, keys)
