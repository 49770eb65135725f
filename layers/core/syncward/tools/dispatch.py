"""One tool call, from raw arguments to a result or a refusal. Every front end goes through here."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import orjson

from syncward.core.callers import SCRIPT, Caller
from syncward.core.clock import Budget
from syncward.core.errors import OutOfTime, ProviderError, Refusal, invalid, unknown
from syncward.core.logs import log, log_crash
from syncward.core.models import parse
from syncward.services import Services
from syncward.tools import names
from syncward.tools.cap import capped
from syncward.tools.tool import Call, Tool

CALL_SECONDS = 23  # With time to save and answer, that is within 25.
MOST_NESTING = 32
SCRIPT_BYTES = 1_000_000

# Either {"result": {...}} or {"error": {"code", "message"}}.
Reply = dict[str, Any]


def load(name: str) -> Tool[Any, Any]:
    tool: Tool[Any, Any] = import_module(names.module_of(name)).TOOL
    return tool


def invoke(
    open_services: Callable[[], Services], name: str, caller: Caller, arguments: object, within: Budget | None = None
) -> Reply:
    """Never raises, and lets no exception's text out."""
    reply: Reply
    services, began, tool_name = None, 0.0, names.resolve(name)
    try:
        if not tool_name:
            raise unknown("tool", name, names.LISTED)
        services = open_services()
        began, budget = services.clock.now(), within or Budget(services.clock, CALL_SECONDS)
        if SCRIPT in caller.scopes:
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
    call.caller.require_scope(names.SCOPES[name])
    tool = load(name)
    if not isinstance(arguments, dict):
        raise invalid("The arguments must be a JSON object.")
    _require_plain(arguments)
    parsed = parse(tool.input, arguments)
    _require_plain(parsed.model_dump())  # An argument that came as JSON text is only now open to view.
    result = tool.run(call, parsed).model_dump(exclude_none=True)
    return capped(orjson.loads(orjson.dumps(result, default=str)), call.services.config.result_bytes, tool.when_cut)


def refused(refusal: Refusal) -> Reply:
    said = (
        f" The provider said: {refusal.detail[:300]}" if isinstance(refusal, ProviderError) and refusal.detail else ""
    )
    return {"error": {"code": refusal.code, "message": refusal.message[:4000] + said}}


def _require_plain(arguments: object) -> None:
    if _nesting(arguments) > MOST_NESTING:
        raise Refusal("too_large", f"The arguments are nested more than {MOST_NESTING} deep. Flatten them.")
    try:
        orjson.dumps(arguments)
    except TypeError:
        raise invalid("The arguments hold broken Unicode or a number of over 64 bits. Correct them.") from None


def _nesting(value: object) -> int:
    depth, level = 0, [value]
    while depth <= MOST_NESTING and (level := [item for item in level if isinstance(item, dict | list)]):
        depth, level = depth + 1, [x for item in level for x in (item.values() if isinstance(item, dict) else item)]
    return depth


def _record_ids(*places: object) -> list[str]:
    """Only text in the form of our own ids, since an argument could be anything."""
    found = [place.get(key) for place in places if isinstance(place, dict) for key in ("proposal_id", "plan_id")]
    return sorted({text for text in found if isinstance(text, str) and names.RECORD_ID.fullmatch(text)})
