"""What one reading of a large file learns, so that later readings can start anywhere in it.

A place alone would not do: whether a row repeats a key depends on every row before it. An index holds only numbers.
"""

import base64
import zlib
from array import array
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Self

import msgspec

from syncward.connectors.files.lines import Lines, Place

MAX_PLACES = 64
MIN_CHARACTERS_APART = 500_000

_BUCKETS = 256


@dataclass(frozen=True)
class Index:
    valid_for: str  # A digest of the file's version and of how it is read.
    places: list[Place]
    copies: set[int]  # The lines of rows that have an earlier row's key and values.
    conflicts: set[int]  # Those with its key and other values.

    def place_before(self, line: int) -> Place | None:
        """The nearest. None stands for the top."""
        count = bisect_left(self.places, line, key=lambda place: place.lines_before)
        return self.places[count - 1] if count else None

    def packed(self) -> str:
        places = [(place.lines_before, str(place.position)) for place in self.places]  # It can be over 64 bits.
        content = msgspec.msgpack.encode([places, _gaps(self.copies), _gaps(self.conflicts)])
        return f"{self.valid_for}:{base64.b64encode(zlib.compress(content)).decode()}"

    @classmethod
    def unpacked(cls, packed: str) -> Self:
        valid_for, _, content = packed.partition(":")
        places, copies, conflicts = msgspec.msgpack.decode(zlib.decompress(base64.b64decode(content)))
        places = [Place(lines_before, int(position)) for lines_before, position in places]
        return cls(valid_for, places, set(accumulate(copies)), set(accumulate(conflicts)))


class IndexBuilder:
    def __init__(self) -> None:
        self._places: list[Place] = []
        self._characters_apart = MIN_CHARACTERS_APART
        self._next_place_at = MIN_CHARACTERS_APART
        # Each row's key, content and line. One dict of them all would take four times the memory.
        self._buckets = [array("q") for _ in range(_BUCKETS)]

    def add_rows(self, rows: Iterable[tuple[int, int, int]]) -> None:
        """Each has a hash of its key, a hash of its content, and its line."""
        for row in rows:
            self._buckets[row[0] % _BUCKETS].extend(row)

    def offer_place(self, lines: Lines) -> None:
        if lines.characters < self._next_place_at:
            return
        self._places.append(lines.place())
        if len(self._places) == MAX_PLACES:
            del self._places[::2]
            self._characters_apart *= 2
        self._next_place_at = lines.characters + self._characters_apart

    def finish(self, valid_for: str) -> Index:
        index = Index(valid_for, self._places, set(), set())
        for bucket in self._buckets:
            first: dict[int, int] = {}
            for key, content, line in zip(bucket[::3], bucket[1::3], bucket[2::3], strict=True):
                if key not in first:
                    first[key] = content
                elif first[key] == content:
                    index.copies.add(line)
                else:
                    index.conflicts.add(line)
        return index


def _gaps(lines: Iterable[int]) -> list[int]:
    return [line - before for before, line in pairwise([0, *sorted(lines)])]
