"""The plan: what a dry run found, as digests, and what became of it."""

from typing import Literal

from syncward.core.clock import DAY
from syncward.records.cursor import Mark
from syncward.records.lease import Counts, RunSummary
from syncward.records.table import Record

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
    start: Mark
    size: int  # Records read from `start`.
    more: bool
    retried: list[str]  # Locators of the earlier failures that the window includes.
    records: bytes  # Per record: key digest, values digest, and a letter for what will be done.
    removals: bytes  # Key digests.
    counts: Counts

    checked: bool = False  # Its window was read again and was within the tolerance.
    result: RunSummary | None = None
    deferred: int = 0

    def discard_after(self) -> float | None:
        return self.expires_at + UNUSED_PLAN_KEPT_SECONDS if self.status == "ready" else None
