"""A turn at a sync under its lease: the only place where a cursor is stored."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property

from syncward.connectors.contract import Context
from syncward.core.clock import HOUR, MINUTE
from syncward.core.errors import Fault, OutOfTime, ProviderError, Refusal, StoreUnavailable
from syncward.core.logs import log
from syncward.records.cursor import Control, require_not_paused
from syncward.records.lease import Finding, HeldLease, LeaseLost, RunSummary
from syncward.records.plan import Plan
from syncward.sync.catalog import Sync
from syncward.sync.outcomes import MOST_FINDINGS, Outcomes
from syncward.sync.state import OpenSync

_PASSING_REASONS = ("rate_limited", "unreachable", "no_answer", "server_error", "import_stuck", "in_doubt")


class Shift:
    def __init__(self, context: Context, sync: Sync, by: str, work: str | None) -> None:
        self.context = context
        self._sync = sync
        self._work = work
        self.lease = HeldLease(context.table, sync.name, by, sync.definition.lease_seconds, work)
        self.summary = RunSummary(by=by, started_at=context.table.clock.now())
        self.plan: Plan | None = None  # Its progress is stored with every checkpoint.
        self.resumable = True

    @cached_property
    def sync(self) -> OpenSync:
        return OpenSync(self.context, self._sync)

    @cached_property
    def outcomes(self) -> Outcomes:
        return Outcomes(self.sync, self.summary)

    def checkpoint(self) -> None:
        """Move ledger, position and plan in one write, if the lease is still ours."""
        cursor, ledger = self.sync.cursor, self.sync.ledger
        if ledger.changed:
            self._count_notes()
            ledger.flush()
            cursor.version += 1
        for scope, state in cursor.scopes.items():
            if state.ahead and scope not in cursor.waiting_scopes:
                state.position = state.ahead
        if self.plan:
            self.plan.cursor_version, self.plan.result = cursor.version, self.summary
        self.lease.save(cursor, *([self.plan] if self.plan else []))

    def stop_if_paused(self) -> None:
        require_not_paused(self.context.table.get(Control, self._sync.name))

    @contextmanager
    def holding(self) -> Iterator[None]:
        """For work that only looks, or that changes the cursor in one checkpoint. A refusal releases the lease."""
        budget, outer = self.context.budget, self.context.budget.keep_alive
        budget.keep_alive = self.lease.keep_alive
        try:
            yield
        except Exception:
            with suppress(Refusal):
                self.step_aside()
            raise
        finally:
            budget.keep_alive = outer

    def step_aside(self, unfinished: str | None = None) -> None:
        """Release the lease with no run on record. Other work that was waiting to be resumed still is."""
        self._close()
        lease = self.lease
        lease.record.unfinished = unfinished or (lease.interrupted if lease.interrupted != self._work else None)
        self.lease.release()

    @contextmanager
    def working(self) -> Iterator[None]:
        """However the work ends, save what it achieved and release the lease. The summary says how it ended."""
        summary, budget = self.summary, self.context.budget
        budget.keep_alive = self.lease.keep_alive
        passing = False
        try:
            yield
        except OutOfTime:
            summary.outcome = "unfinished"
        except (LeaseLost, StoreUnavailable):
            raise  # Nothing more can be stored. The next holder goes on from the last checkpoint.
        except Refusal as refusal:
            summary.outcome, summary.error_code, summary.error = "error", refusal.code, refusal.message
            passing = isinstance(refusal, ProviderError) and (
                refusal.fault is Fault.IN_DOUBT or refusal.reason in _PASSING_REASONS
            )
        except Exception:
            # What is in memory cannot be trusted, so the cursor stays at its last checkpoint.
            summary.outcome, summary.error_code = "error", "internal_error"
            summary.error = "Syncward failed unexpectedly. The log says where; nothing is lost, so run it again."
            with suppress(Refusal):
                self._release(resume=False)
            raise
        finally:
            budget.keep_alive = None
            self._close()
        summary.ended_at = self.context.table.clock.now()
        if self.plan and summary.outcome == "complete":
            self.plan.status = "applied"
        self.checkpoint()
        self._release(resume=self.resumable and (summary.outcome == "unfinished" or passing))

    def _release(self, resume: bool) -> None:
        summary, lease, cursor = self.summary, self.lease.record, self.sync.cursor
        now = summary.ended_at = summary.ended_at or self.context.table.clock.now()
        if summary.outcome == "complete":
            lease.last_complete_at = now
        if summary.outcome == "error" and summary.error_code != "sync_paused":
            lease.attention = "failed"
            errors = next((n for n, run in enumerate(lease.runs) if run.outcome != "error"), len(lease.runs))
            lease.resume_at = now + min(HOUR, MINUTE * 2**errors)
        elif summary.outcome == "complete":
            lease.attention = "held" if cursor.failed or cursor.held_removals else None
        if not resume:
            lease.unfinished = None
        self.lease.release(summary)
        counts = summary.counts.model_dump()
        log("sync_ended", sync=cursor.key, kind=summary.kind, outcome=summary.error_code or summary.outcome, **counts)

    def _close(self) -> None:
        if "sync" in self.__dict__:
            self.sync.close()

    def _count_notes(self) -> None:
        cursor, notes = self.sync.cursor, self.sync.ledger.notes.values()
        states = Counter(note.state for note in notes)
        cursor.failed, cursor.set_aside, cursor.deferred = states["failed"], states["set_aside"], states["deferred"]
        cursor.waiting_scopes = sorted({note.scope for note in notes if note.state != "set_aside"})
        first = sorted((note for note in notes if note.state != "deferred"), key=lambda note: note.state)
        cursor.failures = [
            Finding(scope=note.scope, locator=note.locator, field=note.field, reason=note.reason)
            for note in first[:MOST_FINDINGS]
        ]
