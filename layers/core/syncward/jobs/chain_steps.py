"""Carrying out one step of a chain. Each step is claimed, sent and stored by itself, as a lone write is."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from syncward.connectors.actions import WhenInDoubt, WriteAction
from syncward.core.errors import Fault, ProviderError
from syncward.proposals.amendment import PERSON_ERASED
from syncward.proposals.applier import Created, Work
from syncward.proposals.chains import Chain
from syncward.proposals.repository import is_marked_for_erasure
from syncward.records.proposal import Proposal


class WriteWork(Work, Protocol):
    """The work of one write to a provider, alone or as a step of a chain."""

    def combined(self, responses: list[Any]) -> Any:
        """One answer from those of the steps that a call made."""


@dataclass
class StepWork:
    """The write's own work, held to what the page showed of this step."""

    proposal: Proposal
    chain: Chain
    write: WriteAction
    work: WriteWork
    responses: list[Any] = field(default_factory=list)

    @property
    def when_in_doubt(self) -> WhenInDoubt:
        return self.work.when_in_doubt

    def steps(self) -> int:
        return self.work.steps()

    def content(self) -> object:
        self._check_ids()
        return self.write.comparable(self.work.content(), self.chain.stand_ins())

    def send(self, step: int, idempotency_key: str, in_doubt: bool) -> Any:
        self._check_ids()
        if not (step or in_doubt):
            self._check_erasure()
        response = self.work.send(step, idempotency_key, in_doubt)
        self.responses.append(response)
        created = self.write.created_id(response) if self.write.id_goes_in else None
        return response if created is None else Created(created)

    def counts_in(self, response: Any) -> Mapping[str, int]:
        return self.work.counts_in(response)

    def outcome(self) -> dict[str, Any]:
        """What this call did of the step."""
        response = self.work.combined(self.responses) if self.work.steps() > 1 else self.responses[0]
        return {"step": self.proposal.chain_done + 1, "action": self.write.action, "response": response}

    def _check_ids(self) -> None:
        if lost := self.chain.lost_ids(self.proposal.chain_done):
            message = f"The id that step {lost[0]} created never arrived. Look it up, and propose the rest with it."
            raise ProviderError(Fault.RECORD, message, reason="created_id_unknown")

    def _check_erasure(self) -> None:
        """One that came while an earlier step was under way could not take the person out."""
        if is_marked_for_erasure(self.proposal) and not self.write.only_withdraws:
            message = "It names someone who has since been erased. Propose the rest without them."
            raise ProviderError(Fault.RECORD, message, reason=PERSON_ERASED)
