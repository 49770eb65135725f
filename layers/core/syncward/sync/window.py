"""A plan's window: the records that a dry run reads, and that its apply reads again."""

from collections.abc import Iterator
from typing import NamedTuple

from syncward.connectors.contract import Change, Page
from syncward.core.digests import SHORT_BYTES
from syncward.records.cursor import Mark
from syncward.records.packed import rows_of
from syncward.sync.diff import Differ, PageDiff
from syncward.sync.run import noted_pages
from syncward.sync.state import OpenSync

MOST_RECORDS = 10_000
MOST_RETRIED = 500
PAGE_ROWS = 100  # A window that runs out of time is cut at a page, so pages are small.

_ROW_BYTES = 2 * SHORT_BYTES + 1


class Planned(NamedTuple):
    digest: bytes
    letter: bytes  # The first of its op. "Unchanged" is "=", so that it differs from "update".


def letter_of(change: Change) -> bytes:
    return b"=" if change.op == "unchanged" else change.op[:1].encode()


def read_window(sync: OpenSync, differ: Differ, scope: str, start: Mark, most: int) -> Iterator[PageDiff]:
    read = 0
    for page in sync.source.read(scope, start, PAGE_ROWS):
        if len(page.rows) > most - read > 0:  # Pages vary in size, and the rest of this one would count as drift.
            page = _first_rows(page, most - read)
        yield differ.diff(scope, page)
        if (read := read + len(page.rows)) >= most:
            return


def _first_rows(page: Page, count: int) -> Page:
    problems = {row: problem for row, problem in page.problems.items() if row < count}
    deleted = {row for row in page.deleted if row < count}
    return Page(page.rows[:count], page.locators[:count], None, problems, deleted, page.baseline)


def read_retried(sync: OpenSync, differ: Differ, scope: str, keys: set[bytes]) -> Iterator[PageDiff]:
    notes = (
        {key: note for key, note in sync.ledger.notes.items() if key in keys and note.scope == scope} if keys else {}
    )
    for page in noted_pages(sync, scope, notes):
        page.mark = None
        yield differ.diff(scope, page, only=set(notes))


def records_in(diffs: list[PageDiff]) -> dict[bytes, Planned]:
    records = {}
    for diff in diffs:
        letters = {change.key: letter_of(change) for change in diff.changes}
        for key, digest in zip(diff.shaped.keys, diff.shaped.digests, strict=True):
            if diff.only is None or key in diff.only:
                records[key] = Planned(digest, letters.get(key, b"="))
    return records


def pack(records: dict[bytes, Planned]) -> bytes:
    return b"".join(key + digest + letter for key, (digest, letter) in records.items())


def unpack(packed: bytes) -> dict[bytes, Planned]:
    return {row[:SHORT_BYTES]: Planned(row[SHORT_BYTES:-1], row[-1:]) for row in rows_of(packed, _ROW_BYTES)}
