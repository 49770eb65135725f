"""What an erasure does to one proposal that names the person."""

from collections.abc import Callable
from typing import Any

from syncward.connectors.actions import WriteAction
from syncward.core.errors import Refusal, invalid
from syncward.core.models import parse
from syncward.proposals.chains import CHAIN, Chain
from syncward.proposals.mentions import Mentions
from syncward.proposals.repository import ERASURE_ASKED, SYSTEM, Proposals, is_marked_for_erasure
from syncward.records.proposal import Input, Proposal
from syncward.records.table import Record

TAKEN_OUT = "person_taken_out"
PERSON_ERASED = "person_erased"

# None for a change to a sync, and for a connection that has left the configuration.
ActionOf = Callable[[Proposal], type[WriteAction] | None]


class Amendment:
    """`queue` is that of the account which the person is erased from."""

    def __init__(self, proposals: Proposals, mentions: Mentions, queue: str, action_of: ActionOf) -> None:
        self._proposals = proposals
        self._mentions = mentions
        self._queue = queue
        self._action_of = action_of

    def is_due(self, stored: Input) -> bool:
        if self._mentions.by_address_or_phone(stored.texts):
            return True
        return self._mentions.by_id(stored.input) and self._proposals.get(stored.key).queue == self._queue

    def edit(self, proposal: Proposal) -> list[Record]:
        """For `Proposals.change`. A write that is under way needs its input, and loses it when it ends."""
        if proposal.status in ("pending", "approved") and not self._is_spared(proposal):
            stored = self._proposals.table.get(Input, proposal.key)
            if stored and not self.is_due(stored):
                return []  # Another call has amended it.
            if stored and self._take_out(proposal, stored):
                return [stored]
            self._mark(proposal)
            proposal.record(self._proposals.event(SYSTEM, "cancelled", code=PERSON_ERASED), "cancelled")
        else:
            self._mark(proposal)
        return []

    def _mark(self, proposal: Proposal) -> None:
        if not is_marked_for_erasure(proposal):
            proposal.record(self._proposals.event(SYSTEM, ERASURE_ASKED))

    def _is_spared(self, proposal: Proposal) -> bool:
        """Cancelling their opt-out or erasure in another account would work against them."""
        if proposal.queue == self._queue:
            return False
        if not proposal.is_chain:
            action = self._action_of(proposal)
            return action is not None and action.only_withdraws
        stored = self._proposals.table.get(Input, proposal.key)
        chain = self._chain(proposal, stored.input) if stored else None
        return chain is not None and all(step.action.only_withdraws for step in chain.steps)

    def _take_out(self, proposal: Proposal, stored: Input) -> bool:
        """False, with nothing changed, if the write cannot go on without them."""
        if self._proposals.digest_of(proposal, stored.input) != proposal.digest:
            return False  # Someone has tampered with it, and a new digest would make that look approved.
        if self._names_them(proposal, stored.input):
            for_the_others = self._chain_for_the_others if proposal.is_chain else self._write_for_the_others
            rest = for_the_others(proposal, stored.input)
            if rest is None:
                return False
            if _due_write(proposal, rest) != _due_write(proposal, stored.input):
                # Everyone after them has moved up, and one may have moved into the last step that was sent.
                proposal.steps_done = max(0, proposal.steps_done - 1)
            stored.input = rest
            self._carry_approval_over(proposal, self._proposals.digest_of(proposal, rest))
        if self._mentions.by_address_or_phone(stored.reason):
            stored.reason = None
        stored.comments = [one for one in stored.comments if not self._mentions.by_address_or_phone(one.text)]
        proposal.record(self._proposals.event(SYSTEM, TAKEN_OUT).model_copy(update={"digest": proposal.digest}))
        return True

    def _write_for_the_others(self, proposal: Proposal, content: dict[str, Any]) -> dict[str, Any] | None:
        action = self._action_of(proposal)
        if not action or (proposal.steps_done and action.when_in_doubt != "repeat"):
            return None
        if (rest := self._without_them(proposal, action, content)) is None:
            return None
        try:
            parse(action, rest)
        except Refusal:
            return None
        return rest

    def _chain_for_the_others(self, proposal: Proposal, content: dict[str, Any]) -> dict[str, Any] | None:
        """A step is never dropped, since the later ones were approved as following it."""
        if not (chain := self._chain(proposal, content)):
            return None
        steps = []
        for step in chain.steps:
            rest: dict[str, Any] | None = step.input
            if self._names_them(proposal, step.input):
                has_begun = step.number == proposal.chain_done + 1 and proposal.steps_done > 0
                rest = self._without_them(proposal, step.action, step.input)
                if rest is None or (has_begun and step.action.when_in_doubt != "repeat"):
                    return None
                try:
                    chain.write(step._replace(input=rest))
                except Refusal:
                    return None
            steps.append({"action": step.action.action, "input": rest})
        return {CHAIN: steps}

    def _chain(self, proposal: Proposal, content: dict[str, Any]) -> Chain | None:
        def action_named(name: str) -> type[WriteAction]:
            if not (action := self._action_of(proposal.model_copy(update={"action": name}))):
                raise invalid("Its connection no longer has this action.")
            return action

        try:
            return Chain(content, action_named)
        except Refusal:
            return None

    def _without_them(
        self, proposal: Proposal, action: type[WriteAction], content: dict[str, Any]
    ) -> dict[str, Any] | None:
        rest = {name: value for name, value in content.items() if name not in action.people_lists}
        for name in action.people_lists:
            if others := [one for one in content.get(name) or () if not self._names_them(proposal, one, name)]:
                rest[name] = others
        # Text that was approved, such as a message about them, is never rewritten.
        if rest.keys().isdisjoint(action.people_lists) or self._names_them(proposal, rest):
            return None
        return rest

    def _carry_approval_over(self, proposal: Proposal, digest: str) -> None:
        """Whoever approved the write for all of them approved it for each."""
        if proposal.approved_digest == proposal.digest:
            proposal.approved_digest = digest
        proposal.first_digest = proposal.first_digest or proposal.digest
        proposal.digest = digest

    def _names_them(self, proposal: Proposal, value: object, field: str = "") -> bool:
        if self._mentions.by_address_or_phone(value):
            return True
        return proposal.queue == self._queue and self._mentions.by_id(value, field)


def _due_write(proposal: Proposal, content: dict[str, Any]) -> object:
    return content[CHAIN][proposal.chain_done] if proposal.is_chain else content
