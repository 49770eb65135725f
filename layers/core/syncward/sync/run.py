"""A run: read what is new, send what changed, try earlier failures again, and remove what has gone."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from syncward.core.bookmarks import Bookmark
from syncward.core.clock import MINUTE
from syncward.core.errors import OutOfTime
from syncward.records.control import HINTS, RECONCILE, RETRY, RUN, get_control, is_plan, require_not_paused
from syncward.records.hints import hint
from syncward.records.lease import RunSummary
from syncward.records.plan import Plan
from syncward.runtime import Runtime
from syncward.sync import look_ahead, offers
from syncward.sync.awaited import wake_those_who_wait
from syncward.sync.catalog import Sync
from syncward.sync.delivery import LAST_LOOK_SECONDS, Delivery
from syncward.sync.hinted import send_awaited, send_hinted
from syncward.sync.holds import Holds
from syncward.sync.leased_sync import LeasedSync
from syncward.sync.pipeline import Pipeline
from syncward.sync.removals import Removals
from syncward.sync.retries import Retries
from syncward.sync.steps.breaker import AllRefused
from syncward.sync.steps.guard import Guard
from syncward.sync.steps.write import Writer
from syncward.sync.values import ADDRESS_CHANGES, BLOCKLISTINGS, LIST_REMOVALS

PAGE_ROWS = 1000
WITHDRAWALS_WAIT_SECONDS = 5 * MINUTE  # For a batch that is still in the destination's queue.


@dataclass(frozen=True)
class RunOptions:
    reconcile: bool = False
    limit: int | None = None  # Write so many records at most. Nothing is removed.
    resumable: bool = True  # The scheduler may finish it.
    on_progress: Callable[[RunSummary], None] | None = None
    writer: Writer | None = None
    retry: bool = False  # Try refused records now.
    continues: bool = False  # It is the next slice of a run, and not a new request.


def run_sync(runtime: Runtime, sync: Sync, by: str, options: RunOptions | None = None) -> RunSummary:
    require_not_paused(get_control(runtime.table, sync.name))
    options = options or RunOptions()
    asked = {RUN: True, RECONCILE: options.reconcile, RETRY: options.retry}
    # A cautious first try owes nothing, so not even a crash lets the scheduler finish it.
    work = [name for name, is_asked in asked.items() if is_asked and options.limit is None]
    leased = LeasedSync(runtime, sync, by, work, options.resumable)
    with leased.working():
        _Run(leased, options).run()
    return leased.summary


def run_hinted(runtime: Runtime, sync: Sync, by: str) -> RunSummary:
    """A run that reads only the records which webhooks have named."""
    require_not_paused(get_control(runtime.table, sync.name))
    leased = LeasedSync(runtime, sync, by, [HINTS])
    leased.summary.kind = "hook"
    with leased.working():
        _Run(leased, RunOptions()).run_hinted()
    return leased.summary


class _Run:
    def __init__(self, leased: LeasedSync, options: RunOptions) -> None:
        self._leased = leased
        self._options = options
        self._sync = leased.sync
        self._pipeline = Pipeline(leased.sync)
        self._guard = Guard(leased.sync, max_writes=options.limit)
        self._delivery = Delivery(leased, self._pipeline, self._guard, options.writer)
        self._retries = Retries(leased, self._delivery)
        self._passed: set[tuple[bytes, str]] = set()
        self._not_met_yet: set[bytes] = set()  # Undelivered or guarded records that a complete pass should come across.

    def run(self) -> None:
        self._begin()
        was_backfilling = self._sync.cursor.is_backfilling
        send_hinted(self._leased, self._delivery)
        self._read_all_scopes()
        self._settle_guard(BLOCKLISTINGS)  # Opt-outs must not wait for retries, or for the search for removals.
        if was_backfilling:
            send_hinted(self._leased, self._delivery)
        send_awaited(self._leased, self._delivery)
        self._retries.send_undelivered(self._not_met_yet)
        self._settle()
        self._end()

    def run_hinted(self) -> None:
        sync = self._sync
        sync.puts_off_from = 0
        sync.align(sync.runtime.now())
        if sync.cursor.scan:  # It is due, and the sync may have no schedule to start it.
            self._leased.checkpoint()
            hint(sync.runtime.table, sync.sync.name, (), run=True)
        self._delivery.wait_for_interrupted_batch()
        sync.runtime.budget.leaves_reserve = True  # Webhooks must not use up an allowance that schedules need.
        send_hinted(self._leased, self._delivery)
        self._settle()

    def _settle(self) -> None:
        """What follows from the records that were read."""
        retries = self._retries
        self._settle_guard(BLOCKLISTINGS)
        if self._options.limit is None and Removals(self._leased, self._delivery).settle():
            retries.addresses_were_freed()
        retries.send_duplicates()
        while self._settle_guard(ADDRESS_CHANGES):  # Each new address frees one that another record may want.
            retries.addresses_were_freed()
            retries.send_duplicates()
        self._settle_guard(BLOCKLISTINGS)
        self._settle_guard(LIST_REMOVALS)
        if self._options.limit is None:
            Holds(self._leased, self._guard).report_answers()
        if self._sync.takes_people:
            Holds(self._leased, self._guard).report_list_exits()
            if self._leased.summary.counts.insert:
                wake_those_who_wait(self._sync)
        elif self._leased.recorder.awaited.has_fresh:
            self._leased.checkpoint()
            self._leased.recorder.awaited.look_again()

    def _begin(self) -> None:
        leased, sync = self._leased, self._sync
        now = sync.runtime.now()
        sync.set_floor(now)
        sync.puts_off_from = 0  # New changes go first. Refused records have their turn afterwards.
        if leased.was_asked_anew or not self._options.continues:
            sync.cursor.progress.fresh_scopes = []
        if (self._options.reconcile or RECONCILE in leased.owed) and sync.cursor.scan != "reconcile":
            sync.start_scan("reconcile")
        if self._options.retry or RETRY in leased.owed:
            self._retries.try_all_now()
        if sync.is_new or RETRY in leased.owed:
            leased.checkpoint()
        if RETRY in leased.owed:
            leased.finish(RETRY)
        for plan_id in filter(is_plan, leased.owed):
            self._supersede(plan_id)
        sync.align(now)
        self._drop_vanished_scopes()
        if now - (sync.cursor.in_flight_since or now) >= WITHDRAWALS_WAIT_SECONDS:
            self._send_withdrawals_first()
        self._delivery.wait_for_interrupted_batch()

    def _send_withdrawals_first(self) -> None:
        """Unless the batch in flight has ended meanwhile, as it nearly always has."""
        budget = self._sync.runtime.budget
        with suppress(OutOfTime), budget.at_most(LAST_LOOK_SECONDS):
            self._delivery.wait_for_interrupted_batch()
        if self._sync.cursor.in_flight:
            look_ahead.send_withdrawals(self._leased, self._options.writer)

    def _end(self) -> None:
        sync, summary = self._sync, self._leased.summary
        sync.end_pass()
        summary.warnings += sync.source.warnings()
        lease = self._leased.lease.record
        lease.source_changed_at = sync.source.changed_at()
        lease.concern = offers.concern_about(sync)
        if lease.concern:
            summary.warnings.append(lease.concern)
            summary.consent_values = list(sync.mapping.unknown_consents)
        sync.ledger.sweep()

    def _supersede(self, plan_id: str) -> None:
        plan = self._sync.runtime.table.get(Plan, plan_id)
        if plan and plan.status == "applying":
            plan.end("superseded")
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
        for scope in sync.scopes:
            self._read_past_refusals(scope)
        sync.end_scan_if_complete()
        if RECONCILE in self._leased.owed and not sync.cursor.scan:
            # The rest of the run may take more slices, and none of them must start the scan again.
            self._leased.checkpoint()
            self._leased.finish(RECONCILE)
        for scope in sync.scopes:
            ahead = sync.ahead_in(scope)
            if ahead and ahead.until is not None:  # An earlier pass has bounds that leave out what changed since.
                self._read_past_refusals(scope)

    def _read_past_refusals(self, scope: str) -> None:
        leased = self._leased
        try:
            self._read(scope)
        except AllRefused:
            self._delivery.wait_for_interrupted_batch()
            with suppress(AllRefused):
                look_ahead.send_withdrawals(leased, self._options.writer)
            if not look_ahead.destination_takes_some(leased, self._delivery, look_ahead.unread(leased, self._pipeline)):
                raise
            self._delivery.wait_for_interrupted_batch()
            self._read(scope)

    def _read(self, scope: str) -> None:
        sync, progress = self._sync, self._sync.cursor.progress
        ahead = sync.ahead_in(scope)
        # A file says for itself whether it has changed. Any other source is read once for each request.
        has_been_read = ahead and ahead.done and not ahead.version and scope in progress.fresh_scopes
        start = None if has_been_read else sync.begin(scope)
        if start:
            self._begin_pass(scope, start)
        if scope in progress.whole_scopes:
            self._not_met_yet.update(sync.undelivered_in(scope), sync.guarded_in(scope))
        if not start:
            return
        try:
            self._deliver_pages(scope, start)
        finally:
            if not (start.after or start.version) and sync.ahead_in(scope) is not ahead:
                progress.fresh_scopes = sorted({*progress.fresh_scopes, scope})

    def _deliver_pages(self, scope: str, start: Bookmark) -> None:
        sync = self._sync
        is_fresh = start.until is None or not start.after or scope in sync.cursor.progress.fresh_scopes
        is_last = is_fresh and scope == next(reversed(sync.scopes))
        sync.runtime.budget.leaves_reserve = not sync.cursor.scanned_at  # A first load can wait.
        summary = self._leased.summary
        before = summary.model_copy(deep=True), sync.records_read
        for page in sync.source.read(scope, start, min(sync.batch_size, PAGE_ROWS)):
            sync.runtime.budget.check()
            if page.starts_over:
                self._count_anew(*before)
            prepared = self._pipeline.prepare(scope, page)
            offers.note_offer(sync, prepared.mapped)
            self._delivery.add(prepared, ends_pass=is_last and page.bookmark is not None and page.bookmark.done)
            # A pass that begins anew in every slice gets nowhere, however much it reads.
            sync.has_progressed |= bool(start.after) and sync.ahead_in(scope) != start
            if self._options.on_progress:
                self._options.on_progress(self._leased.summary)
        self._delivery.flush()
        sync.runtime.budget.leaves_reserve = False

    def _count_anew(self, earlier: RunSummary, records_read: int) -> None:
        """The records are about to be read a second time. What was written stays counted."""
        summary = self._leased.summary
        summary.counts.unchanged = earlier.counts.unchanged
        summary.counts.skipped = earlier.counts.skipped
        summary.skipped_because = earlier.skipped_because.copy()
        self._sync.records_read = records_read

    def _begin_pass(self, scope: str, start: Bookmark) -> None:
        cursor, progress = self._sync.cursor, self._sync.cursor.progress
        if start.since is None or cursor.scan:
            cursor.removals_due = True
            progress.whole_scopes = sorted({*progress.whole_scopes, scope})
        if start.since is None and not start.after:
            offers.begin_whole_pass(self._sync, scope)

    def _settle_guard(self, kind: str) -> bool:
        """Send the changes of that kind, or ask a person about them. True if any was sent since last time."""
        if not self._sync.is_guarded:
            return False
        # The question must not count those that have gone.
        self._retries.send_guarded(self._not_met_yet - self._guard.met, stage="unmet")
        self._retries.send_guarded(Holds(self._leased, self._guard).settle(kind))
        passed = {change for change in self._guard.passed if change[1] == kind}
        is_news = not passed <= self._passed
        self._passed |= passed
        return is_news
