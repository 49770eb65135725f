from itertools import islice
from typing import Any

from pydantic import Field

from syncward.config_schema import definition_schema
from syncward.connectors.connector import Connector
from syncward.core.errors import unknown
from syncward.core.models import Strict
from syncward.tools.cap import ENVELOPE_BYTES, that_fit
from syncward.tools.needs import Needs
from syncward.tools.schemas import as_input_schema
from syncward.tools.tool import Call, Id, Result, Tool

_EXAMPLE = {
    "source": {"connection": "exports", "path": "customers.csv"},
    "destination": {"connection": "brevo", "object": "contacts", "list_id": 2},
    "key": "Customer ID",
    "consent": {"field": "Accepts Email Marketing", "subscribed": ["yes"], "withdrawn": []},
    "fields": {"email": "Email", "FIRSTNAME": "First Name", "SMS": {"from": "Phone", "on_invalid": "drop"}},
    "schedule": "0 3 * * *",
}
OBJECTS_DESCRIBED = 20


class Input(Strict):
    connection: Id | None = None
    skip: int = Field(0, ge=0, description="Objects to pass over")


class Output(Result):
    connections: list[dict[str, str]] | None = None
    example_definition: dict[str, Any] | None = None
    definition_schema: dict[str, Any] | None = None
    objects: list[dict[str, Any]] | None = None


def connections_describe(call: Call, arguments: Input) -> Output:
    """List the connections, and how to define a sync. For one, give its files, tables or objects, with fields.

    An object's `ready_made` is the mapping that a sync gets without stating `fields`, `key` or `consent`.
    """
    connections = call.services.config.connections
    names = list(filter(call.caller.may_use_connection, connections))
    if not (name := arguments.connection):
        return Output(
            connections=[
                {"name": name, "type": connections[name].type, "use": _use_of(connections[name])} for name in names
            ],
            example_definition=_EXAMPLE,
            definition_schema=as_input_schema(definition_schema([type(connections[name]) for name in names])),
            next="Call again with a `connection` for its fields, then try a draft `definition` with syncs_dryRun.",
        )
    call.caller.require_connection(name)
    if name not in names:
        raise unknown("connection", name, names)
    context = call.services.context(name, call.budget, read_only=True)
    limit = OBJECTS_DESCRIBED + 1  # The last one only shows that there are more.
    objects = list(islice(connections[name].describe(context, arguments.skip, limit), limit))
    shown = that_fit(objects[:OBJECTS_DESCRIBED], call.services.config.result_bytes - ENVELOPE_BYTES) or objects[:1]
    has_more = len(shown) < len(objects)
    step = "Try a draft `definition` with syncs_dryRun."
    if has_more:
        step = f"For more objects, call again with `skip` {arguments.skip + len(shown)}. {step}"
    return Output(objects=shown, truncated=has_more, next=step)


def _use_of(connection: Connector) -> str:
    sides = {"source": connection.source_settings, "destination": connection.destination_settings}
    return " or ".join(side for side, settings in sides.items() if settings) or "actions"


TOOL = Tool(
    Input,
    Output,
    connections_describe,
    permission="read",
    changes="nothing",
    reaches_provider=True,
    example={"connection": "exports"},
    needs=Needs(provider_keys=True, source_buckets=True),
)
