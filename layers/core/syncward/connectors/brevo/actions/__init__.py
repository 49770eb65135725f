"""Every read and write that an agent may ask of Brevo. What is not declared here cannot be asked for."""

from syncward.connectors.actions import Action
from syncward.connectors.brevo.actions import (
    account,
    attributes,
    bulk,
    campaign_sends,
    campaigns,
    commerce,
    contacts,
    crm,
    events,
    lists,
    members,
    privacy,
    sends,
    templates,
)

_TOPICS = (
    account,
    contacts,
    bulk,
    attributes,
    lists,
    members,
    sends,
    templates,
    campaigns,
    campaign_sends,
    events,
    commerce,
    crm,
    privacy,
)
ACTIONS: list[type[Action]] = [action for topic in _TOPICS for action in topic.ACTIONS]
