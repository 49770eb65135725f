"""One time limit for a whole HTTP exchange. httpx's own starts again with each byte that arrives."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import httpx

WRITE_BYTES = 64 * 1024

# A connection outlives its first exchange, so it asks for the limit of whichever is using it.
_ends_at: ContextVar[float | None] = ContextVar("ends_at", default=None)


@contextmanager
def deadline(seconds: float) -> Iterator[dict[str, Any]]:
    """Gives the `extensions` for a request that is made inside it."""
    token = _ends_at.set(time.monotonic() + seconds)
    try:
        yield {"trace": _on_event}
    finally:
        _ends_at.reset(token)


def _on_event(name: str, details: dict[str, Any]) -> None:
    """httpx has no setting for its sockets, but reports each new one here, behind a proxy too."""
    if name.endswith((".connect_tcp.complete", ".start_tls.complete")):
        _keep_to_deadline(details["return_value"])


def _keep_to_deadline(stream: Any) -> None:
    read, write, start_tls = stream.read, stream.write, stream.start_tls

    def read_in_time(max_bytes: int, timeout: float | None = None) -> Any:
        return read(max_bytes, _seconds_left(timeout, httpx.ReadTimeout))

    def write_in_time(buffer: bytes, timeout: float | None = None) -> None:
        for start in range(0, len(buffer), WRITE_BYTES):
            write(buffer[start : start + WRITE_BYTES], _seconds_left(timeout, httpx.WriteTimeout))

    def start_tls_in_time(ssl_context: Any, server_hostname: str | None = None, timeout: float | None = None) -> Any:
        return start_tls(ssl_context, server_hostname, _seconds_left(timeout, httpx.ConnectTimeout))

    stream.read, stream.write, stream.start_tls = read_in_time, write_in_time, start_tls_in_time


def _seconds_left(timeout: float | None, error: type[httpx.TimeoutException]) -> float | None:
    ends_at = _ends_at.get()
    if ends_at is None:
        return timeout
    left = ends_at - time.monotonic()
    if left <= 0:
        raise error("The exchange took too long.")
    return left
