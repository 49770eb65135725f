"""The `syncward` command. Each command imports what it needs when it runs, so that all of them start quickly."""

import io
import logging
import sys
from importlib import import_module
from typing import Annotated

import typer

from syncward import VERSION
from syncward.cli.console import Exit, log_to_standard_error, print_json, say
from syncward.cli.reports import in_commands
from syncward.core.errors import Refusal
from syncward.core.logs import log_crash

_CONTROLS = ("pause", "resume", "resync", "rewind", "set-aside", "release-lease", "allow-again", "undo")
# Each command with its module in `syncward.cli`, in the order of the help.
_COMMANDS = {
    "demo": "main",
    **{name: name for name in ("init", "check", "selftest", "preview", "run", "status", "activity")},
    **dict.fromkeys(("explain", "describe"), "look"),
    **dict.fromkeys(_CONTROLS, "controls"),
    **{name: name for name in ("serve", "call", "deploy")},
}
_GROUPS = ("hooks", "state", "secrets", "keys", "approvers", "config")


def syncward(version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    """Sync customer data into Brevo, with every step on record and every write approved."""
    log_to_standard_error(logging.WARNING)
    if version:
        say(f"syncward {VERSION}")
        raise typer.Exit


def demo() -> None:
    """Tell the whole story on a simulated Brevo, through a real MCP client."""
    from syncward.cli.demo.story import tell_story

    tell_story()


def build_app(first_word: str | None = None) -> typer.Typer:
    """With only the command that `first_word` names, if it names one."""
    app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback(invoke_without_command=True)(syncward)
    names = [*_COMMANDS, *_GROUPS]
    for name in [first_word] if first_word and first_word in names else names:
        if name in _GROUPS:
            app.add_typer(import_module(f"syncward.cli.{name}").app, name=name)
        else:
            app.command(name)(getattr(import_module(f"syncward.cli.{_COMMANDS[name]}"), name.replace("-", "_")))
    return app


def main() -> None:
    # A stray character must not end a command in a terminal that cannot show it.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        build_app(next(iter(sys.argv[1:]), None))(prog_name="syncward")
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
