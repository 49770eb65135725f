from typing import Any

from pydantic import Field

from syncward.core.models import Strict
from syncward.jobs.alerts import current_health
from syncward.records.lease import Lease
from syncward.sync.health import Health
from syncward.tools.cap import ENVELOPE_BYTES, that_fit
from syncward.tools.sync_views import optional_time
from syncward.tools.tool import Call, Id, Result, Shown, Tool


class Input(Strict):
    after: Id | None = Field(None, description="A sync's name, to go on from")


class Listed(Shown):
    name: str
    source: dict[str, Any]
    destination: dict[str, Any]
    schedule: str | None = None
    defined_by: str
    health: Health
    running: bool
    last_complete_at: str | None = None


class Output(Result):
    syncs: list[Listed]


def syncs_list(call: Call, arguments: Input) -> Output:
    """List the syncs and their health."""
    services, now = call.services, call.services.clock.now()
    leases = {lease.key: lease for lease in services.table.all(Lease)}
    listed = []
    for sync, control in services.syncs.all():
        if sync.is_open_to(call.caller) and sync.name > (arguments.after or ""):
            lease = leases.get(sync.name)
            listed.append(
                {
                    "name": sync.name,
                    "source": sync.shown.source.model_dump(exclude_none=True, exclude={"query"}),
                    "destination": sync.shown.destination.model_dump(exclude_none=True),
                    "schedule": sync.written.schedule,
                    "defined_by": "operator" if sync.by_operator else "agent",
                    "health": current_health(sync, control, lease, now),
                    "running": bool(lease and lease.is_active(now)),
                    "last_complete_at": optional_time(lease.last_complete_at if lease else None),
                }
            )
    # One that is too large by itself is cut later, and must still give a name to go on from.
    shown = that_fit(listed, services.config.result_bytes - ENVELOPE_BYTES) or listed[:1]
    step = (
        "syncs_status tells more of one, and syncs_dryRun previews it." if shown else "Start with connections_describe."
    )
    if was_cut := len(shown) < len(listed):
        step = f"There are more. Call again with `after` {shown[-1]['name']!r}."
    return Output(syncs=[Listed.model_validate(sync) for sync in shown], truncated=was_cut, next=step)


TOOL = Tool(Input, Output, syncs_list, permission="read", changes="nothing", example={})
