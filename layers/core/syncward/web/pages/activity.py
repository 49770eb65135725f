"""The activity log as a page, and as CSV."""

from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from itertools import chain
from typing import NamedTuple
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from starlette.responses import Response

from syncward.config import Config
from syncward.core.errors import Refusal, invalid
from syncward.proposals.gists import gist_of_sync_change, gist_of_write
from syncward.records.activity import Activity
from syncward.tools.activity_search import COLUMNS, Search, as_row, entries_in_range
from syncward.web.pages.outcomes import event_in_words
from syncward.web.pages.rendering import csv_file
from syncward.web.pages.visit import Visit

ENTRIES_PER_PAGE = 50
KINDS = {
    "run": "Runs",
    "proposal": "Requests",
    "decision": "Decisions",
    "write": "Writes",
    "guard": "Guards' questions",
    "pause": "Pauses",
    "config": "Configuration",
    "key": "Keys and passkeys",
}
RUN_OUTCOMES = {"complete": "ran", "unfinished": "ran in part", "error": "failed", "interrupted": "was cut short"}
_FILTERS = ("since", "until", "by", "sync", "kind")
_TOO_MANY = "That is too much for one file. Choose fewer days, or use `syncward activity --csv`."


class Row(NamedTuple):
    entry: Activity
    title: str


def activity_page(visit: Visit) -> Response:
    filters = {name: visit.query.get(name, "").strip()[:200] for name in _FILTERS}
    zone = ZoneInfo(visit.services.platform.time_zone)
    search = Search(
        since=_midnight(filters["since"], zone),
        until=_midnight(filters["until"], zone, days_later=1),
        by=filters["by"] or None,
        sync=filters["sync"] or None,
        kind=filters["kind"] or None,
        after=visit.query.get("after"),
    )
    if visit.query.get("view") == "csv":
        return csv_file("activity", chain([list(COLUMNS)], _all_rows(visit, search)), _TOO_MANY)
    rows, after = _page(visit, search)
    return visit.render(
        "activity.html",
        rows=rows,
        after=after,
        filters=filters,
        address=f"?{urlencode({'token': visit.token} | {name: value for name, value in filters.items() if value})}",
        kinds=KINDS,
        syncs=sorted({*(sync.name for sync, _ in visit.services.syncs.all()), *filter(None, [search.sync])}),
    )


def _midnight(day: str, zone: ZoneInfo, days_later: int = 0) -> float | None:
    try:
        return (
            datetime.combine(date.fromisoformat(day) + timedelta(days_later), time(), zone).timestamp() if day else None
        )
    except (ValueError, OverflowError):
        raise invalid("A day is written like 2026-03-01. Go back, and correct it.") from None


def _page(visit: Visit, search: Search) -> tuple[list[Row], str | None]:
    """With the id from which the next page goes on, if there may be one."""
    budget, rows, reached = visit.budget(), list[Row](), None
    for entry in entries_in_range(visit.services, search):
        is_wanted = search.matches(entry)
        if (is_wanted and len(rows) == ENTRIES_PER_PAGE) or (reached and budget.remaining() < 0):
            return rows, reached
        if is_wanted:
            rows.append(Row(entry, _title(visit.services.config, entry)))
        reached = entry.key
    return rows, None


def _all_rows(visit: Visit, search: Search) -> Iterator[list[str]]:
    budget = visit.budget()
    for entry in entries_in_range(visit.services, search):
        if budget.remaining() < 0:
            raise Refusal("too_large", _TOO_MANY)
        if search.matches(entry):
            yield as_row(entry)


def _title(config: Config, entry: Activity) -> str:
    if entry.kind == "run":
        return f"The sync {entry.sync} {RUN_OUTCOMES[entry.what]}"
    if entry.kind == "config":
        return "The configuration changed" if entry.what == "changed" else "The configuration was first seen"
    if entry.kind == "key" and entry.what.startswith("passkey_"):
        return f"Passkey {entry.subject} of {entry.action} was {entry.what.removeprefix('passkey_')}"
    if entry.kind == "key":
        return f"Key {entry.subject} was {entry.what} ({entry.action})"
    action = entry.action or ""
    gist = (
        gist_of_sync_change(entry.sync, action) if entry.sync else gist_of_write(config, entry.connections[0], action)
    )
    return f"{'Done' if entry.what == 'applied' else event_in_words(entry.what)}: {gist}"
