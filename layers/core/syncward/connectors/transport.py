"""One HTTP exchange with a provider, and the retries that every connector shares."""

from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any, TypeVar

import httpx
import orjson

from syncward.connectors.context import Context, RateLimiter
from syncward.connectors.deadline import deadline
from syncward.core.clock import Budget
from syncward.core.errors import Fault, OutOfTime, ProviderError

T = TypeVar("T")

ATTEMPTS_IN_DOUBT = 3
ATTEMPTS_THROTTLED = 10
MAX_REPLY_BYTES = 32_000_000

_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.LocalProtocolError, httpx.ProxyError)


class Throttled(Exception):
    """The provider did nothing, and asks us to wait."""

    def __init__(self, seconds: float) -> None:
        super().__init__(seconds)
        self.seconds = seconds


class ReplyTooLarge(ProviderError):
    def __init__(self, provider: str, max_bytes: int) -> None:
        message = f"{provider}'s answer is over {max_bytes:,} bytes, and was not read. Ask for less at once."
        super().__init__(Fault.IN_DOUBT, message, reason="too_large")


def encode(body: object) -> bytes:
    return orjson.dumps(body, default=_json_for)


def _json_for(value: object) -> object:
    return orjson.Fragment(str(value)) if isinstance(value, Decimal) and value.is_finite() else str(value)


def request(
    context: Context,
    provider: str,
    method: str,
    url: str,
    *,
    repeatable: bool,
    rate_limiter: RateLimiter | None = None,
    headers: Mapping[str, str] | None = None,
    json: object = None,
    **options: Any,
) -> httpx.Response:
    """One request with the usual care, which returns any 2xx or 4xx answer but a 429. `options` go to httpx.

    It keeps to the rate limit and waits out a 429. After a 5xx or no answer it tries again only if `repeatable`.
    A Decimal in `json` is sent as a number, with every digit.
    """
    headers = {name.lower(): value for name, value in (headers or {}).items()}
    if json is not None:
        options["content"] = encode(json)
        headers.setdefault("content-type", "application/json")

    def attempt() -> httpx.Response:
        if rate_limiter:
            wait_out_limit(context.budget, provider, rate_limiter.seconds_to_next_turn(context.budget))
        response = exchange(context, provider, method, url, headers=headers, **options)
        if response.status_code == 429:
            raise Throttled(retry_after(response))
        return response

    return persist(context.budget, provider, attempt, repeatable=repeatable)


def exchange(
    context: Context, provider: str, method: str, url: str, *, max_bytes: int = MAX_REPLY_BYTES, **options: Any
) -> httpx.Response:
    """Send once. The time-out covers the whole exchange, and ends before the budget and the lease do."""
    timeout = context.budget.check()
    try:
        with (
            deadline(timeout) as extensions,
            context.http().stream(method, url, timeout=timeout, extensions=extensions, **options) as arriving,
        ):
            response = _whole(arriving, provider, max_bytes)
    except (*_NEVER_SENT, UnicodeEncodeError) as error:
        message = f"{provider} cannot be reached ({type(error).__name__}). Check the connection's address and key."
        raise ProviderError(Fault.CONNECTION, message, reason="unreachable") from error
    except httpx.HTTPError as error:
        message = f"{provider} did not answer ({type(error).__name__}). Try again later."
        raise ProviderError(Fault.IN_DOUBT, message, reason="no_answer") from error
    if (status := response.status_code) >= 500 or status == 408:
        message = f"{provider} failed with HTTP {status}. Try again later."
        if status == 503 and "retry-after" in response.headers:
            raise ProviderError(Fault.IN_DOUBT, message, status=status, wait=retry_after(response))
        raise ProviderError(Fault.IN_DOUBT, message, status=status, reason="server_error")
    if response.is_redirect:
        message = f"{provider} answered with a redirect, which is never followed. Configure the final address."
        raise ProviderError(Fault.CONNECTION, message, status=status, reason="redirect")
    return response


def _whole(arriving: httpx.Response, provider: str, max_bytes: int) -> httpx.Response:
    body = bytearray()
    for chunk in arriving.iter_bytes():
        body += chunk
        if len(body) > max_bytes:
            raise ReplyTooLarge(provider, max_bytes)
    arriving.stream = httpx.ByteStream(b"")  # It points back at the response, which would keep each batch in memory.
    headers = arriving.headers.copy()
    headers.pop("content-encoding", None)  # The body has been unpacked.
    return httpx.Response(arriving.status_code, headers=headers, content=bytes(body), request=arriving.request)


def retry_after(response: httpx.Response) -> float:
    """Seconds to wait. The header holds either those or a date, which is measured by the server's own clock."""
    from email.utils import parsedate_to_datetime

    asked = response.headers.get("retry-after", "")
    try:
        if asked.isdigit():
            return float(asked)
        return max(
            1.0, (parsedate_to_datetime(asked) - parsedate_to_datetime(response.headers["date"])).total_seconds()
        )
    except (ValueError, KeyError, TypeError):
        return 1.0


def decode(response: httpx.Response, provider: str) -> Any:
    """None for a reply with no body. Whether it may have none is for the caller to judge."""
    try:
        return orjson.loads(response.content) if response.content else None
    except orjson.JSONDecodeError as error:
        if looks_cut(response):
            raise incomplete_reply(provider, response.status_code) from error
        message = f"{provider}'s answer is not JSON. Check the connection's address."
        raise ProviderError(Fault.IN_DOUBT, message, status=response.status_code, reason="not_json") from error


def looks_cut(response: httpx.Response) -> bool:
    """Of a body that is not JSON: whether it could be the start of some, and not some other server's page."""
    return response.content.lstrip()[:1] in (b"", b"{", b"[")


def incomplete_reply(provider: str, status: int) -> ProviderError:
    """It counts as no answer at all: it is asked for again where that is safe, and never read as "there is none"."""
    message = f"{provider}'s answer was empty or incomplete (HTTP {status}). Try again later."
    return ProviderError(Fault.IN_DOUBT, message, status=status, reason="no_answer")


def wait_out_limit(budget: Budget, provider: str, seconds: float) -> None:
    try:
        budget.wait_for_turn(seconds)
    except OutOfTime:
        if seconds <= 2:
            raise
        raise _rate_limited(provider, seconds) from None


def persist(budget: Budget, provider: str, attempt: Callable[[], T], *, repeatable: bool) -> T:
    """Wait out throttling. Repeat an attempt that is in doubt only if it is `repeatable`."""
    doubts = throttles = 0
    while True:
        try:
            return attempt()
        except Throttled as throttled:
            if (throttles := throttles + 1) >= ATTEMPTS_THROTTLED:
                raise _rate_limited(provider, throttled.seconds) from None
            wait_out_limit(budget, provider, throttled.seconds)
        except ReplyTooLarge:
            raise  # It would be as large again.
        except ProviderError as error:
            if error.fault is not Fault.IN_DOUBT or not repeatable or (doubts := doubts + 1) >= ATTEMPTS_IN_DOUBT:
                raise
            try:
                budget.sleep(error.wait or 0.25 * 2**doubts)
            except OutOfTime:
                raise error from None


def _rate_limited(provider: str, seconds: float) -> ProviderError:
    message = f"{provider}'s rate limit is used up. Try again in {max(1, round(seconds))} seconds."
    return ProviderError(Fault.CONNECTION, message, status=429, reason="rate_limited", wait=seconds)
