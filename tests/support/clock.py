from syncward.contract_tests.clock import START, VirtualClock

__all__ = ["START", "VirtualClock"]
