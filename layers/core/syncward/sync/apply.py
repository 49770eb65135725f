"""Applying a plan: read its window again, refuse if too much has changed, and write only what was planned."""

from syncward.core.clock import iso
from syncward.core.digests import SHORT_BYTES
from syncward.core.errors import OutOfTime, Refusal
from syncward.records.control import get_control, owed_work, require_not_paused
from syncward.records.entries import IN_DOUBT
from syncward.records.lease import Lease, RunSummary
from syncward.records.packed import rows_of
from syncward.records.plan import Plan, get_plan
from syncward.runtime import Runtime
from syncward.sync import offers, window
from syncward.sync.catalog import Sync
from syncward.sync.delivery import Delivery
from syncward.sync.holds import Holds
from syncward.sync.leased_sync import LeasedSync
from syncward.sync.look_ahead import destination_takes_some
from syncward.sync.pipeline import Pipeline, Prepared
from syncward.sync.removals import Removals
from syncward.sync.steps.breaker import AllRefused
from syncward.sync.steps.guard import Guard
from syncward.sync.values import ADDRESS_CHANGES, BLOCKLISTINGS, LIST_REMOVALS, Candidate, Decision

ENDED = ("applied", "superseded")
_PLAN_AGAIN = "Nothing was written. Make a new plan with syncs_dryRun."


def apply_plan(runtime: Runtime, sync: Sync, plan_id: str, by: str) -> Plan:
    """The plan comes back still `applying` if time ran out or a provider failed. Calling again goes on with it."""
    table = runtime.table
    plan, control = get_plan(table, plan_id), get_control(table, sync.name)
    # A crash can leave a plan owed after it has ended. Taking the lease then only takes it out of the set.
    if plan.status in ENDED and plan_id not in owed_work(control, table.get(Lease, sync.name)):
        return plan
    require_not_paused(control)
    leased = LeasedSync(runtime, sync, by, [plan_id])
    with leased.preparing():
        application = _Application(leased, get_plan(table, plan_id))
        pages = application.check()
    if pages is None:
        leased.release_without_run("due" if application.plan.status == "applying" else "finished")
        return application.plan
    with leased.working():
        application.write(pages)
    if application.obstacle:
        raise application.obstacle
    return application.plan


class _Application:
    def __init__(self, leased: LeasedSync, plan: Plan) -> None:
        self.plan = plan
        self.obstacle: Refusal | None = None  # What kept a half-written plan from being read again.
        self._leased = leased
        self._sync = leased.sync
        self._pipeline = Pipeline(leased.sync)
        self._planned = window.unpack(plan.records)
        self._sync.puts_off_from = plan.job_number

    def check(self) -> list[Prepared] | None:
        """The window as it is now, or None if there is nothing for this call to write."""
        plan = self.plan
        if plan.status in ENDED:
            return None
        try:
            self._require_unchanged_sync()
            self._sync.align(plan.created_at)
            pages = self._read_again()
            if not plan.checked:
                self._require_little_drift(window.digests_in(pages))
            return pages
        except OutOfTime:
            plan.status = "applying"  # The worker has longer.
        except Refusal as refusal:
            if plan.status == "ready":
                raise
            if refusal.code not in ("cursor_moved", "definition_changed", "plan_drifted"):
                self.obstacle = refusal
                return []
            plan.end("superseded")
            plan.result = plan.result or RunSummary(kind="plan", error_code=refusal.code, error=refusal.message)
        self._leased.lease.save(plan)
        return None

    def write(self, pages: list[Prepared]) -> None:
        leased, plan = self._leased, self.plan
        leased.summary.kind = "plan"
        if self.obstacle:
            raise self.obstacle  # Here, so that it goes on record and the plan is tried again.
        written_earlier = self._carry_over_counts()
        plan.status = "applying"
        plan.checked = True
        leased.plan = plan
        guard = Guard(self._sync, self._was_planned)
        delivery = Delivery(leased, self._pipeline, guard)
        delivery.wait_for_interrupted_batch()
        if plan.advances and plan.start.since is None and not plan.start.after:
            offers.begin_whole_pass(self._sync, plan.scope)
        self._write_pages(delivery, pages)
        if self._sync.is_guarded:
            self._settle_guard(delivery, guard)
        # What an earlier attempt wrote now reads as unchanged.
        leased.summary.counts.unchanged = max(0, leased.summary.counts.unchanged - written_earlier)
        for gone in self._retried_keys() - window.digests_in(pages).keys():
            self._sync.ledger.set_undelivered(gone, None)
        self._remove_as_planned()
        plan.deferred = len(leased.recorder.deferred)
        leased.lease.record.concern = offers.concern_about(self._sync)

    def _write_pages(self, delivery: Delivery, pages: list[Prepared]) -> None:
        try:
            for page in pages:
                offers.note_offer(self._sync, page.mapped)
                delivery.add(self._as_planned(page), ends_pass=page is pages[-1])
        except AllRefused:
            delivery.wait_for_interrupted_batch()
            if destination_takes_some(self._leased, delivery, map(self._as_planned, pages)):
                raise OutOfTime from None  # The window must be compared again, which the next slice does.
            raise

    def _settle_guard(self, delivery: Delivery, guard: Guard) -> None:
        """A plan counts as a pass of its own. The day's totals still count every plan together."""
        holds = Holds(self._leased, guard)
        for kind in (ADDRESS_CHANGES, BLOCKLISTINGS, LIST_REMOVALS):
            keys = holds.settle(kind) & self._planned.keys()
            delivery.send_again(self.plan.scope, keys & self._sync.guarded_in(self.plan.scope).keys(), self._as_planned)
        holds.report_list_exits()

    def _carry_over_counts(self) -> int:
        """Returns how many records the earlier attempts wrote."""
        earlier, summary = self.plan.result, self._leased.summary
        if not earlier:
            return 0
        summary.counts.insert = earlier.counts.insert
        summary.counts.update = earlier.counts.update
        summary.counts.delete = earlier.counts.delete
        summary.accepted = earlier.accepted
        summary.effects = earlier.effects
        self._leased.note_carried_over()
        return earlier.counts.insert + earlier.counts.update

    def _remove_as_planned(self) -> None:
        plan, sync = self.plan, self._sync
        if plan.start.since is None and (plan.advances or plan.counts.delete):
            sync.cursor.removals_due = True
        if plan.more:
            return
        sync.end_scan_if_complete()
        if plan.counts.delete:
            sync.cursor.removals_due = True
        delivery = Delivery(self._leased, self._pipeline, Guard(sync))
        Removals(self._leased, delivery, planned=set(rows_of(plan.removals, SHORT_BYTES))).settle()
        sync.end_pass()

    def _retried_keys(self) -> set[bytes]:
        return set(rows_of(self.plan.retried, SHORT_BYTES))

    def _require_unchanged_sync(self) -> None:
        plan, sync = self.plan, self._sync
        if plan.status == "ready" and sync.runtime.now() >= plan.expires_at:
            raise Refusal("plan_expired", f"The plan expired at {iso(plan.expires_at)}. {_PLAN_AGAIN}")
        if plan.definition != sync.definition_digest:
            raise Refusal("definition_changed", f"The sync's definition has changed since the dry run. {_PLAN_AGAIN}")
        sync.set_floor(plan.created_at)
        if (plan.cursor_version, plan.floor) != (sync.cursor.version, sync.cursor.floor):
            raise Refusal("cursor_moved", f"Another run or plan has moved the cursor since the dry run. {_PLAN_AGAIN}")

    def _read_again(self) -> list[Prepared]:
        plan, sync = self.plan, self._sync
        if plan.scope not in sync.scopes:
            raise Refusal("plan_drifted", f"{plan.scope} has left the source. {_PLAN_AGAIN}")
        # If the window reached the source's end, whatever has been added there since counts as drift.
        limit = plan.size + window.MAX_RECORDS if plan.reaches_end else plan.size
        pages = list(window.read_window(sync, self._pipeline, plan.scope, plan.start, limit))
        retried = self._retried_keys() - window.digests_in(pages).keys()
        return pages + list(window.read_retried(sync, self._pipeline, plan.scope, retried))

    def _require_little_drift(self, found: dict[bytes, bytes]) -> None:
        planned = self._planned
        changed = sum(planned[key].digest != found[key] for key in planned.keys() & found.keys())
        # A record that leaves a window of fixed size lets another in, and the two are one change.
        drifted = changed + max(len(planned.keys() - found.keys()), len(found.keys() - planned.keys()))
        if drifted > self._sync.definition.drift_tolerance * len(planned):
            raise Refusal(
                "plan_drifted",
                f"{drifted:,} of the plan's {len(planned):,} records changed since the dry run, which is more than "
                f"`drift_tolerance` allows ({self._sync.definition.drift_tolerance:.1%}). {_PLAN_AGAIN}",
            )

    def _as_planned(self, page: Prepared) -> Prepared:
        """Without the records that have changed since the dry run, which are left for later."""
        digests = window.digests_in([page])

        def keep(record: Candidate) -> bool:
            planned = self._planned.get(record.key)
            if planned and planned.digest == digests[record.key]:
                return True
            self._leased.recorder.defer(self.plan.scope, record.key, record.locator, "changed_since_plan")
            return False

        return page._replace(
            candidates=list(filter(keep, page.candidates)),
            settled=[decision for decision in page.settled if decision.op != "failed" or keep(decision.record)],
            bookmark=page.bookmark if self.plan.advances else None,
        )

    def _was_planned(self, decision: Decision) -> bool:
        """The destination may have changed too. A write that an earlier attempt left in doubt is finished anyway."""
        planned = self._planned[decision.record.key].letter
        known = decision.record.known
        if known and known.state in IN_DOUBT and planned in (window.LETTERS["insert"], window.LETTERS["update"]):
            return True
        return planned == window.LETTERS[decision.op]
