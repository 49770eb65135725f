"""Turns at a provider's rate limit: a short lease on time, shared by every worker that uses the connection."""

import math

from syncward.core.clock import HOUR, Budget
from syncward.records.table import Record, Table

MOST_TURNS_RESERVED = 16
LONGEST_CLOSURE_SECONDS = HOUR  # One absurd header must not shut every worker out for good.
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
        # A turn whose time has passed is dropped. Taken late, it would push the rest into another worker's turns.
        turns = [turn for turn in self._turns if turn >= now - self.interval]
        if not turns:
            if self._turns:
                self._reserved = 0
            turns = self._table.retrying(lambda: self._reserve(budget))
            now = self._table.clock.now()
        turn = max(turns[0], now, self._last_turn + self.interval * (not self._hourly))
        self._turns = turns[1:]
        if turn - now < budget.remaining():
            self._last_turn = turn
        return turn - now

    def learn(self, limit: float | None, remaining: float | None, reset_seconds: float | None) -> None:
        """Take in what the provider's headers said."""
        reset = min(reset_seconds or 0, LONGEST_CLOSURE_SECONDS)
        # Headers do not name their window. A limit is taken only where its size fits the window that we expect.
        fits = limit and 1 <= limit < math.inf and (self._hourly or (limit <= 10 * self._table_limit and reset <= 1))
        stated = int(limit) if limit and fits else None
        # Even spacing ends each second on its last turn, which is no reason to stop.
        closed = remaining == 0 and reset > 1
        if stated in (None, self._limit) and not closed:
            return

        def attempt() -> None:
            pace = self._load()
            pace.limit = stated or pace.limit
            self._limit = pace.limit or self._limit
            if closed:
                pace.closed_until = self._table.clock.now() + reset
                self._turns = []
            self._save(pace)

        self._table.retrying(attempt)

    def _reserve(self, budget: Budget) -> list[float]:
        pace, now = self._load(), self._table.clock.now()
        self._limit = pace.limit or self._limit
        # A busy worker takes more turns at a time, and so writes less often.
        count = 1 if self._hourly else min(MOST_TURNS_RESERVED, 2 * self._reserved or 2)
        first = max(now, pace.closed_until, pace.free_at - self._hourly * self._window_seconds)
        if first - now >= budget.remaining():
            return [first]
        pace.free_at = max(pace.free_at, first) + count * self.interval
        self._save(pace)
        self._reserved = count
        return [first + turn * self.interval for turn in range(count)]

    def _load(self) -> Pace:
        """What was last saved spares a read. If another worker has written since, the save fails and this reads."""
        own, self._own = self._own, None if self._shared else self._own
        return own or self._table.get(Pace, self._name) or Pace(key=self._name)

    def _save(self, pace: Pace) -> None:
        if self._shared:
            self._table.save(pace)
        self._own = pace
