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
from syncward.sync.leased_sync import LeasedSync
from syncward.sync.pipeline import Pipeline, Prepared
from syncward.sync.removals import Removals
from syncward.sync.steps.guard import Guard
from syncward.sync.steps.write import Writer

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
        self._delivery = Delivery(leased, self._pipeline, Guard(max_writes=options.limit), options.writer)
        self._not_met_yet: set[bytes] = set()  # Undelivered records that a complete pass should come across.

    def run(self) -> None:
        sync = self._sync
        self._begin()
        self._read_all_scopes()
        self._retry(lambda key, record: record.state != "set_aside" or key in self._not_met_yet)
        if self._options.limit is None and Removals(self._leased, self._delivery).settle():
            self._retry_after_removals()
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
            for key in sync.undelivered_in(scope):
                sync.ledger.set_undelivered(key, None)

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
            self._not_met_yet.update(sync.undelivered_in(scope))
        for page in sync.source.read(scope, start, min(sync.batch_size, PAGE_ROWS)):
            sync.runtime.budget.check()
            self._deliver(self._pipeline.prepare(scope, page))
        self._delivery.flush()
        return start.until is not None and bool(start.after)

    def _retry_after_removals(self) -> None:
        """The search for missing records may have freed addresses, and found records that moved to another file."""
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
            gone = set(keys)
            for page in sync.fetch_undelivered(scope, keys):
                sync.runtime.budget.check()
                prepared = self._pipeline.prepare(scope, page, only=keys)
                gone.difference_update(prepared.mapped.keys)
                self._deliver(prepared)
            self._delivery.flush()
            for key in gone:
                sync.ledger.set_undelivered(key, None)

    def _deliver(self, page: Prepared) -> None:
        self._delivery.add(page)
        if self._options.on_progress:
            self._options.on_progress(self._leased.summary)
