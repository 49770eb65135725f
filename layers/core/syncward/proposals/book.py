"""Proposals and their queues. A proposal and its place in the queue are only ever written together."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from syncward.core.clock import DAY, HOUR, MINUTE, iso
from syncward.core.digests import Digests, canonical
from syncward.core.errors import Refusal, invalid
from syncward.records.proposal import (
    NEEDS_A_PERSON,
    OPEN,
    Event,
    IdempotencyKey,
    Input,
    InputExpiry,
    Place,
    Proposal,
    ProposalQueue,
    Status,
)
from syncward.records.table import Record, Table

MOST_INPUT_BYTES = 256 * 1024
MOST_OPEN = 1000
LIFETIME_SECONDS = 7 * DAY
INPUT_KEPT_SECONDS = 30 * DAY
SYSTEM = "syncward"
POLICY = "policy"
ERASURE_ASKED = "input_erasure_asked"  # With this in its history, a proposal loses its input as soon as it has ended.

_ID = re.compile(r"prop_[0-9a-f]{23}")

# Changes the proposal in place. Any records that it returns are saved in the same write.
Edit = Callable[[Proposal], Sequence[Record] | None]


@dataclass
class Draft:
    kind: Literal["connection", "sync"]
    target: str
    connections: list[str]
    action: str
    input: dict[str, Any]
    by: str
    reason: str | None = None
    approved_in_advance: bool = False
    idempotency_key: str | None = None
    depends_on: list[str] = field(default_factory=list)
    not_after: float | None = None

    @property
    def queue(self) -> str:
        # A pause must not wait behind something that a person has yet to decide.
        return f"{'pause' if self.action == 'pause' else self.kind}:{self.target}"


def require_small(content: dict[str, Any]) -> None:
    if (size := len(canonical(content))) > MOST_INPUT_BYTES:
        raise Refusal("too_large", f"The input is {size:,} bytes, and the limit is 256 KB. Split it into several.")


def is_marked_for_erasure(proposal: Proposal) -> bool:
    return any(event.what == ERASURE_ASKED for event in proposal.history)


class Proposals:
    def __init__(self, table: Table, digests: Digests) -> None:
        self.table = table
        self.digests = digests

    def get(self, proposal_id: str) -> Proposal:
        proposal = self.table.get(Proposal, proposal_id) if _ID.fullmatch(proposal_id) else None
        if not proposal:
            raise Refusal("not_found", "There is no proposal with that id. Find it with proposals_list.")
        return proposal

    def queue(self, name: str) -> ProposalQueue:
        return self.table.get(ProposalQueue, name) or ProposalQueue(key=name)

    def digest_of(self, subject: Proposal | Draft, content: dict[str, Any]) -> str:
        return self.digests.of(subject.kind, subject.target, subject.action, content)

    def event(self, by: str, what: str, http_status: int | None = None, code: str | None = None) -> Event:
        return Event(at=self.table.clock.now(), by=by, what=what, http_status=http_status, code=code)

    def submit(self, draft: Draft) -> tuple[Proposal, bool]:
        """Record the draft, or find that it already is. The flag says whether the proposal is new."""
        require_small(draft.input)
        proposal, is_new = self.table.retrying(lambda: self._submit(draft))
        if is_new and proposal.status == "pending":
            self.table.platform.queue.send({"kind": "mail", "name": "approvals"})
        return proposal, is_new

    def change(self, proposal_id: str, edit: Edit) -> Proposal:
        """Apply the edit to the stored proposal, again if someone else got there first."""

        def attempt() -> tuple[Proposal, Status]:
            proposal = self.get(proposal_id)
            before = proposal.model_copy()
            others = edit(proposal) or ()
            if others or proposal != before:
                self._save(proposal, self.queue(proposal.queue), *others, was_open=before.status in OPEN)
            return proposal, before.status

        proposal, earlier = self.table.retrying(attempt)
        if proposal.status != earlier and proposal.status in NEEDS_A_PERSON:
            self.table.platform.queue.send({"kind": "mail", "name": "approvals"})
        if proposal.status != earlier and proposal.status not in (*OPEN, "applied"):
            self._cancel_dependents(proposal)
        return proposal

    def cancel(self, proposal_id: str, by: str, code: str | None = None) -> Proposal:
        """Cancel it if it is pending or approved. Any other is returned as it is."""

        def edit(proposal: Proposal) -> None:
            if proposal.status_at(self.table.clock.now()) in ("pending", "approved"):
                proposal.record(self.event(by, "cancelled", code=code), "cancelled")

        return self.change(proposal_id, edit)

    def expire(self, proposal_id: str) -> Proposal:
        def edit(proposal: Proposal) -> None:
            if proposal.status_at(self.table.clock.now()) == "expired" != proposal.status:
                proposal.record(self.event(SYSTEM, "expired"), "expired")

        return self.change(proposal_id, edit)

    def erase_old_inputs(self, most: int = 100) -> None:
        for expiry in self.table.page(InputExpiry, limit=most):
            if expiry.due_at > self.table.clock.now():
                return
            self.table.retrying(lambda: self._erase_input(expiry.key))  # noqa: B023 (called at once)

    def _erase_input(self, expiry_key: str) -> None:
        if expiry := self.table.get(InputExpiry, expiry_key):
            stored = self.table.get(Input, expiry.proposal_id)
            self.table.save(delete=[expiry, stored] if stored else [expiry])

    def _submit(self, draft: Draft) -> tuple[Proposal, bool]:
        now, digest = self.table.clock.now(), self.digest_of(draft, draft.input)
        key = self.digests.of(draft.queue, draft.idempotency_key) if draft.idempotency_key else None
        if key and (used := self.table.get(IdempotencyKey, key)):
            if (earlier := self.get(used.proposal_id)).digest != digest:
                raise invalid(f"idempotency_key: {earlier.key} used it for another input. Give this write its own key.")
            return earlier, False
        queue = self.queue(draft.queue)
        tail = self.get(queue.places[-1].id) if queue.places else None
        if tail and tail.digest == digest and tail.status_at(now) in OPEN:
            if key:
                self.table.save(IdempotencyKey(key=key, proposal_id=tail.key))
            return tail, False
        self._check(draft, queue)
        queue.issued += 1
        proposal = Proposal(
            key=self.table.platform.new_id("prop"),
            queue=queue.key,
            number=queue.issued,
            kind=draft.kind,
            target=draft.target,
            connections=draft.connections,
            action=draft.action,
            digest=digest,
            by=draft.by,
            created_at=now,
            expires_at=min(now + LIFETIME_SECONDS, draft.not_after or now + LIFETIME_SECONDS),
            depends_on=draft.depends_on,
            history=[self.event(draft.by, "proposed")],
        )
        if draft.approved_in_advance:
            proposal.approved_digest = digest
            proposal.record(self.event(POLICY, "approved"), "approved")
        keys = [IdempotencyKey(key=key, proposal_id=proposal.key)] if key else []
        self._save(proposal, queue, Input(key=proposal.key, input=draft.input, reason=draft.reason), *keys)
        return proposal, True

    def _check(self, draft: Draft, queue: ProposalQueue) -> None:
        now = self.table.clock.now()
        if len(queue.places) >= MOST_OPEN:
            message = f"{MOST_OPEN:,} proposals are open for {draft.target!r}. Apply or cancel some first."
            raise Refusal("queue_full", message)
        if draft.not_after is not None and draft.not_after <= now:
            raise invalid(f"not_after: is in the past. It is now {iso(now)}.")
        for dependency in map(self.get, draft.depends_on):
            if dependency.queue != queue.key:
                raise invalid("depends_on: may name only proposals for the same connection.")
            if (status := dependency.status_at(now)) not in (*OPEN, "applied"):
                raise invalid(f"depends_on: {dependency.key} is {status}, so this write could never run.")

    def _save(self, proposal: Proposal, queue: ProposalQueue, *others: Record, was_open: bool = True) -> None:
        records = [proposal, *others]
        places = {place.id: place for place in queue.places}
        if proposal.status in OPEN:
            places[proposal.key] = _place(proposal, places.get(proposal.key))
        elif was_open:
            places.pop(proposal.key, None)
            due_at = self.table.clock.now() + INPUT_KEPT_SECONDS
            records.append(InputExpiry(key=f"{iso(due_at)}#{proposal.key}", proposal_id=proposal.key, due_at=due_at))
        if list(places.values()) != queue.places:
            queue.places = list(places.values())
            records.append(queue)
        erased = proposal.status not in OPEN and is_marked_for_erasure(proposal) and self.table.get(Input, proposal.key)
        if erased:
            records = [record for record in records if not isinstance(record, Input)]
        self.table.save(*records, delete=[erased] if erased else [])

    def _cancel_dependents(self, ended: Proposal) -> None:
        """So that nobody is asked to approve them. The queue's head is checked again before it is sent."""
        dead = {ended.key}
        for place in self.queue(ended.queue).places:
            if place.has_dependencies and dead.intersection(self.get(place.id).depends_on):
                dead.add(place.id)
                self.table.retrying(lambda: self._cancel_dependent(place.id))  # noqa: B023 (called at once)

    def _cancel_dependent(self, proposal_id: str) -> None:
        proposal = self.get(proposal_id)
        if proposal.status in ("pending", "approved"):
            proposal.record(self.event(SYSTEM, "cancelled", code="dependency_not_applied"), "cancelled")
            self._save(proposal, self.queue(proposal.queue))


def _place(proposal: Proposal, earlier: Place | None) -> Place:
    last = proposal.history[-1]
    due_at: float | None = proposal.expires_at
    if proposal.status == "unknown":
        due_at = None
    elif proposal.status == "applying":
        due_at = max(proposal.claimed_until, last.at + MINUTE)
    elif proposal.status == "approved" and proposal.send_unasked:
        # A refusal by the connection needs someone to act, so it is not tried again every minute.
        needs_mending = last.what == "stopped" and last.code not in ("out_of_time", "lease_held")
        due_at = min(proposal.expires_at, last.at + HOUR * needs_mending)
    place = Place(proposal.key, proposal.status, due_at, bool(proposal.depends_on))
    if earlier and earlier.status == place.status:
        return place._replace(mailed_at=earlier.mailed_at, mailed_to=earlier.mailed_to)
    return place
