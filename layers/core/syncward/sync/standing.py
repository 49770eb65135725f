"""Where a sync stands, and what to do next."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import starmap

from syncward.core.clock import iso
from syncward.core.errors import Refusal
from syncward.proposals.repository import Proposals
from syncward.records.control import Control, is_plan, owed_work
from syncward.records.cursor import Cursor, Hold
from syncward.records.lease import Lease, RunSummary
from syncward.sync.catalog import Sync
from syncward.sync.health import Health, has_stalled, health_of, why_stale


@dataclass(frozen=True)
class Standing:
    """All that there is to say of a sync, for status and for mail."""

    health: Health
    control: Control
    lease: Lease
    cursor: Cursor | None
    now: float
    why_stale: str | None = None
    why_it_cannot_start: str | None = None
    verdicts: Mapping[str, str] = field(default_factory=dict)  # By kind, for held changes that no longer wait.

    def next_step(self) -> str:
        lease = self.lease
        if self.health == "paused" or self.why_it_cannot_start or has_stalled(self.control, lease, self.now):
            return self.next_step_at_rest()
        if lease.is_active(self.now) and lease.waits_until and lease.waits_until > self.now:
            return f"{lease.holder} is waiting for a rate limit until {iso(lease.waits_until)}, and then goes on."
        if lease.is_active(self.now):
            return (
                f"{lease.holder} is at work, with a lease until {iso(lease.expires_at)}. Call syncs_status again "
                "shortly. If that process has died, wait for the lease to lapse or use syncs_propose, action "
                '"release_lease".'
            )
        if self.control.is_queued:
            return "A run is queued. Call syncs_status again shortly."
        return self.next_step_at_rest()

    def next_step_at_rest(self) -> str:
        """The step as if no run were queued or under way."""
        if self.health == "paused":
            return 'It is paused. Ask to go on with syncs_propose, action "resume".'
        if self.why_it_cannot_start:
            return f"It cannot start: {self.why_it_cannot_start}"
        owed = owed_work(self.control, self.lease)
        unfinished = {work: owed[work].due_at for work in owed if owed[work].started}
        if self.health == "failed":
            cause = next((run.error for run in self.lease.runs if run.error), "")
            retry_at = max(filter(None, unfinished.values()), default=None)
            then = f"It is tried again at {iso(retry_at)}." if retry_at else "Then call syncs_run."
            return f"The last run failed. {cause} {then}"
        if self.why_stale:
            return self.why_stale
        if unfinished:
            return self._step_for_unfinished(next(filter(is_plan, unfinished), None))
        if not self.cursor:
            return "It has never run. Preview it with syncs_dryRun, or call syncs_run."
        return self._step_for_held(self.cursor) or self._step_when_idle(self.cursor)

    @property
    def _last_run(self) -> RunSummary:
        return self.lease.runs[0] if self.lease.runs else RunSummary()

    def _step_for_unfinished(self, plan_id: str | None) -> str:
        call = f"syncs_apply with plan_id {plan_id}" if plan_id else "syncs_run"
        if until := self._last_run.waits_until:
            return f"A rate limit is used up until {iso(until)}. The scheduler goes on then, or you can call {call}."
        return f"Its last work is unfinished. The scheduler resumes it, or you can call {call}."

    def _step_for_held(self, cursor: Cursor) -> str | None:
        if cursor.has_holds:
            return f"{' '.join(starmap(self._hold_in_words, cursor.all_holds.items()))} Other changes still flow."
        if cursor.failed:
            step = (
                f"{cursor.failed:,} record(s) failed; the rest still flow. Correct them in the source and call "
                'syncs_run, or use syncs_propose, action "set_aside".'
            )
            if cursor.retry_at and cursor.retry_at > self.now:
                step += f" Unless they change, those that keep being refused wait until {iso(cursor.retry_at)}."
            return step
        if self._last_run.removals_wait:
            return " ".join(self._last_run.warnings)
        return self.lease.concern

    def _hold_in_words(self, kind: str, hold: Hold) -> str:
        changes = f"{hold.count:,} {kind.replace('_', ' ')}"
        if verdict := self.verdicts.get(kind):
            return f"The question about {changes} is {verdict}. The next run acts on that: call syncs_run."
        return f"{changes} wait for a person, as {hold.proposal_id}."

    def _step_when_idle(self, cursor: Cursor) -> str:
        has_read_all = all(state.ahead and state.ahead.done for state in cursor.scopes.values())
        if self._last_run.outcome != "complete" or cursor.deferred or not has_read_all:
            return "More records wait. Call syncs_dryRun to see what comes next, or syncs_run to send them all."
        return "Nothing waits. Call syncs_dryRun to see what has changed in the source since."


def standing_of(proposals: Proposals, sync: Sync, control: Control, lease: Lease | None) -> Standing:
    table = proposals.table
    now, cursor = table.clock.now(), table.get(Cursor, sync.name)
    health = health_of(sync.written, control, lease, now)
    cannot_start = None
    try:
        sync.check()
    except Refusal as refusal:
        cannot_start = refusal.message
        health = "paused" if control.paused else "failed"
    verdicts = {}
    for kind, hold in cursor.all_holds.items() if cursor else ():
        status = proposals.get(hold.proposal_id).status_at(now)
        if status != "pending":
            verdicts[kind] = "approved" if status in ("applying", "applied") else status
    stale = why_stale(sync.written, control, lease, now)
    return Standing(health, control, lease or Lease(key=sync.name), cursor, now, stale, cannot_start, verdicts)


def for_a_person(step: str, sync: str = "SYNC") -> str:
    """The same step, with commands in place of tools."""
    if paused := re.match(r"'([\w-]+)' is paused", step):
        sync = paused[1]
    step = re.sub(r"\b([Cc])all (?=syncs_|proposals_)", lambda found: "Use " if found[1] == "C" else "use ", step)
    step = re.sub(
        r'syncs_propose, action "(\w+)"', lambda found: f"`syncward {found[1].replace('_', '-')} {sync}`", step
    )
    commands = {
        r"syncs_apply with plan_id \w+|syncs_run": f"run {sync}",
        "syncs_dryRun": f"preview {sync}",
        "syncs_status|proposals_get|proposals_list": "status",
        "syncs_explain": f"explain {sync} KEY",
        "connections_describe": "describe CONNECTION",
    }
    for tools, command in commands.items():
        step = re.sub(f"`?(?:{tools})`?", f"`syncward {command}`", step)
    return step
