"""A connector's actions, by name."""

from functools import cache

from syncward.connectors.actions import ReadAction, WriteAction
from syncward.connectors.connector import ConnectorWithActions
from syncward.core.errors import invalid, suggest


class ActionCatalog:
    def __init__(self, connector_type: str, connector: type[ConnectorWithActions]) -> None:
        self._type = connector_type
        actions = connector.actions()
        self.reads = {action.action: action for action in actions if issubclass(action, ReadAction)}
        self.writes = {action.action: action for action in actions if issubclass(action, WriteAction)}

    def read_named(self, name: str) -> type[ReadAction]:
        if name in self.writes:
            raise invalid(f"action: {name} is a write. Use {self._type}_propose for it.")
        if name not in self.reads:
            hint = suggest(name, self.reads)
            raise invalid(f"action: there is no read {name[:64]!r}.{hint} {self._type}_actions lists them.")
        return self.reads[name]

    def write_named(self, name: str) -> type[WriteAction]:
        if name in self.reads:
            raise invalid(f"action: {name} is a read. Use {self._type}_read for it.")
        if name not in self.writes:
            hint = suggest(name, self.writes)
            raise invalid(f"action: there is no write {name[:64]!r}.{hint} {self._type}_actions lists them.")
        return self.writes[name]


@cache
def action_catalog(connector_type: str, connector: type[ConnectorWithActions]) -> ActionCatalog:
    return ActionCatalog(connector_type, connector)


def actions_of(connection: ConnectorWithActions) -> ActionCatalog:
    return action_catalog(connection.type, type(connection))
