"""The scheduler: once a minute, it reads the records and asks for whatever they say is due."""

from collections.abc import Callable
from functools import partial

from syncward.core.clock import is_ahead
from syncward.core.logs import log
from syncward.jobs.alerts import Alerts, current_health
from syncward.jobs.webhooks import due_checks
from syncward.platform.ports import Job
from syncward.proposals.notifier import Notifier
from syncward.records.control import RECONCILE, RUN, Control, owed_work, update_control
from syncward.records.hints import Arrival
from syncward.records.lease import Lease
from syncward.records.monitoring import beat
from syncward.records.proposal import NEEDS_A_PERSON
from syncward.records.undo import has_expired_values
from syncward.services import Services
from syncward.sync.catalog import Sync
from syncward.sync.health import Health, next_tick

SCHEDULE = "schedule"
_CONFIGURATION_JOB: Job = {"kind": "mail", "name": "configuration"}

Healths = list[tuple[Control, Health]]


def tick(services: Services, count_unhealthy: Callable[[int], None] = lambda count: None) -> list[Job]:
    syncs, leases = services.syncs.all(), _leases(services)
    healths = _healths(services, syncs, leases)
    jobs = [*_sync_jobs(services, syncs, leases), *_alert_jobs(services, healths), *_proposal_jobs(services)]
    jobs += [*due_checks(services.table), *_undo_jobs(services)]
    if services.table.page(Arrival, limit=1):
        jobs.append({"kind": "hints", "name": "all"})
    for job in jobs:
        services.platform.queue.send(job)
    if jobs:
        log("tick", jobs=len(jobs))
    count_unhealthy(sum(health in ("failed", "held", "stale") for _, health in healths))
    beat(services.table)
    return jobs


def report_broken_configuration(services: Services) -> None:
    """In place of a tick. `services` need only know whom to tell."""
    if Alerts(services).untold_configuration(loads=False):
        services.platform.queue.send(_CONFIGURATION_JOB)


def upkeep_jobs(services: Services) -> list[Job]:
    """A tick without the syncs, for a command that runs where no scheduler does."""
    healths = _healths(services, services.syncs.all(), _leases(services))
    return [*_alert_jobs(services, healths), *_proposal_jobs(services), *_undo_jobs(services)]


def _undo_jobs(services: Services) -> list[Job]:
    return [{"kind": "forget", "name": "undo"}] if has_expired_values(services.table) else []


def _leases(services: Services) -> dict[str, Lease]:
    return {lease.key: lease for lease in services.table.all(Lease)}


def _healths(services: Services, syncs: list[tuple[Sync, Control]], leases: dict[str, Lease]) -> Healths:
    now = services.clock.now()
    return [(control, current_health(sync, control, leases.get(sync.name), now)) for sync, control in syncs]


def _alert_jobs(services: Services, healths: Healths) -> list[Job]:
    alerts = Alerts(services)
    jobs: list[Job] = []
    if alerts.untold_configuration(loads=True):
        jobs.append(_CONFIGURATION_JOB)
    if any(alerts.untold_health(control, health) or alerts.has_notice(control) for control, health in healths):
        jobs.append({"kind": "mail", "name": "health"})
    return jobs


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
    if control.ticked_at is None or is_ahead(max(control.ticked_at, control.scheduled_since or 0), now):
        control.ticked_at = control.scheduled_since = now - 60  # So that a tick in this very minute counts.
    since = control.ticked_at
    if definition.schedule and next_tick(definition.schedule, definition.time_zone, since) <= now:
        control.ask_for(RUN, SCHEDULE)
        control.ticked_at = now
    if definition.reconcile.schedule and next_tick(definition.reconcile.schedule, definition.time_zone, since) <= now:
        control.ask_for(RECONCILE, SCHEDULE)
        control.ticked_at = now
