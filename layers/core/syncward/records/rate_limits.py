"""Turns at a provider's rate limit: a short lease on time, shared by every worker that uses the connection."""

import math

from syncward.core.clock import HOUR, Budget
from syncward.records.table import Record, Table

MAX_TURNS_RESERVED = 16
LONGEST_CLOSURE_SECONDS = HOUR  # One absurd header must not shut every worker out for good.
SAFETY = 1.02  # Requests do not arrive as evenly as they leave.


class RateLimit(Record):
    partition = "pace"

    free_at: float = 0  # Every turn before this is taken.
    closed_until: float = 0  # The provider said that nothing is left until then.
    limit: int | None = None  # The provider's own figure, once it differs from ours.


class SharedRateLimiter:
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
        self._own: RateLimit | None = None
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
        spacing = 0 if self._hourly else self.interval
        turn = max(turns[0], now, self._last_turn + spacing)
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
            state = self._load()
            state.limit = stated or state.limit
            self._limit = state.limit or self._limit
            if closed:
                state.closed_until = self._table.clock.now() + reset
                self._turns = []
            self._save(state)

        self._table.retrying(attempt)

    def _reserve(self, budget: Budget) -> list[float]:
        state, now = self._load(), self._table.clock.now()
        self._limit = state.limit or self._limit
        # A busy worker takes more turns at a time, and so writes less often.
        count = 1 if self._hourly else min(MAX_TURNS_RESERVED, 2 * self._reserved or 2)
        burst_seconds = self._window_seconds if self._hourly else 0
        first = max(now, state.closed_until, state.free_at - burst_seconds)
        if first - now >= budget.remaining():
            return [first]
        state.free_at = max(state.free_at, first) + count * self.interval
        self._save(state)
        self._reserved = count
        return [first + turn * self.interval for turn in range(count)]

    def _load(self) -> RateLimit:
        """What was last saved spares a read. If another worker has written since, the save fails and this reads."""
        own = self._own
        if self._shared:
            self._own = None
        return own or self._table.get(RateLimit, self._name) or RateLimit(key=self._name)

    def _save(self, state: RateLimit) -> None:
        if self._shared:
            self._table.save(state)
        self._own = state
