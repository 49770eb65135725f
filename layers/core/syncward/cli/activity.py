"""`syncward activity`: who did what, and when."""

import re
import sys
from itertools import islice
from typing import Annotated

import typer

from syncward.cli.console import print_json, say
from syncward.cli.options import AsJson, ConfigFile, StackName, StateFolder, open_installation
from syncward.cli.paths import DEFAULT_CONFIG, DEFAULT_STATE
from syncward.core.errors import BadValue, invalid

ENTRIES_SHOWN = 50
_SECONDS = {"m": 60, "h": 3600, "d": 86_400}


def activity(
    since: Annotated[str | None, typer.Option(metavar="TIME", help="Such as 2026-03-01, 24h or 7d.")] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Only what came before.")] = None,
    by: Annotated[str | None, typer.Option(metavar="NAME", help="An approver, or a key's owner.")] = None,
    sync: Annotated[str | None, typer.Option(metavar="NAME", help="Only this sync.")] = None,
    kind: Annotated[str | None, typer.Option("--kind", metavar="KIND", help="Such as run, decision or write.")] = None,
    as_json: AsJson = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV that is safe in a spreadsheet.")] = False,
    config: ConfigFile = DEFAULT_CONFIG,
    state: StateFolder = DEFAULT_STATE,
    stack: StackName = None,
) -> None:
    """Show the activity log, newest first: the last 50 entries, or all with --since, --json or --csv."""
    from syncward.core.clock import iso
    from syncward.core.outcomes import counts_in_words
    from syncward.core.spreadsheets import row_writer
    from syncward.records.activity import KINDS
    from syncward.tools.activity_search import COLUMNS, Search, as_row, as_shown, entries_in_range

    if as_csv and as_json:
        raise invalid("--csv cannot go with --json.")
    if kind and kind not in KINDS:
        raise invalid(f"--kind: must be one of {', '.join(KINDS)}.")
    services = open_installation(config, state, stack).services()
    now = services.clock.now()
    search = Search(_moment("--since", since, now), _moment("--until", until, now), by, sync, kind=kind)
    entries = filter(search.matches, entries_in_range(services, search))
    if as_json:
        return print_json({"entries": list(map(as_shown, entries))})
    if as_csv:
        write_row = row_writer(sys.stdout)
        write_row(COLUMNS)
        for entry in entries:
            write_row(as_row(entry))
        return None
    shown = list(islice(entries, None if since else ENTRIES_SHOWN))
    for entry in shown:
        about = " ".join(filter(None, (entry.action, entry.sync, entry.subject)))
        approval = entry.approved_by and f"approved by {entry.approved_by}"
        details = "; ".join(filter(None, (about, counts_in_words(entry.counts), entry.code, approval)))
        say(f"{iso(entry.at)}  {entry.kind:8}  {entry.what.replace('_', ' ')}, by {entry.by}  {details}".rstrip())
    if next(entries, None):
        say("There is more. Use --since, or --csv for all of it.")
    return None if shown else say("Nothing is on record.")


def _moment(option: str, text: str | None, now: float) -> float | None:
    from syncward.core.values import to_moment

    if text is None:
        return None
    if span := re.fullmatch(r"([0-9]{1,6})([mhd])", text):
        return now - int(span[1]) * _SECONDS[span[2]]
    try:
        return to_moment(text).timestamp()
    except BadValue:
        raise invalid(f"{option}: must be a time such as 2026-03-01T18:00:00Z, or a span such as 24h or 7d.") from None
