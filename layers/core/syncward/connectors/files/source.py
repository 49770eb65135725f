"""Files as a source. A file has no dates, so each new version is read whole and compared through the ledger."""

import io
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import BinaryIO

from syncward.connectors.context import Context
from syncward.connectors.files.formats import FileRow, check_fields, read_header, read_rows
from syncward.connectors.files.locations import is_data_file, locate, normalised, unreadable
from syncward.connectors.files.watched import QUIET_SECONDS, FileChanged, WatchedFile
from syncward.connectors.sources import Page, Source
from syncward.core.bookmarks import Bookmark
from syncward.core.errors import BadValue, Fault, ProviderError, Refusal, suggest
from syncward.core.values import to_text

PAGE_ROWS = 1000
MAX_FILES = 500
MAX_RESTARTS = 3
BUFFER_BYTES = 64 * 1024

# Makes pages from all the rows of one version of a file.
Paging = Callable[[Iterator[FileRow]], Iterator[Page]]

_ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d+")


class FileSource(Source):
    def __init__(self, context: Context, url: str, path: str, encoding: str | None, fields: Sequence[str]) -> None:
        self._budget = context.budget
        self._url = url
        self._location = locate(url, context.folder)
        self._path = path
        self._encoding = encoding
        self._fields = fields

    def identity(self) -> str:
        return normalised(self._url)

    def scopes(self) -> list[str]:
        """One per file. The last name comes first, so of dated exports the newest wins."""
        if not self._path.endswith("/"):
            return [self._path]
        names = sorted(filter(is_data_file, self._location.names(self._path.lstrip("/"))), reverse=True)
        if not names:
            raise unreadable(self._path, "it holds no CSV or JSON Lines file. Check `source.path`.")
        if len(names) > MAX_FILES:
            raise Refusal("too_large", f"{self._path} holds over {MAX_FILES} files. Move old ones away.")
        for name in names:
            if not name.isprintable():
                raise unreadable(ascii(name), "its name holds a character that is not plain text. Rename it.")
        return names

    def begin(self, scope: str, previous: Bookmark | None, floor: float | None) -> Bookmark | None:
        try:
            version = self._location.version(scope)
        except Refusal as refusal:
            raise Refusal(refusal.code, refusal.message + self._similar_file(scope)) from None
        if previous and previous.version == version.tag:
            return None if previous.done else previous
        return Bookmark(version=version.tag, since=floor if floor and version.written_by <= floor else None)

    def read(self, scope: str, start: Bookmark, page_size: int) -> Iterator[Page]:
        # The bookmarks keep the version that the pass began with, so the next run reads a file that changed meanwhile.
        # That holds after a restart too: a record of the old version may still have been on its way out.
        from_the_top = start.model_copy(update={"after": []})
        return self._with_restarts(
            scope,
            first=lambda rows: self._pass(scope, rows, start, page_size),
            again=lambda rows: self._pass(scope, rows, from_the_top, page_size),
        )

    def fetch(self, scope: str, locators: Sequence[str]) -> Iterator[Page]:
        lines = set(map(int, locators))

        def wanted(rows: Iterator[FileRow]) -> Iterator[Page]:
            last = max(lines, default=0)
            within_reach = itertools.takewhile(lambda row: row[0] <= last, rows)
            return _pages(row for row in within_reach if row[0] in lines)

        if lines:
            for page in self._with_restarts(scope, first=wanted, again=wanted):
                lines.difference_update(page.locators)  # A restart must not give them twice.
                yield page

    def everything(self, scope: str, after: Bookmark | None = None) -> Iterator[Page]:
        for restarts in range(MAX_RESTARTS + 1):
            if restarts:
                self._budget.sleep(QUIET_SECONDS)
            tag = self._location.version(scope).tag
            start = after if after and after.version == tag else Bookmark(version=tag)
            try:
                pages = self._of_one_version(scope, partial(self._pass, scope, start=start, page_size=PAGE_ROWS))
                for number, page in enumerate(pages):
                    assert page.bookmark
                    if (not number or page.bookmark.done) and self._location.version(scope).tag != tag:
                        raise FileChanged
                    yield page
            except FileChanged:
                continue
            return
        raise _changed(scope)

    def field_names(self, scope: str) -> list[str]:
        with self._location.open(scope) as stream:
            return read_header(scope, stream, self._encoding)

    def _pass(self, scope: str, all_rows: Iterator[FileRow], start: Bookmark, page_size: int) -> Iterator[Page]:
        last_line = int(start.after[0]) if start.after else 0
        rows = (row for row in all_rows if row[0] > last_line)
        chunk = list(itertools.islice(rows, page_size))
        # Asked once the file is open, or one that replaced it just before would be remembered and never sent.
        baseline = start.since is not None and self._location.version(scope).tag == start.version
        while True:
            following = list(itertools.islice(rows, page_size))
            page = _page(chunk)
            page.baseline = baseline
            after = [str(chunk[-1][0])] if chunk else []
            page.bookmark = start.model_copy(update={"after": after, "done": not following})
            yield page
            if not (chunk := following):
                return

    def _with_restarts(self, scope: str, first: Paging, again: Paging) -> Iterator[Page]:
        for restarts in range(MAX_RESTARTS + 1):
            if restarts:
                self._budget.sleep(QUIET_SECONDS)  # Its writer may not have finished.
            try:
                for number, page in enumerate(self._of_one_version(scope, again if restarts else first)):
                    page.starts_over = bool(restarts) and not number
                    yield page
            except FileChanged:
                continue
            return
        raise _changed(scope)

    def _of_one_version(self, scope: str, paging: Paging) -> Iterator[Page]:
        """Raises `FileChanged` rather than give a page of a file that has been overwritten since it was opened."""
        with self._location.open(scope) as stream:
            if not self._location.changes_in_place:
                yield from paging(self._rows(scope, stream))
                return
            watched = WatchedFile(stream, self._budget)
            for page in paging(self._rows(scope, io.BufferedReader(watched, BUFFER_BYTES))):
                watched.require_unchanged()
                yield page

    def _rows(self, scope: str, stream: BinaryIO) -> Iterator[FileRow]:
        """Of rows that share a key the first counts, on every reading, so they never take turns."""
        seen: dict[int, int] = {}
        check_fields(scope, stream, self._encoding, self._fields, self._budget.check)
        for count, (line, values, problem) in enumerate(read_rows(scope, stream, self._encoding, self._fields)):
            if not count % PAGE_ROWS:
                self._budget.check()
            if not problem and (written_key := to_text(values[0])):
                key, compared = written_key, values
                if self.keys_are_addresses:
                    key = written_key.strip().lower()
                    compared = values[1:]
                content = hash(repr(compared))
                earlier = seen.get(hash(key))
                if earlier == content:
                    continue
                if _ROUNDED.fullmatch(written_key):
                    problem = BadValue("rounded_number", self._fields[0])
                elif earlier is not None:
                    problem = BadValue("duplicate_key", self._fields[0])
                else:
                    seen[hash(key)] = content
            yield line, values, problem

    def _similar_file(self, scope: str) -> str:
        try:
            return suggest(scope, filter(is_data_file, self._location.names(scope.rpartition("/")[0])))
        except Refusal:
            return ""


def _changed(scope: str) -> ProviderError:
    message = (
        f"{scope} changed while it was being read. The next run reads it again. "
        "To avoid this, write each export under another name and then rename it."
    )
    return ProviderError(Fault.CONNECTION, message, reason="in_doubt")


def _page(rows: list[FileRow]) -> Page:
    problems = {index: problem for index, (_, _, problem) in enumerate(rows) if problem}
    return Page([values for _, values, _ in rows], [line for line, _, _ in rows], problems=problems)


def _pages(rows: Iterator[FileRow]) -> Iterator[Page]:
    while chunk := list(itertools.islice(rows, PAGE_ROWS)):
        yield _page(chunk)
