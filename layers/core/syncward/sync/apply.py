"""Applying a plan: read its window again, refuse if too much has changed, and write only what was planned."""

from collections.abc import Callable

from syncward.connectors.contract import Change, Context
from syncward.core.clock import iso
from syncward.core.digests import SHORT_BYTES
from syncward.core.errors import OutOfTime, Refusal
from syncward.records.cursor import Control, require_not_paused
from syncward.records.lease import RunSummary
from syncward.records.ledger import IN_DOUBT
from syncward.records.packed import rows_of
from syncward.records.plan import Plan, get_plan
from syncward.sync import window
from syncward.sync.catalog import Sync
from syncward.sync.delivery import Delivery, wait_for_interrupted_batch
from syncward.sync.diff import Differ, PageDiff
from syncward.sync.removals import Removals
from syncward.sync.shift import Shift
from syncward.sync.window import Planned

ENDED = ("applied", "superseded")
_PLAN_AGAIN = "Nothing was written. Make a new plan with syncs_dryRun."


def apply_plan(context: Context, sync: Sync, plan_id: str, by: str) -> Plan:
    """The plan comes back still `applying` if time ran out or a provider failed. Calling again goes on with it."""
    if (plan := get_plan(context.table, plan_id)).status in ENDED:
        return plan
    require_not_paused(context.table.get(Control, sync.name))
    shift = Shift(context, sync, by, plan_id)
    with shift.holding():
        application = _Application(shift, get_plan(context.table, plan_id))
        diffs = application.check()
    if diffs is None:
        shift.step_aside(application.plan.key if application.plan.status == "applying" else None)
    else:
        with shift.working():
            application.write(diffs)
        if application.obstacle:
            raise application.obstacle
    return application.plan


class _Application:
    def __init__(self, shift: Shift, plan: Plan) -> None:
        self.plan = plan
        self._shift = shift
        self._sync = shift.sync
        self._differ = Differ(shift.sync)
        self._planned = window.unpack(plan.records)
        self.obstacle: Refusal | None = None  # What kept a half-written plan from being read again.

    def check(self) -> list[PageDiff] | None:
        """The window as it is now, or None if there is nothing for this call to write."""
        plan, lease = self.plan, self._shift.lease
        if plan.status in ENDED:
            return None
        try:
            self._require_same_ground()
            self._sync.align(plan.created_at)
            diffs = self._read_again()
            if not plan.checked:
                self._require_little_drift(window.records_in(diffs))
            return diffs
        except OutOfTime:
            plan.status = "applying"  # The worker has longer.
        except Refusal as refusal:
            if plan.status == "ready":
                raise
            if refusal.code not in ("cursor_moved", "definition_changed", "plan_drifted"):
                self.obstacle = refusal
                return []
            plan.status = "superseded"
            plan.result = plan.result or RunSummary(kind="plan", error_code=refusal.code, error=refusal.message)
        lease.save(plan)
        return None

    def write(self, diffs: list[PageDiff]) -> None:
        shift, sync, plan = self._shift, self._sync, self.plan
        summary, earlier = shift.summary, plan.result
        summary.kind = "plan"
        if self.obstacle:
            raise self.obstacle  # Here, so that it goes on record and the plan is tried again.
        if earlier:  # What an earlier attempt wrote now reads as unchanged.
            counts = earlier.counts
            summary.counts.insert, summary.counts.update, summary.counts.delete = (
                counts.insert,
                counts.update,
                counts.delete,
            )
            summary.accepted = earlier.accepted
        plan.status, plan.checked, shift.plan = "applying", True, plan
        wait_for_interrupted_batch(shift)
        delivery = Delivery(shift, self._differ, self._was_planned)
        for diff in diffs:
            diff.changes = list(filter(self._keeps(diff), diff.changes))
            delivery.add(plan.scope, diff, diff.page.mark if plan.advances else None)
        delivery.flush()
        if earlier:
            summary.counts.unchanged = max(0, summary.counts.unchanged - earlier.counts.insert - earlier.counts.update)
        met = {key for diff in diffs for key in diff.shaped.keys}
        for key in set(rows_of(plan.retried, SHORT_BYTES)) - met:
            sync.ledger.note(key, None)
        if plan.start.since is None and (plan.advances or plan.counts.delete):
            sync.cursor.census_due = True
        if not plan.more:
            sync.end_scan_if_complete()
            sync.cursor.census_due |= bool(plan.counts.delete)
            Removals(shift).settle(planned=set(rows_of(plan.removals, SHORT_BYTES)))
        plan.deferred = len(shift.outcomes.deferred)

    def _require_same_ground(self) -> None:
        plan, sync = self.plan, self._sync
        if plan.status == "ready" and sync.context.table.clock.now() >= plan.expires_at:
            raise Refusal("plan_expired", f"The plan expired at {iso(plan.expires_at)}. {_PLAN_AGAIN}")
        if plan.definition != sync.definition_digest:
            raise Refusal("definition_changed", f"The sync's definition has changed since the dry run. {_PLAN_AGAIN}")
        sync.set_floor(plan.created_at)
        if (plan.cursor_version, plan.floor) != (sync.cursor.version, sync.cursor.floor):
            raise Refusal("cursor_moved", f"Another run or plan has moved the cursor since the dry run. {_PLAN_AGAIN}")

    def _read_again(self) -> list[PageDiff]:
        plan, sync = self.plan, self._sync
        if plan.scope not in sync.scopes:
            raise Refusal("plan_drifted", f"{plan.scope} has left the source. {_PLAN_AGAIN}")
        most = plan.size + window.MOST_RECORDS * plan.reaches_end
        diffs = list(window.read_window(sync, self._differ, plan.scope, plan.start, most))
        retried = set(rows_of(plan.retried, SHORT_BYTES)) - {key for diff in diffs for key in diff.shaped.keys}
        return diffs + list(window.read_retried(sync, self._differ, plan.scope, retried))

    def _require_little_drift(self, found: dict[bytes, Planned]) -> None:
        planned = self._planned
        changed = sum(1 for key in planned.keys() & found.keys() if planned[key].digest != found[key].digest)
        # A record that leaves a window of fixed size lets another in, and the two are one change.
        drifted = changed + max(len(planned.keys() - found.keys()), len(found.keys() - planned.keys()))
        if drifted > self._sync.definition.drift_tolerance * len(planned):
            raise Refusal(
                "plan_drifted",
                f"{drifted:,} of the plan's {len(planned):,} records changed since the dry run, which is more than "
                f"`drift_tolerance` allows ({self._sync.definition.drift_tolerance:.1%}). {_PLAN_AGAIN}",
            )

    def _keeps(self, diff: PageDiff) -> Callable[[Change], bool]:
        digests = dict(zip(diff.shaped.keys, diff.shaped.digests, strict=True))

        def is_as_planned(change: Change) -> bool:
            planned = self._planned.get(change.key)
            if change.op in ("skipped", "unchanged") or (planned and planned.digest == digests[change.key]):
                return True
            self._shift.outcomes.defer(self.plan.scope, change.key, change.locator, "changed_since_plan")
            return False

        return is_as_planned

    def _was_planned(self, change: Change) -> bool:
        """The destination may have changed too. A write that an earlier attempt left in doubt is finished anyway."""
        planned = self._planned[change.key].letter
        resumed = change.entry is not None and bool(change.entry.flags & IN_DOUBT) and planned in b"iu"
        return resumed or planned == window.letter_of(change)
