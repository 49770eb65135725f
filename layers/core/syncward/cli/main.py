"""The `syncward` command. Each command imports what it needs when it runs, so that all of them start quickly."""

import io
import logging
import sys
from typing import Annotated

import typer

from syncward import VERSION
from syncward.cli import approvers, config, controls, hooks, keys, secrets, state
from syncward.cli.activity import activity
from syncward.cli.call import call
from syncward.cli.check import check
from syncward.cli.console import Exit, log_to_standard_error, print_json, say
from syncward.cli.deploy import deploy
from syncward.cli.init import init
from syncward.cli.look import describe, explain
from syncward.cli.preview import preview
from syncward.cli.reports import in_commands
from syncward.cli.run import run
from syncward.cli.selftest import selftest
from syncward.cli.serve import serve
from syncward.cli.status import status
from syncward.core.errors import Refusal
from syncward.core.logs import log_crash

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def syncward(version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    """Sync customer data into Brevo, with every step on record and every write approved."""
    log_to_standard_error(logging.WARNING)
    if version:
        say(f"syncward {VERSION}")
        raise typer.Exit


@app.command()
def demo() -> None:
    """Tell the whole story on a simulated Brevo, through a real MCP client."""
    from syncward.cli.demo.story import tell_story

    tell_story()


_EVERYDAY = (init, check, selftest, preview, run, status, activity, explain, describe)
for command in (*_EVERYDAY, *controls.COMMANDS, serve, call, deploy):
    app.command()(command)
app.add_typer(hooks.app, name="hooks")
app.add_typer(state.app, name="state")
app.add_typer(secrets.app, name="secrets")
app.add_typer(keys.app, name="keys")
app.add_typer(approvers.app, name="approvers")
app.add_typer(config.app, name="config")


def main() -> None:
    # A stray character must not end a command in a terminal that cannot show it.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="syncward")
    except Refusal as refusal:
        _fail(refusal.code, refusal.message)
    except OSError as error:
        _fail("system_error", f"{error.filename or 'The system refused'}: {error.strerror}.")
    except Exception as error:
        log_crash(error)
        _fail("internal_error", "Syncward failed unexpectedly. The line above says where; nothing is lost.")


def _fail(code: str, message: str) -> None:
    if "--json" in sys.argv:
        print_json({"error": {"code": code, "message": message}})
    else:
        say(f"Error ({code}): {in_commands(message)}", "red", stderr=True)
    sys.exit(Exit.REFUSED)
