from typing import Any

from syncward.core.errors import unknown
from syncward.core.models import Strict
from syncward.tools.providers.provider import Provider
from syncward.tools.schemas import description_of, input_schema
from syncward.tools.tool import Call, Id, Result, Tool

_IN_DOUBT = {
    "repeat": "It is repeated, which is harmless.",
    "repeat_with_key": "It is repeated under the same idempotency key for ten minutes; after that a person settles it.",
    "ask": "It is never repeated; a person settles it.",
}


class Input(Strict):
    action: Id | None = None


class Output(Result):
    reads: dict[str, str] | None = None
    writes: dict[str, str] | None = None
    action: str | None = None
    description: str | None = None
    input_schema: dict[str, Any] | None = None
    risk: str | None = None
    when_in_doubt: str | None = None


def _run(provider: Provider, call: Call, arguments: Input) -> Output:
    """List the {title} reads and writes that can be asked for. With `action`, give its input schema."""
    actions, name = provider.actions, arguments.action
    read_tool, propose_tool = f"{provider.type}_read", f"{provider.type}_propose"
    if not name:
        return Output(
            reads={name: description_of(read) for name, read in actions.reads.items()},
            writes={name: description_of(write) for name, write in actions.writes.items()},
            next=f"Call again with `action` for its input. Reads go to {read_tool}, and writes to {propose_tool}.",
        )
    write = actions.writes.get(name)
    action = write or actions.reads.get(name)
    if not action:
        raise unknown("action", name, [*actions.reads, *actions.writes])
    return Output(
        action=name,
        description=description_of(action),
        input_schema=input_schema(action),
        risk=write.risk if write else None,
        when_in_doubt=_IN_DOUBT[write.when_in_doubt] if write else None,
        next=f"Call {propose_tool if write else read_tool} with this action and an `input`.",
    )


def tool_for(provider: Provider) -> Tool[Input, Output]:
    return Tool(
        Input,
        Output,
        provider.bind("actions", _run),
        permission="read",
        changes="nothing",
        example={"action": "contacts.upsert"},
    )
