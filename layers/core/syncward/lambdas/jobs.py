"""The `scheduler`, `worker` and `notifier` functions."""

from collections.abc import Callable
from typing import Any

import orjson

from syncward.core.clock import Budget
from syncward.core.logs import log_crash
from syncward.lambdas.runtime import count, lambda_handler, stack
from syncward.platform.ports import Job

SECONDS_TO_SAVE = 30  # Kept back from Lambda's deadline, to store progress and release the lease.


@lambda_handler
def scheduler(event: dict[str, Any], context: Any) -> Any:
    from syncward.jobs.scheduler import tick

    jobs = tick(stack().services())
    count("Ticks")
    return {"jobs": len(jobs)}


@lambda_handler
def worker(event: dict[str, Any], context: Any) -> Any:
    from syncward.jobs.worker import work

    def do(job: Job) -> None:
        services = stack().services()
        work(services, job, Budget(services.clock, context.get_remaining_time_in_millis() / 1000 - SECONDS_TO_SAVE))

    return _each_job(event, do)


@lambda_handler
def notifier(event: dict[str, Any], context: Any) -> Any:
    from syncward.jobs.mail import send_mail

    return _each_job(event, lambda job: send_mail(stack().services(), job))


def _each_job(event: dict[str, Any], do: Callable[[Job], None]) -> dict[str, Any]:
    """Powertools' batch processor would log each failure's text, which may quote a record."""
    failures = []
    for message in event["Records"]:
        try:
            do(orjson.loads(message["body"]))
        except Exception as error:
            log_crash(error, message_id=message["messageId"])
            failures.append({"itemIdentifier": message["messageId"]})
    count("JobFailures", len(failures))
    return {"batchItemFailures": failures}
