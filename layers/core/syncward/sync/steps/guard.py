"""Guard: which of the decided writes may go now. Removals are counted by `sync/removals.py` before they get here."""

import sys
from collections.abc import Callable
from typing import NamedTuple

from syncward.sync.values import Decision


class Guarded(NamedTuple):
    allowed: list[Decision]
    unplanned: list[Decision]  # Left for a later run or plan.
    limit_reached: bool  # Some were left out for that reason, so the position must not pass them.


class Guard:
    def __init__(self, was_planned: Callable[[Decision], bool] | None = None, max_writes: int | None = None) -> None:
        self._was_planned = was_planned
        self._writes_left = sys.maxsize if max_writes is None else max_writes

    def check(self, writes: list[Decision]) -> Guarded:
        unplanned: list[Decision] = []
        if self._was_planned:
            unplanned = [decision for decision in writes if not self._was_planned(decision)]
            writes = [decision for decision in writes if self._was_planned(decision)]
        allowed = writes[: self._writes_left]
        self._writes_left -= len(allowed)
        return Guarded(allowed, unplanned, len(allowed) < len(writes))
