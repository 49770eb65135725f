"""THE CODE RUNNER IS A CORRECTNESS BOUNDARY AND NOT A SECURITY BOUNDARY. See `code_runner`."""

from functools import partial
from typing import Any

from pydantic import Field

from syncward.core.models import Strict
from syncward.tools.code_runner import MAX_CODE_CHARACTERS, run_code
from syncward.tools.dispatch import invoke
from syncward.tools.tool import Call, Result, Tool


class Input(Strict):
    code: str = Field(max_length=MAX_CODE_CHARACTERS, description="Python. The read-only tools are functions.")


class Output(Result):
    value: Any = None
    printed: str
    reads: int
    next: str = "Done. Nothing of this script is kept."


def admin_run_code(call: Call, arguments: Input) -> Output:
    """Internal. Run a short Python script against the read-only tools, and return its last expression."""
    call_tool = partial(invoke, lambda: call.services, within=call.budget)
    return Output(**run_code(arguments.code, call.caller, call_tool, call.budget))


TOOL = Tool(
    Input,
    Output,
    admin_run_code,
    permission="admin",
    changes="nothing",
    reaches_provider=True,
    example={"code": "1 + 1"},
    needs=None,  # Its function may read no record, so its handler and role are written by hand.
)
