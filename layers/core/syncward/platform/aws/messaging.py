"""Jobs through SQS, and mail through SES."""

from typing import TYPE_CHECKING

import orjson
from botocore.exceptions import BotoCoreError, ClientError

from syncward.core.logs import log
from syncward.platform.aws.clients import client, error_code
from syncward.platform.ports import Job, MailError

if TYPE_CHECKING:
    from email.message import EmailMessage


class SqsQueue:
    """Mail has a queue of its own, so that only the notifier needs the right to send it."""

    def __init__(self, work_url: str, mail_url: str) -> None:
        self._work_url = work_url
        self._mail_url = mail_url

    def send(self, job: Job) -> None:
        url = self._mail_url if job["kind"] == "mail" else self._work_url
        try:
            client("sqs").send_message(QueueUrl=url, MessageBody=orjson.dumps(job).decode())
        except (BotoCoreError, ClientError) as error:
            # The work is on record, and the scheduler's next tick asks for it again.
            log("job_not_queued", kind=job["kind"], cause=error_code(error))


class SesMailer:
    def send(self, message: "EmailMessage") -> None:
        # SES asks for CRLF and 7-bit text, and a message has neither by default.
        raw = message.as_bytes(policy=message.policy.clone(linesep="\r\n", cte_type="7bit"))
        try:
            client("ses").send_raw_email(RawMessage={"Data": raw})
        except (BotoCoreError, ClientError) as error:
            raise MailError(error_code(error)) from error
