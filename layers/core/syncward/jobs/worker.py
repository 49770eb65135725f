"""The worker: runs, plans that outlasted their call, and writes that nobody will come back to apply."""

from syncward.core.clock import MINUTE, Budget
from syncward.core.errors import Refusal
from syncward.core.logs import log
from syncward.jobs.hints import pass_on_hints
from syncward.jobs.undos import forget_expired_values
from syncward.jobs.webhooks import check_webhooks
from syncward.jobs.writes import apply_queue
from syncward.platform.ports import Job
from syncward.records.control import HINTS, Control, Owed, get_control, is_plan, owed_work, update_control
from syncward.records.hints import HOOK
from syncward.records.lease import Lease, OwnedLease, RunSummary
from syncward.services import Services
from syncward.sync.apply import apply_plan
from syncward.sync.catalog import Sync
from syncward.sync.run import RunOptions, run_hinted, run_sync

WORKER = "worker"
HOOK_GAP_SECONDS = 1  # From the start of one run to that of the next, if only webhooks ask for it.

# Another holder, a pause or a removed sync: the records will ask for the job again if it is still wanted.
_NOT_NOW = ("lease_held", "lease_lost", "sync_paused", "not_found")


def work(services: Services, job: Job, budget: Budget) -> None:
    """Does what the records say is wanted, so a job that comes twice does nothing the second time.

    It never queues its own continuation, which Lambda would stop as a loop. The scheduler's next tick does that.
    """
    try:
        if job["kind"] == "sync":
            _work_on_sync(services, job["name"], budget)
        elif job["kind"] == "hints":
            pass_on_hints(services, budget)
        elif job["kind"] == "forget":
            forget_expired_values(services, budget)
        elif job["kind"] == "webhooks":
            check_webhooks(services, job["name"], budget)
        else:
            _work_on_queue(services, job["name"], budget)
    except Refusal as refusal:
        log("job_refused", kind=job["kind"], name=job["name"], code=refusal.code)
        if refusal.code not in _NOT_NOW:
            raise


def _work_on_sync(services: Services, name: str, budget: Budget) -> None:
    sync, runtime = services.syncs.get(name), services.runtime(budget)
    try:
        sync.check()
    except Refusal as refusal:
        _fail_to_start(services, sync, refusal)
        return
    for plan_id in filter(is_plan, _due_work(services, name)):
        try:
            if apply_plan(runtime, sync, plan_id, WORKER).status == "applying":
                return
        except Refusal as refusal:
            if refusal.code in ("lease_held", "lease_lost", "sync_paused", "store_unavailable"):
                raise
    # A webhook's own job finds the lease held while we work, so we look for its work afterwards.
    while _run(services, sync, budget) and any(one.by == HOOK for one in _due_work(services, name).values()):
        pass


def _run(services: Services, sync: Sync, budget: Budget) -> bool:
    """True if a run was made, and came to its end."""
    due = _due_work(services, sync.name)
    if due and all(owed.by == HOOK for owed in due.values()) and _let_hints_gather(services, sync, budget):
        due = _due_work(services, sync.name)
    runtime = services.runtime(budget)
    for work, owed in due.items():
        if work != HINTS and not is_plan(work):
            by = WORKER if owed.started else owed.by
            return run_sync(runtime, sync, by, RunOptions(continues=owed.started)).outcome == "complete"
    return HINTS in due and run_hinted(runtime, sync, HOOK).outcome == "complete"


def _let_hints_gather(services: Services, sync: Sync, budget: Budget) -> bool:
    """So that a burst of webhooks makes few runs. True if it waited."""
    lease, now = services.table.get(Lease, sync.name), services.clock.now()
    if not (lease and lease.runs) or lease.is_active(now):
        return False
    wait = min(HOOK_GAP_SECONDS, lease.runs[0].started_at + HOOK_GAP_SECONDS - now, budget.remaining())
    if wait > 0:
        services.clock.sleep(wait)
    return wait > 0


def _due_work(services: Services, name: str) -> dict[str, Owed]:
    """New requests come first."""
    owed = owed_work(get_control(services.table, name), services.table.get(Lease, name))
    due = [work for work in owed if owed[work].is_due(services.clock.now())]
    return {work: owed[work] for work in sorted(due, key=lambda work: owed[work].started)}


def _fail_to_start(services: Services, sync: Sync, refusal: Refusal) -> None:
    """It goes on record as a failed run. Until someone mends the definition, trying again is no use."""
    name = sync.name
    if not _due_work(services, name):
        return
    now = services.clock.now()
    lease = OwnedLease(services.table, name, WORKER, MINUTE)
    lease.record.attention = "failed"
    failure = RunSummary(run_id=lease.new_run_id(), by=WORKER, started_at=now, ended_at=now, outcome="error")
    failure.error_code = refusal.code
    failure.error = f"It cannot start: {refusal.message}"
    entry = failure.as_activity(name, sync.connections, services.config.digest)
    lease.release(failure, lambda _: [entry])
    update_control(services.table, name, _stop_all)


def _stop_all(control: Control) -> None:
    for owed in control.owed.values():
        owed.started = True
        owed.due_at = None


def _work_on_queue(services: Services, name: str, budget: Budget) -> None:
    now = services.clock.now()
    due = [entry for entry in services.proposals.queues.entries(name) if entry.is_due(now)]
    wanted = []
    for entry in due:
        proposal = services.proposals.expire(entry.proposal_id)
        if proposal.status == "applying" or (proposal.status == "approved" and proposal.send_unasked):
            wanted.append(proposal.number)
    if wanted:
        apply_queue(services, name, budget, WORKER, up_to=max(wanted))
