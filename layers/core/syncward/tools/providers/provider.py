"""The connector that a tool is built for."""

import builtins
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, TypeVar

from pydantic import Field

from syncward.connectors.action_catalog import ActionCatalog, action_catalog
from syncward.connectors.connector import ConnectorWithActions
from syncward.core.errors import invalid, unknown
from syncward.tools.tool import Call, Id

In = TypeVar("In")
Out = TypeVar("Out")

ConnectionName = Annotated[Id | None, Field(description="Optional when there is only one")]


@dataclass(frozen=True)
class Provider:
    type: str
    connector: builtins.type[ConnectorWithActions]

    @property
    def title(self) -> str:
        return self.connector.title

    @property
    def actions(self) -> ActionCatalog:
        return action_catalog(self.type, self.connector)

    def bind(self, kind: str, run: Callable[["Provider", Call, In], Out]) -> Callable[[Call, In], Out]:
        """The tool's function, with the description that agents read."""

        def bound(call: Call, arguments: In) -> Out:
            return run(self, call, arguments)

        description = (run.__doc__ or "").format(type=self.type, title=self.title).strip()
        bound.__doc__ = f"{description} {self.connector.tool_hints.get(kind, '')}"
        return bound

    def connection(self, call: Call, name: str | None) -> tuple[str, ConnectorWithActions]:
        """The name may be left out when there is only one connection of this type."""
        if name is not None:
            call.caller.require_connection(name)
        known = [key for key, found in call.services.config.connections.items() if found.type == self.type]
        if name is None:
            if len(known) != 1:
                names = ", ".join(known) or "there is none"
                raise invalid(f"connection: name one of the {self.title} connections: {names}.")
            name = known[0]
            call.caller.require_connection(name)
        if name not in known:
            raise unknown(f"{self.title} connection", name, known)
        return name, call.services.connection_with_actions(name)
