"""Running a queue's approved writes in order, each at most once."""

import uuid
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from syncward.core.clock import MINUTE, Budget, is_ahead, iso
from syncward.core.errors import Fault, OutOfTime, ProviderError, Refusal
from syncward.proposals.repository import SYSTEM, Proposals
from syncward.records.proposal import OPEN, CreatedId, Input, Proposal, Status
from syncward.records.transfer import require_state_in_place

CLAIM_SECONDS = 60
SECONDS_NEEDED_TO_CLAIM = 10  # With less, a slow answer would leave the write in doubt.
# Brevo gives both 15 and 30 minutes as an idempotency key's life, so stay below both.
KEY_TRUSTED_SECONDS = 10 * MINUTE
TRIES_IN_DOUBT = 3


class Work(Protocol):
    """One proposal's write, as whoever executes it sees it."""

    @property
    def when_in_doubt(self) -> Literal["repeat", "repeat_with_key", "ask"]: ...

    def steps(self) -> int: ...

    def content(self) -> object:
        """What the input points at, as it is now."""

    def send(self, step: int, idempotency_key: str, in_doubt: bool) -> Any:
        """Any Refusal but a ProviderError that is in doubt means that this call wrote nothing."""

    def counts_in(self, response: Any) -> Mapping[str, int]:
        """What the step that gave this response did."""


@dataclass(frozen=True)
class Created:
    """What a chain's step returns in place of a response, to have an id stored together with its progress."""

    id: CreatedId


# For a chain, it gives the work of the step whose turn it is.
Executor = Callable[[Proposal, dict[str, Any]], Work]


class Stop(Exception):
    def __init__(self, proposal: Proposal, reason: str, message: str, detail: str = "") -> None:
        super().__init__(reason)
        self.proposal, self.reason, self.message, self.detail = proposal, reason, message, detail
        self.responses: list[Any] = []  # The provider's responses to the steps that this call did finish.


class ClaimLost(Refusal):
    def __init__(self) -> None:
        super().__init__("claim_lost", "This call was too slow, and its claim lapsed. Follow it with proposals_get.")


@dataclass
class Report:
    applied: list[tuple[Proposal, Any]] = field(default_factory=list)  # With the provider's response.
    passed_over: list[Proposal] = field(default_factory=list)
    stop: Stop | None = None


class Applier:
    def __init__(self, proposals: Proposals, executor: Executor, budget: Budget, by: str) -> None:
        self._proposals = proposals
        self._executor = executor
        self._budget = budget
        self._by = by
        self._clock = proposals.table.clock
        self._claim = ""
        self._claimed_until = 0.0

    def apply(self, queue: str, up_to: int | None = None) -> Report:
        report = Report()
        try:
            while entry := self._proposals.queues.head(queue):
                head = self._proposals.get(entry.proposal_id)
                if up_to is not None and head.number > up_to:
                    break
                self._advance(head, report)
        except Stop as stop:
            report.stop = stop
        except Refusal as refusal:
            if not report.applied:
                raise
            # The caller must still get the responses to what was sent.
            report.stop = Stop(report.applied[-1][0], refusal.code, refusal.message)
        return report

    def _advance(self, head: Proposal, report: Report) -> None:
        status = head.status_at(self._clock.now())
        if head.status not in OPEN:
            return  # Another caller ended it since the queue was read.
        if self._budget.remaining() < SECONDS_NEEDED_TO_CLAIM and status != "pending":
            raise Stop(head, "out_of_time", "This call's time is up. Call again to go on.")
        if status == "expired":
            report.passed_over.append(self._proposals.expire(head.key))
        elif status in ("pending", "approved") and not self._dependencies_applied(head):
            report.passed_over.append(self._proposals.cancel(head.key, SYSTEM, "dependency_not_applied"))
        elif status == "pending":
            raise Stop(head, "pending", "It waits for a person. Call again once proposals_get shows it approved.")
        elif status == "unknown":
            raise _unknown(head)
        elif status == "approved" and (awaited := self._proposals.awaited_by(head)):
            raise Stop(head, "pending", f"It waits for {awaited[0].key}, which was proposed first. Apply that one.")
        elif status == "applying" and self._is_from_wrong_clock(head):
            self._proposals.change(head.key, self._shorten_claim)
        elif status == "applying" and self._clock.now() < head.claimed_until:
            raise Stop(head, "claimed", f"Another call is sending it, until {iso(head.claimed_until)} at the latest.")
        else:
            self._claim_and_send(head, report)

    def _is_from_wrong_clock(self, proposal: Proposal) -> bool:
        return is_ahead(proposal.claimed_until, self._clock.now() + CLAIM_SECONDS)

    def _shorten_claim(self, proposal: Proposal) -> None:
        """Its holder may be alive, so it gets the time of one claim to finish."""
        if proposal.status == "applying" and self._is_from_wrong_clock(proposal):
            proposal.claimed_until = self._clock.now() + CLAIM_SECONDS

    def _dependencies_applied(self, proposal: Proposal) -> bool:
        return all(self._proposals.get(dependency).status == "applied" for dependency in proposal.depends_on)

    def _claim_and_send(self, head: Proposal, report: Report) -> None:
        stored = self._proposals.table.get(Input, head.key)
        work = None  # Stays None if the input is gone, or is not the one that was approved.
        if stored and self._proposals.digest_of(head, stored.input) == head.approved_digest:
            work = self._executor(head, stored.input)
        self._claim = self._proposals.table.platform.random_hex(8)

        def claim(proposal: Proposal) -> None:
            if proposal.stamps != head.stamps:
                return  # It changed after `_advance` checked it. The loop in `apply` reads it again.
            if proposal.first_sent_at and not (work and self._may_repeat(proposal, work)):
                proposal.record(self._proposals.event(SYSTEM, "unknown"), "unknown")
            elif not work:
                proposal.record(self._proposals.event(SYSTEM, "failed", code="input_changed"), "failed")
            else:
                proposal.claim = self._claim
                proposal.claimed_until = self._clock.now() + CLAIM_SECONDS
                if not proposal.first_sent_at:
                    proposal.first_sent_at = self._clock.now()
                    proposal.first_claim = self._claim
                proposal.record(self._proposals.event(self._by, "sending"), "applying")

        proposal = self._proposals.change(head.key, claim)
        if not work and proposal.status == "failed":
            raise Stop(proposal, "input_changed", "Its input is not the one that was approved. Propose it again.")
        if work and proposal.claim == self._claim:
            self._claimed_until = proposal.claimed_until
            self._budget.keep_alive = lambda: self._keep_alive(head.key)
            try:
                report.applied.append(self._send(proposal, work, in_doubt=head.first_sent_at is not None))
            finally:
                self._budget.keep_alive = None

    def _may_repeat(self, proposal: Proposal, work: Work) -> bool:
        now = self._clock.now()
        if work.when_in_doubt == "repeat_with_key":
            sent_at = proposal.first_sent_at or 0
            # After a wrong clock, nobody can tell how old the key is.
            return not is_ahead(sent_at, now) and now < min(proposal.expires_at, sent_at + KEY_TRUSTED_SECONDS)
        return work.when_in_doubt == "repeat" and now < proposal.expires_at

    def _send(self, proposal: Proposal, work: Work, in_doubt: bool) -> tuple[Proposal, Any]:
        responses: list[Any] = []
        try:
            proposal = self._send_steps(proposal, work, in_doubt, responses)
        except Stop as stop:
            stop.responses = responses
            raise
        if work.steps() > 1:
            return proposal, responses
        return proposal, responses[0] if responses else None

    def _send_steps(self, proposal: Proposal, work: Work, in_doubt: bool, responses: list[Any]) -> Proposal:
        doubts = 0
        first_step = proposal.steps_done
        while proposal.claim:
            key = self._idempotency_key(proposal)
            response = None
            try:
                if proposal.steps_done > first_step and self._budget.remaining() < SECONDS_NEEDED_TO_CLAIM:
                    raise OutOfTime
                # An export says that it has begun and then looks for claims, so one of the two sees the other.
                require_state_in_place(self._proposals.table, self._proposals.digests)
                self._check_content(proposal, work)
                response = work.send(proposal.steps_done, key, in_doubt)
                responses.append(response)
            except ProviderError as error:
                if error.fault is Fault.IN_DOUBT:
                    in_doubt = True
                    doubts += 1
                    if doubts < TRIES_IN_DOUBT and self._may_repeat(proposal, work):
                        self._clock.sleep(0.25 * doubts)
                        continue
                if error.fault is not Fault.ALREADY_DONE:
                    raise self._stop(proposal, work, error, in_doubt) from error
            except Refusal as refusal:
                raise self._stop(proposal, work, refusal, in_doubt) from refusal
            except OutOfTime:
                out_of_time = Refusal("out_of_time", "This call's time is up. Call again to go on.")
                raise self._stop(proposal, work, out_of_time, in_doubt) from None
            proposal = self._finish_step(proposal, work, response)
            in_doubt = False
            doubts = 0
        return proposal

    def _idempotency_key(self, proposal: Proposal) -> str:
        """The same while a step is in doubt. New after a refusal, because Brevo counts even a refused key as used."""
        digest = self._proposals.digests.of(proposal.key, proposal.first_claim, proposal.steps_done)
        return str(uuid.UUID(digest, version=4))

    def _check_content(self, proposal: Proposal, work: Work) -> None:
        bound = proposal.binding.content
        if bound and self._proposals.digests.of("content", work.content()) != bound:
            message = "What it points at has changed since it was approved, so nothing was sent. Propose it again."
            raise ProviderError(Fault.RECORD, message, reason="content_changed")

    def _finish_step(self, sent: Proposal, work: Work, response: object) -> Proposal:
        def edit(proposal: Proposal) -> list[Input]:
            # The claim's time may be up, and the write marked unknown. This call knows the outcome, so it records it.
            if proposal.claim != self._claim:
                raise ClaimLost
            proposal.steps_done = sent.steps_done + 1
            proposal.counts = proposal.counts + Counter(work.counts_in(response))
            if proposal.steps_done >= work.steps():
                proposal.finish_write(self._proposals.event(self._by, "applied"))
            if isinstance(response, Created) and (stored := self._proposals.table.get(Input, proposal.key)):
                stored.created[sent.chain_done + 1] = response.id
                return [stored]
            return []

        return self._proposals.change(sent.key, edit)

    def _stop(self, sent: Proposal, work: Work, error: Refusal, in_doubt: bool) -> Stop:
        provider = error if isinstance(error, ProviderError) else None
        refused = provider.fault is Fault.RECORD if provider else error.code == "invalid_input"
        code = provider.reason if provider else error.code
        http_status = provider.status if provider else None
        status: Status = "approved"
        if refused:
            # A refused repeat says nothing of whether the first send arrived.
            is_a_send = work.when_in_doubt != "repeat" or sent.binding.content
            status = "unknown" if in_doubt and is_a_send else "failed"
        elif in_doubt:
            status = "applying" if self._may_repeat(sent, work) else "unknown"
        what = {"approved": "stopped", "applying": "in_doubt"}.get(status, status)

        def edit(proposal: Proposal) -> None:
            if proposal.claim == self._claim and proposal.status in ("applying", "unknown"):
                proposal.claimed_until = 0
                if status in ("approved", "failed"):
                    proposal.claim = proposal.first_sent_at = None
                proposal.record(self._proposals.event(self._by, what, http_status, code), status)

        proposal = self._proposals.change(sent.key, edit)
        if proposal.status == "unknown":
            return _unknown(proposal)
        detail = provider.detail if provider else ""
        if refused:
            return Stop(proposal, "failed", error.message, detail)
        reason = "in_doubt" if in_doubt else code
        return Stop(proposal, reason, f"{error.message} The approval is kept.", detail)

    def _keep_alive(self, proposal_id: str) -> float:
        def renew(proposal: Proposal) -> None:
            if proposal.claim != self._claim or proposal.status != "applying":
                raise ClaimLost
            proposal.claimed_until = self._clock.now() + CLAIM_SECONDS

        if self._claimed_until - self._clock.now() < CLAIM_SECONDS * 0.7:
            self._claimed_until = self._proposals.change(proposal_id, renew).claimed_until
        if (left := self._claimed_until - self._clock.now()) <= 0:
            raise ClaimLost
        return left


def _unknown(proposal: Proposal) -> Stop:
    message = (
        "Nobody can tell whether it was sent, so it is not sent again. The approvers are asked to settle it, "
        "and later writes wait. Do not propose it again."
    )
    return Stop(proposal, "unknown", message)
