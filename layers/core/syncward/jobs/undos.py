"""An undo as a proposal's work. Each kept part is a step, the latest first, so a crash repeats none that has ended."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from syncward.core.clock import SHORTEST_CALL_SECONDS, Budget
from syncward.core.errors import Refusal, invalid
from syncward.jobs.bulk_edits import leave_the_rest_to_the_worker, outcome_of, refused_alike, save_result
from syncward.records.edit_results import EditResult, results_under
from syncward.records.proposal import Proposal
from syncward.records.undo import KeptValues, Undoable, find_undoable, purge_expired_values
from syncward.services import Services


@dataclass
class UndoWork:
    services: Services
    budget: Budget
    proposal: Proposal
    job_id: str
    parts: int | None = None  # As many as there were when it was proposed, if more could have come since.
    deletes: bool = False
    when_in_doubt: Literal["repeat"] = "repeat"
    _counts_of_step: Counter[str] = field(default_factory=Counter)

    def steps(self) -> int:
        stored = self.services.table.get(Undoable, self.job_id)
        return self.parts or (stored.parts if stored else 1)

    def content(self) -> object:
        return None

    def send(self, step: int, idempotency_key: str, in_doubt: bool) -> Any:
        from syncward.sync.controls import Pause, Target
        from syncward.sync.steps.breaker import AllRefused
        from syncward.sync.undo import undo_part

        services, job, runtime = self.services, self._job, self.services.runtime(self.budget)
        self.proposal = leave_the_rest_to_the_worker(services, self.proposal)
        if job.sync:  # At every step, or the mistake would be sent again.
            Pause().carry_out(Target(runtime, services.config, job.sync, self.proposal.by))
        prefix = f"{self.proposal.key}#00#"
        key = f"{prefix}{step:06}"
        result = services.table.get(EditResult, key) or EditResult(key=key, at=services.clock.now())
        writes = KeptValues(services.table, services.digests).read(job.key, self.steps() - step)
        try:
            if writes:
                undo_part(runtime, services.config, job, writes, result, by=self.proposal.key, deletes=self.deletes)
        except AllRefused as error:
            raise refused_alike(len(error.keys), error.reason) from None
        finally:
            save_result(services, result)
        self._counts_of_step = result.tally()
        is_last = step + 1 >= self.steps()
        return outcome_of(services, results_under(services.table, prefix)) if is_last else None

    def counts_in(self, response: Any) -> Mapping[str, int]:
        return self._counts_of_step

    def combined(self, responses: list[Any]) -> Any:
        return responses[-1]

    @cached_property
    def _job(self) -> Undoable:
        try:
            return find_undoable(self.services.table, self.job_id)
        except Refusal as refusal:
            if refusal.code != "not_found":
                raise
            raise invalid(refusal.message) from None  # It will never work, and must not hold the queue.


def forget_expired_values(services: Services, budget: Budget) -> None:
    for _ in purge_expired_values(services.table):
        if budget.remaining() < SHORTEST_CALL_SECONDS:
            return
