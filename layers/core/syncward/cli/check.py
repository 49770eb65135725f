"""`syncward check`: everything that can be wrong before a first run, each with its fix."""

from typing import Annotated

import typer

from syncward.cli.console import Exit, print_json, say
from syncward.cli.missing_fields import report_missing_fields
from syncward.cli.options import AsJson, ConfigFile, StackName, StateFolder, open_installation
from syncward.cli.paths import DEFAULT_CONFIG, DEFAULT_STATE

_MARKS = {"ok": ("ok  ", "green"), "warning": ("note", "yellow"), "failed": ("FAIL", "red")}


def check(
    send_mail: Annotated[bool, typer.Option("--send-mail", help="Also send each approver a test mail.")] = False,
    as_json: AsJson = False,
    config: ConfigFile = DEFAULT_CONFIG,
    state: StateFolder = DEFAULT_STATE,
    stack: StackName = None,
) -> None:
    """Check the configuration, credentials, fields, list and mail. Writes to no provider."""
    from syncward.jobs.checks import run_checks

    results = []
    for result in run_checks(open_installation(config, state, stack).services(), send_mail, on_aws=bool(stack)):
        results.append(result)
        if not as_json:
            mark, style = _MARKS[result.outcome]
            say(f"{mark}  {result.subject}: {result.message}", style)
    failed = sum(result.outcome == "failed" for result in results)
    if as_json:
        print_json({"ok": not failed, "checks": [result._asdict() for result in results]})
    elif failed and not stack and report_missing_fields(open_installation(config, state, stack).services()):
        say("\nRun this check again.", "bold")
    else:
        say(f"\n{failed} to mend." if failed else "\nReady. To see what a run would do: syncward preview SYNC", "bold")
    raise typer.Exit(Exit.REFUSED if failed else Exit.OK)
