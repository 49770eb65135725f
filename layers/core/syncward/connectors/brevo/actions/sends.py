"""Transactional email and SMS. A send cannot be taken back, so none is repeated on a guess."""

from typing import Any, Self

from pydantic import Field, model_validator

from syncward.connectors.brevo.action import Attempt, Preview, Write
from syncward.connectors.brevo.client import Brevo
from syncward.core.models import Email, Strict


class Person(Strict):
    email: Email
    name: str | None = Field(None, max_length=70)


class SendEmail(Write):
    """Send one transactional email."""

    action = "email.send"
    risk = "high"
    when_in_doubt = "repeat_with_key"

    sender: Person = Field(description="One of the account's senders")
    to: list[Person] = Field(min_length=1, max_length=99)
    subject: str = Field(min_length=1, max_length=998)
    htmlContent: str | None = None
    textContent: str | None = None
    replyTo: Person | None = None
    tags: list[str] | None = Field(None, max_length=10)

    @model_validator(mode="after")
    def _has_content(self) -> Self:
        if not (self.htmlContent or self.textContent):
            raise ValueError("needs `htmlContent` or `textContent`")
        return self

    def summary(self) -> str:
        others = f" and {len(self.to) - 1} more" if len(self.to) > 1 else ""
        return f"Email {self.to[0].email}{others}: {self.subject}"

    def send(self, brevo: Brevo, attempt: Attempt) -> Any:
        return brevo.send("POST", "/smtp/email", self.body() | {"headers": {"idempotencyKey": attempt.idempotency_key}})

    def preview(self, brevo: Brevo) -> Preview:
        return Preview(html=self.htmlContent)


class SendSms(Write):
    """Send one transactional SMS."""

    action = "sms.send"
    risk = "high"
    when_in_doubt = "ask"

    sender: str = Field(pattern=r"^([A-Za-z0-9]{1,11}|[0-9]{1,15})$", description="11 letters or digits at most")
    recipient: str = Field(pattern=r"^\+?[0-9]{6,15}$", description="With its country code, such as +33639980001")
    content: str = Field(min_length=1, max_length=1600)

    def summary(self) -> str:
        return f"Text {self.recipient} as {self.sender}"

    def send(self, brevo: Brevo, attempt: Attempt) -> Any:
        return brevo.send("POST", "/transactionalSMS/send", self.body())


ACTIONS = (SendEmail, SendSms)
