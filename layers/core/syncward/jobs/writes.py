"""Carrying out approved proposals: the executor that a queue is handed."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from syncward.connectors.action_catalog import actions_of
from syncward.connectors.actions import Attempt, WhenInDoubt, WriteAction
from syncward.connectors.edits import UndoesEdit, edit_of
from syncward.core.clock import Budget
from syncward.core.errors import Fault, ProviderError, Refusal
from syncward.core.models import parse
from syncward.jobs.bulk_edits import BulkEditWork
from syncward.jobs.chain_steps import StepWork, WriteWork
from syncward.jobs.stops import StopWork
from syncward.jobs.undos import UndoWork
from syncward.proposals.applier import Applier, Report, Work
from syncward.proposals.chains import CHAIN, Chain, largest_audience
from syncward.proposals.erasure import ProposalErasures
from syncward.proposals.precedence import make_way, open_in
from syncward.proposals.repository import POLICY, STOP_QUEUES
from syncward.records.control import REMOVALS, RUN, request_run
from syncward.records.proposal import Input, Proposal
from syncward.services import Services


def work_for(services: Services, proposal: Proposal, write: WriteAction, client: Any, budget: Budget) -> WriteWork:
    """Every write to a provider is carried out by what this returns. In a chain, `proposal` is the whole chain."""
    if edit := edit_of(write):
        return BulkEditWork(services, budget, proposal, edit)
    if isinstance(write, UndoesEdit):
        return UndoWork(services, budget, proposal, write.proposal_id)
    erasures = ProposalErasures(services.proposals, proposal, budget, services.write_action)
    return _ProviderWork(proposal, write, client, erasures)


@dataclass
class _ProviderWork:
    proposal: Proposal
    write: WriteAction
    client: Any
    erasures: ProposalErasures

    @property
    def when_in_doubt(self) -> WhenInDoubt:
        return self.write.when_in_doubt

    def steps(self) -> int:
        return self.write.steps()

    def content(self) -> object:
        return self.write.bound_content(self.client)

    def send(self, step: int, idempotency_key: str, in_doubt: bool) -> Any:
        # Erasures were checked when it was proposed, but one may have come since.
        by_policy = any(event.by == POLICY and event.what == "approved" for event in self.proposal.history)
        if by_policy and self.erasures.among(self.write.addresses()):
            message = "It names someone who was erased. Propose it again, and a person will decide."
            raise ProviderError(Fault.RECORD, message, reason="erased")
        self._check_audience()
        return self.write.send(self.client, Attempt(step, idempotency_key, in_doubt, self.erasures))

    def counts_in(self, response: Any) -> Mapping[str, int]:
        return self.write.counts_in(response)

    def combined(self, responses: list[Any]) -> Any:
        return self.write.combined(responses)

    def _check_audience(self) -> None:
        shown = self.proposal.binding.audience
        if shown is None:
            return
        audience = self.write.audience(self.client)
        if audience is None or audience > largest_audience(shown):
            message = f"Its audience has grown well past the {shown:,} that the approver saw, so it was not sent."
            raise ProviderError(Fault.RECORD, message, reason="audience_grew")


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

    def counts_in(self, response: Any) -> Mapping[str, int]:
        return response or {}

    def send(self, step: int, idempotency_key: str, in_doubt: bool) -> Any:
        from syncward.sync.controls import SYNC_ACTIONS, Target

        target = Target(self.services.runtime(self.budget), self.services.config, self.proposal.target, self.by)
        try:
            return parse(SYNC_ACTIONS[self.proposal.action], self.input).carry_out(target)
        except Refusal as refusal:
            if refusal.code in ("forbidden", "not_found"):  # It will never work, and must not hold the queue.
                raise Refusal("invalid_input", refusal.message) from refusal
            raise


def apply_queue(services: Services, queue: str, budget: Budget, by: str, up_to: int | None = None) -> Report:
    """With what its proposals wait for in other queues, as far as that is approved."""
    if queue.startswith("connection:"):
        return _apply_after_stops(services, queue, budget, by, up_to)
    if queue.startswith(STOP_QUEUES):
        return _apply(services, queue, budget, by, up_to)
    proposals = services.proposals
    due = [one for one in open_in(proposals, queue) if up_to is None or one.number <= up_to]
    make_way(proposals, due)
    applied = []
    for proposal in due:
        if proposal.after and proposals.get(proposal.key).status == "approved":
            for awaited in proposals.awaited_by(proposal):
                applied += apply_queue(services, awaited.queue, budget, by, awaited.number).applied
    report = _apply(services, queue, budget, by, up_to)
    report.applied[:0] = applied
    return report


def _apply_after_stops(services: Services, queue: str, budget: Budget, by: str, up_to: int | None) -> Report:
    """An approved cancellation goes first, or the send that it is meant to stop would overtake it."""
    connection = queue.partition(":")[2]
    stops = services.proposals.queues.heads(STOP_QUEUES)
    stops = {name: head for name, head in stops.items() if name.partition(":")[2] == connection}
    reports = [_apply(services, name, budget, by, None) for name, head in stops.items() if head.status != "pending"]
    reports.append(_apply(services, queue, budget, by, up_to))
    if up_to is None:  # The caller asked about everything, so it is told of a cancellation that waits for a person.
        reports += [
            _apply(services, name, budget, by, None) for name, head in stops.items() if head.status == "pending"
        ]
    return Report(
        applied=[one for report in reports for one in report.applied],
        passed_over=[one for report in reports for one in report.passed_over],
        stop=next((report.stop for report in reports if report.stop), None),
    )


def _apply(services: Services, queue: str, budget: Budget, by: str, up_to: int | None) -> Report:
    clients: dict[str, Any] = {}
    works: dict[str, WriteWork] = {}
    steps: dict[str, list[StepWork]] = {}

    def executor(proposal: Proposal, content: dict[str, Any]) -> Work:
        if proposal.kind == "sync" and proposal.action == "undo":
            deletes = content.get("delete_created", False)
            works[proposal.key] = UndoWork(services, budget, proposal, content["run_id"], content["parts"], deletes)
            return works[proposal.key]
        if proposal.kind == "sync":
            return _SyncWork(services, budget, proposal, content, by)
        if proposal.target not in clients:
            clients[proposal.target] = services.client(proposal.target, budget)
        client = clients[proposal.target]
        actions = actions_of(services.connection_with_actions(proposal.target))
        if proposal.is_chain:
            stored = services.table.get(Input, proposal.key)
            chain = Chain(content, actions.write_named, stored.created if stored else None)
            write = chain.write(chain.steps[proposal.chain_done])
            step = StepWork(proposal, chain, write, work_for(services, proposal, write, client, budget))
            steps.setdefault(proposal.key, []).append(step)
            return step
        write = parse(actions.write_named(proposal.action), content)
        work = work_for(services, proposal, write, client, budget)
        if subject := write.stops():
            work = StopWork(services, proposal.target, subject, work)
        works[proposal.key] = work
        return work

    def answer(proposal: Proposal, responses: Any) -> Any:
        if proposal.is_chain:
            return {CHAIN: [step.outcome() for step in steps.get(proposal.key, ()) if step.responses]}
        work = works.get(proposal.key)
        return work.combined(responses) if work and work.steps() > 1 else responses

    report = Applier(services.proposals, executor, budget, by).apply(queue, up_to)
    # The applier lists a chain once for each step that it finished.
    report.applied = [(one, answer(one, response)) for one, response in report.applied if one.status == "applied"]
    for proposal, _ in report.applied:
        if proposal.is_from_guard:
            request_run(services.table, proposal.target, by, REMOVALS if proposal.action == "remove" else RUN)
    if report.stop and (report.stop.responses or report.stop.proposal.key in steps):
        report.stop.responses = [answer(report.stop.proposal, report.stop.responses)]
    return report
