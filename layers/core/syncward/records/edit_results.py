"""What became of a bulk edit, a batch at a time: counts, and a reason for each row that failed. No values."""

from collections import Counter
from itertools import takewhile
from typing import NamedTuple

from syncward.core.clock import DAY
from syncward.records.table import Record, Table

KEPT_SECONDS = 30 * DAY
PAGE_ROWS = 10


class FailedRow(NamedTuple):
    where: str  # The row's number in the input, or the contact's id, sealed.
    field: str | None
    reason: str


class EditResult(Record):
    """Keyed by the proposal, then the edit among those of its chain, then the batch."""

    partition = "edited"

    at: float = 0
    is_of_rows: bool = False
    updated: int = 0  # It grows with each try of the batch.
    unchanged: int = 0
    # For an undo.
    deleted: int = 0
    left_as_edited: int = 0  # Fields.
    skipped: Counter[str] = Counter()
    failures: list[FailedRow] = []

    def tally(self) -> Counter[str]:
        skipped, failed = self.skipped.total(), len(self.failures)
        undone = +Counter(deletes=self.deleted, left_as_edited=self.left_as_edited)
        return Counter(updated=self.updated, unchanged=self.unchanged, skipped=skipped, failed=failed, **undone)

    def discard_after(self) -> float:
        return self.at + KEPT_SECONDS


def results_under(table: Table, prefix: str) -> list[EditResult]:
    results: list[EditResult] = []
    while page := table.page(EditResult, after=results[-1].key if results else prefix, limit=PAGE_ROWS):
        own = list(takewhile(lambda result: result.key.startswith(prefix), page))
        results += own
        if len(own) < PAGE_ROWS:
            break
    return results
