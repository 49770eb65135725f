"""The bounds of a pass over a source whose records carry the time of their last change."""

from syncward.connectors.contract import DEFAULT_LOOKBACK_SECONDS
from syncward.core.definition import SourceSettings
from syncward.records.cursor import Mark


def next_pass(settings: SourceSettings, previous: Mark | None, floor: float | None, now: float) -> Mark:
    """`now` is by the source's own clock. The look-back catches changes that became visible late."""
    if not previous or previous.until is None:
        return Mark(since=floor, until=now)
    lookback = DEFAULT_LOOKBACK_SECONDS if settings.lookback_seconds is None else settings.lookback_seconds
    since = min(previous.until, now) - lookback
    return Mark(since=since if floor is None else max(since, floor), until=now)
