"""All that a connector is handed. It gives no way to the store, a ledger or another connection's secrets."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from syncward.core.allowance import Allowance
from syncward.core.clock import Budget

if TYPE_CHECKING:
    import httpx


class RateLimiter(Protocol):
    """One of a provider's limits, shared by every worker that uses the connection."""

    def seconds_to_next_turn(self, budget: Budget) -> float:
        """Reserve a turn, and say how long to wait for it."""

    def learn(self, limit: float | None, remaining: float | None, reset_seconds: float | None) -> None:
        """Take in what the provider's headers said."""

    def allowance(self) -> Allowance | None:
        """What is left of it, if it is an hourly one."""


@dataclass(frozen=True)
class Context:
    budget: Budget
    http: Callable[[], "httpx.Client"]
    # The value behind one of the connection's own `env:` or `secret:` references.
    secret: Callable[[str], str]
    # Takes a name for the limit, the number of requests, and their window in seconds.
    rate_limiter: Callable[[str, int, float], RateLimiter]
    random_hex: Callable[[int], str]
    # Bookmarks and jobs are stored. These keep a customer's values out of them.
    digest: Callable[[object], str]
    seal: Callable[[str], str]
    unseal: Callable[[str], str]
    # The same at every run of one sync, and different for any other. It marks what a sync leaves at a provider.
    label: str
    # Where relative paths start. A stack has no such folder.
    folder: Path | None
    # Set for `syncward check` and for a page: a place for the provider's answers, so that each thing is asked once.
    answers: dict[str, Any] | None = None
    # In which approvers are shown times.
    time_zone: str = "UTC"

    def now(self) -> float:
        return self.budget.clock.now()
