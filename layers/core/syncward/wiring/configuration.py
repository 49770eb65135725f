"""Reading a configuration, and checking all of it that can be checked without reaching a provider."""

from functools import lru_cache

from syncward.core.config import BrevoConnection, Config, parse_config
from syncward.core.errors import Refusal, suggest


@lru_cache(maxsize=4)
def checked_config(content: bytes, origin: str) -> Config:
    from syncward.sync.catalog import Sync

    config = parse_config(content, origin)
    try:
        for name, written in config.syncs.items():
            Sync(name, written, config).definition  # noqa: B018 (it refuses a definition that cannot work)
        for name, connection in config.connections.items():
            if isinstance(connection, BrevoConnection) and connection.auto_approve:
                _check_policy(name, connection.auto_approve)
    except Refusal as refusal:
        raise Refusal("invalid_config", f"{origin}: {refusal.message}") from None
    return config


def _check_policy(name: str, actions: list[str]) -> None:
    from syncward.connectors.brevo.actions import WRITES

    for action in actions:
        if action not in WRITES:
            hint = suggest(action, WRITES) or " `syncward call brevo_actions` lists them."
            raise Refusal("invalid_config", f"connections.{name}.auto_approve: there is no write {action!r}.{hint}")
