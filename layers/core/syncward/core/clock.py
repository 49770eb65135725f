"""Time, passed in so that tests can run years in milliseconds. Moments are seconds since the epoch."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, tzinfo
from typing import Protocol

from syncward.core.errors import OutOfTime

MINUTE = 60
HOUR = 3600
DAY = 86_400

LONGEST_CALL_SECONDS = 30.0
SHORTEST_CALL_SECONDS = 2.0  # A shorter time-out would put writes in doubt for nothing.
LONG_WAIT_SECONDS = 10.0
CLOCK_SKEW_SECONDS = 5 * MINUTE  # Clocks that differ by more are not both right.


class Clock(Protocol):
    def now(self) -> float: ...

    def sleep(self, seconds: float) -> None: ...


class SystemClock:
    def now(self) -> float:
        return time.time()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


def iso(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def moment_in_words(moment: float, zone: str | tzinfo = UTC) -> str:
    from zoneinfo import ZoneInfo

    local = datetime.fromtimestamp(moment, ZoneInfo(zone) if isinstance(zone, str) else zone)
    return f"{local.day} {local:%b %Y at %H:%M %Z}"


def is_ahead(moment: float, now: float) -> bool:
    """Whether a stored time that should have passed was written by a wrong clock."""
    return moment > now + CLOCK_SKEW_SECONDS


class Budget:
    """How long one piece of work may take.

    While the work holds a lease or a claim, `keep_alive` renews it and returns the seconds it has left.
    """

    def __init__(self, clock: Clock, seconds: float = math.inf) -> None:
        self.clock = clock
        self.keep_alive: Callable[[], float] | None = None
        # Set for a query or a backfill, which must not spend the last of a provider's hourly allowance.
        self.leaves_reserve = False
        # Told the time until which the work is about to wait for a rate limit.
        self.on_throttled: Callable[[float], object] | None = None
        self._ends_at = clock.now() + seconds
        self._part_ends_at = math.inf

    def remaining(self) -> float:
        return min(self._ends_at, self._part_ends_at) - self.clock.now()

    @contextmanager
    def at_most(self, seconds: float) -> Iterator[None]:
        """Give one part of the work less time than is left."""
        outer = self._part_ends_at
        self._part_ends_at = min(outer, self.clock.now() + seconds)
        try:
            yield
        finally:
            self._part_ends_at = outer

    def end_now(self) -> None:
        self._ends_at = -math.inf

    def check(self) -> float:
        """Raise unless there is time for one more call. Return its time-out, which ends before the lease does."""
        remaining = self.remaining()
        if remaining < SHORTEST_CALL_SECONDS:
            raise OutOfTime
        lease_left = self.keep_alive() if self.keep_alive else math.inf
        return min(LONGEST_CALL_SECONDS, remaining, lease_left * 0.8)

    def sleep(self, seconds: float) -> None:
        """Wait, keeping the lease alive. Raise at once if no call would fit in afterwards."""
        if seconds > self.remaining() - SHORTEST_CALL_SECONDS:
            raise OutOfTime
        while seconds > 0:
            step = min(seconds, self.check() / 2, 5.0)
            self.clock.sleep(step)
            seconds -= step

    def wait_for_turn(self, seconds: float) -> None:
        """Sleep for a rate limit, and say so if the wait is long."""
        if self.on_throttled and LONG_WAIT_SECONDS <= seconds <= self.remaining() - SHORTEST_CALL_SECONDS:
            self.on_throttled(self.clock.now() + seconds)
        self.sleep(seconds)
