"""`syncward explain` and `syncward describe`: two of the agents' tools, with no JSON to type."""

from typing import Annotated

import typer

from syncward.cli.console import print_json
from syncward.cli.options import ConfigFile, StackName, StateFolder, SyncName
from syncward.cli.paths import DEFAULT_CONFIG, DEFAULT_STATE
from syncward.cli.reports import in_commands


def explain(
    sync: SyncName,
    key: Annotated[str | None, typer.Argument(metavar="[KEY]", help="The record's key in the source.")] = None,
    email: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Find it by its address instead.")] = None,
    config: ConfigFile = DEFAULT_CONFIG,
    state: StateFolder = DEFAULT_STATE,
    stack: StackName = None,
) -> None:
    """Show one record in both systems, and why it was or was not sent."""
    from syncward.cli.asking import Asker

    _print(Asker(config, state, stack).call("syncs_explain", sync=sync, key=key, email=email), sync)


def describe(
    connection: Annotated[str, typer.Argument(metavar="CONNECTION")],
    config: ConfigFile = DEFAULT_CONFIG,
    state: StateFolder = DEFAULT_STATE,
    stack: StackName = None,
) -> None:
    """List a connection's files, tables or objects, with their fields."""
    from syncward.cli.asking import Asker

    _print(Asker(config, state, stack).call("connections_describe", connection=connection), "SYNC")


def _print(result: dict[str, object], sync: str) -> None:

    advice = {name: in_commands(str(result[name]), sync) for name in ("why", "next") if result.get(name)}
    print_json(result | advice)
