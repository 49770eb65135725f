"""Doing queued jobs in this process, since a machine has no SQS and no Lambda."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from syncward.cli.console import say
from syncward.core.clock import Budget
from syncward.core.errors import Refusal
from syncward.core.logs import log, log_crash
from syncward.platform.ports import Job
from syncward.wiring.local import LocalInstallation

TICK_SECONDS = 5
SECONDS_TO_SAVE = 10


def do_job(installation: LocalInstallation, job: Job, budget: Budget) -> None:
    try:
        if job["kind"] == "mail":
            from syncward.jobs.mail import send_mail

            send_mail(installation.services(), job)
        else:
            from syncward.jobs.worker import work

            work(installation.services(), job, budget)
    except Refusal as refusal:
        log("job_failed", kind=job["kind"], name=job["name"], code=refusal.code, cause=refusal.message)
    except Exception as error:
        log_crash(error, kind=job["kind"], name=job["name"])


def finish_queued_work(installation: LocalInstallation, budget: Budget) -> None:
    """This command's own jobs, then what no server is there to do: unsent mail, expiries and the like."""
    from syncward.jobs.scheduler import upkeep_jobs

    def drain() -> None:
        while job := installation.queue.take():
            do_job(installation, job, budget)

    drain()
    try:
        for job in upkeep_jobs(installation.services()):
            installation.queue.send(job)
    except Refusal as refusal:
        log("upkeep_failed", code=refusal.code)
    drain()


@contextmanager
def stopping_gently(
    budget: Budget, doing: str = "saving progress and releasing the lease"
) -> Iterator[threading.Event]:
    """The first Ctrl-C ends the budget, so that work saves and releases its lease. A second stops at once."""
    stopped = threading.Event()

    def stop(number: int, frame: object) -> None:
        if stopped.is_set():
            raise KeyboardInterrupt
        stopped.set()
        budget.end_now()
        say(f"\nStopping: {doing}.", stderr=True)

    earlier = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stopped
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


class Background:
    """The scheduler and its workers, as threads."""

    def __init__(self, installation: LocalInstallation) -> None:
        self._installation = installation
        self._stopping = threading.Event()
        self._running: dict[threading.Thread, Budget] = {}

    def start(self) -> None:
        for target in (self._schedule, self._hand_out_jobs):
            threading.Thread(target=target, daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()
        running = dict(self._running)
        for budget in running.values():
            budget.end_now()
        for thread in running:
            thread.join(SECONDS_TO_SAVE)

    def _schedule(self) -> None:
        from syncward.jobs.scheduler import tick

        last_problem = ""
        while not self._stopping.is_set():
            try:
                tick(self._installation.services())
                last_problem = ""
            except Refusal as refusal:
                if refusal.message != last_problem:
                    log("tick_failed", code=refusal.code, cause=(last_problem := refusal.message))
            except Exception as error:
                log_crash(error, job="tick")
            self._stopping.wait(TICK_SECONDS)

    def _hand_out_jobs(self) -> None:
        while not self._stopping.is_set():
            if job := self._installation.queue.take(wait_seconds=1):
                budget = Budget(self._installation.platform.clock)
                thread = threading.Thread(target=do_job, args=(self._installation, job, budget), daemon=True)
                thread.start()
                self._running = {other: kept for other, kept in self._running.items() if other.is_alive()} | {
                    thread: budget
                }
