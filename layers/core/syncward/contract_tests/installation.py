"""The real engine around one connector: on the embedded store, a virtual clock and a mock transport."""

import csv
import os
import sqlite3
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import httpx
import pytest

from syncward.config import Config
from syncward.contract_tests.clock import VirtualClock
from syncward.contract_tests.fakes import Fake
from syncward.core.callers import AGENT_PERMISSIONS, Caller
from syncward.core.clock import Budget
from syncward.core.models import parse
from syncward.platform.local.folder import FolderBlobs, Outbox
from syncward.platform.local.queue import MemoryQueue
from syncward.platform.local.sqlite import SqliteStore
from syncward.platform.ports import Platform
from syncward.records.lease import RunSummary
from syncward.services import Services
from syncward.sync.run import run_sync
from syncward.tools import dispatch
from syncward.tools.tool import Call

SYNC = "tested"
LEASE_SECONDS = 5
EXPORT = "export.csv"
SINK_HOST = "sink.invalid"


class Crash(BaseException):
    """The process dies here. Nothing catches it, so nothing more is stored."""


class _Secrets:
    def __init__(self, values: Mapping[str, str]) -> None:
        self._values = values

    def resolve(self, reference: str) -> str:
        assert reference in self._values, f"Give {reference!r} a value in the fake's `secrets`."
        return self._values[reference]

    def replace_digest_secret(self, secret: str) -> None:
        raise NotImplementedError

    def digest_secret(self) -> str:
        return "0" * 64


class Installation:
    """Its one sync joins the connection "tested" to "exports" or "sink". Every call starts from the store."""

    def __init__(self, folder: Path, clock: VirtualClock, fake: Fake, sync: dict[str, Any]) -> None:
        self.clock = clock
        self.sync = sync
        self.on_write: Callable[[httpx.Request], httpx.Response] = fake.handle
        self._fake = fake
        self._folder = folder
        self._state = folder / "state"
        self._state.mkdir()
        client = httpx.Client(transport=httpx.MockTransport(self._route))
        self._platform = Platform(
            store=SqliteStore(self._state / "records.db", clock),
            blobs=FolderBlobs(self._state / "blobs"),
            queue=MemoryQueue(),
            mailer=Outbox(folder / "outbox"),
            secrets=_Secrets(fake.secrets),
            url="http://127.0.0.1",
            folder=folder,
            clock=clock,
            http=lambda: client,
        )

    def services(self) -> Services:
        connections = {
            "tested": dict(self._fake.connection),
            "exports": {"type": "files", "url": "exports"},
            "sink": {"type": "http", "url": f"https://{SINK_HOST}"},
        }
        return Services(self._platform, parse(Config, {"connections": connections, "syncs": {SYNC: self.sync}}))

    def export(self, rows: Sequence[Mapping[str, Any]]) -> None:
        path = self._folder / "exports" / EXPORT
        path.parent.mkdir(exist_ok=True)
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        self.clock.advance(1)
        os.utime(path, (self.clock.now(), self.clock.now()))

    def call(self, tool: str, **arguments: object) -> dict[str, Any]:
        budget = Budget(self.clock, dispatch.CALL_SECONDS)
        return dispatch.run(tool, Call(self.services(), Caller("agent", list(AGENT_PERMISSIONS)), budget), arguments)

    def run(self) -> RunSummary:
        services = self.services()
        return run_sync(services.runtime(Budget(self.clock)), services.syncs.get(SYNC), "test")

    def counts(self) -> dict[str, int]:
        """Run to the end, and give the counts that are not zero."""
        summary = self.run()
        assert summary.outcome == "complete", summary.error
        return nonzero(summary.counts.model_dump())

    def fail_write(self, number: int, error: BaseException, *, after: bool = True) -> None:
        """Raise at the nth write from now: once it has taken effect, or just before."""
        writes = 0

        def on_write(request: httpx.Request) -> httpx.Response:
            nonlocal writes
            writes += 1
            if writes != number:
                return self._fake.handle(request)
            if after:
                self._fake.handle(request)
            raise error

        self.on_write = on_write

    def crash_at_write(self, number: int, *, after: bool = True) -> None:
        """Run until that write, die there, and wait for the lease to lapse."""
        self.fail_write(number, Crash(), after=after)
        with pytest.raises(Crash):
            self.run()
        self.clock.advance(LEASE_SECONDS + 1)

    def everything_stored(self) -> bytes:
        with closing(sqlite3.connect(self._state / "records.db")) as database:
            rows = database.execute("SELECT * FROM rows").fetchall()
        blobs = [path for path in (self._state / "blobs").rglob("*") if path.is_file()]
        named = (str(path.relative_to(self._state)).encode() + path.read_bytes() for path in blobs)
        return repr(rows).encode() + b"".join(named)

    def _route(self, request: httpx.Request) -> httpx.Response:
        if request.url.host == SINK_HOST:
            return httpx.Response(204)
        if self._fake.is_write(request):
            return self.on_write(request)
        return self._fake.handle(request)


def nonzero(counts: Mapping[str, int]) -> dict[str, int]:
    return {op: count for op, count in counts.items() if count}
