"""What is left of a provider's hourly limit."""

from typing import NamedTuple


class Allowance(NamedTuple):
    left: int
    reserve: int  # The last requests of each hour, which queries and backfills leave for other work.
    renews_at: float

    @property
    def spare(self) -> int:
        return max(0, self.left - self.reserve)
