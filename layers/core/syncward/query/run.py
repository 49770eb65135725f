"""Running a query for as long as its budget allows."""

from dataclasses import dataclass, field
from typing import Any

import orjson

from syncward.connectors.brevo.client import Brevo
from syncward.core.errors import OutOfTime, ProviderError, suggest
from syncward.core.paths import value_at
from syncward.query.continuation import Progress
from syncward.query.fold import Fold
from syncward.query.model import Query
from syncward.query.scan import Position, Scan


@dataclass
class Answer:
    rows: list[dict[str, Any]]
    stopped_because: str | None = None  # None when nothing that could change the answer is left unread.
    more: bool = False  # `limit` leaves rows out, or may.
    total: int | None = None
    warnings: list[str] = field(default_factory=list)


def run_query(brevo: Brevo, query: Query, progress: Progress, room: int) -> Answer:
    """Moves `progress` on. Plain, unsorted rows are handed over as they come, within `room` bytes a call."""
    scan, fold = Scan(brevo, query, progress.position), Fold(query, progress.kept)
    streams = not (query.aggregates or query.sort)
    unseen = set(query.paths) - set(progress.seen_paths)
    answer, example = Answer([]), dict[str, Any]()
    try:
        if (count := scan.counted_by_provider()) is not None:
            progress.matched = count
            return Answer([{"count": count}])
        before = Position(**vars(progress.position))
        for record in scan.records():
            example = example or record
            if unseen:
                unseen = {path for path in unseen if value_at(record, path) is None}
            if fold.matches(record):
                if streams and progress.matched >= query.limit:
                    answer.more = True
                    break
                if streams and (room := room - _size_as_row(query, record)) < 0 and fold.kept:
                    progress.position, answer.stopped_because = before, "The result is full."
                    break
                fold.add(record)
                progress.matched += 1
            progress.scanned += 1
            before = Position(**vars(progress.position)) if streams else before
    except OutOfTime:
        answer.stopped_because = "This call's time is up."
    except ProviderError as error:
        if error.reason != "rate_limited":
            raise
        answer.stopped_because = error.message
    answer.rows, answer.total = fold.answer(), scan.total
    answer.more |= not streams and (fold.group_count if query.aggregates else progress.matched) > query.limit
    progress.kept = [] if streams else fold.kept
    progress.seen_paths = [path for path in query.paths if path not in unseen]
    progress.unreadable = sorted(fold.unreadable.union(progress.unreadable))
    answer.warnings = [
        f"Some values of {path!r} are not of the type asked for, and were left out." for path in progress.unreadable
    ]
    if example:
        known = _paths_in(example)
        answer.warnings += [f"No record that was read has {path!r}.{suggest(path, known)}" for path in sorted(unseen)]
    if progress.position.shifted:
        answer.warnings.append("Many contacts were deleted during the query, so some others may have been missed.")
    return answer


def _size_as_row(query: Query, record: dict[str, Any]) -> int:
    return len(orjson.dumps({path: value_at(record, path) for path in query.fields})) + 1


def _paths_in(record: dict[str, Any]) -> list[str]:
    nested = [
        f"{name}.{path}" for name, value in record.items() if isinstance(value, dict) for path in _paths_in(value)
    ]
    return [*record, *nested]
