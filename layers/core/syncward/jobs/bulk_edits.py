"""A bulk edit as a proposal's work. Each batch is a step, so a crash repeats none that has ended."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from math import ceil
from typing import Any, Literal

from syncward.connectors.edits import ContactEdit
from syncward.core.clock import Budget
from syncward.core.errors import BadValue, Fault, ProviderError, invalid
from syncward.core.reasons import REASONS
from syncward.platform.store import Conflict
from syncward.proposals.applier import ClaimLost
from syncward.records.edit_results import EditResult, results_under
from syncward.records.proposal import Proposal
from syncward.records.selections import IDS_PER_PART, Selection, get_selection, ids_in
from syncward.services import Services

FAILURES_SHOWN = 50


@dataclass
class BulkEditWork:
    services: Services
    budget: Budget
    proposal: Proposal
    edit: ContactEdit
    when_in_doubt: Literal["repeat"] = "repeat"
    _counts_of_step: Counter[str] = field(default_factory=Counter)

    def steps(self) -> int:
        return ceil(self._selection.count / IDS_PER_PART) if self._selection else 1

    def content(self) -> object:
        return None  # A selection never changes.

    def send(self, step: int, idempotency_key: str, in_doubt: bool) -> Any:
        from syncward.sync import edits
        from syncward.sync.steps.breaker import AllRefused

        services, edit = self.services, self.edit
        prefix = f"{self.proposal.key}#{self.proposal.chain_done:02}#"  # A chain may have several edits.
        self.proposal = leave_the_rest_to_the_worker(services, self.proposal)
        results = {result.key: result for result in results_under(services.table, prefix)}
        has_written = any(result.updated for result in results.values())
        key = f"{prefix}{step:03}"
        result = results.setdefault(key, EditResult(key=key, at=services.clock.now(), is_of_rows=bool(edit.rows)))
        sync = edits.sync_for(services.config, self.proposal.target, edit, edit.fields)
        targets = list(edit.rows)
        if self._selection:
            targets = [(one, edit.values) for one in ids_in(services.table, services.digests, self._selection, step)]
        try:
            runtime = services.runtime(self.budget)
            edits.send_batch(runtime, sync, edit, targets, result, by=self.proposal.key, has_written=has_written)
        except AllRefused as error:
            raise refused_alike(len(error.keys), error.reason) from None
        except BadValue as problem:
            raise invalid(f"attributes.{problem.field}: {REASONS[problem.reason]}") from None
        finally:
            save_result(services, result)
        self._counts_of_step = result.tally()
        return outcome_of(services, list(results.values()))

    def counts_in(self, response: Any) -> Mapping[str, int]:
        return self._counts_of_step

    def combined(self, responses: list[Any]) -> Any:
        return responses[-1]  # Each has the totals so far.

    @cached_property
    def _selection(self) -> Selection | None:
        selection_id = self.edit.selection_id
        return get_selection(self.services.table, self.proposal.target, selection_id) if selection_id else None


def leave_the_rest_to_the_worker(services: Services, proposal: Proposal) -> Proposal:
    """If this call's time runs out, the edit must not stay half done until an agent comes back."""
    if proposal.send_unasked:
        return proposal
    return services.proposals.change(proposal.key, lambda stored: setattr(stored, "send_unasked", True))


def refused_alike(count: int, reason: str) -> ProviderError:
    message = f"The first {count} contacts were refused in the same way, so no more were tried."
    return ProviderError(Fault.RECORD, message, reason=reason)


def save_result(services: Services, result: EditResult) -> None:
    try:
        services.table.save(result)
    except Conflict:  # A successor has taken this batch up.
        raise ClaimLost from None


def outcome_of(services: Services, results: list[EditResult], skip: int = 0) -> dict[str, Any]:
    """The counts, and the failures after the first `skip`."""
    failures = [(result, failure) for result in results for failure in result.failures]
    outcome: dict[str, Any] = {
        "updated": sum(result.updated for result in results),
        "unchanged": sum(result.unchanged for result in results),
        "skipped": dict(sum((result.skipped for result in results), Counter[str]())),
        "failed": len(failures),
        "failures": [],
    }
    for kind in ("deleted", "left_as_edited"):
        if count := sum(getattr(result, kind) for result in results):
            outcome[kind] = count
    for result, (where, name, reason) in failures[skip : skip + FAILURES_SHOWN]:
        place = {"row": int(where)} if result.is_of_rows else {"contact_id": services.digests.unseal(where)}
        outcome["failures"].append(place | ({"field": name} if name else {}) | {"reason": reason})
    if outcome["failures"]:
        outcome["advice"] = {one["reason"]: REASONS.get(one["reason"], "") for one in outcome["failures"]}
    if skip + FAILURES_SHOWN < len(failures):
        outcome["more"] = f"Call proposals_get with failures_after = {skip + FAILURES_SHOWN}."
    return outcome
