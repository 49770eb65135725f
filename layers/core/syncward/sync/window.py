"""A plan's window: the records that a dry run reads, and that its apply reads again."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from syncward.connectors.sources import Page
from syncward.core.bookmarks import Bookmark
from syncward.core.digests import SHORT_BYTES
from syncward.core.errors import Refusal
from syncward.records.packed import rows_of
from syncward.sync.open_sync import OpenSync
from syncward.sync.pipeline import Pipeline, Prepared
from syncward.sync.values import Decision

MAX_RECORDS = 10_000
MAX_BYTES = 16_000_000  # Of mapped values. A window is held in memory.
MAX_RETRIED = 500
PAGE_ROWS = 100  # A window that runs out of time is cut at a page, so pages are small.

# How a plan stores each record's op.
LETTERS = {"insert": b"i", "update": b"u", "unchanged": b"=", "skipped": b"s", "failed": b"f"}

_ROW_BYTES = 2 * SHORT_BYTES + 1


class Planned(NamedTuple):
    digest: bytes
    letter: bytes


def read_window(sync: OpenSync, pipeline: Pipeline, scope: str, start: Bookmark, limit: int) -> Iterator[Prepared]:
    room = limit
    size = 0
    for page in sync.source.read(scope, start, PAGE_ROWS):
        if page.starts_over:
            raise Refusal("source_changed", f"{scope} was overwritten while it was being read. Try again.")
        if len(page.rows) > room > 0:  # Pages vary in size, and the rest of this one would count as drift.
            page = _first_rows(page, room)
        prepared = pipeline.prepare(scope, page)
        yield prepared
        room -= len(page.rows)
        size += prepared.mapped.size
        if room <= 0 or size >= 2 * MAX_BYTES:  # A window that has grown so much has drifted anyway.
            return


def _first_rows(page: Page, count: int) -> Page:
    problems = {row: problem for row, problem in page.problems.items() if row < count}
    deleted = {row for row in page.deleted if row < count}
    return Page(
        page.rows[:count], page.locators[:count], None, problems, deleted, page.baseline, complete=page.complete
    )


def read_retried(sync: OpenSync, pipeline: Pipeline, scope: str, keys: set[bytes]) -> Iterator[Prepared]:
    if not keys:
        return
    keys = keys & sync.undelivered_in(scope).keys()
    for page in sync.fetch_noted(scope, keys):
        yield pipeline.prepare(scope, replace(page, bookmark=None), only=keys)


def digests_in(pages: Iterable[Prepared]) -> dict[bytes, bytes]:
    """By key."""
    return {
        key: digest
        for page in pages
        for key, digest in zip(page.mapped.keys, page.mapped.digests, strict=True)
        if page.only is None or key in page.only
    }


def pack(digests: dict[bytes, bytes], decisions: Iterable[Decision]) -> bytes:
    letters: dict[bytes, bytes] = {}
    for decision in decisions:  # A row that is skipped or fails may still have a withdrawal to write.
        if decision.write or decision.record.key not in letters:
            letters[decision.record.key] = LETTERS[decision.op]
    return b"".join(key + digest + letters.get(key, LETTERS["unchanged"]) for key, digest in digests.items())


def unpack(packed: bytes) -> dict[bytes, Planned]:
    return {row[:SHORT_BYTES]: Planned(row[SHORT_BYTES:-1], row[-1:]) for row in rows_of(packed, _ROW_BYTES)}
