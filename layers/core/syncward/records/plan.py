"""The plan: what a dry run found, as digests, and what became of it."""

import re
from typing import Literal

from syncward.core.bookmarks import Bookmark
from syncward.core.clock import DAY
from syncward.core.errors import Refusal
from syncward.records.lease import Counts, RunSummary
from syncward.records.table import Record, Table

PlanStatus = Literal["ready", "applying", "applied", "superseded"]

UNUSED_PLAN_KEPT_SECONDS = 30 * DAY


class Plan(Record):
    partition = "plan"

    sync: str
    connections: list[str]
    by: str
    created_at: float
    expires_at: float
    status: PlanStatus = "ready"

    cursor_version: int  # While applying, it follows the plan's own writes.
    definition: str
    floor: float | None
    scope: str
    start: Bookmark
    size: int  # Records read from `start`.
    reaches_end: bool
    more: bool
    advances: bool  # False when the sync had caught up, and the window is one that it has read before.
    retried: bytes  # Key digests of the earlier failures that the window includes.
    records: bytes  # Per record: key digest, values digest, and a letter for what will be done.
    removals: bytes  # Key digests.
    counts: Counts
    job_number: int = 0  # What the destination has refused since this job began is not sent again.

    checked: bool = False  # Its window was read again and was within the tolerance.
    result: RunSummary | None = None
    deferred: int = 0

    def end(self, status: Literal["applied", "superseded"]) -> None:
        """It is kept for its result, which needs no digests."""
        self.status = status
        self.records = self.retried = self.removals = b""

    def discard_after(self) -> float | None:
        return self.expires_at + UNUSED_PLAN_KEPT_SECONDS if self.status == "ready" else None


def get_plan(table: Table, plan_id: str) -> Plan:
    plan = table.get(Plan, plan_id) if re.fullmatch(r"plan_[0-9a-f]{23}", plan_id) else None
    if not plan:
        raise Refusal("not_found", "There is no plan with that id. Make one with syncs_dryRun.")
    return plan
