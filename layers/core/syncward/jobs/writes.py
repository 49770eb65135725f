"""Carrying out approved proposals: the executor that a queue is handed."""

from dataclasses import dataclass, field
from typing import Any, Literal

from syncward.connectors.brevo.action import Attempt, WhenInDoubt, Write, refused
from syncward.connectors.brevo.actions import write_named
from syncward.connectors.brevo.actions.erased import ErasedPeople, Traces
from syncward.connectors.brevo.client import Brevo
from syncward.core.clock import Budget
from syncward.core.errors import Refusal
from syncward.core.models import parse
from syncward.proposals.applier import Applier, Report, Work
from syncward.proposals.erasure import Tally, erase_inputs
from syncward.proposals.repository import POLICY
from syncward.records.cursor import request_run
from syncward.records.proposal import Proposal
from syncward.services import Services


@dataclass
class _BrevoWork:
    services: Services
    proposal: Proposal
    write: Write
    brevo: Brevo
    erased: ErasedPeople
    tally: Tally = field(default_factory=Tally)  # Kept over the repeats of one call.

    @property
    def when_in_doubt(self) -> WhenInDoubt:
        return self.write.when_in_doubt

    def steps(self) -> int:
        return self.write.steps()

    def content(self) -> object:
        return self.write.bound_content(self.brevo)

    def send(self, step: int, idempotency_key: str, in_doubt: bool) -> Any:
        # brevo_propose looked too, but an erasure may have come between its look and its write.
        by_policy = any(event.by == POLICY and event.what == "approved" for event in self.proposal.history)
        if by_policy and self.erased.among(self.write.addresses()):
            raise refused("erased", "It names someone who was erased. Propose it again, and a person will decide.")
        return self.write.send(self.brevo, Attempt(step, idempotency_key, in_doubt, self.erased, self._forget))

    def _forget(self, traces: Traces) -> dict[str, Any]:
        erase_inputs(self.services.proposals, self.proposal, traces, self.brevo.context.budget, self.tally)
        return {
            "receipt": self.proposal.key,
            "inputs_erased": len(self.tally.erased),
            "proposals_cancelled": sorted(self.tally.cancelled),
            "inputs_erased_once_ended": sorted(self.tally.still_open),
        }


@dataclass
class _SyncWork:
    services: Services
    budget: Budget
    proposal: Proposal
    input: dict[str, Any]
    by: str
    when_in_doubt: Literal["repeat"] = "repeat"

    def steps(self) -> int:
        return 1

    def content(self) -> object:
        return None

    def send(self, step: int, idempotency_key: str, in_doubt: bool) -> Any:
        from syncward.sync.controls import SYNC_ACTIONS, Target

        target = Target(self.services.context(self.budget), self.services.config, self.proposal.target, self.by)
        try:
            return parse(SYNC_ACTIONS[self.proposal.action], self.input).carry_out(target)
        except Refusal as refusal:
            if refusal.code in ("forbidden", "not_found"):  # It will never work, and must not hold the queue.
                raise Refusal("invalid_input", refusal.message) from refusal
            raise


def apply_queue(services: Services, queue: str, budget: Budget, by: str, up_to: int | None = None) -> Report:
    clients: dict[str, Brevo] = {}
    writes: dict[str, Write] = {}
    erased = ErasedPeople(services.table, services.digests)

    def executor(proposal: Proposal, content: dict[str, Any]) -> Work:
        if proposal.kind == "sync":
            return _SyncWork(services, budget, proposal, content, by)
        if proposal.target not in clients:
            clients[proposal.target] = services.brevo(proposal.target, budget)
        write = writes[proposal.key] = parse(write_named(proposal.action), content)
        return _BrevoWork(services, proposal, write, clients[proposal.target], erased)

    report = Applier(services.proposals, executor, budget, by).apply(queue, up_to)
    for turn, (proposal, response) in enumerate(report.applied):
        if proposal.action == "remove":
            request_run(services.table, proposal.target, by)
        elif (write := writes.get(proposal.key)) and write.steps() > 1:
            report.applied[turn] = proposal, write.combined(response)
    if report.stop and report.stop.responses:
        report.stop.responses = [writes[report.stop.proposal.key].combined(report.stop.responses)]
    return report
