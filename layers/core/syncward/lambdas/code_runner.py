"""The `admin_runCode` function. Its role reaches no store and no secret, so its reads are other functions' calls.

THIS IS A CORRECTNESS BOUNDARY AND NOT A SECURITY BOUNDARY.
"""

from pathlib import Path
from typing import Any

import pydantic_monty

from syncward.core.callers import Caller
from syncward.core.clock import Budget, SystemClock
from syncward.core.errors import Refusal
from syncward.core.models import parse
from syncward.lambdas.runtime import lambda_handler, stack
from syncward.lambdas.tool import counted
from syncward.tools.admin_run_code import Input, Output
from syncward.tools.code_runner import run_code
from syncward.tools.dispatch import CALL_SECONDS, log_call, refused

_BINARY_IN_LAYER = Path(pydantic_monty.__file__).parents[1] / "bin" / "monty"


@lambda_handler
def handler(event: dict[str, Any], context: Any) -> Any:
    caller, budget = Caller.from_json(event["caller"]), Budget(SystemClock(), CALL_SECONDS)
    binary = str(_BINARY_IN_LAYER) if _BINARY_IN_LAYER.exists() else None
    try:
        found = run_code(parse(Input, event["arguments"]).code, caller, stack().call_tool, budget, binary)
        reply = {"result": Output(**found).model_dump(exclude_none=True)}
    except Refusal as refusal:
        reply = refused(refusal)
    log_call("admin_runCode", caller, event["arguments"], reply, CALL_SECONDS - budget.remaining())
    return counted(reply)
