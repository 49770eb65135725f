"""A clock that moves only when it is told to, or slept on."""

import threading

START = 1_800_000_000.0  # 2027-01-15T08:00:00Z


class VirtualClock:
    def __init__(self, start: float = START) -> None:
        self._now = start
        self._lock = threading.Lock()

    def now(self) -> float:
        return self._now

    def sleep(self, seconds: float) -> None:
        with self._lock:
            self._now += max(0, seconds)

    advance = sleep
