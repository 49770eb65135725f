"""A dry run: what the next window would do. It writes its plan and nothing else."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

from syncward.core.bookmarks import Bookmark
from syncward.core.clock import HOUR
from syncward.core.errors import OutOfTime, Refusal, unknown
from syncward.core.reasons import REASONS
from syncward.core.text import counted
from syncward.records.lease import Counts
from syncward.records.plan import Plan
from syncward.sync import window
from syncward.sync.missing import Search
from syncward.sync.offers import consent_values_line, offer_of
from syncward.sync.open_sync import OpenSync
from syncward.sync.pipeline import Pipeline, Prepared
from syncward.sync.removals import passes_guard
from syncward.sync.samples import Sample, sample_of
from syncward.sync.steps.guard import Guard
from syncward.sync.values import ADDRESS_CHANGES, BLOCKLISTINGS, LIST_REMOVALS, Candidate, Decision, effects_of

PLAN_SECONDS = HOUR
SAMPLES_OF_EACH = 3
FAILURES_SHOWN = 10
MAX_REMOVALS = 1000  # More would not fit in a plan.

_GUARDED = {BLOCKLISTINGS: "blocklistings", ADDRESS_CHANGES: "new addresses", LIST_REMOVALS: "exits from lists"}


@dataclass
class DryRun:
    plan: Plan
    effects: Counter[str] = field(default_factory=Counter)
    held: dict[str, int] = field(default_factory=dict)  # By kind, what a guard would keep for a person.
    skipped_because: Counter[str] = field(default_factory=Counter)
    samples: list[Sample] = field(default_factory=list)
    failures: list[Candidate] = field(default_factory=list)
    dropped: list[Candidate] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def dry_run(sync: OpenSync, by: str, scope: str | None = None, *, store: bool = True) -> DryRun:
    try:
        result = _DryRunner(sync, by).run(scope)
    except OutOfTime:
        raise Refusal("out_of_time", "The two systems were too slow to compare even one page. Try again.") from None
    finally:
        sync.close()
    if store:
        sync.runtime.table.save(result.plan)
    return result


class _DryRunner:
    def __init__(self, sync: OpenSync, by: str) -> None:
        self._sync = sync
        self._by = by
        self._budget = sync.runtime.budget
        self._pipeline = Pipeline(sync)

    def run(self, asked_scope: str | None) -> DryRun:
        sync = self._sync
        now = sync.runtime.now()
        version = sync.cursor.version
        sync.align(now)
        self._pipeline.conversion.fields  # noqa: B018 (refuses an unknown field even when no record has changed)
        scope, start, advances = self._choose_window(asked_scope)
        pages, retried = self._read(scope, start)
        pages, decisions = self._decide(pages)
        last = [page.bookmark for page in pages if page.bookmark][-1]
        counts = Counter(decision.counted_as for decision in decisions if decision.counted_as)
        counts["unchanged"] += sum(page.unchanged for page in pages)
        others_wait = any(sync.begin(other) for other in sync.scopes if other != scope)
        plan = Plan(
            key=sync.runtime.platform.new_id("plan"),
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
            size=sum(len(page.mapped.keys) for page in pages if page.only is None),
            reaches_end=last.done,
            more=(advances and not last.done) or others_wait,
            advances=advances,
            retried=b"".join(sorted(retried)),
            records=window.pack(window.digests_in(pages), decisions),
            removals=b"",
            counts=Counts.model_validate(counts),
            job_number=sync.cursor.progress.number,
        )
        result = DryRun(plan, warnings=sync.source.warnings())
        self._describe(result, decisions)
        noticed = Counter(problem.reason for page in pages for _, problem in page.notices)
        result.warnings += (f"{count:,} x {reason}: {REASONS[reason]}" for reason, count in noticed.items())
        if {offer_of(sync, page.mapped) for page in pages} & {"usable", "unasked"} == {"unasked"}:
            values = consent_values_line(list(sync.mapping.unknown_consents))
            result.warnings.append(f"None of these records says yes. {values}")
        if sync.is_guarded:
            self._foresee_guard(result, pages, decisions)
        if not plan.more and sync.definition.acts_on_missing and sync.cursor.segments:
            self._plan_removals(result)
        return result

    def _choose_window(self, asked: str | None) -> tuple[str, Bookmark, bool]:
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

    def _read(self, scope: str, start: Bookmark) -> tuple[list[Prepared], set[bytes]]:
        """The window's pages, and the keys of the earlier failures that it takes in."""
        sync = self._sync
        undelivered = sync.undelivered_in(scope) if scope in sync.cursor.waiting_scopes else {}
        # Deferred ones go first, or records that keep failing would crowd them out.
        waiting = [key for state in ("deferred", "failed") for key, one in undelivered.items() if one.state == state]
        room = window.MAX_RECORDS - window.MAX_RETRIED if waiting else window.MAX_RECORDS
        seconds_for_lookups = 0.0
        pages: list[Prepared] = []
        size = 0
        try:
            for page in window.read_window(sync, self._pipeline, scope, start, room):
                pages.append(page)
                size += page.mapped.size
                # From the end of the first page, which also pays for loading the ledger.
                seconds_for_lookups = seconds_for_lookups or self._budget.remaining() * 0.6
                if self._budget.remaining() < seconds_for_lookups or size >= window.MAX_BYTES:
                    break
        except OutOfTime:
            if not pages:
                raise
        in_window = window.digests_in(pages)
        retried = set([key for key in waiting if key not in in_window][: window.MAX_RETRIED])
        # They go after the first page, so that a window which is cut short still has both.
        pages[1:1] = window.read_retried(sync, self._pipeline, scope, retried)
        return pages, retried

    def _decide(self, pages: list[Prepared]) -> tuple[list[Prepared], list[Decision]]:
        """Those of the pages that could be compared with the destination in time, and their decisions."""
        upcoming = self._pipeline.decide([record for page in pages for record in page.candidates])
        decisions: list[Decision] = []
        for number, page in enumerate(pages):
            try:
                decided = list(islice(upcoming, len(page.candidates)))
            except OutOfTime:
                if not number:
                    raise
                return pages[:number], decisions
            decisions += page.settled + decided
        return pages, decisions

    def _describe(self, result: DryRun, decisions: list[Decision]) -> None:
        result.skipped_because.update(one.skipped_because for one in decisions if one.op == "skipped")
        if live := sum(one.write.live for one in decisions if one.write):
            result.warnings.append(f"It sends {counted(live, 'record')} live, which can start automations.")
        records = [decision.record for decision in decisions]
        result.failures = [record for record in records if record.problem][:FAILURES_SHOWN]
        result.dropped = [record for record in records if record.dropped and not record.problem][:FAILURES_SHOWN]
        with suppress(OutOfTime):
            for op in ("insert", "update"):
                for decision in [one for one in decisions if one.op == op][:SAMPLES_OF_EACH]:
                    result.samples.append(sample_of(self._sync, decision))

    def _foresee_guard(self, result: DryRun, pages: list[Prepared], decisions: list[Decision]) -> None:
        """With the real guard, on a cursor and a ledger that are never stored."""
        scope, guard = result.plan.scope, Guard(self._sync)
        writes = [decision for decision in decisions if decision.write]
        result.effects.update(effect for decision in writes for effect in effects_of(decision))
        for page in pages:
            guard.read_again(scope, page.keys_looked_at)
        guard.count(scope, writes, ends_pass=True)
        if count := result.effects[BLOCKLISTINGS]:
            verb = "blocklists" if self._sync.takes_people else "unsubscribes"
            result.warnings.append(f"It {verb} {counted(count, 'contact')}. No sync can undo that.")
        for kind, name in _GUARDED.items():
            waiting = guard.in_state(kind, ("waiting", "held"))
            if waiting and (kind in self._sync.cursor.holds or not guard.release_if_few(kind, ("waiting",))):
                result.held[kind] = len(waiting)
                result.warnings.append(f"{len(waiting):,} {name} are past the guard, and will wait for a person.")

    def _plan_removals(self, result: DryRun) -> None:
        sync, plan = self._sync, result.plan
        try:
            missing = Search(sync).find_missing()
        except OutOfTime:
            result.warnings.append("The source is too large to look for removals in one call. syncs_run does that.")
            return
        if missing.obstacle:
            result.warnings.append(missing.obstacle)
            return
        plan.counts.delete = len(missing.removable)
        deletes = sum(entry.created for entry in missing.removable) if sync.rules.delete_missing else 0
        if sync.rules.unlist_missing:
            result.effects += Counter(deletes=deletes, list_removals=len(missing.removable) - deletes)
        if missing.removable and (
            sync.cursor.held_removals or not passes_guard(sync, plan.counts.delete, missing.size)
        ):
            result.held["removals"] = plan.counts.delete
            result.warnings.append(f"{plan.counts.delete:,} removals are past the guard, and will wait for a person.")
        else:
            plan.removals = b"".join(entry.key for entry in missing.removable[:MAX_REMOVALS])
