"""The rate limits of Brevo's General tier."""

import math
from dataclasses import dataclass

SECOND, HOUR = 1, 3600

# For each pool, the requests allowed in a window and the window's length.
ALLOWANCES = {
    "contacts": ((10, SECOND), (36_000, HOUR)),
    "email": ((1_000, SECOND),),
    "email log": ((2, SECOND), (7_200, HOUR)),
    "other smtp": ((300, HOUR),),
    "sms": ((150, SECOND),),
    "events": ((10, SECOND), (36_000, HOUR)),
    "orders": ((5, SECOND), (18_000, HOUR)),
    "products": ((2, SECOND), (7_200, HOUR)),
    "everything else": ((100, HOUR),),
}

POOL_BY_CALL = {
    ("POST", "/smtp/email"): "email",
    ("GET", "/smtp/blockedContacts"): "email",
    ("GET", "/smtp/emails"): "email log",
    ("POST", "/transactionalSMS/send"): "sms",
    ("POST", "/transactionalSMS/sms"): "sms",
    ("POST", "/events"): "events",
    ("POST", "/orders/status"): "orders",
    ("POST", "/products"): "products",
}


def pool_of(method: str, path: str) -> str:
    if path == "/contacts" or path.startswith("/contacts/"):
        return "contacts"
    return POOL_BY_CALL.get((method, path), "other smtp" if path.startswith("/smtp/") else "everything else")


def limit_headers(limit: int, remaining: int, reset_seconds: int) -> dict[str, str]:
    return {
        "x-sib-ratelimit-limit": str(limit),
        "x-sib-ratelimit-remaining": str(remaining),
        "x-sib-ratelimit-reset": str(reset_seconds),
    }


@dataclass(slots=True)
class Window:
    limit: int
    seconds: int
    remaining: int = 0
    ends_at: float = float("-inf")


class RateLimiter:
    """Fixed windows, each opened by the first request after the last one closed."""

    def __init__(self) -> None:
        # Calls that have a limit to themselves, with its window. Which do is not documented, so one stands for them.
        self.own_limits = {("GET", "/senders"): (2, SECOND)}
        self._windows: dict[str, list[Window]] = {}

    def admit(self, method: str, path: str, now: float) -> tuple[bool, dict[str, str]]:
        own_limit = self.own_limits.get((method, path))
        pool = f"{method} {path}" if own_limit else pool_of(method, path)
        if pool not in self._windows:
            allowances = (own_limit,) if own_limit else ALLOWANCES[pool]
            self._windows[pool] = [Window(limit, seconds) for limit, seconds in allowances]
        windows = self._windows[pool]
        for window in windows:
            if now >= window.ends_at:
                window.remaining, window.ends_at = window.limit, now + window.seconds
        admitted = all(window.remaining for window in windows)
        if admitted:
            for window in windows:
                window.remaining -= 1
        tightest = min(windows, key=lambda window: (window.remaining, -window.ends_at))
        reset = min(math.ceil(tightest.ends_at - now), tightest.seconds)
        return admitted, limit_headers(tightest.limit, tightest.remaining, reset)
