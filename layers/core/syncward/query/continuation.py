"""Where a query stopped, carried by its caller. Only a query that selects may leave part of it in the store."""

import base64
import hmac
import zlib
from dataclasses import dataclass, field
from typing import Any

import orjson

from syncward.core.clock import HOUR
from syncward.core.digests import Digests
from syncward.core.errors import invalid
from syncward.query.fold import Row
from syncward.records.parked import Ticket, collect, park
from syncward.records.table import Table

LIFETIME_SECONDS = 3 * HOUR  # Long enough to wait out a provider's hourly limit.


@dataclass
class Progress:
    position: dict[str, Any] = field(default_factory=dict)  # In the scan's own terms.
    memo: dict[str, Any] | None = None  # The scan's too. It is the first thing to go if room is short.
    kept: list[Row] = field(default_factory=list)
    scanned: int = 0
    matched: int = 0
    covers_from: int = 0  # What was folded before this record could not be carried along.
    seen_paths: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    fits: dict[str, str] = field(default_factory=dict)  # What `Fit` has found.
    contacts: list[str] = field(default_factory=list)  # The ids selected so far.
    without_contact: int = 0  # Matching records that have nobody to select.
    is_all_read: bool = False  # Only checking the filter's fields, or storing the selection, is left.
    ticket: list[Any] | None = None  # If set, all the rest is parked under it.


def parked(table: Table, progress: Progress, now: float) -> Progress:
    """A small stand-in for it."""
    content = zlib.compress(orjson.dumps(progress), 1)
    return Progress(ticket=list(park(table, content, now + LIFETIME_SECONDS)))


def unparked(table: Table, progress: Progress) -> Progress:
    if not progress.ticket:
        return progress
    return Progress(**orjson.loads(zlib.decompress(collect(table, Ticket(*progress.ticket)))))


def sign(digests: Digests, binding: object, progress: Progress, now: float) -> str:
    content = orjson.dumps([now + LIFETIME_SECONDS, progress])
    text = base64.urlsafe_b64encode(zlib.compress(content, 9)).decode()
    return f"{digests.of('continuation', binding, text)}.{text}"


def verify(digests: Digests, binding: object, token: str, now: float) -> Progress:
    signature, _, text = token.partition(".")
    if not hmac.compare_digest(signature.encode(), digests.of("continuation", binding, text).encode()):
        raise invalid("continuation: is not for this key and this exact query. Repeat the query unchanged, or drop it.")
    expires_at, stored = orjson.loads(zlib.decompress(base64.urlsafe_b64decode(text)))
    if now >= expires_at:
        raise invalid("continuation: has expired. Start the query again without it.")
    return Progress(**stored)
