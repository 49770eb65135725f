"""A preview as the report that `syncward preview` prints. It is the same wherever it was made."""

from collections.abc import Callable
from typing import Any

from syncward.core.clock import Budget, iso
from syncward.core.errors import Refusal
from syncward.core.text import counted
from syncward.records.lease import RunSummary
from syncward.services import Services
from syncward.sync.catalog import Sync
from syncward.sync.changes import Change
from syncward.sync.preview import Preview, preview_run
from syncward.tools.sync_views import problem_of

MANY_VALUES = 10

_EFFECTS = ("list_joins", "blocklistings", "list_exits", "address_changes", "deletes", "list_removals")
_HOLDS = ("held_removals", "held_blocklistings", "held_address_changes", "held_list_removals")


def preview_report(
    services: Services,
    name: str,
    budget: Budget,
    on_progress: Callable[[RunSummary], None] | None,
    on_change: Callable[[Change], object] | None,
) -> dict[str, Any]:
    sync = services.syncs.get(name)
    found = preview_run(services.runtime(budget), sync, on_progress, on_change)
    summary, cursor, unit = found.summary, found.cursor, sync.locator_name
    if summary.error_code or not cursor:
        raise Refusal(summary.error_code or "internal_error", summary.error or "")
    return {
        "sync": name,
        "counts": summary.counts.model_dump(),
        **{effect: dict(found.fields[effect]) for effect in ("fills", "overwrites", "clears")},
        **{effect: summary.effects[effect] for effect in _EFFECTS},
        **dict.fromkeys(_HOLDS, 0),
        **{f"held_{kind}": hold.count for kind, hold in cursor.all_holds.items()},
        "skipped_because": dict(summary.skipped_because),
        "failures": [problem_of(services.digests, one, unit).model_dump() for one in cursor.failures[: cursor.failed]],
        "findings": [problem_of(services.digests, one, unit).model_dump() for one in summary.findings],
        "warnings": summary.warnings,
        "undo": _about_undo(sync, found),
        "samples": found.samples,
        "left_out": [] if summary.outcome == "complete" else [_why_unfinished(summary)],
    }


def _about_undo(sync: Sync, found: Preview) -> str | None:
    replaced = found.fields["overwrites"].total() + found.fields["clears"].total()
    if replaced < MANY_VALUES or not sync.destination.takes_people:
        return None
    if days := sync.config.connections[sync.destination.connection].days_to_undo():
        return (
            f"The {replaced:,} values that it replaces can be put back with `syncward undo` for {counted(days, 'day')}."
        )
    return f"The {replaced:,} values that it replaces cannot be put back, unless you first set `undo_days`."


def _why_unfinished(summary: RunSummary) -> str:
    cause = f"a rate limit that lasts until {iso(summary.waits_until)}" if summary.waits_until else "lack of time"
    total = sum(summary.counts.model_dump().values())
    return (
        f"It stopped for {cause}, with {total:,} counted. The figures leave out later records, and may leave out "
        "removals, blocklistings and new email addresses, which are settled last."
    )
