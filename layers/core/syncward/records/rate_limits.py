"""Turns at a provider's rate limit: a short lease on time, shared by every worker that uses the connection."""

import math
from typing import Any

from syncward.core.allowance import Allowance
from syncward.core.clock import HOUR, MINUTE, Budget
from syncward.records.table import Record, Table

MAX_TURNS_RESERVED = 16
LONGEST_CLOSURE_SECONDS = HOUR  # One absurd header must not shut every worker out for good.
COMPANY_SECONDS = 1
SAFETY = 1.02  # Requests do not arrive as evenly as they leave.
RESERVE_SHARE = 0.25
SKEW_SECONDS = 5  # Being wrong about this costs one throttled request, so it can be tight.


class RateLimit(Record):
    partition = "pace"

    written_at: float = 0
    free_at: float = 0  # Every turn before this is taken.
    closed_until: float = 0  # The provider said that nothing is left until then.
    limit: int | None = None  # The provider's own figure, once it differs from ours.
    per_second: bool = False  # We took it for an hourly limit, and the provider said otherwise.
    # Of an hourly limit: our own count, which the provider's headers correct.
    left: int = 0
    renews_at: float = 0

    @classmethod
    def from_format_1(cls, body: dict[str, Any]) -> dict[str, Any]:
        """It had no `written_at`, but cannot have been written earlier than this."""
        body["written_at"] = max(0, body["closed_until"] - LONGEST_CLOSURE_SECONDS, body["free_at"] - 2 * HOUR)
        return body


class SharedRateLimiter:
    """Spaces requests evenly under a per-second limit. An hourly allowance may be spent at once.

    One that is not `shared` heeds the record but leaves no trace in it, for callers that must write nothing.
    """

    def __init__(self, table: Table, name: str, limit: int, window_seconds: float, *, shared: bool) -> None:
        self._table = table
        self._name = name
        self._limit = self._expected_limit = limit
        self._window_seconds = self._expected_window = window_seconds
        self._shared = shared
        self._own: RateLimit | None = None
        self._turns: list[float] = []
        self._reserved = 0  # Turns taken since one last went unused.
        self._left_free_at = 0.0
        self._has_company = False  # Another worker has been taking turns too.
        self._last_turn = 0.0
        self._last_asked_at = 0.0

    @property
    def interval(self) -> float:
        return self._window_seconds / self._limit * SAFETY

    def allowance(self) -> Allowance | None:
        return self._allowance_in(self._peek()) if self._hourly else None

    def seconds_to_next_turn(self, budget: Budget) -> float:
        """Take a turn, unless it would come after the budget ends."""
        now = self._table.clock.now()
        if now < self._last_asked_at - SKEW_SECONDS:  # The clock was put back.
            self._turns, self._last_turn = [], 0
        self._last_asked_at = now
        # A turn whose time has passed is dropped. Taken late, it would push the rest into another worker's turns.
        turns = [turn for turn in self._turns if turn >= now - self.interval]
        if not turns:
            if self._turns:
                self._reserved = 0
            turns = self._table.retrying(lambda: self._take_turns(budget))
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
        stated, window = self._stated_limit(limit, reset_seconds)
        is_news = stated is not None and (stated, window) != (self._limit, self._window_seconds)
        # Even spacing ends each second on its last turn, which is no reason to stop.
        closed = remaining == 0 and reset > 1
        renews_at = self._table.clock.now() + reset
        left = int(remaining) if remaining is not None and window > 1 and reset > 1 else None
        if not (is_news or closed or self._has_miscounted(left, renews_at)):
            return

        def attempt() -> None:
            state = self._load()
            if stated:
                state.limit = stated
                state.per_second = window < self._expected_window
                if state.per_second and self._hourly:
                    state.free_at = 0  # Those turns were spaced for an hourly limit.
                self._adopt_limit(state)
            if left is not None:
                state.left, state.renews_at = left, renews_at
            if closed:
                state.closed_until = renews_at
                self._turns = []
            self._save(state)

        self._table.retrying(attempt)

    @property
    def _hourly(self) -> bool:
        return self._window_seconds > 1

    def _stated_limit(self, limit: float | None, reset: float | None) -> tuple[int | None, float]:
        """With its window. Headers do not name that, so a limit is taken only where its size and reset fit one."""
        if not (limit and 1 <= limit < math.inf):
            return None, self._window_seconds
        ends_this_second = (reset or 0) <= 1
        if self._expected_window <= 1:
            fits = ends_this_second and limit <= 10 * self._expected_limit
            return int(limit) if fits else None, self._expected_window
        if limit >= self._expected_limit or (reset or 0) > MINUTE:
            return int(limit), self._expected_window
        # A small figure that soon resets is about a shorter window, unless we know it as the hour's.
        if reset and ends_this_second and not (self._hourly and limit == self._limit):
            return int(limit), 1
        return None, self._window_seconds

    def _has_miscounted(self, left: int | None, renews_at: float) -> bool:
        if left is None:
            return False
        state = self._peek()
        return state.left != left or abs(state.renews_at - renews_at) > SKEW_SECONDS

    def _allowance_in(self, state: RateLimit) -> Allowance:
        now, reserve = self._table.clock.now(), int(self._limit * RESERVE_SHARE)
        if now >= state.renews_at:
            return Allowance(self._limit, reserve, now + self._window_seconds)
        return Allowance(state.left, reserve, state.renews_at)

    def _take_turns(self, budget: Budget) -> list[float]:
        state, now = self._load(), self._table.clock.now()
        self._adopt_limit(state)
        self._has_company |= state.free_at != self._left_free_at and state.free_at > now - COMPANY_SECONDS
        count = 1 if self._hourly else self._turns_wanted()
        burst_seconds = self._window_seconds if self._hourly else 0
        first = max(now, state.closed_until, state.free_at - burst_seconds)
        allowance = self._allowance_in(state)
        if self._hourly and budget.leaves_reserve and not allowance.spare:
            # It is not put on record, or the work that the reserve is for would wait behind it.
            return [max(first, allowance.renews_at)]
        if first - now >= budget.remaining():
            return [first]
        state.free_at = max(state.free_at, first) + count * self.interval
        if self._hourly:
            state.left, state.renews_at = max(0, allowance.left - 1), allowance.renews_at
        self._save(state)
        self._reserved += count
        self._left_free_at = state.free_at
        return [first + turn * self.interval for turn in range(count)]

    def _turns_wanted(self) -> int:
        """A busy worker takes more at a time, and so writes less often.

        Among others the number grows slowly, because the turns that a short run leaves unused are lost to them.
        """
        wanted = self._reserved // 4 if self._has_company else self._reserved + 2
        return max(1, min(MAX_TURNS_RESERVED, wanted))

    def _adopt_limit(self, state: RateLimit) -> None:
        self._limit = state.limit or self._limit
        self._window_seconds = 1 if state.per_second else self._expected_window

    def _load(self) -> RateLimit:
        """What was last saved spares a read. If another worker has written since, the save fails and this reads."""
        state = self._peek()
        if self._shared:
            self._own = None
        return state

    def _peek(self) -> RateLimit:
        state = self._own or self._table.get(RateLimit, self._name) or RateLimit(key=self._name)
        if state.written_at > self._table.clock.now() + SKEW_SECONDS:
            # A wrong clock wrote these. If the provider is still closed, it will say so again.
            state.free_at = state.closed_until = state.renews_at = 0
        return state

    def _save(self, state: RateLimit) -> None:
        state.written_at = self._table.clock.now()
        if self._shared:
            self._table.save(state)
        self._own = state
