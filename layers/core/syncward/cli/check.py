"""`syncward check`: everything that can be wrong before a first run, each with its fix."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from syncward.cli.console import Exit, print_json, say
from syncward.cli.missing_fields import report_missing_fields
from syncward.cli.options import (
    AsJson,
    ConfigFile,
    Here,
    StackName,
    StateFolder,
    open_local,
    open_stack,
    warn_of_running_here,
)
from syncward.cli.paths import DEFAULT_CONFIG, DEFAULT_STATE
from syncward.cli.reports import in_commands
from syncward.core.errors import invalid

if TYPE_CHECKING:
    from syncward.jobs.checks import Check

_MARKS = {"ok": ("ok  ", "green"), "warning": ("note", "yellow"), "failed": ("FAIL", "red")}


def check(
    send_mail: Annotated[bool, typer.Option("--send-mail", help="Also send each approver a test mail.")] = False,
    offline: Annotated[
        bool, typer.Option("--offline", help="Check only the file, with no secret and no network.")
    ] = False,
    as_json: AsJson = False,
    config: ConfigFile = DEFAULT_CONFIG,
    state: StateFolder = DEFAULT_STATE,
    stack: StackName = None,
    here: Here = False,
) -> None:
    """Check the configuration, credentials, fields, list and mail. Writes to no provider."""
    from syncward.jobs.checks import run_checks

    if offline and (send_mail or here):
        raise invalid("--offline reaches nothing, so it takes neither --send-mail nor --here.")
    if offline:
        checks = _check_file(config, for_stack=bool(stack))
    elif stack:
        checks = _check_stack(stack, send_mail, here)
    else:
        checks = run_checks(open_local(config, state).services(), send_mail, on_aws=False)
    results = []
    for result in checks:
        results.append(result)
        if not as_json:
            mark, style = _MARKS[result.outcome]
            say(f"{mark}  {result.subject}: {in_commands(result.message)}", style)
    failed = sum(result.outcome == "failed" for result in results)
    if as_json:
        print_json({"ok": not failed, "checks": [result._asdict() for result in results]})
    elif offline:
        say("\nThe file is valid. Without --offline, its connections, fields and lists are tried too.", "bold")
    elif failed and not stack and report_missing_fields(open_local(config, state).services()):
        say("\nRun this check again.", "bold")
    else:
        say(f"\n{failed} to mend." if failed else "\nReady. To see what a run would do: syncward preview SYNC", "bold")
    raise typer.Exit(Exit.REFUSED if failed else Exit.OK)


def _check_file(path: Path, *, for_stack: bool) -> Iterator["Check"]:
    from syncward.jobs.checks import check_offline
    from syncward.wiring.configuration import checked_config
    from syncward.wiring.local import read_config_file

    if for_stack:
        from syncward.wiring.deployment import deployable_config

        deployable_config(read_config_file(path), str(path))
    return check_offline(checked_config(read_config_file(path), str(path)))


def _check_stack(name: str, send_mail: bool, here: bool) -> Iterator["Check"]:
    from syncward.jobs.checks import Check, check_connections_and_syncs, check_mail
    from syncward.wiring.inspections import OlderStack, checks_on

    stack = open_stack(name)
    if not here:
        with suppress(OlderStack):
            yield from checks_on(stack, send_mail)
            yield Check("stack", "ok", f"These checks ran in the functions of {name}.")
            return
    warn_of_running_here(stack_is_older=not here)
    yield from check_connections_and_syncs(stack.services())
    yield from check_mail(stack.mail_services(), send_mail, on_aws=True)
    yield Check("stack", "warning", f"These checks ran on this machine, and not in the functions of {name}.")
