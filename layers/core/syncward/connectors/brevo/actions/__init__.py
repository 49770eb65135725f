"""Every read and write that an agent may ask of Brevo. What is not declared here cannot be asked for."""

from syncward.connectors.brevo.action import Action, Read, Write
from syncward.connectors.brevo.actions import (
    account,
    attributes,
    campaigns,
    commerce,
    contacts,
    crm,
    events,
    lists,
    members,
    privacy,
    sends,
)
from syncward.core.errors import invalid, suggest

_TOPICS = (account, contacts, attributes, lists, members, sends, campaigns, events, commerce, crm, privacy)
_DECLARED: list[type[Action]] = [action for topic in _TOPICS for action in topic.ACTIONS]

READS = {action.action: action for action in _DECLARED if issubclass(action, Read)}
WRITES = {action.action: action for action in _DECLARED if issubclass(action, Write)}


def read_named(name: str) -> type[Read]:
    if name in WRITES:
        raise invalid(f"action: {name} is a write. Use brevo_propose for it.")
    if name not in READS:
        raise invalid(f"action: there is no read {name[:64]!r}.{suggest(name, READS)} brevo_actions lists them.")
    return READS[name]


def write_named(name: str) -> type[Write]:
    if name in READS:
        raise invalid(f"action: {name} is a read. Use brevo_read for it.")
    if name not in WRITES:
        raise invalid(f"action: there is no write {name[:64]!r}.{suggest(name, WRITES)} brevo_actions lists them.")
    return WRITES[name]
