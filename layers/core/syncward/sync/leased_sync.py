"""A sync whose lease this process has won. This is the only place where a cursor is stored."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from typing import Literal

from syncward.core.clock import MINUTE
from syncward.core.errors import Fault, OutOfTime, ProviderError, Refusal, StoreUnavailable
from syncward.core.logs import log
from syncward.records.activity import Activity
from syncward.records.control import (
    HINTS,
    LONGEST_DELAY_SECONDS,
    RUN,
    Control,
    Owed,
    get_control,
    owed_work,
    require_not_paused,
    update_control,
)
from syncward.records.cursor import Answer, Hold, Progress
from syncward.records.lease import Finding, Lease, LeaseLost, OwnedLease, RunSummary
from syncward.records.plan import Plan
from syncward.records.transfer import require_state_in_place
from syncward.records.undo import Undoable
from syncward.runtime import Runtime
from syncward.sync.catalog import Sync
from syncward.sync.open_sync import OpenSync
from syncward.sync.steps.keep import Keeper
from syncward.sync.steps.record import MAX_FINDINGS, Recorder

LONGEST_NOTICE = 10_000  # Of characters. Notices add up until they are mailed.

# Errors with these reasons pass by themselves, so the work is tried again unasked.
_PASSING_REASONS = ("unreachable", "no_answer", "server_error", "import_stuck", "in_doubt")

# What becomes of the owed work that was taken up, when the lease is released:
# - "finished": it is taken out of the set.
# - "due": the scheduler goes on with it.
# - "stopped": it stays, and waits until someone asks for it again.
Ending = Literal["finished", "due", "stopped"]


class LeasedSync:
    def __init__(
        self,
        runtime: Runtime,
        sync: Sync,
        by: str,
        work: Sequence[str] = (),
        resumable: bool = True,
        lease_seconds: int | None = None,
    ) -> None:
        """Take the lease. In the same write, `work` is put on record as owed, so that it outlives a crash.

        Unless it is `resumable`, work that nobody else had asked for is cancelled if it cannot be finished now.
        """
        require_state_in_place(runtime.table, runtime.digests)
        self.runtime = runtime
        self.summary = RunSummary(by=by, started_at=runtime.now())
        self.plan: Plan | None = None  # Its progress is stored with every checkpoint.
        self.owed: dict[str, Owed] = {}  # All of it, as it was when the lease was taken.
        self._sync = sync
        self._work = set(work)
        self._resumable = resumable
        self._own_work: set[str] = set()
        self.was_asked_anew = False  # Since a worker last took its work up.
        self.lease = OwnedLease(
            runtime.table, sync.name, by, lease_seconds or sync.definition.lease_seconds, self._take_up_work
        )
        self.summary.run_id = self.lease.new_run_id()
        self._is_run = False  # And not a change to the sync itself, or a bulk edit. Their proposals log those.
        self._carried_over: Counter[str] = Counter()
        self._effects_credited: Counter[str] = Counter()

    @cached_property
    def sync(self) -> OpenSync:
        return OpenSync(self.runtime, self._sync)

    @cached_property
    def recorder(self) -> Recorder:
        return Recorder(self.sync, self.summary)

    @cached_property
    def keeper(self) -> Keeper | None:
        """All the slices of one run are undone together, under the id of any of them."""
        if not (self.sync.days_to_undo and self._is_run):
            return None
        run_id, progress = self.summary.run_id, self.sync.cursor.progress
        first = self.runtime.table.get(Undoable, progress.first_run) if self.summary.kind != "hook" else None
        if first and self.runtime.now() < first.expires_at:
            self.runtime.table.save(Undoable(key=run_id, part_of=first.key, expires_at=first.expires_at))
            return Keeper(self.sync, first.key, by_sync=True)
        if self.summary.kind != "hook":
            progress.first_run = run_id
        return Keeper(self.sync, run_id, by_sync=True)

    def checkpoint(self) -> None:
        """Move ledger, position and plan in one write, if the lease is still ours."""
        cursor, ledger = self.sync.cursor, self.sync.ledger
        self.sync.flush_blobs()  # First, so that the position never passes a withdrawal that is not remembered.
        if self.sync.has_progressed:
            self.lease.record.progressed_at = self.runtime.now()
        if ledger.unflushed:
            self._count_undelivered()
            ledger.flush()
            cursor.version += 1
        for scope, state in cursor.scopes.items():
            if state.ahead and scope not in cursor.waiting_scopes:
                state.position = state.ahead
        self.credit_answers()
        if self._is_run:
            so_far = self._activity(self.runtime.now())
            self.lease.record.unlogged = [so_far.model_copy(update={"what": "interrupted"})]
        if not self.plan:
            self.lease.save(cursor)
            return
        self.plan.cursor_version = cursor.version
        self.plan.result = self.summary
        self.lease.save(cursor, self.plan)

    def note_carried_over(self) -> None:
        """What the summary holds now was done by an earlier attempt at the same plan, and is on record."""
        self._carried_over = self.summary.tally()
        self._effects_credited = self.summary.effects.copy()

    def begin_answer(self, hold: Hold, *effects: str) -> None:
        """From now on, those effects count as what came of that approved question."""
        self.credit_answers()
        self.sync.cursor.answers.setdefault(hold.proposal_id, Answer(effects=list(effects)))

    def credit_answers(self) -> None:
        news = self.summary.effects - self._effects_credited
        self._effects_credited = self.summary.effects.copy()
        for answer in reversed(self.sync.cursor.answers.values()):
            answer.done += Counter({effect: news.pop(effect, 0) for effect in answer.effects})

    def finish(self, work: str) -> None:
        """Take one item out of the owed set before the rest. One that was asked for again meanwhile stays."""

        def remove(control: Control) -> None:
            if work in control.owed and control.owed[work].started:
                del control.owed[work]

        update_control(self.runtime.table, self._sync.name, remove)

    def tell_operators(self, notice: str) -> None:
        def add(control: Control) -> None:
            if notice not in (control.notice or ""):
                control.notice = f"{control.notice or ''} {notice}".strip()[-LONGEST_NOTICE:]

        self.summary.warnings.append(notice)
        update_control(self.runtime.table, self._sync.name, add)
        self.runtime.platform.queue.send({"kind": "mail", "name": "health"})

    def stop_if_paused(self) -> None:
        require_not_paused(get_control(self.runtime.table, self._sync.name))

    @contextmanager
    def preparing(self) -> Iterator[None]:
        """For work that only looks, or that changes the cursor in one checkpoint. An error releases the lease."""
        budget = self.runtime.budget
        outer_keep_alive = budget.keep_alive
        budget.keep_alive = self.lease.keep_alive
        try:
            yield
        except Exception as error:
            with suppress(Refusal):
                # An outage says nothing about the work. A half-applied plan must stay owed, or nobody would finish it.
                if isinstance(error, StoreUnavailable):
                    self.release_without_run("due")
                elif isinstance(error, Refusal) or not self._work - self._own_work:
                    self.release_without_run("finished")
                else:
                    self._fail_unexpectedly()
            raise
        finally:
            budget.keep_alive = outer_keep_alive

    def release_without_run(self, ending: Ending) -> None:
        self._close()
        self.lease.release(companions=partial(self._end_work, ending, 0))

    @contextmanager
    def working(self) -> Iterator[None]:
        """However the work ends, save what it achieved and release the lease. The summary says how it ended."""
        summary, budget = self.summary, self.runtime.budget
        budget.keep_alive = self.lease.keep_alive
        outer_on_throttled = budget.on_throttled
        budget.on_throttled = partial(self._note_wait, outer_on_throttled)
        self._is_run = True
        ending: Ending = "finished"
        try:
            yield
        except OutOfTime:
            summary.outcome = "unfinished"
            ending = "due"
        except (LeaseLost, StoreUnavailable):
            raise  # Nothing more can be stored. The next holder goes on from the last checkpoint.
        except Refusal as refusal:
            ending = self._end_with(refusal)
        except Exception:
            with suppress(Refusal):
                self._fail_unexpectedly()
            raise
        finally:
            budget.keep_alive = None
            budget.on_throttled = outer_on_throttled
            budget.leaves_reserve = False
            self._close()
        summary.ended_at = self.runtime.now()
        if self.plan and summary.outcome == "complete":
            self.plan.end("applied")
        if (ending != "due" or not self._resumable or not self._work) and not self._is_between_slices:
            self.sync.cursor.progress = Progress(number=self.sync.cursor.progress.number + 1)
        self.checkpoint()
        self._release(ending)

    @property
    def _is_between_slices(self) -> bool:
        """Of another job, which has been cut short or has failed."""
        return self.summary.kind == "hook" and any(owed.started for work, owed in self.owed.items() if work != HINTS)

    def _note_wait(self, tell: Callable[[float], object] | None, until: float) -> None:
        self.lease.record.waits_until = until
        self.lease.save()
        if tell:
            tell(until)

    def _end_with(self, refusal: Refusal) -> Ending:
        if isinstance(refusal, ProviderError) and refusal.reason == "rate_limited":  # Nothing has failed.
            self.summary.outcome = "unfinished"
            self.summary.waits_until = self.runtime.now() + refusal.wait
            return "due"
        self._set_error(refusal.code, refusal.message)
        return "due" if _will_pass(refusal) else "stopped"

    def _fail_unexpectedly(self) -> None:
        """What is in memory cannot be trusted, so the cursor stays at its last checkpoint."""
        self._close()
        message = "Syncward failed unexpectedly. The log says where; nothing is lost, so run it again."
        self._set_error("internal_error", message)
        self.summary.ended_at = self.runtime.now()
        self._release("stopped")

    def _set_error(self, code: str, message: str) -> None:
        self.summary.outcome = "error"
        self.summary.error_code = code
        self.summary.error = message

    def _release(self, ending: Ending) -> None:
        summary, lease, cursor = self.summary, self.lease.record, self.sync.cursor
        due_at = min(summary.waits_until or 0, summary.ended_at + LONGEST_DELAY_SECONDS)
        if summary.outcome == "complete" and summary.kind != "hook":
            lease.last_complete_at = lease.progressed_at = summary.ended_at
        if summary.outcome == "complete" and not self._is_between_slices:
            lease.attention = "held" if cursor.failed or cursor.has_holds or summary.removals_wait else None
        elif summary.outcome == "error" and summary.error_code != "sync_paused":
            lease.attention = "failed"
            earlier_errors = next((n for n, run in enumerate(lease.runs) if run.outcome != "error"), len(lease.runs))
            due_at = summary.ended_at + min(LONGEST_DELAY_SECONDS, MINUTE * 2**earlier_errors)
        entry = self._activity(summary.ended_at)
        self.lease.release(summary, lambda released: [*self._end_work(ending, due_at, released), entry])
        counts = summary.counts.model_dump()
        log("sync_ended", sync=cursor.key, kind=summary.kind, outcome=summary.error_code or summary.outcome, **counts)

    def _activity(self, at: float) -> Activity:
        summary = self.summary.model_copy(update={"ended_at": at})
        entry = summary.as_activity(self._sync.name, self._sync.connections, self.runtime.table.config_digest())
        entry.counts = summary.tally() - self._carried_over
        return entry

    def _take_up_work(self, lease: Lease) -> list[Control]:
        if not self._work:
            return []
        control = get_control(self.runtime.table, self._sync.name)
        self.owed = dict(owed_work(control, lease))
        lease.format_1_work = None
        self.was_asked_anew = control.is_queued
        self._own_work = self._work - self.owed.keys()
        if RUN in self._work:  # A run does all that is owed, and takes the place of any plan.
            self._work |= self.owed.keys()
        for work in self._work:
            asker = self.owed[work].by if work in self.owed else self.summary.by
            self.owed[work] = Owed(by=asker, started=True)
        control.owed = dict(self.owed)
        control.time_owed_work(self.runtime.now())
        return [control]

    def _end_work(self, ending: Ending, due_at: float, lease: Lease) -> list[Control]:
        if not self._work:
            return []
        control = get_control(self.runtime.table, self._sync.name)
        # What was asked for again while we worked is no longer marked as started, and stays as it is.
        for work in [work for work, owed in control.owed.items() if work in self._work and owed.started]:
            is_cancelled = not self._resumable and work in self._own_work
            if ending == "finished" or is_cancelled:
                del control.owed[work]
            else:
                control.owed[work].due_at = due_at if ending == "due" else None
        control.time_owed_work(self.runtime.now())
        return [control]

    def _close(self) -> None:
        if "sync" in self.__dict__:
            self.sync.close()

    def _count_undelivered(self) -> None:
        cursor, records = self.sync.cursor, self.sync.ledger.undelivered.values()
        states = Counter(record.state for record in records)
        cursor.failed = states["failed"]
        cursor.set_aside = states["set_aside"]
        cursor.deferred = states["deferred"]
        guarded = self.sync.ledger.guarded
        cursor.guarded = len(guarded)
        waiting = {record.scope for record in records if record.state != "set_aside"}
        waiting.update(one.scope for changes in guarded.values() for one in changes if one.state != "rejected")
        cursor.waiting_scopes = sorted(waiting)
        failed = [record for record in records if record.state == "failed"]
        set_aside = [record for record in records if record.state == "set_aside"]
        cursor.retry_at = min(filter(None, (record.retry_at for record in failed)), default=None)
        cursor.failures = [
            Finding(scope=record.scope, locator=record.locator, field=record.field, reason=record.reason)
            for record in (failed + set_aside)[:MAX_FINDINGS]
        ]


def _will_pass(refusal: Refusal) -> bool:
    if isinstance(refusal, ProviderError):
        return refusal.fault is Fault.IN_DOUBT or refusal.reason in _PASSING_REASONS
    return refusal.code == "sync_paused"
