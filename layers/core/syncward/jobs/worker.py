"""The worker: runs, plans that outlasted their call, and writes that nobody will come back to apply."""

from syncward.core.clock import Budget
from syncward.core.errors import Refusal
from syncward.core.logs import log
from syncward.jobs.writes import apply_queue
from syncward.platform.ports import Job
from syncward.records.cursor import Control, update_control
from syncward.records.lease import Lease
from syncward.services import Services
from syncward.sync.apply import apply_plan
from syncward.sync.run import run_sync

WORKER = "worker"

# Another holder, a pause or a removed sync: the records will ask for the job again if it is still wanted.
_NOT_NOW = ("lease_held", "lease_lost", "sync_paused", "not_found")


def work(services: Services, job: Job, budget: Budget) -> None:
    """Does what the records say is wanted, so a job that comes twice does nothing the second time.

    It never queues its own continuation, which Lambda would stop as a loop. The scheduler's next tick does that.
    """
    try:
        if job["kind"] == "sync":
            _work_on_sync(services, job["name"], budget)
        else:
            _work_on_queue(services, job["name"], budget)
    except Refusal as refusal:
        log("job_refused", kind=job["kind"], name=job["name"], code=refusal.code)
        if refusal.code not in _NOT_NOW:
            raise


def _work_on_sync(services: Services, name: str, budget: Budget) -> None:
    table, context = services.table, services.context(budget)
    sync = services.syncs.get(name)
    lease = table.get(Lease, name)
    unfinished = lease.unfinished if lease and lease.resume_at <= services.clock.now() else None
    if unfinished and unfinished != "run":
        try:
            if apply_plan(context, sync, unfinished, WORKER).status == "applying":
                return
        except Refusal as refusal:
            if refusal.code in ("lease_held", "sync_paused", "store_unavailable"):
                raise
    control = table.get(Control, name) or Control(key=name)
    if control.request or unfinished == "run":
        try:
            run_sync(context, sync, control.requested_by if control.request else WORKER)
        except Refusal as refusal:
            if refusal.code.startswith("invalid_"):  # Until someone mends the definition, asking again is no use.
                update_control(table, name, lambda control: setattr(control, "request", None))
            raise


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
