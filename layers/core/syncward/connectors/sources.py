"""What the sync engine asks of a source."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any

from syncward.core.bookmarks import Bookmark
from syncward.core.errors import BadValue

DEFAULT_LOOKBACK_SECONDS = 600
PAGE_BYTES = 4_000_000  # A page ends with the row that takes it past this, however few rows it has.


@dataclass(slots=True)
class Page:
    """Records, each with the fields that the source was asked for, in that order. The first field is the key."""

    rows: list[Sequence[Any]]
    locators: Sequence[object]  # For each row, the line or id by which `fetch` finds it again.
    bookmark: Bookmark | None = None  # Just after the last row.
    problems: dict[int, BadValue] = field(default_factory=dict)  # By row.
    deleted: set[int] = field(default_factory=set)  # The rows that the source marks as deleted.
    baseline: bool = False  # Older than the sync's starting point: to be remembered, not sent.
    # Things to report that fail nothing, each with its locator. Its field is the source's.
    notices: list[tuple[object, BadValue]] = field(default_factory=list)
    starts_over: bool = False  # The source was replaced during this read, whose earlier pages no longer count.
    # For values that are dear to read. Until it is called for their rows, they hold a stand-in that changes when they
    # may have. It is called for the rows that have changed, and fills them in.
    complete: Callable[[Collection[int]], None] | None = None


class Source(ABC):
    # Set by the engine before the first read. Keys that differ only in case or padding are then one key.
    keys_are_addresses: bool = False
    # Likewise. By field, the values that the sync's rules name, case-folded. None of them may be read as a blank.
    named_values: Mapping[str, Collection[str]] = MappingProxyType({})
    may_be_empty = False  # Having nothing to offer is then no sign of a fault.

    @abstractmethod
    def scopes(self) -> list[str]:
        """The slices that are read by themselves. Where two have the same key, the earlier one wins."""

    @abstractmethod
    def begin(self, scope: str, previous: Bookmark | None, floor: float | None) -> Bookmark | None:
        """Where to read from: `previous` if its pass is unfinished, else a new pass. None if nothing can be new."""

    @abstractmethod
    def read(self, scope: str, start: Bookmark, page_size: int) -> Iterator[Page]:
        """The rest of that pass. The last page, which may be empty, has a bookmark that is done."""

    @abstractmethod
    def fetch(self, scope: str, locators: Sequence[str]) -> Iterator[Page]:
        """The current values at those locators, in that order (a file's by line), without records that are gone."""

    @abstractmethod
    def everything(self, scope: str, after: Bookmark | None = None) -> Iterator[Page]:
        """Every record, however old. It raises rather than end early, since what it leaves out may be deleted.

        Each page has a bookmark. The last page, which may be empty, has one that is done. Given any other as `after`,
        a later process goes on from there. It may repeat a record, but misses none that existed throughout.
        If it cannot go on, even in mid-read, it starts from the top, and its bookmarks then have another `version`.
        """

    def identity(self) -> str:
        """Which shop, database or folder this really is, whatever the connection is named. Empty if it cannot tell.

        It is asked once in a run, before `begin`, and is stored only as a digest.
        """
        return ""

    def credential(self) -> str:
        """Changes whenever `identity` might have, and makes no request. With one, `identity` is asked only then."""
        return ""

    def changed_at(self) -> float | None:
        """When anything in the source last changed, if it can tell. It is asked once in a run, after the reading."""
        return None

    def population(self) -> int:
        """How many people its records are drawn from, if they are only a few of them."""
        return 0

    def field_names(self, scope: str) -> list[str]:
        """The fields that the scope offers, if the source can tell."""
        return []

    def first_rows(self, scope: str, count: int) -> list[Sequence[Any]]:
        """Some sound records, for someone who is writing a definition. Their first field need not be a key."""
        rows: list[Sequence[Any]] = []
        for page in self.everything(scope):
            if page.complete:
                page.complete(range(len(page.rows)))
            rows += page.rows
            if len(rows) >= count:
                break
        return rows[:count]

    def warnings(self) -> list[str]:
        """What a reader of the result should know, such as history that the source hides."""
        return []

    def close(self) -> None:
        return None


def next_pass(previous: Bookmark | None, floor: float | None, now: float, lookback_seconds: int | None) -> Bookmark:
    """The bounds of a new pass over records that carry the time of their last change.

    `now` is by the source's own clock. The look-back catches changes that became visible late.
    """
    if not previous or previous.until is None:
        return Bookmark(since=floor, until=now)
    if lookback_seconds is None:
        lookback_seconds = DEFAULT_LOOKBACK_SECONDS
    since = min(previous.until, now) - lookback_seconds
    if floor is not None:
        since = max(since, floor)
    return Bookmark(since=since, until=now)
