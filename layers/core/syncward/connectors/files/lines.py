"""A file's text as numbered lines, within the limits on its size. It is streamed, never loaded whole."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, NamedTuple

from syncward.connectors.files.locations import unreadable
from syncward.core.errors import BadValue, Refusal

MAX_LINE_CHARACTERS = 1_000_000
MAX_FILE_CHARACTERS = 4_000_000_000
MAX_RATIO = 100  # Of unpacked to packed size. Real exports are under 30.
ANY_RATIO_UP_TO = 5_000_000

# Its line, its values in the order asked for, what is wrong with it, and its length in characters.
FileRow = tuple[int, list[Any], BadValue | None, int]

_BYTE_ORDER_MARK = "\ufeff"  # Files that were joined have one before each part.


class Place(NamedTuple):
    """Between two rows."""

    lines_before: int
    position: int  # As a text file's `tell` gives it, which includes the state of the decoder.


class Lines:
    """A file's text, from its top or from a place in it. The stream is left open."""

    def __init__(self, name: str, stream: BinaryIO, encoding: str | None) -> None:
        self.name = name
        self.count = 0  # The number of the last line given.
        self.characters = 0
        self._stream = stream
        self._encoding = encoding
        self._is_packed = name.lower().endswith(".gz")
        stream.seek(0)
        unpacked: Any = gzip.GzipFile(fileobj=stream) if self._is_packed else stream
        self._text = io.TextIOWrapper(unpacked, encoding or "utf-8-sig", newline="")

    def __enter__(self) -> "Lines":
        return self

    def __exit__(self, *_: object) -> None:
        if not self._text.closed:
            self._text.detach()

    def __iter__(self) -> Iterator[str]:
        while line := self.take(0):
            yield line[0]

    def take(self, characters: int) -> list[str]:
        """Whole lines, until they have more than so many characters. None are left at the end of the file."""
        with self._errors():
            text = self._text.read(characters) + self._text.readline(MAX_LINE_CHARACTERS + 1)
        # Unlike `splitlines`, this breaks at nothing but CR and LF.
        lines = io.StringIO(text, newline="").readlines()
        self.count += len(lines)
        self.characters += len(text)
        self._check_size(max(map(len, lines), default=0))
        return [line.removeprefix(_BYTE_ORDER_MARK) for line in lines] if _BYTE_ORDER_MARK in text else lines

    def place(self) -> Place:
        return Place(self.count, self._text.tell())

    def go_to(self, place: Place) -> None:
        """Gzip has to be unpacked up to there, but nothing is decoded or parsed."""
        with self._errors():
            self._text.seek(place.position)
        self.count = place.lines_before

    def _check_size(self, longest_line: int) -> None:
        name, total = self.name, self.characters
        if longest_line > MAX_LINE_CHARACTERS:
            raise Refusal("too_large", f"{name} has a line of over {MAX_LINE_CHARACTERS:,} characters. Shorten it.")
        if total > MAX_FILE_CHARACTERS:
            raise Refusal("too_large", f"{name} holds over {MAX_FILE_CHARACTERS:,} characters. Split it.")
        if self._is_packed and total > ANY_RATIO_UP_TO and total > MAX_RATIO * self._stream.tell():
            raise Refusal("too_large", f"{name} unpacks to over {MAX_RATIO} times its size. Unpack it yourself.")

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            advice = 'Set `source.encoding`, such as "cp1252", or save it as UTF-8.'
            raise unreadable(self.name, f"it is not {self._encoding or 'UTF-8'} text. {advice}") from None
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise unreadable(self.name, "it is cut off, or is not gzip. Copy or export it again.") from None
