"""The cursor: how far a sync has got, and which ledger segments say what it has delivered."""

from collections import Counter
from typing import Any, Literal

from syncward.core.bookmarks import Bookmark
from syncward.records.lease import Finding
from syncward.records.table import Part, Record

Scan = Literal["full", "reconcile"]

# The most that any record of a scope had to offer, from least to most.
Offer = Literal["nothing", "left_out", "withdrawn", "unasked", "usable"]


class ScopeState(Part):
    position: Bookmark | None = None  # Everything up to here is delivered. It waits at a failure.
    ahead: Bookmark | None = None  # Everything up to here has been tried. Reading goes on from here.
    offer: Offer | None = None  # Since its last complete pass began.
    emptied_list: bool = False  # Since then, so many have left the list that the operators were told.


class Segment(Part):
    name: str
    size: int
    checksum: str


class Hold(Part):
    """Changes of one kind that are past the guard, and the proposal that asks a person about them."""

    proposal_id: str
    count: int


class Answer(Part):
    """A guard's question that a person approved, and what has been done of it."""

    effects: list[str]  # Those that count.
    done: Counter[str] = Counter()


class Progress(Part):
    """What the job under way has done, so that its next slice does not do it again. A job is a run or a plan."""

    number: int = 0  # Of the job.
    first_run: str = ""  # The slice under whose id the values that it replaces are kept.
    has_written: bool = False  # The destination has taken a record, so its refusals are about the records.
    fresh_scopes: list[str] = []  # Those whose pass began after the run was last asked for.
    whole_scopes: list[str] = []  # Those of which it reads every record.
    resent_up_to: dict[str, str] = {}  # By stage and scope, the locator of the last record that was read again.
    retries_all: bool = False
    duplicates_due: bool = False  # Addresses have been freed, so the records that failed on one are tried again.


class Search(Part):
    """A search for missing records that is under way."""

    basis: str  # A digest of what must stay the same for the search to go on.
    started_at: float
    scopes_done: int = 0
    after: Bookmark | None = None
    segments: list[Segment] = []  # What it has seen.


class ErasureCopy(Part):
    """The erased addresses up to one key, in one blob."""

    segment: Segment
    up_to: str


class Awaiting(Part):
    """A recent record that waits for the person whom it names to become a contact."""

    scope: str
    address: str  # The hex of a digest.
    since: float


class Cursor(Record):
    partition = "cursor"

    version: int = 0  # Grows whenever a plan made earlier would no longer be true.
    started_at: float
    start: str = ""  # The setting that the floor was made from.
    floor: float | None = None  # Nothing older is ever read.
    # Digests of what the position and the ledger were built for.
    source: str = ""
    destination: str = ""
    mapping: str = ""
    keyed_by: str = ""
    credential: str = ""
    account: str = ""
    source_identity: str = ""  # Format 1 had none.
    source_credential: str = ""  # What that identity was found with, if the source says.
    source_tag: str = ""  # Marks this source's rows in the memory of people.
    list_id: str | None = None

    scopes: dict[str, ScopeState] = {}
    scan: Scan | None = None  # The kind of full scan that is under way.
    rereads_values: bool = False  # That scan is the first after format 1, and corrects what that read wrongly.
    scanned_at: float = 0
    # Only a record that is dated from then on can be new, and none is until the scan that began then has ended.
    new_from: float | None = None
    is_backfilling: bool = False
    awaiting: dict[str, Awaiting] = {}  # By sealed locator.
    removals_due: bool = False  # The source is to be read whole, to find the records that have left it.
    search: Search | None = None
    progress: Progress = Progress()
    erasures: ErasureCopy | None = None

    segments: list[Segment] = []
    in_flight: int = 0  # The size of the batch that was sent and is not confirmed.
    in_flight_since: float | None = None
    live_in_flight: Finding | None = None  # It may have started automations, and nobody has been told.
    job: str | None = None  # The destination's background job for the batch in flight, sealed.
    suspects_connection: bool = False  # Refusals stopped a run, and the destination has taken nothing since.
    failed: int = 0
    set_aside: int = 0
    deferred: int = 0
    retry_at: float | None = None  # The earliest time at which a refused record that has to wait is tried again.
    waiting_scopes: list[str] = []  # Those that have a record that failed, was deferred or waits at the guard.
    failures: list[Finding] = []  # The first few; the ledger has them all.

    removals: list[tuple[float, int]] = []  # When and how many, for the last day.
    held_removals: Hold | None = None
    # The same two for blocklistings and new addresses, by kind.
    day_counts: dict[str, list[tuple[float, int]]] = {}
    holds: dict[str, Hold] = {}
    answers: dict[str, Answer] = {}  # By proposal, until a complete run has told it what came of it.
    rejected_blocklistings: int = 0  # How many there were when a person said no.
    guarded: int = 0  # Records with a change that the guard has counted and that is not sent.
    size: int = 0  # Records with a contact, after the last complete pass. A guard's share is a share of this.
    exits_reported_at: float = 0

    swept_at: float = 0
    segments_at_sweep: list[str] = []

    @property
    def all_holds(self) -> dict[str, Hold]:
        return {"removals": self.held_removals} | self.holds if self.held_removals else self.holds

    @property
    def has_holds(self) -> bool:
        return bool(self.all_holds)

    @classmethod
    def from_format_1(cls, body: dict[str, Any]) -> dict[str, Any]:
        body["removals_due"] = body.pop("census_due")
        return body
