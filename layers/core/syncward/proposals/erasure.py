"""Clearing one person out of stored inputs and undo values, in slices. The proposal that asked keeps the place."""

from collections.abc import Callable
from functools import partial
from typing import Any

from syncward.connectors.actions import Traces
from syncward.core.clock import SHORTEST_CALL_SECONDS, Budget
from syncward.proposals.amendment import PERSON_ERASED, ActionOf, Amendment
from syncward.proposals.erased import ErasedPeople
from syncward.proposals.mentions import Mentions, id_digests, phone_digests
from syncward.proposals.repository import ERASURE_ASKED, INPUT_KEPT_SECONDS, SYSTEM, Proposals, is_marked_for_erasure
from syncward.records.proposal import OPEN, ErasureProgress, Input, Proposal
from syncward.records.undo import KeptValues, UndoPart, may_hold

INPUTS_PER_PAGE = 20  # Each may be 256 KB, and a page must be read well within one call.


class ProposalErasures(ErasedPeople):
    """What the write of one proposal, the asker, may know of erased people and do to erase one."""

    def __init__(self, proposals: Proposals, asker: Proposal, budget: Budget, action_of: ActionOf) -> None:
        super().__init__(proposals.table, proposals.digests)
        self._proposals = proposals
        self._asker = asker
        self._budget = budget
        self._action_of = action_of

    @property
    def _progress(self) -> ErasureProgress:
        return self._asker.erasure or ErasureProgress()

    def remember(self, traces: Traces) -> None:
        def add(progress: ErasureProgress) -> None:
            progress.phones = sorted(phone_digests(self._digests, traces).union(progress.phones))
            progress.ids = sorted(id_digests(self._digests, traces).union(progress.ids))

        self._save(add)
        if traces.contact_id:
            self._record(self._digests.erased_id(traces.contact_id))

    def contact_outcome(self) -> str | None:
        return self._progress.contact

    def record_contact_outcome(self, outcome: str) -> None:
        def record(progress: ErasureProgress) -> None:
            progress.contact = progress.contact or outcome

        self._save(record)

    def erase_inputs(self, address: str) -> dict[str, Any]:
        self._erase_kept_values()
        mentions = Mentions(self._digests, address, self._progress.phones, self._progress.ids)
        amendment = Amendment(self._proposals, mentions, self._asker.queue, self._action_of)
        while page := self._table.page(Input, after=self._progress.after or None, limit=INPUTS_PER_PAGE):
            self._erase_from(page, amendment)
        progress = self._progress
        return {
            "receipt": self._asker.key,
            "inputs_erased": progress.inputs_erased,
            "proposals_cancelled": progress.cancelled,
            "proposals_amended": progress.amended,
            "inputs_erased_once_ended": progress.still_open,
        }

    def _erase_kept_values(self) -> None:
        kept, erased = KeptValues(self._table, self._digests), set(self._erasures.current())
        erased |= kept.earlier_addresses(erased)
        while page := self._table.page(UndoPart, after=self._progress.undo_after or None, limit=INPUTS_PER_PAGE):
            for part in page:
                is_due = may_hold(part, erased)
                if is_due:
                    kept.erase(part.key, erased)
                if is_due or part is page[-1]:
                    self._save(partial(_move_past_part, part.key))
                    self._budget.check()

    def _erase_from(self, page: list[Input], amendment: Amendment) -> None:
        """Time is checked only after an input, so that even the shortest slice gets further."""
        for stored in page:
            if stored.key != self._asker.key and amendment.is_due(stored):
                self._move_past(stored.key, self._proposals.change(stored.key, amendment.edit))
            elif stored is page[-1] or self._budget.remaining() < SHORTEST_CALL_SECONDS:
                self._move_past(stored.key, None)
            else:
                continue
            self._budget.check()

    def _move_past(self, key: str, changed: Proposal | None) -> None:
        def move(progress: ErasureProgress) -> None:
            if key > progress.after:  # A call whose claim has lapsed may still be at work.
                progress.after = key
                if changed:
                    _count(progress, changed)

        self._save(move)

    def _save(self, change: Callable[[ErasureProgress], None]) -> None:
        def edit(asker: Proposal) -> None:
            progress = asker.erasure.model_copy(deep=True) if asker.erasure else self._begin(asker)
            change(progress)
            asker.erasure = progress

        self._asker = self._proposals.change(self._asker.key, edit)

    def _begin(self, asker: Proposal) -> ErasureProgress:
        """Once the contact is gone nobody else could finish this, so it needs no further call and does not lapse."""
        asker.send_unasked = True
        asker.expires_at = max(asker.expires_at, self._table.clock.now() + INPUT_KEPT_SECONDS)
        if not is_marked_for_erasure(asker):
            asker.record(self._proposals.event(SYSTEM, ERASURE_ASKED))
        return ErasureProgress()


def _move_past_part(key: str, progress: ErasureProgress) -> None:
    progress.undo_after = max(progress.undo_after, key)


def _count(progress: ErasureProgress, changed: Proposal) -> None:
    if changed.status not in OPEN:
        progress.inputs_erased += 1
        if any(event.code == PERSON_ERASED for event in changed.history):
            progress.cancelled.append(changed.key)
    elif is_marked_for_erasure(changed):
        progress.still_open.append(changed.key)
    else:
        progress.amended.append(changed.key)
