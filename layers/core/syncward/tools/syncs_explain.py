from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from syncward.core.errors import invalid
from syncward.core.models import Strict
from syncward.sync.explain import explain
from syncward.sync.open_sync import OpenSync
from syncward.tools.needs import Needs
from syncward.tools.sync_views import Problem
from syncward.tools.tool import Call, Id, Result, Tool


class Input(Strict):
    sync: Id
    key: Annotated[str, BeforeValidator(str)] | None = Field(
        None, max_length=1000, description="The record's value in the key field"
    )
    email: str | None = Field(None, min_length=3, max_length=1000, description="Or its address")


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
    also_in: list[str] | None = Field(None, description="Other syncs that have this contact")
    withdrawn_in: list[str] | None = Field(None, description="Other syncs in whose source this address says no")


def syncs_explain(call: Call, arguments: Input) -> Output:
    """One record's source, mapped and destination values, read live, and why they differ."""
    if (arguments.key is None) == (arguments.email is None):
        raise invalid("Pass either `key` or `email`.")
    sync = call.services.syncs.get(arguments.sync, call.caller)
    opened = OpenSync(call.services.runtime(call.budget, read_only=True), sync)
    found = explain(
        opened, arguments.key and arguments.key.strip(), arguments.email and arguments.email.strip().lower()
    )
    for name in ("also_in", "withdrawn_in"):
        # A key that is limited to some syncs learns that there is another, and not which.
        others = found.get(name, ())
        found[name] = [other.name if other.is_open_to(call.caller) else "(another sync)" for other in others] or None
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
