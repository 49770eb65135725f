"""Lets a simulated account outlive its process, by keeping its writes and playing them back."""

import threading
from contextlib import suppress
from pathlib import Path

import httpx
import orjson

from .brevo import BrevoSimulator
from .server import Handler


def journalled(simulator: BrevoSimulator, journal: Path) -> Handler:
    limits, simulator.rate_limits = simulator.rate_limits, False
    for line in journal.read_bytes().splitlines() if journal.exists() else ():
        with suppress(orjson.JSONDecodeError):  # The last line may have been cut off by a kill.
            method, url, body = orjson.loads(line)
            simulator.handle(httpx.Request(method, url, content=body, headers={"api-key": simulator.api_key}))
    simulator.rate_limits = limits
    lock = threading.Lock()

    def handle(request: httpx.Request) -> httpx.Response:
        with lock:
            response = simulator.handle(request)
            if request.method != "GET" and response.is_success:
                with journal.open("ab") as file:
                    file.write(b"\n" + orjson.dumps([request.method, str(request.url), request.content.decode()]))
            return response

    return handle
