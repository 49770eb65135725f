from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from syncward.core.models import Strict
from syncward.sync.explain import explain
from syncward.sync.open_sync import OpenSync
from syncward.tools.needs import Needs
from syncward.tools.sync_views import Problem
from syncward.tools.tool import Call, Id, Result, Tool


class Input(Strict):
    sync: Id
    key: Annotated[str, BeforeValidator(str)] = Field(
        max_length=1000, description="The record's value in the key field"
    )


class Output(Result):
    scope: str | None = None
    at: str | None = None
    source: dict[str, Any] | None = None
    mapped: dict[str, Any] | None = None
    destination: dict[str, Any] | None = None
    differs: list[str]
    op: str
    problems: list[Problem] = []
    why: str


def syncs_explain(call: Call, arguments: Input) -> Output:
    """One record's source, mapped and destination values, read live, and why they differ."""
    sync = call.services.syncs.get(arguments.sync, call.caller)
    found = explain(OpenSync(call.services.runtime(call.budget, read_only=True), sync), arguments.key.strip())
    steps = {
        "insert": "Call syncs_run, or syncs_dryRun and syncs_apply, to send it.",
        "update": "Call syncs_run, or syncs_dryRun and syncs_apply, to send it.",
        "failed": "Correct it in the source, then call syncs_run.",
    }
    return Output(**found, next=steps.get(found["op"], "The next run leaves it as it is."))


TOOL = Tool(
    Input,
    Output,
    syncs_explain,
    permission="read",
    changes="nothing",
    reaches_provider=True,
    example={"sync": "customers", "key": "7001"},
    needs=Needs(provider_keys=True, source_buckets=True, ledgers="read"),
)
