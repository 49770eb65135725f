"""Storing and changing proposals. A proposal and its entry in the queue are only ever written together."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

from syncward.core.clock import DAY, iso
from syncward.core.digests import Digests, canonical
from syncward.core.errors import Refusal, invalid
from syncward.proposals.activity import records_for_new_events
from syncward.proposals.queues import Queues, Writes
from syncward.records.proposal import (
    NEEDS_A_PERSON,
    NEVER,
    OPEN,
    Event,
    IdempotencyKey,
    Input,
    InputExpiry,
    Proposal,
    QueueRow,
    Status,
)
from syncward.records.table import Record, Table

MAX_INPUT_BYTES = 256 * 1024
MAX_OPEN = 1000
LIFETIME_SECONDS = 7 * DAY
INPUT_KEPT_SECONDS = 30 * DAY
SYSTEM = "syncward"
POLICY = "policy"
ERASURE_ASKED = "input_erasure_asked"  # With this in its history, a proposal loses its input as soon as it has ended.

# None of these may wait behind a sync's other changes, or hold them up. A release is not ordered with resumes, since a
# resume may wait for a definition, and that for the lease.
OWN_QUEUES = {
    "pause": "pause",
    "resume": "pause",
    "release_lease": "release_lease",
    "blocklist": "blocklist",
    "readdress": "readdress",
    "unlist": "unlist",
    "unsubscribe": "blocklist",
}
STOP_QUEUES = "stop-"  # How their names begin.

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
    after: list[str] = field(default_factory=list)
    not_after: float | None = None
    expires: bool = True
    chain_length: int = 0
    stops: str | None = None  # What a write to a provider stops.

    @property
    def queue(self) -> str:
        if self.kind == "sync":
            return sync_queue(self.target, self.action)
        # Each thing to stop has its own queue, so that not even another cancellation is in the way.
        return f"{STOP_QUEUES}{self.stops}:{self.target}" if self.stops else connection_queue(self.target)


def connection_queue(connection: str) -> str:
    return f"connection:{connection}"


def sync_queue(sync: str, action: str) -> str:
    return f"{OWN_QUEUES.get(action, 'sync')}:{sync}"


def require_small(content: dict[str, Any]) -> None:
    if (size := len(canonical(content))) > MAX_INPUT_BYTES:
        raise Refusal("too_large", f"The input is {size:,} bytes, and the limit is 256 KB. Split it into several.")


def is_marked_for_erasure(proposal: Proposal) -> bool:
    return any(event.what == ERASURE_ASKED for event in proposal.history)


class Proposals:
    def __init__(self, table: Table, digests: Digests) -> None:
        self.table = table
        self.digests = digests
        self.queues = Queues(table)

    def get(self, proposal_id: str) -> Proposal:
        proposal = self.table.get(Proposal, proposal_id) if _ID.fullmatch(proposal_id) else None
        if not proposal:
            raise Refusal("not_found", "There is no proposal with that id. Find it with proposals_list.")
        return proposal

    def awaited_by(self, proposal: Proposal) -> list[Proposal]:
        """Those in other queues that have yet to end before its turn comes."""
        now = self.table.clock.now()
        return [earlier for earlier in map(self.get, proposal.after) if earlier.status_at(now) in OPEN]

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
                self._save(proposal, before, others)
            return proposal, before.status

        proposal, earlier = self.table.retrying(attempt)
        if proposal.status != earlier and proposal.status in (*NEEDS_A_PERSON, "failed"):
            self.table.platform.queue.send({"kind": "mail", "name": "approvals"})
        if proposal.status != earlier and proposal.status not in (*OPEN, "applied"):
            self._cancel_dependents(proposal)
        return proposal

    def cancel(self, proposal_id: str, by: str, code: str | None = None) -> Proposal:
        """Cancel it if it is pending or approved. Any other is returned as it is."""

        def edit(proposal: Proposal) -> None:
            if proposal.erasure and proposal.status == "approved":
                raise Refusal("not_cancellable", "This erasure has begun, and is carried to its end.")
            if proposal.status_at(self.table.clock.now()) in ("pending", "approved"):
                proposal.record(self.event(by, "cancelled", code=code), "cancelled")

        return self.change(proposal_id, edit)

    def expire(self, proposal_id: str) -> Proposal:
        def edit(proposal: Proposal) -> None:
            has_expired = proposal.status_at(self.table.clock.now()) == "expired"
            if has_expired and proposal.status != "expired":
                proposal.record(self.event(SYSTEM, "expired"), "expired")

        return self.change(proposal_id, edit)

    def record_outcome(self, proposal_id: str, counts: Mapping[str, int]) -> None:
        """For a guard's question, which a run carries out after the proposal itself has ended."""

        def edit(proposal: Proposal) -> None:
            if not proposal.last_event("carried_out"):
                proposal.record(self.event(SYSTEM, "carried_out").model_copy(update={"counts": dict(counts)}))

        self.change(proposal_id, edit)

    def erase_old_inputs(self, limit: int = 100) -> None:
        for expiry in self.table.page(InputExpiry, limit=limit):
            if expiry.due_at > self.table.clock.now():
                return
            self.table.retrying(partial(self._erase_input, expiry.key))

    def _erase_input(self, expiry_key: str) -> None:
        if expiry := self.table.get(InputExpiry, expiry_key):
            stored = self.table.get(Input, expiry.proposal_id)
            self.table.save(delete=[expiry, stored] if stored else [expiry])

    def _submit(self, draft: Draft) -> tuple[Proposal, bool]:
        digest = self.digest_of(draft, draft.input)
        key = self.digests.of(draft.queue, draft.idempotency_key) if draft.idempotency_key else None
        if key and (used := self.table.get(IdempotencyKey, key)):
            earlier = self.get(used.proposal_id)
            if digest not in (earlier.digest, earlier.first_digest):
                raise invalid(f"idempotency_key: {earlier.key} used it for another input. Give this write its own key.")
            return earlier, False

        header = self.queues.header(draft.queue)
        tail = self._open_tail(header)
        if tail and tail.digest == digest:
            if key:
                self.table.save(IdempotencyKey(key=key, proposal_id=tail.key))
            return tail, False

        self._check(draft, header)
        proposal = self._new_proposal(draft, digest)
        writes = self.queues.append(header, proposal)
        writes.save.append(Input(key=proposal.key, input=draft.input, reason=draft.reason))
        if key:
            writes.save.append(IdempotencyKey(key=key, proposal_id=proposal.key))
        self.table.save(proposal, *writes.save, *records_for_new_events(self.table, proposal, 0))
        return proposal, True

    def _open_tail(self, header: QueueRow) -> Proposal | None:
        entry = self.queues.tail(header)
        if not entry:
            return None
        tail = self.get(entry.proposal_id)
        return tail if tail.status_at(self.table.clock.now()) in OPEN else None

    def _check(self, draft: Draft, header: QueueRow) -> None:
        now = self.table.clock.now()
        if len(header.entries) + header.entries_in_pages >= MAX_OPEN:
            message = f"{MAX_OPEN:,} proposals are open for {draft.target!r}. Apply or cancel some first."
            raise Refusal("queue_full", message)
        if draft.not_after is not None and draft.not_after <= now:
            raise invalid(f"not_after: is in the past. It is now {iso(now)}.")
        for dependency in map(self.get, draft.depends_on):
            if dependency.queue != draft.queue:
                raise invalid("depends_on: may name only proposals for the same connection, and no cancellation.")
            if (status := dependency.status_at(now)) not in (*OPEN, "applied"):
                raise invalid(f"depends_on: {dependency.key} is {status}, so this write could never run.")

    def _new_proposal(self, draft: Draft, digest: str) -> Proposal:
        now = self.table.clock.now()
        expires_at = now + LIFETIME_SECONDS if draft.expires else NEVER
        if draft.not_after is not None:
            expires_at = min(expires_at, draft.not_after)
        proposal = Proposal(
            key=self.table.platform.new_id("prop"),
            queue=draft.queue,
            kind=draft.kind,
            target=draft.target,
            connections=draft.connections,
            action=draft.action,
            digest=digest,
            by=draft.by,
            created_at=now,
            expires_at=expires_at,
            depends_on=draft.depends_on,
            after=draft.after,
            chain_length=draft.chain_length,
            history=[self.event(draft.by, "proposed")],
        )
        if draft.approved_in_advance:
            proposal.approved_digest = digest
            proposal.record(self.event(POLICY, "approved"), "approved")
        return proposal

    def _save(self, proposal: Proposal, before: Proposal, others: Sequence[Record] = ()) -> None:
        was_open = before.status in OPEN
        writes = self.queues.update(proposal) if was_open else Writes()
        writes.save += others
        writes.save += records_for_new_events(self.table, proposal, len(before.history))
        has_ended = proposal.status not in OPEN
        if has_ended and was_open:
            due_at = self.table.clock.now() + INPUT_KEPT_SECONDS
            key = f"{iso(due_at)}#{proposal.key}"
            writes.save.append(InputExpiry(key=key, proposal_id=proposal.key, due_at=due_at))
        if has_ended and is_marked_for_erasure(proposal) and (stored := self.table.get(Input, proposal.key)):
            # The edit may have added a comment to the input, and a transaction cannot both save and delete a row.
            writes.save = [record for record in writes.save if not isinstance(record, Input)]
            writes.delete.append(stored)
        self.table.save(proposal, *writes.save, delete=writes.delete)

    def _cancel_dependents(self, ended: Proposal) -> None:
        """This spares approvers a pointless question. If it is cut short, the applier still refuses to send them."""
        never_applied = {ended.key}
        for entry in self.queues.entries(ended.queue):
            if entry.has_dependencies and never_applied.intersection(self.get(entry.proposal_id).depends_on):
                never_applied.add(entry.proposal_id)
                self.table.retrying(partial(self._cancel_dependent, entry.proposal_id))

    def _cancel_dependent(self, proposal_id: str) -> None:
        proposal = self.get(proposal_id)
        if proposal.status in ("pending", "approved"):
            before = proposal.model_copy()
            proposal.record(self.event(SYSTEM, "cancelled", code="dependency_not_applied"), "cancelled")
            self._save(proposal, before)
