"""A dry run: what the next window would do. It writes its plan and nothing else."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

from syncward.connectors.contract import Change
from syncward.core.clock import HOUR
from syncward.core.errors import OutOfTime, Refusal, unknown
from syncward.records.cursor import Mark
from syncward.records.lease import Counts
from syncward.records.plan import Plan
from syncward.sync import window
from syncward.sync.census import take_census
from syncward.sync.diff import Differ, PageDiff
from syncward.sync.removals import GONE_FLAGS, GUARD_COUNT, passes_guard
from syncward.sync.samples import Sample, sample_of
from syncward.sync.state import OpenSync

PLAN_SECONDS = HOUR
SAMPLES_OF_EACH = 3
FAILURES_SHOWN = 10


@dataclass
class DryRun:
    plan: Plan
    skipped_because: Counter[str] = field(default_factory=Counter)
    samples: list[Sample] = field(default_factory=list)
    failures: list[Change] = field(default_factory=list)
    dropped: list[Change] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def dry_run(sync: OpenSync, by: str, scope: str | None = None, *, store: bool = True) -> DryRun:
    try:
        result = _DryRunner(sync, by).run(scope)
    except OutOfTime:
        raise Refusal("out_of_time", "The two systems were too slow to compare even one page. Try again.") from None
    finally:
        sync.close()
    if store:
        sync.context.table.save(result.plan)
    return result


def tally(counts: Counts, change: Change) -> None:
    op = "failed" if change.problem else change.op
    setattr(counts, op, getattr(counts, op) + 1)


class _DryRunner:
    def __init__(self, sync: OpenSync, by: str) -> None:
        self._sync = sync
        self._by = by
        self._budget = sync.context.budget
        self._differ = Differ(sync)

    def run(self, asked_scope: str | None) -> DryRun:
        sync = self._sync
        now, version = sync.context.table.clock.now(), sync.cursor.version
        sync.align(now)
        sync.mapping.converters  # noqa: B018 (refuses an unknown field even when no record has changed)
        scope, start, advances = self._choose_window(asked_scope)
        diffs, retried = self._read(scope, start)
        diffs = self._decide(diffs)
        last = [diff.page.mark for diff in diffs if diff.page.mark][-1]
        others_wait = any(sync.begin(other) for other in sync.scopes if other != scope)
        plan = Plan(
            key=sync.context.platform.new_id("plan"),
            sync=sync.sync.name,
            connections=sync.sync.connections,
            by=self._by,
            created_at=now,
            expires_at=now + PLAN_SECONDS,
            cursor_version=version,
            definition=sync.definition_digest,
            floor=sync.cursor.floor,
            scope=scope,
            start=start,
            size=sum(len(diff.page.rows) for diff in diffs if diff.only is None),
            reaches_end=last.done,
            more=(advances and not last.done) or others_wait,
            advances=advances,
            retried=b"".join(sorted(retried)),
            records=window.pack(window.records_in(diffs)),
            removals=b"",
            counts=Counts(unchanged=sum(diff.unchanged for diff in diffs)),
        )
        result = DryRun(plan, warnings=sync.source.warnings())
        self._describe(result, [change for diff in diffs for change in diff.changes])
        if not plan.more and sync.definition.on_missing != "keep" and sync.cursor.segments:
            self._plan_removals(result)
        return result

    def _choose_window(self, asked: str | None) -> tuple[str, Mark, bool]:
        sync = self._sync
        if asked is not None and asked not in sync.scopes:
            raise unknown("scope", asked, sync.scopes)
        scopes = [asked] if asked is not None else list(sync.scopes)
        for scope in scopes:
            if start := sync.begin(scope):
                return scope, start, True
        # With nothing new, show that the first records are unchanged, and try the failures again.
        scope = next((scope for scope in scopes if scope in sync.cursor.waiting_scopes), scopes[0])
        start = sync.source.begin(scope, None, sync.cursor.floor)
        assert start
        return scope, start, False

    def _read(self, scope: str, start: Mark) -> tuple[list[PageDiff], set[bytes]]:
        sync = self._sync
        notes = sync.ledger.notes if scope in sync.cursor.waiting_scopes else {}
        waiting = [key for key, note in notes.items() if note.scope == scope and note.state != "set_aside"]
        waiting.sort(key=lambda key: notes[key].state)  # Deferred ones first: failures must not starve them.
        room = window.MOST_RECORDS - window.MOST_RETRIED * bool(waiting)
        reading_ends_at = self._budget.remaining() * 0.6
        diffs: list[PageDiff] = []
        try:
            for diff in window.read_window(sync, self._differ, scope, start, room):
                diffs.append(diff)
                if self._budget.remaining() < reading_ends_at:
                    break
        except OutOfTime:
            if not diffs:
                raise
        in_window = {key for diff in diffs for key in diff.shaped.keys}
        retried = set([key for key in waiting if key not in in_window][: window.MOST_RETRIED])
        # They go after the first page, so that a window which is cut short still has both.
        diffs[1:1] = window.read_retried(sync, self._differ, scope, retried)
        return diffs, retried

    def _decide(self, diffs: list[PageDiff]) -> list[PageDiff]:
        """Those of the pages that could be compared with the destination in time."""
        decided = self._differ.decide([change for diff in diffs for change in diff.changes])
        for number, diff in enumerate(diffs):
            try:
                for _ in diff.changes:
                    next(decided)
            except OutOfTime:
                if not number:
                    raise
                return diffs[:number]
        return diffs

    def _describe(self, result: DryRun, changes: list[Change]) -> None:
        for change in changes:
            tally(result.plan.counts, change)
            if change.op == "skipped":
                result.skipped_because[change.skipped_because] += 1
        result.failures = [change for change in changes if change.problem][:FAILURES_SHOWN]
        result.dropped = [change for change in changes if change.dropped and not change.problem][:FAILURES_SHOWN]
        with suppress(OutOfTime):
            for op in ("insert", "update"):
                for change in [change for change in changes if change.op == op][:SAMPLES_OF_EACH]:
                    result.samples.append(sample_of(self._sync, change))

    def _plan_removals(self, result: DryRun) -> None:
        sync, plan = self._sync, result.plan
        try:
            census = take_census(sync, GONE_FLAGS)
        except OutOfTime:
            result.warnings.append("The source is too large to look for removals in one call. syncs_run does that.")
            return
        if census.obstacle:
            result.warnings.append(census.obstacle)
            return
        plan.counts.delete = len(census.removable)
        if census.removable and (sync.cursor.held_removals or not passes_guard(sync, plan.counts.delete, census.size)):
            result.warnings.append(f"{plan.counts.delete:,} removals are past the guard, and will wait for a person.")
        else:
            plan.removals = b"".join(entry.key for entry in census.removable[:GUARD_COUNT])
