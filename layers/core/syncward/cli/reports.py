"""Runs, changes and failures, put into words for a terminal."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import orjson

from syncward.cli.console import rich_console, say

if TYPE_CHECKING:
    from syncward.records.lease import RunSummary

_DONE = {"insert": "inserted", "update": "updated", "delete": "removed"}


def counts_line(counts: Mapping[str, int], *, done: bool = True, if_none: str = "nothing new") -> str:
    words = _DONE if done else {"insert": "to insert", "update": "to update", "delete": "to remove"}
    return ", ".join(f"{count:,} {words.get(op, op)}" for op, count in counts.items() if count) or if_none


def run_line(run: Mapping[str, Any]) -> str:
    return counts_line(run["counts"], if_none="nothing new" if run["outcome"] == "complete" else "nothing confirmed")


def print_unconfirmed(status: Mapping[str, Any]) -> None:
    """Someone who stopped a run must not think that they were in time."""
    if status["unconfirmed"] and not status["lease"]["held"]:
        say(
            f"  A batch of {status['unconfirmed']:,} was under way and may have arrived. The next run checks it.",
            "yellow",
        )


def in_commands(text: str, sync: str = "SYNC") -> str:
    if "_" not in text:  # It names no tool, so the engine need not be imported.
        return text
    from syncward.sync.standing import for_a_person

    return for_a_person(text, sync)


def next_step_of(status: Mapping[str, Any]) -> str:
    return in_commands(status["next"], status["sync"])


def tally_line(reasons: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {reason.replace('_', ' ')}" for reason, count in reasons.items())


def print_run(status: dict[str, Any], run: dict[str, Any]) -> None:
    troubled = run["outcome"] != "complete" or run["counts"]["failed"] or status["health"] != "ok"
    say(f"{status['sync']}: {run_line(run)}", "bold yellow" if troubled else "bold green")
    print_unconfirmed(status)
    if (run["counts"]["insert"] or run["counts"]["update"] or run["counts"]["delete"]) and "run_id" in run:
        say(f"  Its id is {run['run_id']}.")
    if effects := {name: count for name, count in run.get("effects", {}).items() if name != "list_joins"}:
        say(f"  Among them: {tally_line(effects)}")
    if skipped := run.get("skipped_because"):
        say(f"  Skipped: {tally_line(skipped)}")
    if accepted := run.get("accepted"):
        say(f"  {accepted:,} were accepted by a destination that cannot be read back.")
    if noticed := run.get("noticed"):
        say(f"  Noticed: {tally_line(noticed)}", "yellow")
        print_problems(run.get("findings", []), "yellow")
    if run["counts"]["failed"] or status["failed"]:
        say("  Failed:", "red")
        print_problems(status["failures"], "red")
    for warning in run.get("warnings", []):
        say(f"  {in_commands(warning, status['sync'])}", "yellow")
    if error := run.get("error"):
        say(f"Error ({error['code']}): {in_commands(error['message'], status['sync'])}", "red", stderr=True)
    elif until := run.get("waits_until"):
        say(f"  It stopped for a rate limit, which lasts until {until}. Run it again then.")
    elif run["outcome"] == "unfinished":
        say("  It stopped before the end. Run it again to go on.")
    elif status["health"] != "ok" and status["next"] not in run.get("warnings", []):
        say(f"  {next_step_of(status)}")


def print_problems(problems: Iterable[dict[str, Any]], style: str) -> None:
    for problem in problems:
        where = ", ".join(filter(None, (problem.get("scope"), problem["at"], problem.get("field"))))
        say(f"    {where}: {in_commands(problem['advice'])} ({problem['reason']})", style)


def print_sample(sample: Mapping[str, Any]) -> None:
    is_insert = sample["op"] == "insert"
    say(
        f"  {'+' if is_insert else '~'} {sample.get('address') or ''} ({sample['at']})",
        "green" if is_insert else "yellow",
    )
    for name, change in sample["fields"].items():
        before = f"{_quoted(change['from'])} -> " if "from" in change else ""
        say(f"      {name}: {before}{_quoted(change['to'])}", "green" if is_insert else "yellow")


def _quoted(value: object) -> str:
    return "(empty)" if value is None else orjson.dumps(value, default=str).decode()


@contextmanager
def progress(name: str, *, done: bool = True) -> Iterator["Callable[[RunSummary], None] | None"]:
    """A source does not say how many records it has, so the bar pulses beside the counts so far."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn(name), BarColumn(20), TimeElapsedColumn(), TextColumn("{task.description}")
    with Progress(*columns, console=rich_console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None)
        yield lambda summary: bar.update(
            task, description=counts_line(summary.counts.model_dump(), done=done, if_none="")
        )
