from typing import Any

from pydantic import Field

from syncward.core.bookmarks import Bookmark
from syncward.core.digests import Digests
from syncward.core.models import Strict
from syncward.records.control import get_control
from syncward.records.cursor import Cursor
from syncward.records.lease import Lease
from syncward.sync.health import Health
from syncward.sync.standing import standing_of
from syncward.tools.needs import Needs
from syncward.tools.sync_views import Problem, RunView, optional_time, problem_of, run_view
from syncward.tools.tool import Call, Id, Result, Shown, Tool

RUNS_SHOWN = 5


class Input(Strict):
    sync: Id


class CursorView(Shown):
    scope: str
    position: dict[str, Any] | None = Field(None, description="Everything up to here is delivered")
    read_ahead: dict[str, Any] | None = Field(None, description="Where reading goes on, if the position waits")


class LeaseView(Shown):
    held: bool
    generation: int
    holder: str | None = None
    until: str | None = None
    waits_until: str | None = Field(None, description="Its holder waits for a rate limit")


class Output(Result):
    sync: str
    health: Health
    definition: dict[str, Any] | None = None
    cursors: list[CursorView]
    starts_at: str | None = Field(None, description="Nothing older is read")
    lease: LeaseView
    queued: bool
    last_complete_at: str | None = None
    source_changed_at: str | None = Field(None, description="The source's last change, as of the last complete run")
    runs: list[RunView] = Field(description="Newest first")
    unconfirmed: int = Field(description="Records of a batch that was sent and not yet confirmed")
    failed: int
    set_aside: int
    failures: list[Problem] = Field(description="The first few")
    held_removals: dict[str, Any] | None = None
    held_blocklistings: dict[str, Any] | None = None
    held_address_changes: dict[str, Any] | None = None
    held_list_removals: dict[str, Any] | None = None


def syncs_status(call: Call, arguments: Input) -> Output:
    """One sync: definition, position, lease, recent runs, failed records, and the next step."""
    services, now = call.services, call.services.clock.now()
    sync = services.syncs.get(arguments.sync, call.caller)
    control = get_control(services.table, sync.name)
    lease = services.table.get(Lease, sync.name) or Lease(key=sync.name)
    standing = standing_of(services.proposals, sync, control, lease)
    cursor = standing.cursor or Cursor(key=sync.name, started_at=now)
    holds = {kind: hold.model_dump() for kind, hold in cursor.all_holds.items() if kind not in standing.verdicts}
    is_leased = lease.is_active(now)
    digests, unit = services.digests, sync.locator_name
    return Output(
        sync=sync.name,
        health=standing.health,
        definition=sync.shown.written(),
        cursors=[
            CursorView(
                scope=scope,
                position=_place(digests, state.position),
                read_ahead=_place(digests, state.ahead) if state.ahead != state.position else None,
            )
            for scope, state in cursor.scopes.items()
        ],
        starts_at=optional_time(cursor.floor),
        lease=LeaseView(
            held=is_leased,
            generation=lease.generation,
            holder=lease.holder if is_leased else None,
            until=optional_time(lease.expires_at) if is_leased else None,
            waits_until=optional_time(lease.waits_until) if is_leased and (lease.waits_until or 0) > now else None,
        ),
        queued=control.is_queued,
        last_complete_at=optional_time(lease.last_complete_at),
        source_changed_at=optional_time(lease.source_changed_at),
        runs=[run_view(digests, run, unit, with_findings=not n) for n, run in enumerate(lease.runs[:RUNS_SHOWN])],
        unconfirmed=cursor.in_flight,
        failed=cursor.failed,
        set_aside=cursor.set_aside,
        failures=[problem_of(digests, finding, unit) for finding in cursor.failures],
        **{f"held_{kind}": hold for kind, hold in holds.items()},
        next=standing.next_step(),
    )


def _place(digests: Digests, bookmark: Bookmark | None) -> dict[str, Any] | None:
    if not bookmark:
        return None
    place = {
        "file_version": bookmark.version,
        "changed_from": optional_time(bookmark.since),
        "changed_until": optional_time(bookmark.until),
        "after": list(map(digests.unseal, bookmark.after)),
    }
    return {name: value for name, value in place.items() if value} | {"complete": bookmark.done}


TOOL = Tool(
    Input,
    Output,
    syncs_status,
    permission="read",
    changes="nothing",
    when_cut="`syncward status` shows all of it.",
    example={"sync": "customers"},
    needs=Needs(ledgers="read"),
)
