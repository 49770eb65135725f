"""Every failure that a caller may see. Messages are stored and logged, so they never hold a customer's value."""

from collections.abc import Iterable
from difflib import get_close_matches
from enum import Enum


class Refusal(Exception):
    """A stable code, and a message that gives the cause and the next step."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message


class StoreUnavailable(Refusal):
    def __init__(self, cause: str) -> None:
        super().__init__(
            "store_unavailable",
            f"Syncward's store cannot be used ({cause}). Nothing goes on without it; repeat the call once it is back.",
        )


class Fault(Enum):
    """What a provider's error is about, which decides what happens next."""

    RECORD = "record"  # This record or proposal fails; others may go on.
    CONNECTION = "connection"  # Nothing was done and nothing can be: stop, and keep approvals and position.
    ALREADY_DONE = "already_done"
    IN_DOUBT = "in_doubt"  # The request may or may not have taken effect.


class ProviderError(Refusal):
    """`detail` is the provider's own text. It can quote a customer, so only the caller who asked may see it."""

    def __init__(
        self,
        fault: Fault,
        message: str,
        *,
        status: int | None = None,
        reason: str = "",
        detail: str = "",
        wait: float = 0,
    ) -> None:
        super().__init__("provider_error", message)
        self.fault = fault
        self.status = status
        self.reason = reason or fault.value
        self.detail = detail
        self.wait = wait  # Seconds that the provider asked for before another try.


class BadValue(Exception):
    """One value cannot be used. `reason` is a key of `REASONS`."""

    def __init__(self, reason: str, field: str | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.field = field


class OutOfTime(Exception):
    """The time budget ended between two steps. No request is in doubt because of it."""


def invalid(message: str) -> Refusal:
    return Refusal("invalid_input", message)


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or nothing when none is near."""
    spellings = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(name.casefold(), spellings, n=1)
    return f" Did you mean {spellings[nearest[0]]!r}?" if nearest else ""


def unknown(kind: str, name: str, known: Iterable[str]) -> Refusal:
    names = sorted(known)
    hint = suggest(name, names) or f" Known: {', '.join(names[:40]) or 'none'}."
    return Refusal("not_found", f"There is no {kind} named {name[:100]!r}.{hint}")
