"""The proposal: one write, from the moment it is asked for to the moment it ends."""

from collections import Counter
from typing import Any, Literal, NamedTuple

from pydantic import SerializerFunctionWrapHandler, model_serializer

from syncward.core.clock import DAY, HOUR, MINUTE, is_ahead
from syncward.records.table import Part, Record

Status = Literal["pending", "approved", "rejected", "cancelled", "expired", "applying", "applied", "failed", "unknown"]
OPEN: tuple[Status, ...] = ("pending", "approved", "applying", "unknown")
NEEDS_A_PERSON: tuple[Status, ...] = ("pending", "unknown")
MAX_EVENTS = 500
LONGEST_RETRY_SECONDS = HOUR
NEVER = 253_370_764_800.0  # The deadline of a proposal that does not expire: the year 9999.
# What a run asks when changes are past a guard. No agent can propose these.
GUARD_ACTIONS = ("remove", "blocklist", "readdress", "unlist", "unsubscribe")

IMPORTED = "imported"  # In the history of one that was open when its state was exported.

CreatedId = int | str


class Event(Part):
    at: float
    by: str
    what: str
    http_status: int | None = None
    code: str | None = None
    digest: str | None = None  # The input's new digest, where an erasure took someone out of it.
    counts: dict[str, int] | None = None  # What a write did, by the names in `core/outcomes.py`.

    @model_serializer(mode="wrap")
    def _without_blanks(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """The whole history is written again with each new event."""
        return {name: value for name, value in serialize(self).items() if value is not None}


class ErasureProgress(Part):
    """How far an erasure has come. With the contact gone, these keyed digests are the only way to know the person."""

    phones: list[str] = []  # Of each spelling's digits.
    ids: list[str] = []  # Of a field's name with the id that it would hold.
    contact: str | None = None  # What became of it, once that is known.
    after: str = ""  # The last stored input that was dealt with.
    undo_after: str = ""  # Likewise, of the values that are kept for an undo.
    inputs_erased: int = 0
    # Proposal ids.
    cancelled: list[str] = []
    amended: list[str] = []
    still_open: list[str] = []


class Binding(Part):
    """What the approver saw of one write, beside its input."""

    content: str = ""  # A digest of what the input points at.
    audience: int | None = None


class Proposal(Record):
    partition = "proposal"

    queue: str
    number: int = 0  # Its position among all that were ever proposed to that queue.
    kind: Literal["connection", "sync"]
    target: str
    connections: list[str]  # Every connection that it touches, since a key may be limited to some.
    action: str
    digest: str
    first_digest: str | None = None  # As it was proposed, if an erasure has since changed the input.
    by: str
    created_at: float
    expires_at: float
    depends_on: list[str] = []
    after: list[str] = []  # Proposals in other queues that must end first, however they end.

    status: Status = "pending"
    history: list[Event] = []
    approved_digest: str | None = None
    approved_content: str | None = None  # A digest of what the input points at, as the approver saw it.
    approved_audience: int | None = None  # How many the page said that it would mail.
    send_unasked: bool = False  # The worker sends it, without waiting for an apply call.

    claim: str | None = None
    claimed_until: float = 0
    first_sent_at: float | None = None  # Set while an attempt may have reached the provider.
    first_claim: str = ""  # The claim that began that attempt. Its idempotency key is made from it.
    steps_done: int = 0  # Parts of the write. In a chain, parts of the write whose turn it is.
    counts: Counter[str] = Counter()  # What those parts did.
    erasure: ErasureProgress | None = None  # Set once it has begun to erase a person.

    chain_length: int = 0  # How many writes it holds, if it is a chain.
    chain_done: int = 0
    chain_bindings: list[Binding] = []  # One for each write, if the decision bound any.

    format_1_events: int = 0  # So many of its first events are older than the activity log, which reads them here.

    @classmethod
    def from_format_1(cls, body: dict[str, Any]) -> dict[str, Any]:
        return body | {"format_1_events": len(body["history"])}

    def record(self, event: Event, status: Status | None = None) -> None:
        """History only grows. Past its limit, further tries and stops are left out so that the row stays small."""
        is_retry = event.what in ("sending", "stopped", "in_doubt")
        if len(self.history) < MAX_EVENTS or not is_retry:
            self.history = [*self.history, event]
        self.status = status or self.status

    def finish_write(self, event: Event) -> None:
        """A chain with writes left is approved again, so that the next is claimed with no doubt carried over."""
        self.claim = self.first_sent_at = None
        event = event.model_copy(update={"counts": dict(self.counts) or None})
        self.counts = Counter()
        if self.is_chain:
            self.chain_done += 1
        if self.chain_done == self.chain_length:
            self.record(event, "applied")
            return
        self.steps_done = 0
        self.send_unasked = True  # Half a chain helps nobody, so the worker goes on if its caller does not.
        self.record(event.model_copy(update={"what": "step_done"}) if event.what == "applied" else event, "approved")

    @property
    def is_chain(self) -> bool:
        return self.chain_length > 0

    @property
    def binding(self) -> Binding:
        """Of the write whose turn it is."""
        if self.chain_done < len(self.chain_bindings):
            return self.chain_bindings[self.chain_done]
        return Binding(content=self.approved_content or "", audience=self.approved_audience)

    def last_event(self, *whats: str) -> Event | None:
        return next((event for event in reversed(self.history) if event.what in whats), None)

    @property
    def was_given_up(self) -> bool:
        """It counts as failed, but may have gone out."""
        return self.last_event("given_up") is not None

    @property
    def is_from_guard(self) -> bool:
        return self.kind == "sync" and self.action in GUARD_ACTIONS

    @property
    def expires(self) -> bool:
        return self.expires_at < NEVER

    def status_at(self, now: float) -> Status:
        """A proposal past its deadline counts as expired, even before the scheduler has stored that."""
        if self.status in ("pending", "approved") and now >= self.expires_at:
            return "expired"
        return self.status


class Comment(Part):
    by: str
    text: str
    is_late: bool = False  # Its author's decision came after someone else's.


class Input(Record):
    """The part of a proposal that may hold customers' values. It is a row of its own so that it can be erased."""

    partition = "input"

    input: dict[str, Any]
    reason: str | None = None
    comments: list[Comment] = []
    created: dict[int, CreatedId] = {}  # By the number of the chain's step that created it.

    @classmethod
    def from_format_1(cls, body: dict[str, Any]) -> dict[str, Any]:
        comment = body.pop("comment", None)
        return body | {"comments": [{"by": "An approver", "text": comment}] if comment else []}

    @property
    def texts(self) -> list[object]:
        """All that could name a person."""
        return [self.input, self.reason, *(comment.text for comment in self.comments)]


class QueueEntry(NamedTuple):
    """An open proposal in its queue, with enough to tell whether it needs attention without reading it."""

    proposal_id: str
    status: Status
    due_at: float | None  # When the scheduler must next look at it.
    has_dependencies: bool
    mailed_at: float | None = None
    mailed_to: tuple[str, ...] = ()  # Short digests of the approvers who were told of this status.
    is_retry: bool = False  # `due_at` is a time to send it, which is never far off, and not its deadline.

    def is_due(self, now: float) -> bool:
        if self.due_at is None:
            return False
        if self.status == "applying" and is_ahead(self.due_at, now + MINUTE):
            return True
        return self.due_at <= now or (self.is_retry and is_ahead(self.due_at, now + LONGEST_RETRY_SECONDS))


class QueueRow(Record):
    """A queue's header, keyed by the queue's name, or one of the pages that follow it, keyed `name#number`.

    Both are one kind of record so that the scheduler reads every queue with one query.
    """

    partition = "queue"

    entries: list[QueueEntry] = []

    # Only a header uses these.
    issued: int = 0  # The number of the latest proposal.
    pages: list[int] = []  # The number of the proposal that began each page, oldest first.
    entries_in_pages: int = 0
    given_up: list[str] = []  # The latest proposals that may have gone out, and that nobody could settle.

    @classmethod
    def from_format_1(cls, body: dict[str, Any]) -> dict[str, Any]:
        """Format 1 kept a whole queue in one row. That is a header with many entries and no pages yet."""
        body["entries"] = body.pop("places")
        return body


class IdempotencyKey(Record):
    partition = "idempotency"

    proposal_id: str


class InputExpiry(Record):
    """Keyed by time, so the scheduler reads only those that are due."""

    partition = "expiry"

    proposal_id: str
    due_at: float


class ApprovalLink(Record):
    """Keyed by a digest of the token. The token itself is only ever in the mail."""

    partition = "link"

    approver: str
    expires_at: float

    def discard_after(self) -> float:
        return self.expires_at + DAY


class LinkRequest(Record):
    partition = "link_request"

    proposal_id: str | None = None
    page: str = "approvals"
    requested_at: float = 0
    mailed: bool = True
