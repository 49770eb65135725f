"""One tool call, from raw arguments to a result or a refusal. Every front end goes through here."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

import orjson

from syncward.connectors.connector import ConnectorWithActions
from syncward.connectors.registry import find_connector
from syncward.core.callers import SCRIPT, Caller
from syncward.core.clock import Budget
from syncward.core.errors import OutOfTime, ProviderError, Refusal, invalid, unknown
from syncward.core.logs import log, log_crash
from syncward.core.models import parse_arguments
from syncward.services import Services
from syncward.tools import names
from syncward.tools.cap import capped
from syncward.tools.providers.provider import Provider
from syncward.tools.tool import Call, Tool

CALL_SECONDS = 23  # Leaves two seconds to save and answer, so that a call ends within 25.
MAX_NESTING = 32
SCRIPT_BYTES = 1_000_000

# Either {"result": {...}} or {"error": {"code", "message"}}.
Reply = dict[str, Any]


def load(name: str) -> Tool[Any, Any]:
    if names.is_provider_tool(name):
        return _provider_tool(name)
    tool: Tool[Any, Any] = import_module(names.module_of(name)).TOOL
    return tool


@cache
def _provider_tool(name: str) -> Tool[Any, Any]:
    connector_type, _, kind = name.partition("_")
    connector = find_connector(connector_type)
    assert connector and issubclass(connector, ConnectorWithActions)
    module = import_module(f"syncward.tools.providers.{kind}")
    tool: Tool[Any, Any] = module.tool_for(Provider(connector_type, connector))
    return tool


def invoke(
    open_services: Callable[[], Services], name: str, caller: Caller, arguments: object, within: Budget | None = None
) -> Reply:
    """Never raises, and lets no exception's text out."""
    reply: Reply
    tool_name = names.resolve(name)
    services = None
    began = 0.0
    try:
        if not tool_name:
            raise unknown("tool", name, names.LISTED)
        services = open_services()
        began = services.clock.now()
        budget = within or Budget(services.clock, CALL_SECONDS)
        if SCRIPT in caller.permissions:
            services = Services(services.platform, services.config.model_copy(update={"result_bytes": SCRIPT_BYTES}))
        reply = {"result": run(tool_name, Call(services, caller, budget), arguments)}
    except Refusal as refusal:
        reply = refused(refusal)
    except OutOfTime:
        reply = refused(Refusal("out_of_time", "The provider was too slow for one call. Try again."))
    except Exception as error:
        log_crash(error, tool=tool_name)
        message = "Syncward failed unexpectedly, and logged where. Every call is safe to repeat."
        reply = refused(Refusal("internal_error", message))
    log_call(tool_name, caller, arguments, reply, services.clock.now() - began if services else 0)
    return reply


def log_call(tool: str | None, caller: Caller, arguments: object, reply: Reply, seconds: float) -> None:
    log(
        "tool_call",
        caller=caller.owner,
        tool=tool,
        ids=_record_ids(arguments, reply.get("result")),
        outcome=reply["error"]["code"] if "error" in reply else "ok",
        duration_ms=round(seconds * 1000),
        result_bytes=len(orjson.dumps(reply)),
    )


def run(name: str, call: Call, arguments: object) -> dict[str, Any]:
    call.caller.require_permission(names.permission_of(name))
    tool = load(name)
    if not isinstance(arguments, dict):
        raise invalid("The arguments must be a JSON object.")
    _require_plain(arguments)
    parsed = parse_arguments(tool.input, arguments)
    _require_plain(parsed.model_dump())  # Again, because parsing unpacks any argument that came as JSON text.
    result = tool.run(call, parsed).model_dump(exclude_none=True)
    return capped(orjson.loads(orjson.dumps(result, default=str)), call.services.config.result_bytes, tool.when_cut)


def refused(refusal: Refusal) -> Reply:
    message = refusal.message[:4000]
    if isinstance(refusal, ProviderError) and refusal.detail:
        message += f" The provider said: {refusal.detail[:300]}"
    return {"error": {"code": refusal.code, "message": message}}


def _require_plain(arguments: object) -> None:
    if _is_deeper_than(MAX_NESTING, arguments):
        raise Refusal("too_large", f"The arguments are nested more than {MAX_NESTING} deep. Flatten them.")
    try:
        orjson.dumps(arguments)
    except TypeError:
        raise invalid("The arguments hold broken Unicode or a number of over 64 bits. Correct them.") from None


def _is_deeper_than(levels: int, value: object) -> bool:
    if not isinstance(value, dict | list):
        return False
    if levels == 0:
        return True
    children = value.values() if isinstance(value, dict) else value
    return any(_is_deeper_than(levels - 1, child) for child in children)


def _record_ids(*objects: object) -> list[str]:
    """Only text in the form of our own ids is logged, since an argument could hold a customer's value."""
    found = [fields.get(key) for fields in objects if isinstance(fields, dict) for key in ("proposal_id", "plan_id")]
    return sorted({text for text in found if isinstance(text, str) and names.RECORD_ID.fullmatch(text)})
