"""Files as a source. A file has no dates, so each new version is read whole and compared through the ledger."""

import io
import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, BinaryIO

from syncward.connectors.context import Context
from syncward.connectors.files.formats import Parser, read_header
from syncward.connectors.files.index import Index
from syncward.connectors.files.lines import FileRow
from syncward.connectors.files.locate import locate
from syncward.connectors.files.locations import is_data_file, is_workbook, normalised, unreadable
from syncward.connectors.files.pages import page_of
from syncward.connectors.files.reader import Reader
from syncward.connectors.files.settings import FilesSource
from syncward.connectors.files.text import Text, text_of
from syncward.connectors.files.watched import QUIET_SECONDS, FileChanged, WatchedFile
from syncward.connectors.sources import PAGE_BYTES, Page, Source
from syncward.core.bookmarks import Bookmark
from syncward.core.errors import Refusal, suggest
from syncward.core.values import PLACEHOLDERS, ZERO_DATES

PAGE_ROWS = 1000
MAX_FILES = 500
MAX_RESTARTS = 3
BUFFER_BYTES = 64 * 1024
MAX_INDEX_CHARACTERS = 32_000  # For all of a sync's files: their bookmarks are stored in one record, at each batch.

# Makes pages from one version of a file, given its reader and its tag.
Paging = Callable[[Reader, str], Iterator[Page]]


class FileSource(Source):
    def __init__(self, context: Context, url: str, settings: FilesSource, fields: Sequence[str]) -> None:
        self._context = context
        self._budget = context.budget
        self._url = url
        self._location = locate(url, context.folder, context.budget)
        self._path = path = settings.path
        self._settings = settings
        self._blanks = frozenset((*PLACEHOLDERS, *ZERO_DATES) if settings.blanks is None else settings.blanks)
        self._sheets: dict[tuple[str, str], Text] = {}  # The workbook that was last opened, by scope and version.
        self._fields = fields
        self._names = [] if path.endswith("/") else [path]
        self._modified_at: dict[str, float] = {}  # By scope.
        self._indexes: dict[str, str] = {}  # By scope, packed.

    def identity(self) -> str:
        return normalised(self._url)

    def scopes(self) -> list[str]:
        """One per file. The last name comes first, so of dated exports the newest wins."""
        if not self._path.endswith("/"):
            return [self._path]
        names = sorted(filter(is_data_file, self._location.names(self._path.lstrip("/"))), reverse=True)
        if self._settings.sheet is None:  # Beside CSV exports, a workbook is more likely someone's notes.
            names = [name for name in names if not is_workbook(name)] or names
        if not names:
            raise unreadable(self._path, "it holds no CSV, JSON Lines or workbook file. Check `source.path`.")
        if len(names) > MAX_FILES:
            raise Refusal("too_large", f"{self._path} holds over {MAX_FILES} files. Move old ones away.")
        for name in names:
            if not name.isprintable():
                raise unreadable(ascii(name), "its name holds a character that is not plain text. Rename it.")
        self._names = names
        return names

    def begin(self, scope: str, previous: Bookmark | None, floor: float | None) -> Bookmark | None:
        try:
            version = self._location.version(scope)
        except Refusal as refusal:
            raise Refusal(refusal.code, refusal.message + self._similar_file(scope)) from None
        self._modified_at[scope] = version.modified_at
        if previous and previous.version == version.tag:
            self._take_index(scope, previous)  # For `fetch` too, even if there is nothing to read.
            return None if previous.done else previous
        return Bookmark(version=version.tag, since=floor if floor and version.written_by <= floor else None)

    def read(self, scope: str, start: Bookmark, page_size: int) -> Iterator[Page]:
        # The bookmarks keep the version that the pass began with, so the next run reads a file that changed meanwhile.
        # That holds after a restart too: a record of the old version may still have been on its way out.
        self._take_index(scope, start)

        def pages_after(bookmark: Bookmark, reader: Reader, tag: str) -> Iterator[Page]:
            for page in self._pass(scope, reader, bookmark, page_size):
                # A file that replaced the one that the pass began with would be remembered and never sent.
                page.baseline = start.since is not None and tag == start.version
                yield page

        from_the_top = start.model_copy(update={"after": []})
        return self._with_restarts(scope, first=partial(pages_after, start), again=partial(pages_after, from_the_top))

    def fetch(self, scope: str, locators: Sequence[str]) -> Iterator[Page]:
        lines = set(map(int, locators))

        def wanted(reader: Reader, tag: str) -> Iterator[Page]:
            rows = reader.rows_at(sorted(lines))
            while lines and (chunk := _take(rows, PAGE_ROWS)):
                yield self._page(scope, chunk, is_last=False)

        if lines:
            for page in self._with_restarts(scope, first=wanted, again=wanted):
                lines.difference_update(page.locators)  # A restart must not give them twice.
                yield page

    def everything(self, scope: str, after: Bookmark | None = None) -> Iterator[Page]:
        self._take_index(scope, after)

        def pages(reader: Reader, tag: str) -> Iterator[Page]:
            start = after if after and after.version == tag else Bookmark(version=tag)
            for page in self._pass(scope, reader, start, PAGE_ROWS):
                # Who is missing from a file that has since been replaced may be back.
                if page.bookmark and page.bookmark.done and self._location.version(scope).tag != tag:
                    raise FileChanged(scope)
                yield page

        return self._with_restarts(scope, first=pages, again=pages)

    def changed_at(self) -> float | None:
        for scope in self._names or self.scopes():
            if scope not in self._modified_at:
                self._modified_at[scope] = self._location.version(scope).modified_at
        return max(self._modified_at.values())

    def field_names(self, scope: str) -> list[str]:
        with self._location.open(scope) as file:
            return read_header(scope, *self._text(scope, file.stream, file.tag))

    def first_rows(self, scope: str, count: int) -> list[Sequence[Any]]:
        with self._location.open(scope) as file:
            parser = Parser(scope, *self._text(scope, file.stream, file.tag), self._fields)
            with parser.lines() as lines:
                one_by_one = itertools.chain.from_iterable(parser.blocks(lines, characters=0))
                rows = list(itertools.islice(one_by_one, count + 1))
        page = self._page(scope, rows[:count], is_last=len(rows) <= count)
        return [values for row, values in enumerate(page.rows) if row not in page.problems]

    def _pass(self, scope: str, reader: Reader, start: Bookmark, page_size: int) -> Iterator[Page]:
        rows = reader.rows_from(int(start.after[0]) + 1 if start.after else 1)
        chunk = _take(rows, page_size)
        index, packed = None, None
        while True:
            following = _take(rows, page_size)
            if reader.index and reader.index is not index:
                index = reader.index
                packed = self._keep_index(scope, index)
            page = self._page(scope, chunk, is_last=not following)
            after = [str(chunk[-1][0])] if chunk else []
            page.bookmark = start.model_copy(update={"after": after, "index": packed, "done": not following})
            yield page
            if not (chunk := following):
                return

    def _take_index(self, scope: str, bookmark: Bookmark | None) -> None:
        if bookmark and bookmark.index:
            self._indexes[scope] = bookmark.index

    def _keep_index(self, scope: str, index: Index) -> str | None:
        """Returns it as a bookmark holds it, unless it is too large for that."""
        packed = self._indexes[scope] = index.packed()
        return packed if len(packed) * max(1, len(self._names)) <= MAX_INDEX_CHARACTERS else None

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
        raise FileChanged(scope)

    def _of_one_version(self, scope: str, paging: Paging) -> Iterator[Page]:
        """Raises `FileChanged` rather than give a page of a file that has been overwritten since it was opened."""
        with self._location.open(scope) as (stream, tag):
            if not self._location.changes_in_place:
                yield from paging(self._reader(scope, stream, tag), tag)
                return
            watched = WatchedFile(scope, stream, self._budget)
            for page in paging(self._reader(scope, io.BufferedReader(watched, BUFFER_BYTES), tag), tag):
                watched.require_unchanged()
                yield page

    def _reader(self, scope: str, stream: BinaryIO, tag: str) -> Reader:
        parser = Parser(scope, *self._text(scope, stream, tag), self._fields)
        valid_for = self._context.digest(
            [tag, self._settings.encoding, self._settings.sheet, list(self._fields), self.keys_are_addresses]
        )
        index = Index.unpacked(self._indexes[scope]) if scope in self._indexes else None
        return Reader(parser, self._budget, valid_for, index, keys_are_addresses=self.keys_are_addresses)

    def _text(self, scope: str, stream: BinaryIO, tag: str) -> Text:
        text = self._sheets.get((scope, tag)) or text_of(scope, stream, self._settings.encoding, self._settings.sheet)
        if is_workbook(scope):
            self._sheets = {(scope, tag): text}
        return text

    def _page(self, scope: str, rows: list[FileRow], *, is_last: bool) -> Page:
        blanks = {name: self._blanks_in(name) for name in self._fields}
        return page_of(rows, blanks, is_last=is_last, is_sheet=is_workbook(scope))

    def _blanks_in(self, field: str) -> frozenset[str]:
        named = self.named_values.get(field, ())
        return frozenset(value for value in self._blanks if value.casefold() not in named)

    def _similar_file(self, scope: str) -> str:
        try:
            return suggest(scope, filter(is_data_file, self._location.names(scope.rpartition("/")[0])))
        except Refusal:
            return ""


def _take(rows: Iterator[FileRow], most: int) -> list[FileRow]:
    """The rows of one page."""
    taken, size = [], 0
    for row in rows:
        taken.append(row)
        size += row[3]
        if len(taken) >= most or size >= PAGE_BYTES:
            break
    return taken
