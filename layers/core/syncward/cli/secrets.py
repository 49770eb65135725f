"""`syncward secrets`: a deployed stack's secrets."""

import os
import sys
from typing import Annotated

import typer

from syncward.cli.config import RequiredStack
from syncward.cli.console import say
from syncward.cli.options import open_stack
from syncward.core.errors import invalid, unknown

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Change a deployed stack's secrets.")


@app.command("set")
def set_secret(
    name: Annotated[str, typer.Argument(metavar="NAME", help="As in env:NAME.")], stack: RequiredStack
) -> None:
    """Store a new value, with no deployment. It is taken from the variable of that name, or asked for."""
    from syncward.wiring.deployment import secrets_named, store_secret

    named = secrets_named(stack, open_stack(stack).read_config())
    if name not in named.values():
        raise unknown("secret", name, set(named.values()))
    value = os.environ.get(name, "").strip()
    if not value and sys.stdin.isatty():
        value = typer.prompt(name, hide_input=True, err=True).strip()
    if not value:
        raise invalid(f"Set {name} in the environment, or run this in a terminal to be asked.")
    for secret in (secret for secret, variable in named.items() if variable == name):
        store_secret(secret, value)
        say(f"Stored the secret {secret}.")
    say("It is in use within five minutes, so keep the old one working until then.")
