"""An internal tool that runs an administrator's Python against the read-only tools.

THIS IS A CORRECTNESS BOUNDARY AND NOT A SECURITY BOUNDARY. It keeps a trusted person's mistakes from writing,
looping or filling memory. It is not built to contain someone who tries to get out.
"""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import orjson

from syncward.core.callers import SCRIPT, Caller
from syncward.core.clock import Budget
from syncward.core.errors import Refusal
from syncward.tools import names

FLAGS = ("SYNCWARD_ENABLE_CODE_RUNNER", "SYNCWARD_ACCEPT_CODE_RUNNER_RISK")
COMPUTE_SECONDS = 2
MAX_MEMORY_BYTES = 128 * 1024 * 1024
MAX_OUTPUT_BYTES = 16_000
MAX_READS = 200
MAX_CODE_CHARACTERS = 50_000

CallTool = Callable[[str, Caller, Any], dict[str, Any]]


def require_enabled() -> None:
    if not all(os.environ.get(flag) == "1" for flag in FLAGS):
        raise Refusal("forbidden", "The code runner is an internal tool, and is switched off. Use brevo_query.")


def run_code(
    code: str, caller: Caller, call_tool: CallTool, budget: Budget, binary: str | None = None
) -> dict[str, Any]:
    """The value of the script's last expression, and what it printed. Each call gets a new process."""
    import pydantic_monty as monty

    require_enabled()
    caller.require_permission("admin")
    script = _Bindings(replace(caller, permissions=["read", SCRIPT]), call_tool, budget)
    read_only = [tool["name"] for tool in names.listing() if tool["annotations"]["readOnlyHint"]]
    limits = monty.ResourceLimits(
        max_feed_duration_secs=COMPUTE_SECONDS, max_memory=MAX_MEMORY_BYTES, max_total_sleep_secs=0.001
    )
    try:
        with (
            monty.Monty(binary_path=binary, max_processes=1, request_timeout=5 * COMPUTE_SECONDS) as pool,
            pool.checkout(limits=limits) as session,
        ):
            bindings = {name: partial(script.read, name) for name in read_only}
            value = session.feed_run(code, external_lookup=bindings, print_callback=script.print)
    except monty.MontyError as error:
        raise script.limit_passed or _refusal_for(error) from None
    if script.limit_passed:  # Even if the script caught it.
        raise script.limit_passed
    try:
        encoded = orjson.dumps(value, default=_plain, option=orjson.OPT_NON_STR_KEYS)
    except TypeError:
        raise Refusal("script_error", "The script's last expression is not JSON. End it with plain data.") from None
    if len(encoded) + len(script.printed.encode()) > MAX_OUTPUT_BYTES:
        raise _too_much_output()
    return {"value": orjson.loads(encoded), "printed": script.printed, "reads": script.reads}


class _Bindings:
    def __init__(self, caller: Caller, call_tool: CallTool, budget: Budget) -> None:
        self._caller = caller
        self._call_tool = call_tool
        self._budget = budget
        self.reads = 0
        self.printed = ""
        self.limit_passed: Refusal | None = None

    def read(self, tool: str, /, **arguments: Any) -> Any:
        self.reads += 1
        if self.reads > MAX_READS:
            self.limit_passed = Refusal("too_large", f"A script may make {MAX_READS} reads. Use larger pages.")
        elif self._budget.remaining() < 2:
            self.limit_passed = Refusal("out_of_time", "The script's reads took too long for one call. Read less.")
        if self.limit_passed:
            raise RuntimeError(self.limit_passed.message)
        reply = self._call_tool(tool, self._caller, arguments)
        if "error" in reply:
            raise RuntimeError("{code}: {message}".format(**reply["error"]))
        return reply["result"]

    def print(self, stream: str, text: str) -> None:
        if len(self.printed) + len(text) > MAX_OUTPUT_BYTES:
            self.limit_passed = _too_much_output()
            raise RuntimeError(self.limit_passed.message)
        self.printed += text


def _plain(value: object) -> object:
    if not isinstance(value, set | frozenset):
        raise TypeError
    return list(value)


def _too_much_output() -> Refusal:
    return Refusal("too_large", f"A script may print and return {MAX_OUTPUT_BYTES:,} bytes. Return a summary.")


def _refusal_for(error: Any) -> Refusal:
    """The text is the script's own error, which its author needs."""
    cause = error.exception()
    if isinstance(cause, TimeoutError) or getattr(error, "timed_out", False):
        return Refusal("script_timeout", f"The script was stopped after {COMPUTE_SECONDS} seconds of compute.")
    if isinstance(cause, MemoryError):
        return Refusal("too_large", f"The script was stopped at {MAX_MEMORY_BYTES // 2**20} MB of memory.")
    shown = error.display() if hasattr(error, "display") else "The interpreter stopped."
    return Refusal("script_error", shown[-2000:])
