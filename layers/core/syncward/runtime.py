"""What one piece of work runs with, and the narrow view of it that a connector gets."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from syncward.connectors.connector import Connector
from syncward.connectors.context import Context, RateLimiter
from syncward.core.clock import Budget
from syncward.core.digests import Digests
from syncward.core.errors import Refusal
from syncward.platform.ports import Platform
from syncward.records.rate_limits import SharedRateLimiter
from syncward.records.table import Table


@dataclass(frozen=True)
class Runtime:
    """One that is `read_only` leaves no trace, not even in a rate limit's record."""

    platform: Platform
    table: Table
    digests: Digests
    budget: Budget
    read_only: bool = False
    answers: dict[str, dict[str, Any]] | None = None  # By connection. See `Context.answers`.

    def now(self) -> float:
        return self.table.clock.now()

    def context_for(self, name: str, connection: Connector, sync: str = "") -> Context:
        own_secrets = connection.secret_references()

        def secret(reference: str) -> str:
            if reference not in own_secrets:
                raise Refusal("forbidden", f"The connector of {name!r} asked for a secret that its settings lack.")
            return self.platform.secrets.resolve(reference)

        @cache
        def rate_limiter(limit_name: str, limit: int, window_seconds: float) -> RateLimiter:
            key = f"{name}/{limit_name}"
            return SharedRateLimiter(self.table, key, limit, window_seconds, shared=not self.read_only)

        return Context(
            budget=self.budget,
            http=self.platform.http,
            secret=secret,
            rate_limiter=rate_limiter,
            random_hex=self.platform.random_hex,
            digest=self.digests.of,
            seal=self.digests.seal,
            unseal=self.digests.unseal,
            label=self.digests.of("label", sync)[:8],
            folder=self.platform.folder,
            answers=None if self.answers is None else self.answers.setdefault(name, {}),
            time_zone=self.platform.time_zone,
        )
