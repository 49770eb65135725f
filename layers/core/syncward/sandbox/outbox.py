"""Webhooks that a simulated provider has to send."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import httpx

LOOPBACK = ("127.0.0.1", "localhost")


class Outbox:
    """A test takes them and delivers them as it likes. Or `delivering` posts them as they come."""

    def __init__(self) -> None:
        self._waiting: deque[httpx.Request] = deque()
        self._arrived = threading.Event()

    def add(self, request: httpx.Request) -> None:
        self._waiting.append(request)
        self._arrived.set()

    def take(self) -> list[httpx.Request]:
        self._arrived.clear()
        return [self._waiting.popleft() for _ in range(len(self._waiting))]

    @contextmanager
    def delivering(self) -> Iterator[None]:
        """To this machine only, and each once."""
        stopping = threading.Event()

        def deliver() -> None:
            with httpx.Client(trust_env=False) as client:
                while self._arrived.wait() and not stopping.is_set():
                    for request in self.take():
                        if urlsplit(str(request.url)).hostname in LOOPBACK:
                            with suppress(httpx.HTTPError):
                                client.send(request)

        threading.Thread(target=deliver, daemon=True).start()
        try:
            yield
        finally:
            stopping.set()
            self._arrived.set()
