"""A tool's function. The caller was authenticated by the `mcp` function; permissions and limits are checked here."""

from typing import Any

from syncward.core.callers import Caller
from syncward.core.errors import Refusal
from syncward.lambdas.runtime import Handler, count, lambda_handler, stack
from syncward.tools import names
from syncward.tools.dispatch import Reply, invoke, load, refused


def tool_handler(name: str) -> Handler:
    load(name)  # During Lambda's start-up, which a snapshot keeps.

    @lambda_handler
    def handler(event: dict[str, Any], context: Any) -> Any:
        # This function also serves the same kind of tool of each installed connector, and no other.
        tool = names.resolve(event.get("tool", name))
        if not tool or names.function_of(tool) != name:
            message = f"The function of {name} does not serve that tool. Check its name, and the stack's connectors."
            return counted(refused(Refusal("not_found", message)))
        return counted(invoke(stack().services, tool, Caller.from_json(event["caller"]), event["arguments"]))

    return handler


def counted(reply: Reply) -> Reply:
    code = reply.get("error", {}).get("code")
    count("ToolCalls")
    count("ToolRefusals", code is not None)
    count("ToolFailures", code in ("internal_error", "store_unavailable"))
    return reply
