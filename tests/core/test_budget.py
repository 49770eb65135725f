import pytest

from syncward.core.clock import LONGEST_CALL_SECONDS, Budget
from syncward.core.errors import OutOfTime


def test_a_time_out_ends_within_the_budget_and_no_call_starts_at_its_very_end(clock):
    assert Budget(clock).check() == LONGEST_CALL_SECONDS
    budget = Budget(clock, 25)
    clock.advance(20)
    assert budget.check() == 5
    clock.advance(4)
    with pytest.raises(OutOfTime):
        budget.check()


def test_a_wait_that_leaves_no_time_for_a_call_is_not_begun(clock):
    budget = Budget(clock, 25)
    with pytest.raises(OutOfTime):
        budget.sleep(24)
    assert budget.remaining() == 25
    budget.sleep(23)
    assert budget.remaining() == 2


def test_a_budget_can_be_ended_from_outside(clock):
    budget = Budget(clock)
    budget.end_now()
    with pytest.raises(OutOfTime):
        budget.check()
