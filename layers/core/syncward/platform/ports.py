"""The rest of what a platform provides, and the bundle that holds it all."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from secrets import token_hex
from typing import TYPE_CHECKING, Literal, Protocol, TypedDict

from syncward.core.clock import Clock, SystemClock
from syncward.platform.store import Store

if TYPE_CHECKING:
    from email.message import EmailMessage

    import httpx

Bytes = bytes | bytearray | memoryview


class Blobs(Protocol):
    """Named bytes. A put replaces what was there, is durable when it returns, and is never seen in part."""

    def get(self, name: str) -> bytes | None: ...

    def put(self, name: str, *parts: Bytes) -> None: ...

    def names(self, folder: str) -> list[str]: ...

    def delete(self, names: Sequence[str]) -> None: ...

    def purge(self, name: str) -> None:
        """Delete it so that no earlier version is left to restore."""


class Job(TypedDict):
    """A nudge. The records say what is to be done, so a job may be lost, late or delivered twice."""

    kind: Literal["sync", "apply", "mail", "hints", "webhooks", "forget"]
    name: str


class Queue(Protocol):
    def send(self, job: Job) -> None: ...


class MailError(Exception):
    """The mail may not have gone out."""


class Mailer(Protocol):
    def send(self, message: "EmailMessage") -> None: ...


class Secrets(Protocol):
    def resolve(self, reference: str) -> str:
        """The value of an `env:` or `secret:` reference."""

    def digest_secret(self) -> str: ...

    def replace_digest_secret(self, secret: str) -> None:
        """Only for an import of state, and only the operator has the right to."""


@cache
def shared_http_client() -> "httpx.Client":
    import httpx

    return httpx.Client(follow_redirects=False, headers={"user-agent": "syncward"})


@dataclass
class Platform:
    store: Store
    blobs: Blobs
    queue: Queue
    mailer: Mailer
    secrets: Secrets
    url: str
    folder: Path | None = None  # Where relative `files` connections start. There is none on AWS.
    time_zone: str = "UTC"  # In which people are shown times.
    clock: Clock = field(default_factory=SystemClock)
    random_hex: Callable[[int], str] = token_hex
    http: Callable[[], "httpx.Client"] = shared_http_client

    def new_id(self, prefix: str) -> str:
        """Ids sort by the time they were made."""
        return f"{prefix}_{int(self.clock.now() * 1000):011x}{self.random_hex(6)}"
