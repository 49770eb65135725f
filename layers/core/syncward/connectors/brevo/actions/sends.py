"""Transactional email and SMS. A send cannot be taken back, so none is repeated on a guess."""

from html import escape
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from syncward.connectors.actions import Attempt, Preview, StandIns
from syncward.connectors.brevo.action import BrevoRead, BrevoWrite, Id, PagedRead, Sort
from syncward.connectors.brevo.actions.messages import (
    Person,
    bound_part,
    comparable_part,
    excerpt,
    message_preview,
    read_template,
    sender_warnings,
)
from syncward.connectors.brevo.actions.placeholders import fill_in
from syncward.connectors.brevo.client import Brevo
from syncward.connectors.brevo.names import Names
from syncward.connectors.brevo.sightings import emails_to, texts_to
from syncward.core.models import Email

Day = Annotated[str | None, Field(pattern=r"^\d{4}-\d\d-\d\d$", description="YYYY-MM-DD; give both dates or neither")]


class ListTemplates(PagedRead):
    """A page of email templates. Each carries its HTML, so name the `fields` that you need."""

    action = "templates.list"
    path = "/smtp/templates"
    records = "templates"

    limit: int = Field(50, ge=1, le=1000)
    sort: Sort = None
    templateStatus: bool | None = Field(None, description="true for the active ones only, false for the others")


class GetTemplate(BrevoRead):
    """One email template, with its subject, sender and HTML."""

    action = "templates.get"
    path = "/smtp/templates/{templateId}"

    templateId: Id


class _Activity(PagedRead):
    records = "events"

    sort: Sort = None
    startDate: Day = None
    endDate: Day = None
    days: int | None = Field(None, ge=1, le=90, description="The last so many days, in place of the dates")
    tags: str | None = Field(None, description='A JSON array as text, such as ["order-17"]')


class EmailEvents(_Activity):
    """What became of transactional emails: deliveries, opens, clicks and bounces. The log can lag behind a send."""

    action = "email.events"
    path = "/smtp/statistics/events"

    limit: int = Field(50, ge=1, le=5000)
    email: Email | None = Field(None, description="The recipient")
    messageId: str | None = Field(None, description="From the response to email.send")
    templateId: Id | None = None
    event: (
        Literal[
            "requests",
            "delivered",
            "opened",
            "clicks",
            "loadedByProxy",
            "unsubscribed",
            "spam",
            "bounces",
            "hardBounces",
            "softBounces",
            "invalid",
            "deferred",
            "blocked",
            "error",
        ]
        | None
    ) = None


class SmsEvents(_Activity):
    """What became of transactional SMS. The log can lag behind a send."""

    action = "sms.events"
    path = "/transactionalSMS/statistics/events"

    limit: int = Field(50, ge=1, le=100)
    phoneNumber: str | None = Field(None, description="The recipient, with its country code")
    event: (
        Literal[
            "sent",
            "accepted",
            "delivered",
            "replies",
            "unsubscription",
            "bounces",
            "hardBounces",
            "softBounces",
            "blocked",
            "rejected",
            "skipped",
        ]
        | None
    ) = None


class SendEmail(BrevoWrite):
    """Send one transactional email, written out or from a template."""

    action = "email.send"
    gist = "send an email"
    where_to_look = "Transactional, then Email, then Logs"
    risk = "high"
    when_in_doubt = "repeat_with_key"
    people_lists = ("to",)

    sender: Person | None = Field(None, description="From senders.list. A template has its own.")
    to: list[Person] = Field(min_length=1, max_length=99, description="They all see each other's addresses")
    subject: str | None = Field(None, min_length=1, max_length=998, description="A template has its own")
    htmlContent: str | None = None
    textContent: str | None = None
    templateId: Id | None = Field(None, description="In place of the content. It must not change after approval.")
    params: dict[str, Any] | None = Field(None, min_length=1, description="Values for {{ params.NAME }}")
    replyTo: Person | None = None
    tags: list[str] | None = Field(None, max_length=10, description="To find it in email.events")

    @model_validator(mode="after")
    def _has_content(self) -> Self:
        if bool(self.htmlContent or self.textContent) == bool(self.templateId):
            raise ValueError("needs `htmlContent` or `textContent`, or else a `templateId`")
        if not (self.templateId or (self.sender and self.subject)):
            raise ValueError("needs `sender` and `subject`, unless it has a `templateId`")
        return self

    @property
    def binds_content(self) -> bool:
        return bool(self.templateId)

    def bound_content(self, brevo: Brevo) -> object:
        return bound_part(self._template(brevo))

    def comparable(self, content: object, stand_ins: StandIns) -> object:
        return comparable_part(content, stand_ins)

    def addresses(self) -> list[str]:
        return [person.email for person in self.to]

    def sentence(self, names: Names) -> str:
        others = f" and {len(self.to) - 1} more" if len(self.to) > 1 else ""
        return f"Email {self.to[0].email}{others}: {self.subject or names.of('template', self.templateId)}"

    def lines(self, names: Names) -> list[str]:
        others = [f"To {', '.join(self.addresses())}"] if len(self.to) > 1 else []
        return [*others, excerpt(self.htmlContent or escape(self.textContent or ""))]

    def show_message(self, brevo: Brevo) -> Preview:
        template = self._template(brevo)
        preview = message_preview(template | self.body())
        preview.content = bound_part(template)
        fill_in(preview, self.params or {})
        return preview

    def sightings(self, brevo: Brevo, since: float) -> list[str]:
        return emails_to(brevo, self.addresses(), since)

    def send(self, brevo: Brevo, attempt: Attempt) -> Any:
        return brevo.send("POST", "/smtp/email", self.body() | {"headers": {"idempotencyKey": attempt.idempotency_key}})

    def preview(self, brevo: Brevo) -> Preview:
        preview = self.show_message(brevo)
        if template := self._template(brevo):
            preview.facts["Template"] = template.get("name")
            if not template.get("isActive"):
                preview.warnings.append("The template is switched off, so Brevo may refuse it.")
        preview.warnings += sender_warnings(brevo, self.sender)
        preview.facts |= {f"Value for {name}": value for name, value in (self.params or {}).items()}
        return preview

    def _template(self, brevo: Brevo) -> dict[str, Any]:
        return read_template(brevo, self.templateId) if self.templateId else {}


class SendSms(BrevoWrite):
    """Send one transactional SMS."""

    action = "sms.send"
    gist = "send an SMS"
    where_to_look = "Transactional, then SMS, then Logs"
    risk = "high"
    when_in_doubt = "ask"

    sender: str = Field(pattern=r"^([A-Za-z0-9]{1,11}|[0-9]{1,15})$", description="11 letters or digits at most")
    recipient: str = Field(pattern=r"^\+?[0-9]{6,15}$", description="With its country code, such as +33639980001")
    content: str = Field(min_length=1, max_length=1600)

    def sentence(self, names: Names) -> str:
        return f"Text {self.recipient} as {self.sender}"

    def send(self, brevo: Brevo, attempt: Attempt) -> Any:
        return brevo.send("POST", "/transactionalSMS/send", self.body())

    def lines(self, names: Names) -> list[str]:
        return [self.content]

    def show_message(self, brevo: Brevo) -> Preview:
        return Preview(envelope={"From": self.sender, "To": self.recipient}, text=self.content)

    def preview(self, brevo: Brevo) -> Preview:
        return self.show_message(brevo)

    def who_gets_it(self) -> list[str]:
        return [self.recipient.lstrip("+")]

    def sightings(self, brevo: Brevo, since: float) -> list[str]:
        return texts_to(brevo, self.who_gets_it()[0], since)


ACTIONS = (ListTemplates, GetTemplate, EmailEvents, SmsEvents, SendEmail, SendSms)
