"""What a proposal is about, in words that name no customer and need no input."""

from syncward.config import Config
from syncward.connectors.action_catalog import actions_of
from syncward.connectors.connector import ConnectorWithActions
from syncward.proposals.chains import CHAIN
from syncward.records.proposal import Proposal

_SYNC_CHANGES = {
    "define": "set up the sync {}",
    "delete": "delete the sync {}",
    "pause": "pause the sync {}",
    "resume": "resume the sync {}",
    "rewind": "read the source of the sync {} again",
    "resync": "check every record of the sync {}",
    "set_aside": "set aside failed records of the sync {}",
    "allow_again": "add back someone who said no, or was deleted, through the sync {}",
    "undo": "undo a run of the sync {}",
    "release_lease": "end a run that is stuck in the sync {}",
    "remove": "remove contacts that left the source of the sync {}",
    "blocklist": "blocklist people who said no in the sync {}",
    "readdress": "change email addresses in the sync {}",
    "unlist": "take people off lists whose filters they no longer pass, in the sync {}",
    "unsubscribe": "unsubscribe customers who opted out, in the sync {}",
}


def gist_of(config: Config, proposal: Proposal) -> str:
    if proposal.kind == "sync":
        return gist_of_sync_change(proposal.target, proposal.action)
    return gist_of_write(config, proposal.target, proposal.action)


def gist_of_sync_change(sync: str, action: str) -> str:
    """Like the others, it follows "asks to"."""
    return _SYNC_CHANGES.get(action, "change the sync {}").format(sync)


def gist_of_write(config: Config, connection: str, action: str) -> str:
    connector = config.connections.get(connection)
    write = actions_of(connector).writes.get(action) if isinstance(connector, ConnectorWithActions) else None
    gist = "carry out several steps" if action == CHAIN else (write and write.gist) or f"carry out {action}"
    return f"{gist} in {account_name(config, connection)}"


def account_name(config: Config, connection: str) -> str:
    """The provider's name, with the connection's where there are several."""
    if not (connector := config.connections.get(connection)):
        return connection
    is_only_one = sum(other.type == connector.type for other in config.connections.values()) == 1
    return connector.title if is_only_one else f"{connector.title} ({connection})"
