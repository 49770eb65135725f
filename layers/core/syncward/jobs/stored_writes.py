"""Reading a stored proposal's writes back, to compare them with another write."""

from contextlib import suppress
from functools import cached_property

from syncward.connectors.action_catalog import actions_of
from syncward.connectors.actions import WriteAction
from syncward.core.errors import Refusal
from syncward.core.models import parse
from syncward.proposals.chains import Chain
from syncward.proposals.repository import connection_queue
from syncward.records.proposal import Input, Proposal
from syncward.services import Services


def writes_left(services: Services, proposal: Proposal) -> list[WriteAction]:
    if stored := services.table.get(Input, proposal.key):
        with suppress(Refusal):  # What cannot be read cannot be sent either.
            if action := services.write_action(proposal):
                return [parse(action, stored.input)]
            actions = actions_of(services.connection_with_actions(proposal.target))
            chain = Chain(stored.input, actions.write_named, stored.created) if proposal.is_chain else None
            return [chain.write(step) for step in chain.steps[proposal.chain_done :]] if chain else []
    return []


class Doubts:
    """A connection's writes that may have gone out: the one that is unknown, and those that a person gave up on."""

    def __init__(self, services: Services, connection: str) -> None:
        self._services = services
        self._queue = connection_queue(connection)

    def repeated_by(self, write: WriteAction) -> list[Proposal]:
        """An agent that tries again may reword its message, so the same recipient is enough."""
        if write.when_in_doubt == "repeat":
            return []
        recipients = set(write.who_gets_it())
        return [
            proposal
            for proposal, earlier in self._writes
            if earlier.action == write.action and (earlier == write or recipients.intersection(earlier.who_gets_it()))
        ]

    @cached_property
    def _writes(self) -> list[tuple[Proposal, WriteAction]]:
        proposals = self._services.proposals
        ids = proposals.queues.header(self._queue).given_up
        if (head := proposals.queues.head(self._queue)) and head.status == "unknown":
            ids.append(head.proposal_id)
        return [(one, write) for one in map(proposals.get, ids) for write in writes_left(self._services, one)[:1]]
