"""`syncward preview`: what a whole run would do."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from syncward.cli.console import Exit, print_json, say
from syncward.cli.options import (
    AsJson,
    ConfigFile,
    Here,
    StackName,
    StateFolder,
    SyncName,
    open_installation,
    open_stack,
    warn_of_running_here,
)
from syncward.cli.paths import DEFAULT_CONFIG, DEFAULT_STATE
from syncward.cli.reports import in_commands, print_problems, print_sample, progress, tally_line
from syncward.cli.run import HOLDS
from syncward.core.errors import invalid
from syncward.core.spreadsheets import row_writer

if TYPE_CHECKING:
    from syncward.services import Services
    from syncward.wiring.aws import Stack

WriteRow = Callable[[Iterable[str]], object]


def preview(
    sync: SyncName,
    as_json: AsJson = False,
    config: ConfigFile = DEFAULT_CONFIG,
    state: StateFolder = DEFAULT_STATE,
    stack: StackName = None,
    csv_file: Annotated[
        Path | None, typer.Option("--csv", metavar="FILE", help="Also write every change, a row for each field.")
    ] = None,
    here: Here = False,
) -> None:
    """Show what a whole run would do, and write nothing. Exits 3 if records would fail or changes would wait."""
    with _listing_changes(csv_file) as write_row:
        report = _on_stack(open_stack(stack), sync, write_row) if stack and not here else None
        if report is None:
            if stack:
                warn_of_running_here(stack_is_older=not here)
            report = _on_this_machine(open_installation(config, state, stack).services(), sync, write_row)
    print_json(report) if as_json else _print(report)
    needs_attention = report["counts"]["failed"] or report["left_out"] or any(report.get(hold) for hold in HOLDS)
    raise typer.Exit(Exit.WAITING if needs_attention else Exit.OK)


def _on_stack(stack: "Stack", sync: str, write_row: WriteRow | None) -> dict[str, Any] | None:
    """None if the stack's release cannot do it."""
    from syncward.wiring.inspections import OlderStack, preview_on

    try:
        with progress(sync, done=False):
            report, rows = preview_on(stack, sync, list_changes=write_row is not None)
    except OlderStack:
        return None
    if write_row:
        for row in rows:
            write_row(row)
    return report | {"ran_on": "stack"}


def _on_this_machine(services: "Services", sync: str, write_row: WriteRow | None) -> dict[str, Any]:
    from syncward.core.clock import Budget
    from syncward.core.values import to_text
    from syncward.wiring.previews import preview_report

    on_change = (lambda change: write_row(map(to_text, change))) if write_row else None
    with progress(sync, done=False) as show:
        report = preview_report(services, sync, Budget(services.clock), show, on_change)
    return report | {"ran_on": "this_machine"}


@contextmanager
def _listing_changes(path: Path | None) -> Iterator[WriteRow | None]:
    if not path:
        yield None
        return
    try:
        file = path.open("x", encoding="utf-8-sig", newline="")  # Never over a file, which might be the source.
    except OSError as error:
        raise invalid(f"--csv: cannot create {path}: {error.strerror}. Choose another name.") from None
    try:
        with file:
            write_row = row_writer(file)
            write_row(("op", "line_or_id", "address", "field", "from", "to", "waits_for_a_person"))
            yield write_row
    except BaseException:
        path.unlink()  # It would pass for a whole list, and be in the way of the next try.
        raise


def _print(report: dict[str, Any]) -> None:
    counts = report["counts"]
    extent = "at least these" if report["left_out"] else "these"
    say(f"A run of {report['sync']} would make {extent} changes. Nothing has been written.", "bold")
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
        ("Held exits", report.get("held_list_removals", 0), "past the guard, so a person would be asked", "red"),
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
    for warning in filter(None, [*report["warnings"], report.get("undo")]):
        say(f"\n{in_commands(warning, report['sync'])}", "yellow")
    if report["samples"]:
        say("\nFor example:", "bold")
        for sample in report["samples"]:
            print_sample(sample)
    if report["samples"] and report["ran_on"] != "stack":  # A stack takes no --limit.
        say(f"\nTo try a few first: syncward run {report['sync']} --limit 10")
    for omission in report["left_out"]:
        say(f"\nThis preview is not whole. {omission}", "bold yellow")
    if report["left_out"] and report["ran_on"] == "stack":
        say("With `--here` it runs on this machine, with no limit of time or size.")
