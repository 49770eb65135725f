"""What is stored beside a proposal's new events: entries in the activity log, and a note of any failure."""

from syncward.records.activity import Activity, Kind, activity_id
from syncward.records.monitoring import failed_writes
from syncward.records.proposal import Event, Proposal
from syncward.records.table import Record, Table

FAILURES_NAMED = 10

# Tries and stops are left to the proposal's own history.
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("proposed", "cancelled", "expired"), "proposal"),
    **dict.fromkeys(("approved", "rejected", "approval_withdrawn"), "decision"),
    **dict.fromkeys(("settled_as_sent", "settled_as_not_sent", "given_up"), "decision"),
    **dict.fromkeys(("applied", "step_done", "carried_out", "failed", "unknown"), "write"),
}


def records_for_new_events(table: Table, proposal: Proposal, first_new: int) -> list[Record]:
    numbers = range(first_new, len(proposal.history))
    records: list[Record] = [*activity_of(proposal, numbers, table.config_digest())] if numbers else []
    ended_undone = any(proposal.history[number].what in ("failed", "expired") for number in numbers)
    if ended_undone and proposal.approved_digest:
        untold = failed_writes(table)
        untold.count += 1
        untold.proposal_ids = [*untold.proposal_ids, proposal.key][:FAILURES_NAMED]
        records.append(untold)
    return records


def activity_of(proposal: Proposal, numbers: range, config: str) -> list[Activity]:
    entries = []
    approval = proposal.last_event("approved")
    for number in numbers:
        event = proposal.history[number]
        if not (kind := _kind_of(proposal, event)):
            continue
        entry = Activity(
            key=activity_id(event.at, proposal.key, number),
            at=event.at,
            by=event.by,
            kind=kind,
            what=event.what,
            sync=proposal.target if proposal.kind == "sync" else None,
            connections=proposal.connections,
            action=proposal.action,
            subject=proposal.key,
            approved_by=approval.by if approval and kind in ("write", "pause") else None,
            counts=event.counts or {},
            code=event.code,
            config=config,
        )
        entries.append(entry)
    return entries


def _kind_of(proposal: Proposal, event: Event) -> Kind | None:
    kind = _KINDS.get(event.what)
    if proposal.is_from_guard and event.what == "applied":
        return None  # Nothing is written until the run that follows, which records `carried_out`.
    if proposal.is_from_guard and kind == "proposal":
        return "guard"
    if proposal.kind == "sync" and proposal.action in ("pause", "resume") and event.what == "applied":
        return "pause"
    return kind
