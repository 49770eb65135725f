"""Running a query for as long as its budget allows."""

from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

import orjson

from syncward.connectors.scans import Cost, Scan
from syncward.core.errors import OutOfTime, ProviderError, invalid, suggest
from syncward.core.filters import conditions_in
from syncward.core.paths import value_at
from syncward.query.continuation import Progress
from syncward.query.fit import Fit, refuse_path_through_list
from syncward.query.fold import Fold
from syncward.query.model import Query, path_of, value_of

FIELDS_NAMED = 30


@dataclass
class Answer:
    rows: list[dict[str, Any]]
    stopped_because: str | None = None  # None when nothing that could change the answer is left unread.
    more: bool = False  # There are, or may be, more rows than `limit`.
    groups: int = 0  # All that pass `having`, whether or not they are among the rows.
    contacts: set[str] = field(default_factory=set)
    total: int | None = None
    cost: Cost | None = None
    warnings: list[str] = field(default_factory=list)


def run_query(scan: Scan, query: Query, progress: Progress, room: int, *, estimate: bool = False) -> Answer:
    """Moves `progress` on. Plain, unsorted rows are handed over as they come, within `room` bytes a call.

    A new query stops at its first record, when its cost is known, if that is more than can be spared this hour
    or only an `estimate` is wanted.
    """
    return _QueryRun(scan, query, progress, estimate).run(room)


class _QueryRun:
    def __init__(self, scan: Scan, query: Query, progress: Progress, estimate: bool) -> None:
        self._estimate = estimate
        self._is_new = not progress.position
        self._scan = scan
        self._query = query
        self._progress = progress
        self._fold = Fold(query, progress.kept, progress.contacts)
        self._fit = Fit(query, progress.fits)
        self._streams = query.streams
        self._unseen = set(query.paths) - set(progress.seen_paths)
        self._blank: set[str] = set()  # Those of the unseen fields that do exist.
        self._example: dict[str, Any] = {}
        self._answer = Answer([])

    def run(self, room: int) -> Answer:
        query, progress, answer = self._query, self._progress, self._answer
        try:
            count = self._scan.count() if self._provider_can_count() else None
            if count is not None:
                progress.matched = count
                return Answer([{"count": count}])
            if not progress.is_all_read:
                self._read(room)
                progress.is_all_read = not (answer.stopped_because or answer.more)
            if not answer.stopped_because:
                self._refuse_what_cannot_match()
        except OutOfTime:
            self._stop("This call's time is up.")
        except ProviderError as error:
            # A request that is cut off by the end of the call has no answer. What was read before it still counts.
            was_cut_off = error.reason == "no_answer" and bool(self._example)
            if error.reason != "rate_limited" and not was_cut_off:
                raise
            self._stop(error.message)
        answer.cost = self._scan.cost()
        answer.rows, answer.groups, answer.contacts = self._fold.answer()
        answer.total = self._scan.total
        if query.columns and not self._streams:
            answer.more = (answer.groups if query.aggregates else progress.matched) > query.offset + query.limit
        progress.contacts = sorted(self._fold.contacts)  # In order, they compress well.
        progress.kept = [] if self._streams else self._fold.kept
        progress.seen_paths = [path for path in query.paths if path not in self._unseen]
        progress.unreadable = sorted(self._fold.unreadable.union(progress.unreadable))
        answer.warnings = self._warnings()
        return answer

    def _provider_can_count(self) -> bool:
        query = self._query
        wants_only_count = query.aggregates and query.columns == ["count"] and not (query.select or query.offset)
        return bool(wants_only_count) and query.filter == query.plain_filter and not self._progress.scanned

    def _refuse_what_cannot_match(self) -> None:
        self._fit.require_all()
        known = self._scan.field_names() if self._unseen and self._progress.scanned else None
        if known is None:
            return
        self._blank = {path for path in self._unseen if any(fnmatchcase(path, name) for name in known)}
        for path in [path_of(condition.field) for condition in conditions_in(self._query.filter)]:
            if path in self._unseen - self._blank:
                hint = suggest(path, known) or f" They have: {', '.join(known[:FIELDS_NAMED])}."
                raise invalid(f"filter: {self._query.object} have no field {path[:60]!r}.{hint}")

    def _stop(self, reason: str) -> None:
        self._answer.stopped_because = reason
        self._progress.position = self._scan.position()
        self._progress.memo = self._scan.memo()

    def _reason_to_ask_first(self) -> str | None:
        cost = self._scan.cost()
        if not (cost and cost.requests):
            return None
        if self._estimate:
            return "You asked for an estimate."
        is_short = self._scan.total is None or self._query.offset + self._query.limit < self._scan.total
        may_end_early = self._streams and not self._query.filter and is_short
        if self._is_new and cost.requests > cost.allowance.spare and not may_end_early:
            return "It needs more than the rate limit can spare this hour, so it has not gone on unasked."
        return None

    def _read(self, room: int) -> None:
        progress, fold = self._progress, self._fold
        for record in self._scan.records():
            is_first = not self._example
            self._example = self._example or record
            if self._unseen:
                self._unseen = {path for path in self._unseen if value_at(record, path) is None}
                for path in self._unseen:
                    refuse_path_through_list(record, path)
            self._fit.see(record)
            if fold.matches(record):
                is_skipped = self._streams and progress.matched < self._query.offset
                if self._streams and not is_skipped:
                    room -= _size_as_row(self._query, record)
                    if self._ends_the_stream(room):
                        return
                if not is_skipped:
                    fold.add(record, self._contact_of(record))
                progress.matched += 1
            progress.scanned += 1
            progress.position = self._scan.position()
            if is_first and (reason := self._reason_to_ask_first()):
                self._stop(reason)
                return

    def _contact_of(self, record: dict[str, Any]) -> str | None:
        if not self._query.select:
            return None
        contact = self._scan.contact_of(record)
        if not contact:
            self._progress.without_contact += 1
        return contact

    def _ends_the_stream(self, room: int) -> bool:
        if self._progress.matched >= self._query.offset + self._query.limit:
            self._answer.more = True
        elif room < 0 and self._fold.kept:
            self._answer.stopped_because = "The result is full."
            self._progress.memo = None  # The rows have taken its room.
        return self._answer.more or bool(self._answer.stopped_because)

    def _warnings(self) -> list[str]:
        warnings = [
            f"Some values of {path!r} are not of the type asked for, and were left out."
            for path in self._progress.unreadable
        ]
        if self._example:
            known = _paths_in(self._example)
            for path in sorted(self._unseen):
                hint = " The field exists, and is blank in each." if path in self._blank else suggest(path, known)
                warnings.append(f"No record that was read has {path!r}.{hint}")
        if self._query.asks_for_empty_groups:
            warnings.append(f"Groups come from {self._query.object}, so whoever has none is in no group, and not here.")
        if lacking := self._progress.without_contact:
            warnings.append(f"{lacking:,} matching records have no contact, so they add nobody to the selection.")
        return warnings + self._scan.warnings()


def _size_as_row(query: Query, record: dict[str, Any]) -> int:
    return len(orjson.dumps({name: value_of(record, name) for name in query.fields})) + 1


def _paths_in(record: dict[str, Any]) -> list[str]:
    nested = [
        f"{name}.{path}" for name, value in record.items() if isinstance(value, dict) for path in _paths_in(value)
    ]
    return [*record, *nested]
