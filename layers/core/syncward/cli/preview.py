"""`syncward preview`: what a whole run would do."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from syncward.cli.console import Exit, print_json, say
from syncward.cli.options import AsJson, ConfigFile, StackName, StateFolder, SyncName, open_installation
from syncward.cli.paths import DEFAULT_CONFIG, DEFAULT_STATE
from syncward.cli.reports import print_problems, print_sample, progress, tally_line
from syncward.cli.run import HOLDS
from syncward.cli.spreadsheets import row_writer
from syncward.core.errors import Refusal, invalid

if TYPE_CHECKING:
    from syncward.sync.changes import Change

_EFFECTS = ("list_joins", "blocklistings", "list_exits", "address_changes", "deletes", "list_removals")


def preview(
    sync: SyncName,
    as_json: AsJson = False,
    config: ConfigFile = DEFAULT_CONFIG,
    state: StateFolder = DEFAULT_STATE,
    stack: StackName = None,
    csv_file: Annotated[
        Path | None, typer.Option("--csv", metavar="FILE", help="Also write every change, a row for each field.")
    ] = None,
) -> None:
    """Show what a whole run would do, and write nothing. Exits 3 if records would fail or changes would wait."""
    from syncward.core.clock import Budget
    from syncward.sync.preview import preview_run
    from syncward.tools.sync_views import problem_of

    services = open_installation(config, state, stack).services()
    chosen = services.syncs.get(sync)
    with progress(sync, done=False) as show, _listing_changes(csv_file) as on_change:
        found = preview_run(services.runtime(Budget(services.clock)), chosen, show, on_change)
    summary, cursor, unit = found.summary, found.cursor, chosen.locator_name
    if summary.error_code or not cursor:
        raise Refusal(summary.error_code or "internal_error", summary.error or "")
    report = {
        "sync": sync,
        "counts": summary.counts.model_dump(),
        **{effect: dict(found.fields[effect]) for effect in ("fills", "overwrites", "clears")},
        **{effect: summary.effects[effect] for effect in _EFFECTS},
        **dict.fromkeys(HOLDS, 0),
        **{f"held_{kind}": hold.count for kind, hold in cursor.all_holds.items()},
        "skipped_because": dict(summary.skipped_because),
        "failures": [problem_of(services.digests, one, unit).model_dump() for one in cursor.failures[: cursor.failed]],
        "findings": [problem_of(services.digests, one, unit).model_dump() for one in summary.findings],
        "warnings": summary.warnings,
        "samples": found.samples,
    }
    print_json(report) if as_json else _print(report)
    raise typer.Exit(Exit.WAITING if summary.counts.failed or cursor.has_holds else Exit.OK)


@contextmanager
def _listing_changes(path: Path | None) -> Iterator["Callable[[Change], object] | None"]:
    from syncward.core.values import to_text

    if not path:
        yield None
        return
    try:
        file = path.open("x", encoding="utf-8-sig", newline="")  # Never over a file, which might be the source.
    except OSError as error:
        raise invalid(f"--csv: cannot create {path}: {error.strerror}. Choose another name.") from None
    with file:
        write_row = row_writer(file)
        write_row(("op", "line_or_id", "address", "field", "from", "to", "waits_for_a_person"))
        yield lambda change: write_row(map(to_text, change))


def _print(report: dict[str, Any]) -> None:
    counts = report["counts"]
    say(f"A run of {report['sync']} would make these changes. Nothing has been written.", "bold")
    lines = [
        ("Inserts", counts["insert"], "", "green"),
        ("Updates", counts["update"], "", "yellow"),
        *(
            (
                f"  {effect}",
                sum(report[effect].values()),
                ", ".join(f"{k} {n:,}" for k, n in report[effect].items()),
                "yellow",
            )
            for effect in ("fills", "overwrites", "clears")
        ),
        ("List joins", report["list_joins"], "", "green"),
        ("Blocklistings", report["blocklistings"], "", "red"),
        ("List exits", report["list_exits"], "their records no longer say yes", "yellow"),
        ("New addresses", report["address_changes"], "", "red"),
        ("Deletes", report["deletes"], "any who opted out are only taken off the list", "red"),
        ("List removals", report["list_removals"], "", "red"),
        ("Held removals", report["held_removals"], "past the guard, so a person would be asked", "red"),
        ("Held opt-outs", report["held_blocklistings"], "past the guard, so a person would be asked", "red"),
        ("Held addresses", report["held_address_changes"], "past the guard, so a person would be asked", "red"),
        ("Unchanged", counts["unchanged"], "", None),
        ("Skips", counts["skipped"], tally_line(report["skipped_because"]), None),
        ("Failures", counts["failed"], "", "red"),
    ]
    for label, count, detail, style in lines:
        if count or label in ("Inserts", "Updates", "Failures"):
            say(f"  {label:14}{count:>9,}  {detail if count else ''}".rstrip(), style if count else None)
    for heading, style in (("failures", "red"), ("findings", "yellow")):
        if report[heading]:
            say(f"\n{heading.capitalize()}:", "bold")
            print_problems(report[heading], style)
    for warning in report["warnings"]:
        say(f"\n{warning}", "yellow")
    if report["samples"]:
        say("\nFor example:", "bold")
        for sample in report["samples"]:
            print_sample(sample)
        say(f"\nTo try a few first: syncward run {report['sync']} --limit 10")
