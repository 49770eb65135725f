"""A run: read what is new, send what changed, try earlier failures again, and remove what has gone."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from syncward.connectors.contract import Context, Page
from syncward.records.cursor import Control, require_not_paused, update_control
from syncward.records.lease import RunSummary
from syncward.records.ledger import Note
from syncward.records.plan import Plan
from syncward.sync.catalog import Sync
from syncward.sync.delivery import Delivery, wait_for_interrupted_batch
from syncward.sync.diff import Differ, PageDiff
from syncward.sync.removals import Removals
from syncward.sync.shift import Shift
from syncward.sync.state import OpenSync

PAGE_ROWS = 1000


@dataclass(frozen=True)
class RunOptions:
    reconcile: bool = False
    limit: int | None = None  # Write so many records at most. Nothing is removed.
    resumable: bool = True  # The scheduler may finish it.
    on_progress: Callable[[RunSummary], None] | None = None


def run_sync(context: Context, sync: Sync, by: str, options: RunOptions | None = None) -> RunSummary:
    control = context.table.get(Control, sync.name) or Control(key=sync.name)
    require_not_paused(control)
    options = options or RunOptions()
    shift = Shift(context, sync, by, "run")
    shift.resumable = options.resumable and options.limit is None
    with shift.working():
        _Run(shift, options).run(control)
    return shift.summary


def noted_pages(sync: OpenSync, scope: str, notes: dict[bytes, Note]) -> Iterator[Page]:
    """The source's current values for records that have a note."""
    locators = [sync.context.digests.unseal(note.locator) for note in notes.values()]
    return sync.source.fetch(scope, list(dict.fromkeys(locators))) if locators else iter(())


class _Run:
    def __init__(self, shift: Shift, options: RunOptions) -> None:
        self._shift = shift
        self._options = options
        self._sync = shift.sync
        self._differ = Differ(shift.sync)
        self._delivery = Delivery(shift, self._differ, most_writes=options.limit)
        self._stale_candidates: set[bytes] = set()

    def run(self, control: Control) -> None:
        shift, sync = self._shift, self._sync
        now = shift.context.table.clock.now()
        sync.set_floor(now)
        if self._options.reconcile or control.reconcile:
            sync.start_scan("reconcile")
        if sync.is_new or control.request:
            shift.checkpoint()
        self._take_up_request(control)
        self._supersede_interrupted_plan()
        sync.align(now)
        wait_for_interrupted_batch(shift)
        self._drop_vanished_scopes()
        behind = [scope for scope in sync.scopes if self._read(scope)]
        sync.end_scan_if_complete()
        for scope in behind:
            self._read(scope)
        self._retry(lambda key, note: note.state != "set_aside" or key in self._stale_candidates)
        if self._options.limit is None:
            counted = Removals(shift).settle()
            if counted:  # It may have freed addresses, and found records that moved to another file.
                shift.outcomes.tried -= {k for k, n in sync.ledger.notes.items() if n.reason == "duplicate_address"}
                self._retry(lambda _, note: note.reason in ("duplicate_address", "other_file"))
                sync.cursor.census_due = False
        shift.summary.warnings += sync.source.warnings()
        sync.ledger.sweep()

    def _take_up_request(self, seen: Control) -> None:
        def clear(control: Control) -> None:
            if control.request == seen.request:
                control.request, control.reconcile = None, False

        if seen.request:
            update_control(self._shift.context.table, seen.key, clear)

    def _supersede_interrupted_plan(self) -> None:
        work = self._shift.lease.interrupted
        plan = self._shift.context.table.get(Plan, work) if work and work != "run" else None
        if plan and plan.status == "applying":
            plan.status = "superseded"
            self._shift.lease.save(plan)

    def _drop_vanished_scopes(self) -> None:
        sync = self._sync
        for scope in sync.cursor.scopes.keys() - sync.scopes.keys():
            del sync.cursor.scopes[scope]
            sync.start_scan("full")  # Older files may hold the records that it had won.
            for key in [key for key, note in sync.ledger.notes.items() if note.scope == scope]:
                sync.ledger.note(key, None)

    def _read(self, scope: str) -> bool:
        """True if it finished an earlier pass, whose bounds leave out what has changed since."""
        sync = self._sync
        if not (start := sync.begin(scope)):
            return False
        if start.since is None or sync.cursor.scan:
            sync.cursor.census_due = True
            # A record that was set aside and is not met in this pass has probably left the source.
            self._stale_candidates |= {key for key, note in sync.ledger.notes.items() if note.scope == scope}
        for page in sync.source.read(scope, start, min(sync.batch_size, PAGE_ROWS)):
            sync.context.budget.check()
            self._deliver(scope, self._differ.diff(scope, page), page)
        self._delivery.flush()
        return start.until is not None and bool(start.after)

    def _retry(self, wanted: Callable[[bytes, Note], bool]) -> None:
        sync, cursor, outcomes = self._sync, self._sync.cursor, self._shift.outcomes
        if not (cursor.waiting_scopes or cursor.set_aside or sync.ledger.changed):
            return
        for scope in sync.scopes:
            notes = {
                key: note
                for key, note in sync.ledger.notes.items()
                if note.scope == scope and key not in outcomes.tried and wanted(key, note)
            }
            unseen = set(notes)
            for page in noted_pages(sync, scope, notes):
                sync.context.budget.check()
                diff = self._differ.diff(scope, page, only=set(notes))
                unseen.difference_update(diff.shaped.keys)
                self._deliver(scope, diff, page)
            self._delivery.flush()
            for key in unseen:
                sync.ledger.note(key, None)

    def _deliver(self, scope: str, diff: PageDiff, page: Page) -> None:
        self._delivery.add(scope, diff, page.mark)
        if self._options.on_progress:
            self._options.on_progress(self._shift.summary)
