"""Turns at a provider's rate limit: a short lease on time, shared by every worker that uses the connection."""

from syncward.core.clock import Budget
from syncward.records.table import Record, Table

MOST_TURNS_RESERVED = 16
SAFETY = 1.02  # Requests do not arrive as evenly as they leave.


class Pace(Record):
    partition = "pace"

    free_at: float = 0  # Every turn before this is taken.
    closed_until: float = 0  # The provider said that nothing is left until then.
    limit: int | None = None  # The provider's own figure, once it differs from ours.


class Pacer:
    """Spaces requests evenly under a per-second limit. An hourly allowance may be spent at once.

    One that is not `shared` heeds the record but leaves no trace in it, for callers that must write nothing.
    """

    def __init__(self, table: Table, name: str, limit: int, window_seconds: float, *, shared: bool) -> None:
        self._table = table
        self._name = name
        self._limit = self._table_limit = limit
        self._hourly = window_seconds > 1
        self._window_seconds = window_seconds
        self._shared = shared
        self._own: Pace | None = None
        self._turns: list[float] = []
        self._reserved = 0
        self._last_turn = 0.0

    @property
    def interval(self) -> float:
        return self._window_seconds / self._limit * SAFETY

    def seconds_to_next_turn(self, budget: Budget) -> float:
        """Take a turn, unless it would come after the budget ends."""
        now = self._table.clock.now()
        if self._turns and self._turns[-1] < now - self.interval:
            self._turns, self._reserved = [], 0  # Their time has passed, and may be another worker's by now.
        if not self._turns:
            self._table.retrying(lambda: self._reserve(budget))
        self._last_turn = max(self._turns.pop(0), now, self._last_turn + self.interval * (not self._hourly))
        return self._last_turn - now

    def learn(self, limit: float | None, remaining: float | None, reset_seconds: float | None) -> None:
        """Take in what the provider's headers said."""
        # Headers do not name their window. A limit is taken only where its size fits the window that we expect.
        fits = limit and (self._hourly or (limit <= 10 * self._table_limit and (reset_seconds or 0) <= 1))
        known = int(limit) if limit and fits else self._limit
        # Even spacing ends each second on its last turn, which is no reason to stop.
        closed = remaining == 0 and (reset_seconds or 0) > 1
        if known == self._limit and not closed:
            return

        def attempt() -> None:
            pace = self._load()
            self._limit = pace.limit = known
            if closed:
                pace.closed_until = self._table.clock.now() + (reset_seconds or 0)
                self._turns = []
            self._save(pace)

        self._table.retrying(attempt)

    def _reserve(self, budget: Budget) -> None:
        pace, now = self._load(), self._table.clock.now()
        self._limit = pace.limit or self._limit
        # A busy worker takes more turns at a time, and so writes less often.
        count = 1 if self._hourly else min(MOST_TURNS_RESERVED, 2 * self._reserved or 2)
        first = max(now, pace.closed_until, pace.free_at - self._hourly * self._window_seconds)
        if first - now < budget.remaining():
            pace.free_at = max(pace.free_at, first) + count * self.interval
            self._save(pace)
        self._turns, self._reserved = [first + turn * self.interval for turn in range(count)], count

    def _load(self) -> Pace:
        return self._own or self._table.get(Pace, self._name) or Pace(key=self._name)

    def _save(self, pace: Pace) -> None:
        if self._shared:
            self._table.save(pace)
        else:
            self._own = pace
