from typing import Any

from syncward.connectors.brevo.actions import READS, WRITES
from syncward.core.errors import unknown
from syncward.core.models import Strict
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


def brevo_actions(call: Call, arguments: Input) -> Output:
    """List the Brevo reads and writes that can be asked for. With `action`, give its input schema."""
    if not (name := arguments.action):
        return Output(
            reads={name: description_of(read) for name, read in READS.items()},
            writes={name: description_of(write) for name, write in WRITES.items()},
            next="Call again with `action` for its input. Reads go to brevo_read, and writes to brevo_propose.",
        )
    write = WRITES.get(name)
    if not (action := write or READS.get(name)):
        raise unknown("action", name, [*READS, *WRITES])
    return Output(
        action=name,
        description=description_of(action),
        input_schema=input_schema(action),
        risk=write.risk if write else None,
        when_in_doubt=_IN_DOUBT[write.when_in_doubt] if write else None,
        next=f"Call {'brevo_propose' if write else 'brevo_read'} with this action and an `input`.",
    )


TOOL = Tool(Input, Output, brevo_actions, scope="read", changes="nothing", example={"action": "contacts.upsert"})
