"""The scheduler: once a minute, it asks for whatever the records say is due."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from syncward.core.clock import is_ahead
from syncward.core.logs import log
from syncward.jobs.alerts import Alerts, current_health
from syncward.jobs.webhooks import due_checks
from syncward.platform.ports import Job
from syncward.proposals.notifier import Notifier
from syncward.records.agenda import Agenda
from syncward.records.control import RECONCILE, RUN, Control, owed_work, update_control
from syncward.records.hints import Arrival
from syncward.records.lease import Lease
from syncward.records.monitoring import beat
from syncward.records.proposal import NEEDS_A_PERSON
from syncward.records.undo import has_expired_values
from syncward.services import Services
from syncward.sync.catalog import Sync
from syncward.sync.health import Health, may_go_stale_at, next_tick

SCHEDULE = "schedule"
_CONFIGURATION_JOB: Job = {"kind": "mail", "name": "configuration"}

READ_ALL_FROM = 100  # For so many syncs, two queries are quicker than two reads for each.


class _State(NamedTuple):
    sync: Sync
    control: Control
    lease: Lease | None


def tick(services: Services, count_unhealthy: Callable[[int], None] = lambda count: None) -> list[Job]:
    agenda, alerts = Agenda(services.table), Alerts(services)
    states = _all_states(services) if agenda.needs_rebuild else _states_of(services, agenda.due())
    now = services.clock.now()
    healths = {state.sync.name: current_health(*state, now) for state in states}
    untold = _untold(alerts, states, healths)
    states = [_with_schedule_followed(services, state, now) for state in states]
    jobs: list[Job] = [{"kind": "sync", "name": state.sync.name} for state in states if _needs_worker(state, now)]
    jobs += [*_alert_jobs(alerts, untold), *_proposal_jobs(services), *due_checks(services.table)]
    jobs += _undo_jobs(services)
    if services.table.page(Arrival, limit=1):
        jobs.append({"kind": "hints", "name": "all"})
    for job in jobs:
        services.platform.queue.send(job)
    if jobs:
        log("tick", jobs=len(jobs))
    times = {state.sync.name: _next_look(state, now) for state in states} | dict.fromkeys(untold, 0)
    agenda.save(times, {name for name, health in healths.items() if health in ("failed", "held", "stale")})
    count_unhealthy(agenda.unhealthy)
    beat(services.table)
    return jobs


def report_broken_configuration(services: Services) -> None:
    """In place of a tick. `services` need only know whom to tell."""
    if Alerts(services).untold_configuration(loads=False):
        services.platform.queue.send(_CONFIGURATION_JOB)


def upkeep_jobs(services: Services) -> list[Job]:
    """A tick without the syncs, for a command that runs where no scheduler does."""
    alerts, states = Alerts(services), _all_states(services)
    healths = {state.sync.name: current_health(*state, services.clock.now()) for state in states}
    return [*_alert_jobs(alerts, _untold(alerts, states, healths)), *_proposal_jobs(services), *_undo_jobs(services)]


def _undo_jobs(services: Services) -> list[Job]:
    return [{"kind": "forget", "name": "undo"}] if has_expired_values(services.table) else []


def _all_states(services: Services) -> list[_State]:
    syncs = services.syncs.all()
    leases = {lease.key: lease for lease in services.table.all(Lease)}
    return [_State(sync, control, leases.get(sync.name)) for sync, control in syncs]


def _states_of(services: Services, names: set[str]) -> list[_State]:
    if len(names) >= READ_ALL_FROM:
        return [state for state in _all_states(services) if state.sync.name in names]
    syncs = services.syncs.named(names)
    return [_State(sync, control, services.table.get(Lease, sync.name)) for sync, control in syncs]


def _untold(alerts: Alerts, states: list[_State], healths: dict[str, Health]) -> list[str]:
    """The syncs of which the operators have yet to hear something."""
    return [
        sync.name
        for sync, control, _ in states
        if alerts.untold_health(control, healths[sync.name]) or alerts.has_notice(control)
    ]


def _alert_jobs(alerts: Alerts, untold: list[str]) -> list[Job]:
    jobs: list[Job] = []
    if alerts.untold_configuration(loads=True):
        jobs.append(_CONFIGURATION_JOB)
    if untold:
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


def _needs_worker(state: _State, now: float) -> bool:
    _, control, lease = state
    has_work = any(owed.is_due(now) for owed in owed_work(control, lease).values())
    return has_work and not control.paused and not (lease and lease.is_active(now))


def _next_look(state: _State, now: float) -> float:
    """When time alone may give the scheduler something to do for it. Zero stands for the next tick."""
    sync, control, lease = state
    if control.paused:
        return math.inf
    if any(owed.due_at is not None for owed in owed_work(control, lease).values()):
        return 0
    definition = sync.written
    schedules = filter(None, (definition.schedule, definition.reconcile.schedule))
    ticks = [next_tick(schedule, definition.time_zone, control.ticked_at or now) for schedule in schedules]
    return min([*ticks, may_go_stale_at(definition, control, lease, now)])


def _with_schedule_followed(services: Services, state: _State, now: float) -> _State:
    follow = partial(_follow_schedule, state.sync, now)
    followed = state.control.model_copy()
    follow(followed)
    if followed == state.control:
        return state
    return state._replace(control=update_control(services.table, state.sync.name, follow))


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
