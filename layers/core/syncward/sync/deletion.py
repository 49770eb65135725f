"""Deleting an agent's sync. What is remembered of people belongs to the account, and is not touched."""

from syncward.core.clock import MINUTE
from syncward.proposals.precedence import open_in
from syncward.proposals.repository import OWN_QUEUES, SYSTEM, Proposals, sync_queue
from syncward.records.control import get_control, is_plan, owed_work, update_control
from syncward.records.cursor import Cursor
from syncward.records.lease import OwnedLease
from syncward.records.plan import Plan
from syncward.records.table import Record
from syncward.runtime import Runtime

# The record of the lease stays, so that its generation goes on from here if the name is used again.
_KEPT_OF_LEASE = ("generation", "holder", "token", "expires_at", "seconds")


def delete_sync(runtime: Runtime, name: str, by: str) -> None:
    """Safe to repeat from any point. The definition goes first, so that nothing runs on what is half gone."""
    table, blobs = runtime.table, runtime.platform.blobs
    lease = OwnedLease(table, name, by, MINUTE)
    for plan_id in filter(is_plan, owed_work(get_control(table, name), lease.record)):
        plan = table.get(Plan, plan_id)
        if plan and plan.status == "applying":
            plan.end("superseded")
            lease.save(plan)
    update_control(table, name, _reset)
    _cancel_open_questions(Proposals(table, runtime.digests), name)

    cursor, segments = table.get(Cursor, name), blobs.names(f"ledger/{name}")
    _reset(lease.record, keep=_KEPT_OF_LEASE)
    lease.save()  # The lease is still ours, so what was just listed is no successor's.
    if cursor:
        table.retrying(lambda: _delete_if_unchanged(runtime, cursor))
    blobs.delete(segments)
    lease.release()


def _delete_if_unchanged(runtime: Runtime, cursor: Cursor) -> None:
    stored = runtime.table.get(Cursor, cursor.key)
    if stored and stored.stamps == cursor.stamps:
        runtime.table.save(delete=[stored])


def _cancel_open_questions(proposals: Proposals, name: str) -> None:
    """A later `define` of the same name stays, and so does what follows it in its queue."""
    doomed = [one for one in open_in(proposals, sync_queue(name, "remove")) if one.is_from_guard]
    for queue in {sync_queue(name, action) for action in OWN_QUEUES}:
        doomed += open_in(proposals, queue)
    for proposal in doomed:
        proposals.cancel(proposal.key, SYSTEM, "sync_deleted")


def _reset(record: Record, keep: tuple[str, ...] = ()) -> None:
    for name, field in type(record).model_fields.items():
        if name not in Record.model_fields and name not in keep:
            setattr(record, name, field.get_default(call_default_factory=True))
