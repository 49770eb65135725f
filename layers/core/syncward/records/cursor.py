"""The cursor: how far a sync has got, and which ledger segments say what it has delivered."""

from collections.abc import Callable
from typing import Any, Literal

from syncward.core.errors import Refusal
from syncward.records.lease import Finding
from syncward.records.table import Part, Record, Table

Scan = Literal["full", "reconcile"]


class Mark(Part):
    """A place in one pass over a scope. The bounds are fixed when the pass begins, so it can be read again."""

    version: str | None = None  # Of a file.
    since: float | None = None  # None: the pass covers every record.
    until: float | None = None
    after: list[str] = []  # The source's own note of the last record read.
    first: bool = False  # The sync's first pass. It takes a record with no date to be older than the floor.
    done: bool = False


class ScopeState(Part):
    position: Mark | None = None  # Everything up to here is delivered. It waits at a failure.
    ahead: Mark | None = None  # Everything up to here has been tried. Reading goes on from here.


class Segment(Part):
    name: str
    size: int
    checksum: str


class HeldRemovals(Part):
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

    scopes: dict[str, ScopeState] = {}
    scan: Scan | None = None  # The kind of full scan that is under way.
    scanned_at: float = 0
    census_due: bool = False

    segments: list[Segment] = []
    in_flight: int = 0
    job: str | None = None  # The destination's background job for the batch in flight.
    failed: int = 0
    set_aside: int = 0
    deferred: int = 0
    waiting_scopes: list[str] = []  # Those that have a failed or deferred record.
    failures: list[Finding] = []  # The first few; the ledger has them all.

    removals: list[tuple[float, int]] = []  # When and how many, for the last day.
    held_removals: HeldRemovals | None = None

    swept_at: float = 0
    segments_at_sweep: list[str] = []


class Control(Record):
    """The part of a cursor that is changed without the lease: what a sync is asked to do."""

    partition = "control"

    definition: dict[str, Any] | None = None  # Only for a sync that an agent defined.
    paused: bool = False
    request: str | None = None  # Names the latest request for a run, until a run has taken it up.
    requested_by: str = ""
    reconcile: bool = False
    ticked_at: float | None = None
    scheduled_since: float | None = None
    reported_health: str = "ok"


def update_control(table: Table, name: str, change: Callable[[Control], object]) -> Control:
    def attempt() -> Control:
        control = table.get(Control, name) or Control(key=name)
        before = control.model_dump()
        change(control)
        if control.model_dump() != before:
            table.save(control)
        return control

    return table.retrying(attempt)


def request_run(table: Table, name: str, by: str, *, reconcile: bool = False) -> None:
    """Put the request on record first, so that it outlives a job that gets lost."""

    def ask(control: Control) -> None:
        control.request, control.requested_by = table.platform.random_hex(6), by
        control.reconcile |= reconcile

    update_control(table, name, ask)
    table.platform.queue.send({"kind": "sync", "name": name})


def require_not_paused(control: Control | None) -> None:
    if control and control.paused:
        raise Refusal("sync_paused", f'{control.key!r} is paused. Ask to go on with syncs_propose, action "resume".')
