"""The scheduler: once a minute, it reads the records and asks for whatever they say is due."""

from functools import partial

from syncward.core.logs import log
from syncward.platform.ports import Job
from syncward.proposals.notifier import Notifier
from syncward.records.control import RECONCILE, RUN, Control, owed_work, update_control
from syncward.records.lease import Lease
from syncward.records.proposal import NEEDS_A_PERSON
from syncward.services import Services
from syncward.sync.catalog import Sync
from syncward.sync.health import health_of, next_tick

SCHEDULE = "schedule"


def tick(services: Services) -> list[Job]:
    syncs, leases = services.syncs.all(), _leases(services)
    jobs = [*_sync_jobs(services, syncs, leases), *_health_jobs(services, syncs, leases), *_proposal_jobs(services)]
    for job in jobs:
        services.platform.queue.send(job)
    if jobs:
        log("tick", jobs=len(jobs))
    return jobs


def upkeep_jobs(services: Services) -> list[Job]:
    """A tick without the syncs, for a command that runs where no scheduler does."""
    return [*_health_jobs(services, services.syncs.all(), _leases(services)), *_proposal_jobs(services)]


def _leases(services: Services) -> dict[str, Lease]:
    return {lease.key: lease for lease in services.table.all(Lease)}


def _health_jobs(services: Services, syncs: list[tuple[Sync, Control]], leases: dict[str, Lease]) -> list[Job]:
    now = services.clock.now()
    changed = any(
        health_of(sync.written, control, leases.get(sync.name), now) not in (control.reported_health, "paused")
        or control.notice
        for sync, control in syncs
    )
    has_readers = services.config.operators or services.config.approvers
    return [{"kind": "mail", "name": "health"}] if changed and has_readers else []


def _proposal_jobs(services: Services) -> list[Job]:
    """Also writes down expiries, and erases inputs whose time has come."""
    now, proposals = services.clock.now(), services.proposals
    queues = proposals.queues.all()
    jobs: list[Job] = []
    for name, entries in queues.items():
        due = [entry for entry in entries if entry.is_due(now)]
        head_needs_a_person = bool(entries) and entries[0].status in NEEDS_A_PERSON
        wants_worker = False
        for entry in due:
            if entry.status == "pending" or head_needs_a_person:
                proposals.expire(entry.proposal_id)  # It changes nothing unless the deadline has passed.
            else:
                wants_worker = True
        if wants_worker:
            jobs.append({"kind": "apply", "name": name})
    proposals.erase_old_inputs()
    if Notifier(proposals, services.config).has_mail(queues):
        jobs.append({"kind": "mail", "name": "approvals"})
    return jobs


def _sync_jobs(services: Services, syncs: list[tuple[Sync, Control]], leases: dict[str, Lease]) -> list[Job]:
    now = services.clock.now()
    jobs: list[Job] = []
    for sync, control in syncs:
        if _schedule_needs_attention(sync, control, now):
            control = update_control(services.table, sync.name, partial(_follow_schedule, sync, now))
        lease = leases.get(sync.name)
        has_work = any(owed.is_due(now) for owed in owed_work(control, lease).values())
        if has_work and not control.paused and not (lease and lease.is_active(now)):
            jobs.append({"kind": "sync", "name": sync.name})
    return jobs


def _schedule_needs_attention(sync: Sync, control: Control, now: float) -> bool:
    followed = control.model_copy()
    _follow_schedule(sync, now, followed)
    return followed != control


def _follow_schedule(sync: Sync, now: float, control: Control) -> None:
    """However many ticks were missed, they make one request."""
    definition = sync.written
    if control.paused or not (definition.schedule or definition.reconcile.schedule):
        control.ticked_at = control.scheduled_since = None
        return
    if control.ticked_at is None:
        control.ticked_at = control.scheduled_since = now - 60  # So that a tick in this very minute counts.
    since = control.ticked_at
    if definition.schedule and next_tick(definition.schedule, definition.time_zone, since) <= now:
        control.ask_for(RUN, SCHEDULE)
        control.ticked_at = now
    if definition.reconcile.schedule and next_tick(definition.reconcile.schedule, definition.time_zone, since) <= now:
        control.ask_for(RECONCILE, SCHEDULE)
        control.ticked_at = now
