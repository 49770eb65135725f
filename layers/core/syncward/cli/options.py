"""The options that commands share, and the installation that they name."""

import getpass
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from syncward.cli.console import warn
from syncward.core.callers import PERMISSIONS, Caller

if TYPE_CHECKING:
    from syncward.wiring.aws import Stack
    from syncward.wiring.local import LocalInstallation

ConfigFile = Annotated[Path, typer.Option("--config", help="The configuration file.", metavar="FILE")]
StateFolder = Annotated[Path, typer.Option("--state", help="Where records are kept.", metavar="DIR")]
StackName = Annotated[str | None, typer.Option("--stack", help="Work on a deployed stack instead.", metavar="NAME")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Here = Annotated[
    bool, typer.Option("--here", help="With --stack: reach the providers from this machine, and not from the stack.")
]
SyncName = Annotated[str, typer.Argument(metavar="SYNC", help="The sync's name.")]


def open_local(config: Path | None, state: Path) -> "LocalInstallation":
    from syncward.cli.sandbox_state import open_sandbox, sandbox_marker
    from syncward.wiring.local import LocalInstallation

    if config and sandbox_marker(state).exists():
        return open_sandbox(config, state)
    return LocalInstallation(config, state)


def open_stack(name: str) -> "Stack":
    from syncward.wiring.aws import Stack

    return Stack.named(name)


def open_installation(config: Path | None, state: Path, stack: str | None) -> "LocalInstallation | Stack":
    return open_stack(stack) if stack else open_local(config, state)


def warn_of_running_here(*, stack_is_older: bool) -> None:
    cause = "The stack's release cannot do this itself until it is deployed again. " if stack_is_older else ""
    warn(f"{cause}This runs on this machine, so it does not show that the stack can reach the providers.")


def operator() -> Caller:
    """Whoever can run the command can read the records anyway, so no key is asked for."""
    with suppress(KeyError, OSError):
        return Caller(f"cli:{getpass.getuser()}", list(PERMISSIONS))
    return Caller("cli", list(PERMISSIONS))
