"""The cursor: how far a sync has got, and which ledger segments say what it has delivered."""

from typing import Any, Literal

from syncward.core.bookmarks import Bookmark
from syncward.records.lease import Finding
from syncward.records.table import Part, Record

Scan = Literal["full", "reconcile"]


class ScopeState(Part):
    position: Bookmark | None = None  # Everything up to here is delivered. It waits at a failure.
    ahead: Bookmark | None = None  # Everything up to here has been tried. Reading goes on from here.


class Segment(Part):
    name: str
    size: int
    checksum: str


class Hold(Part):
    """Changes of one kind that are past the guard, and the proposal that asks a person about them."""

    proposal_id: str
    count: int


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
    source_tag: str = ""  # Marks this source's rows in the memory of people.
    list_id: str | None = None

    scopes: dict[str, ScopeState] = {}
    scan: Scan | None = None  # The kind of full scan that is under way.
    scanned_at: float = 0
    removals_due: bool = False  # The source is to be read whole, to find the records that have left it.

    segments: list[Segment] = []
    in_flight: int = 0  # The size of the batch that was sent and is not confirmed.
    job: str | None = None  # The destination's background job for the batch in flight, sealed.
    failed: int = 0
    set_aside: int = 0
    deferred: int = 0
    waiting_scopes: list[str] = []  # Those that have a record that failed, was deferred or waits at the guard.
    failures: list[Finding] = []  # The first few; the ledger has them all.

    removals: list[tuple[float, int]] = []  # When and how many, for the last day.
    held_removals: Hold | None = None
    # The same two for blocklistings and new addresses, by kind.
    day_counts: dict[str, list[tuple[float, int]]] = {}
    holds: dict[str, Hold] = {}
    guarded: int = 0  # Records with a change that the guard has counted and that is not sent.
    size: int = 0  # Of the ledger, after the last complete pass. A guard's share is a share of this.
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
