from typing import Any

from pydantic import Field

from syncward.connectors.registry import describe
from syncward.core.definition import SyncDefinition
from syncward.core.errors import unknown
from syncward.core.models import Strict
from syncward.tools.cap import ENVELOPE_BYTES, that_fit
from syncward.tools.needs import Needs
from syncward.tools.schemas import input_schema
from syncward.tools.tool import Call, Id, Result, Tool

_EXAMPLE = {
    "source": {"connection": "exports", "path": "customers.csv"},
    "destination": {"connection": "brevo", "object": "contacts", "list_id": 2},
    "key": "Customer ID",
    "consent": {"field": "Accepts Email Marketing", "subscribed": ["yes"], "withdrawn": []},
    "fields": {"email": "Email", "FIRSTNAME": "First Name", "SMS": {"from": "Phone", "on_invalid": "drop"}},
}
_USES = {"brevo": "destination", "http": "destination"}


class Input(Strict):
    connection: Id | None = None
    skip: int = Field(0, ge=0, description="Objects to pass over")


class Output(Result):
    connections: list[dict[str, str]] | None = None
    example_definition: dict[str, Any] | None = None
    definition_schema: dict[str, Any] | None = None
    objects: list[dict[str, Any]] | None = None


def connections_describe(call: Call, arguments: Input) -> Output:
    """List the connections, and how to define a sync. For one, give its files, tables or objects, with fields."""
    connections = call.services.config.connections
    names = list(filter(call.caller.may_use_connection, connections))
    if not (name := arguments.connection):
        return Output(
            connections=[
                {"name": name, "type": connections[name].type, "use": _USES.get(connections[name].type, "source")}
                for name in names
            ],
            example_definition=_EXAMPLE,
            definition_schema=input_schema(SyncDefinition),
            next="Call again with a `connection` for its fields, then try a draft `definition` with syncs_dryRun.",
        )
    call.caller.require_connection(name)
    if name not in names:
        raise unknown("connection", name, names)
    context = call.services.context(call.budget, read_only=True)
    objects, more = describe(context, call.services.config, name, arguments.skip)
    shown = that_fit(objects, call.services.config.result_bytes - ENVELOPE_BYTES) or objects[:1]
    more = more or len(shown) < len(objects)
    rest = f"For more objects, call again with `skip` {arguments.skip + len(shown)}. " * more
    return Output(objects=shown, truncated=more, next=f"{rest}Try a draft `definition` with syncs_dryRun.")


TOOL = Tool(
    Input,
    Output,
    connections_describe,
    scope="read",
    changes="nothing",
    reaches_provider=True,
    example={"connection": "exports"},
    needs=Needs(provider_keys=True, source_buckets=True),
)
