"""Carrying out approved proposals: the executor that a queue is handed."""

from dataclasses import dataclass
from typing import Any, Literal

from syncward.connectors.brevo.action import Attempt, WhenInDoubt, Write
from syncward.connectors.brevo.actions import write_named
from syncward.connectors.brevo.client import Brevo
from syncward.core.clock import Budget
from syncward.core.errors import Refusal
from syncward.core.models import parse
from syncward.proposals.applier import Applier, Report, Work
from syncward.records.cursor import request_run
from syncward.records.proposal import Proposal
from syncward.services import Services


@dataclass
class _BrevoWork:
    write: Write
    brevo: Brevo

    @property
    def when_in_doubt(self) -> WhenInDoubt:
        return self.write.when_in_doubt

    def steps(self) -> int:
        return self.write.steps()

    def content(self) -> object:
        return self.write.preview(self.brevo).content

    def send(self, step: int, idempotency_key: str, in_doubt: bool) -> Any:
        return self.write.send(self.brevo, Attempt(step, idempotency_key, in_doubt))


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

    def executor(proposal: Proposal, content: dict[str, Any]) -> Work:
        if proposal.kind == "sync":
            return _SyncWork(services, budget, proposal, content, by)
        if proposal.target not in clients:
            clients[proposal.target] = services.brevo(proposal.target, budget)
        return _BrevoWork(parse(write_named(proposal.action), content), clients[proposal.target])

    report = Applier(services.proposals, executor, budget, by).apply(queue, up_to)
    for proposal, _ in report.applied:
        if proposal.action == "remove":
            request_run(services.table, proposal.target, by)
    return report
