"""Processes that take turns on a virtual clock, in an order that a seed decides."""

import contextlib
import heapq
import itertools

from greenlet import getcurrent, greenlet

from tests.support.clock import START


class Crash(BaseException):
    """The process has died. Whatever it tries from here on has no effect."""


class Process(greenlet):
    def __init__(self, name, body, skew):
        super().__init__(self._run_body)
        self.name = name
        self.skew = skew
        self._body = body
        self.crashed = False

    @property
    def is_alive(self):
        return not (self.dead or self.crashed)

    def _run_body(self):
        with contextlib.suppress(Crash):
            self._body()


class EventLoop:
    """Also the clock: each process reads it with its own skew."""

    def __init__(self):
        self.time = START
        self._main = getcurrent()
        self._waiting = []
        self._order = itertools.count()

    @property
    def current(self):
        return getcurrent()

    def now(self):
        return self.time + getattr(getcurrent(), "skew", 0)

    def sleep(self, seconds):
        process = getcurrent()
        if process.crashed:
            raise Crash
        wakes_at = self.time + max(0, seconds)
        if not self._waiting or wakes_at < self._waiting[0][0]:
            self.time = wakes_at  # Nobody else is due before then.
            return
        heapq.heappush(self._waiting, (wakes_at, next(self._order), process))
        self._main.switch()

    def spawn(self, name, body, *, after=0.0, skew=0.0):
        process = Process(name, body, skew)
        process.parent = self._main
        heapq.heappush(self._waiting, (self.time + after, next(self._order), process))

    def run(self):
        """Until no process is left. One that raises ends the run with its exception."""
        while self._waiting:
            wakes_at, _, process = heapq.heappop(self._waiting)
            self.time = max(self.time, wakes_at)
            process.switch()

    def abandon(self):
        for _, _, process in self._waiting:
            process.crashed = True
            if process:
                process.throw(Crash)
