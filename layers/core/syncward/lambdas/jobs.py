"""The `scheduler`, `worker` and `notifier` functions."""

from collections.abc import Callable
from functools import partial
from typing import Any

import orjson

from syncward.core.clock import Budget
from syncward.core.errors import Refusal
from syncward.core.logs import log_crash
from syncward.lambdas.runtime import count, lambda_handler, stack
from syncward.platform.ports import Job, MailError

SECONDS_TO_SAVE = 30  # Kept back from Lambda's deadline, to store progress and release the lease.


@lambda_handler
def scheduler(event: dict[str, Any], context: Any) -> Any:
    from syncward.jobs.scheduler import report_broken_configuration, tick

    try:
        services = stack().services()
    except Refusal as refusal:
        if refusal.code == "invalid_config":
            report_broken_configuration(stack().alert_services())
        raise
    jobs = tick(services, partial(count, "UnhealthySyncs"))
    count("Ticks")
    return {"jobs": len(jobs)}


@lambda_handler
def worker(event: dict[str, Any], context: Any) -> Any:
    from syncward.jobs.worker import work

    def do(job: Job) -> None:
        services = stack().services()
        work(services, job, Budget(services.clock, _seconds_left(context)))

    if "inspect" in event:
        return _inspect(event, context)
    return _each_job(event, do)


@lambda_handler
def notifier(event: dict[str, Any], context: Any) -> Any:
    from syncward.jobs.mail import report_configuration, send_mail

    def do(job: Job) -> None:
        try:
            services = stack().mail_services()
        except Refusal as refusal:
            if refusal.code != "invalid_config":
                raise
            # Any other mail is asked for again by the first tick that works.
            report_configuration(stack().alert_services(), refusal)
        else:
            send_mail(services, job)

    if event.get("test_mail"):
        return _send_test_mail()
    if "inspect" in event:
        return _inspect(event, context)
    return _each_job(event, do)


def _seconds_left(context: Any) -> float:
    return float(context.get_remaining_time_in_millis() / 1000 - SECONDS_TO_SAVE)


def _inspect(event: dict[str, Any], context: Any) -> dict[str, Any]:
    """For `syncward check` and `syncward preview`."""
    from syncward.wiring.inspections import answer

    return answer(stack(), event["inspect"], _seconds_left(context))


def _send_test_mail() -> dict[str, Any]:
    """For `syncward deploy`. Every reader gets one, since the SES sandbox refuses them one by one."""
    from syncward.platform.webhook import post_alert
    from syncward.proposals import mail

    services = stack().mail_services()
    letter = mail.Letter(
        f"Syncward ({stack().name}) can reach you",
        ["This is a test. Requests for approval and news of failing syncs will come from this address."],
    )
    sent, failed = [], {}
    for reader in services.config.people:
        try:
            mail.send(services.platform, services.config, reader, letter)
            sent.append(reader)
        except MailError as error:
            failed[reader] = str(error)
    if webhook := services.config.alert_webhook:
        try:
            post_alert(services.platform, webhook, [letter.subject, "This is a test."])
            sent.append("alert_webhook")
        except MailError as error:
            failed["alert_webhook"] = str(error)
    return {"sent": sent, "failed": failed}


def _each_job(event: dict[str, Any], do: Callable[[Job], None]) -> dict[str, Any]:
    """Powertools' batch processor would log each failure's text, which may quote a record."""
    failures = []
    for message in event["Records"]:
        try:
            do(orjson.loads(message["body"]))
        except Exception as error:
            log_crash(error, message_id=message["messageId"], code=error.code if isinstance(error, Refusal) else None)
            failures.append({"itemIdentifier": message["messageId"]})
    count("JobFailures", len(failures))
    return {"batchItemFailures": failures}
