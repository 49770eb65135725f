"""`syncward hooks`: the providers' webhook subscriptions."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from syncward.cli.console import Exit, print_json, say
from syncward.cli.options import AsJson, ConfigFile, StackName, StateFolder, open_local, open_stack
from syncward.cli.paths import DEFAULT_CONFIG, DEFAULT_STATE
from syncward.core.clock import Budget
from syncward.core.errors import Refusal

if TYPE_CHECKING:
    from syncward.jobs.webhooks import Command, Report

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="The providers' webhook subscriptions.")

Only = Annotated[str | None, typer.Argument(metavar="[CONNECTION]", help="All that take webhooks, if left out.")]

_HELP: dict["Command", str] = {
    "install": "Subscribe to what the syncs need. It is safe to repeat.",
    "status": "Show what the providers have. It exits 3 if the syncs need more.",
    "remove": "End the subscriptions that lead here. Schedules still find every change.",
}


def _add(command: "Command") -> None:
    @app.command(command, help=_HELP[command])
    def manage(
        connection: Only = None,
        as_json: AsJson = False,
        config: ConfigFile = DEFAULT_CONFIG,
        state: StateFolder = DEFAULT_STATE,
        stack: StackName = None,
    ) -> None:
        reports = _reports(command, connection, config, state, stack)
        if as_json:
            print_json({"connections": reports})
        else:
            _print(command, reports)
        if any(report["error"] for report in reports) or (command == "install" and not reports):
            raise typer.Exit(Exit.REFUSED)
        is_short = command != "remove" and any(report["missing"] for report in reports)
        raise typer.Exit(Exit.WAITING if is_short else Exit.OK)


for name in _HELP:
    _add(name)


def _reports(command: "Command", only: str | None, config: Path, state: Path, stack: str | None) -> list["Report"]:
    if stack:
        from syncward.wiring.inspections import OlderStack, webhooks_on

        try:
            return webhooks_on(open_stack(stack), command, only)
        except OlderStack:
            raise Refusal("not_found", "The stack's release takes no webhooks. Run `syncward deploy` first.") from None
    from syncward.jobs.webhooks import manage_webhooks

    services = open_local(config, state).services()
    return manage_webhooks(services, command, only, Budget(services.clock))


def _print(command: "Command", reports: list["Report"]) -> None:
    if not reports:
        say("No sync reads from a connection that takes webhooks. Give one a `webhook_secret`.")
    for report in reports:
        say(f"{report['connection']}  {report['url']}", "bold")
        if report["error"]:
            say(f"  {report['error']}", "red")
        elif report["subscribed"]:
            say(f"  Subscribed to {', '.join(report['subscribed'])}.")
        elif command == "remove":
            say("  No subscription is left.")
        elif not report["missing"]:
            say("  There is nothing to subscribe to. To run its syncs, POST there with `Authorization: Bearer SECRET`.")
        if report["missing"] and command != "remove":
            say(f"  Missing: {', '.join(report['missing'])}. Run `syncward hooks install`.", "yellow")
