"""`syncward call`: any tool, on the same records as the server's."""

import logging
from typing import Annotated, Any

import orjson
import typer

from syncward.cli.console import Exit, log_to_standard_error, print_json
from syncward.cli.options import ConfigFile, StackName, StateFolder, open_local, open_stack, operator
from syncward.cli.paths import DEFAULT_CONFIG, DEFAULT_STATE
from syncward.core.errors import Refusal, invalid, unknown
from syncward.tools import names


def call(
    tool: Annotated[
        str, typer.Argument(metavar="TOOL", help="Such as syncs_list.", autocompletion=lambda: names.LISTED)
    ],
    arguments: Annotated[str, typer.Argument(metavar="JSON", help="Its arguments; - reads standard input.")] = "{}",
    config: ConfigFile = DEFAULT_CONFIG,
    state: StateFolder = DEFAULT_STATE,
    stack: StackName = None,
) -> None:
    """Call any tool, and print its result or refusal as JSON."""
    log_to_standard_error(logging.INFO)
    try:
        if not (name := names.resolve(tool)):
            raise unknown("tool", tool, names.LISTED)
        try:
            parsed = orjson.loads(typer.get_binary_stream("stdin").read() if arguments == "-" else arguments)
        except orjson.JSONDecodeError as error:
            raise invalid(
                f"""The arguments are not JSON ({error}). Quote them like '{{"sync": "customers"}}'."""
            ) from None
        reply = (
            open_stack(stack).call_tool(name, operator(), parsed) if stack else _call_here(config, state, name, parsed)
        )
    except Refusal as refusal:
        reply = {"error": {"code": refusal.code, "message": refusal.message}}
    print_json(reply.get("result", reply))
    raise typer.Exit(Exit.REFUSED if "error" in reply else Exit.OK)


def _call_here(config: ConfigFile, state: StateFolder, name: str, arguments: object) -> dict[str, Any]:
    from syncward.cli.work import finish_queued_work, stopping_gently
    from syncward.core.clock import Budget
    from syncward.tools.dispatch import invoke

    installation = open_local(config, state)
    reply = invoke(installation.services, name, operator(), arguments)
    budget = Budget(installation.platform.clock)
    with stopping_gently(budget) as stopped:
        finish_queued_work(installation, budget)
    result = reply.get("result", {})
    if name == "syncs_apply" and result.get("plan_id") and result["status"] == "applying" and not stopped.is_set():
        return invoke(installation.services, name, operator(), arguments)  # The work that it queued is done by now.
    return reply
