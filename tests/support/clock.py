from contextlib import contextmanager

from syncward.contract_tests.clock import START, VirtualClock

__all__ = ["START", "VirtualClock", "running_ahead"]


@contextmanager
def running_ahead(clock, seconds):
    """The clock is wrong for a while, and is then put right."""
    clock.advance(seconds)
    yield
    clock._now -= seconds
