"""A write that stops something, such as a campaign, also ends the open proposals that would start it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from syncward.connectors.actions import WhenInDoubt, WriteAction
from syncward.jobs.chain_steps import WriteWork
from syncward.jobs.stored_writes import writes_left
from syncward.proposals.precedence import open_in
from syncward.proposals.repository import SYSTEM, connection_queue
from syncward.records.proposal import OPEN, Proposal
from syncward.services import Services

STOPPED = "stopped_by_cancel"


@dataclass
class StopWork:
    services: Services
    connection: str
    subject: str
    work: WriteWork

    @property
    def when_in_doubt(self) -> WhenInDoubt:
        return self.work.when_in_doubt

    def steps(self) -> int:
        return 1

    def content(self) -> object:
        return self.work.content()

    def counts_in(self, response: Any) -> Mapping[str, int]:
        return self.work.counts_in(response)

    def combined(self, responses: list[Any]) -> Any:
        return responses[-1]

    def send(self, step: int, idempotency_key: str, in_doubt: bool) -> Any:
        # These come first, so that none of them goes out while the provider cannot be reached.
        starters = open_starters(self.services, self.connection, self.subject)
        stopped = [self.services.proposals.change(starter.key, self._stop) for starter in starters]
        response = self.work.send(step, idempotency_key, in_doubt) or {}
        response["proposals_cancelled"] = [one.key for one in stopped if one.status == "cancelled"]
        if under_way := [one.key for one in stopped if one.status in OPEN]:
            response["proposals_already_under_way"] = under_way
        return response

    def _stop(self, proposal: Proposal) -> None:
        if proposal.status in ("pending", "approved"):
            proposal.record(self.services.proposals.event(SYSTEM, "cancelled", code=STOPPED), "cancelled")
        elif proposal.status in OPEN:
            # It may have gone out, so it cannot be called cancelled. Past its deadline it is not tried again.
            proposal.expires_at = min(proposal.expires_at, self.services.clock.now())


def open_starters(services: Services, connection: str, subject: str) -> list[Proposal]:
    waiting = open_in(services.proposals, connection_queue(connection))
    return [one for one in waiting if any(write.starts() == subject for write in _possible_starters(services, one))]


def _possible_starters(services: Services, proposal: Proposal) -> list[WriteAction]:
    action = services.write_action(proposal)
    if action and action.starts is WriteAction.starts:
        return []  # Most writes start nothing, and their inputs need not be read.
    return writes_left(services, proposal)
