"""Reading a configuration, and checking all of it that can be checked without reaching a provider."""

from functools import lru_cache

from syncward.config import Config, parse_config
from syncward.connectors.action_catalog import actions_of
from syncward.connectors.connector import ConnectorWithActions
from syncward.core.errors import Refusal, suggest


@lru_cache(maxsize=4)
def checked_config(content: bytes, origin: str) -> Config:
    from syncward.sync.catalog import Sync

    config = parse_config(content, origin)
    try:
        for name, written in config.syncs.items():
            Sync(name, written, config).check()
        for name, connection in config.connections.items():
            if isinstance(connection, ConnectorWithActions) and connection.auto_approve:
                _check_policy(name, connection)
    except Refusal as refusal:
        raise Refusal("invalid_config", f"{origin}: {refusal.message}") from None
    return config


def _check_policy(name: str, connection: ConnectorWithActions) -> None:
    writes = actions_of(connection).writes
    for action in connection.auto_approve:
        if action not in writes:
            hint = suggest(action, writes) or f" `syncward call {connection.type}_actions` lists them."
            raise Refusal("invalid_config", f"connections.{name}.auto_approve: there is no write {action!r}.{hint}")
