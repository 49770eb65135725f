"""Writing email templates."""

from typing import Any, Self

from pydantic import Field, model_validator

from syncward.connectors.actions import Attempt, Preview
from syncward.connectors.brevo.action import BrevoWrite, Id
from syncward.connectors.brevo.actions.foresight import Foresight, with_changes
from syncward.connectors.brevo.actions.messages import (
    Person,
    as_stored,
    edit_preview,
    excerpt,
    message_preview,
    sender_warnings,
)
from syncward.connectors.brevo.client import Brevo
from syncward.connectors.brevo.names import Names
from syncward.connectors.brevo.sightings import records_named
from syncward.core.models import Email


class CreateTemplate(BrevoWrite):
    """Create an email template. Nothing is sent. The response has its id."""

    action = "templates.create"
    gist = "create an email template"
    where_to_look = "Marketing, then Templates"
    risk = "low"
    when_in_doubt = "ask"
    id_goes_in = ("templateId",)

    templateName: str = Field(min_length=1, max_length=255, description="Not shown to recipients")
    sender: Person = Field(description="From senders.list")
    subject: str = Field(min_length=1, max_length=998)
    htmlContent: str = Field(min_length=11)
    isActive: bool | None = Field(None, description="It must be true before email.send can use it")
    replyTo: Email | None = None
    tag: str | None = Field(None, max_length=255)

    def sentence(self, names: Names) -> str:
        return f"Create the template \u201c{self.templateName}\u201d"

    def send(self, brevo: Brevo, attempt: Attempt) -> Any:
        return brevo.send("POST", "/smtp/templates", self.body())

    def lines(self, names: Names) -> list[str]:
        return [f"Subject: {self.subject}", excerpt(self.htmlContent)]

    def show_message(self, brevo: Brevo) -> Preview:
        return message_preview(self.body())

    def sightings(self, brevo: Brevo, since: float) -> list[str]:
        return records_named(brevo, "/smtp/templates", "templates", self.templateName)

    def preview(self, brevo: Brevo) -> Preview:
        preview = self.show_message(brevo)
        preview.facts["Ready for use"] = "Yes" if self.isActive else "No, it starts switched off"
        preview.warnings += sender_warnings(brevo, self.sender)
        return preview

    def foresee(self, brevo: Brevo, preview: Preview, new_id: object) -> Brevo:
        return Foresight(brevo, f"/smtp/templates/{new_id}", as_stored(brevo, self.body()) | {"id": new_id})


class UpdateTemplate(BrevoWrite):
    """Change the given fields of an email template. Whatever uses the template sends the new version from then on."""

    action = "templates.update"
    gist = "change an email template"
    risk = "high"
    when_in_doubt = "repeat"
    warning = "Automations and apps that use this template send the new version at once, with no further approval."

    templateId: Id
    templateName: str | None = Field(None, min_length=1, max_length=255)
    sender: Person | None = Field(None, description="From senders.list")
    subject: str | None = Field(None, min_length=1, max_length=998)
    htmlContent: str | None = Field(None, min_length=11, description="Replaces all of it")
    isActive: bool | None = None
    replyTo: Email | None = None
    tag: str | None = Field(None, max_length=255)

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not self.body("templateId"):
            raise ValueError("names nothing to change")
        return self

    @property
    def _path(self) -> str:
        return f"/smtp/templates/{self.templateId}"

    def sentence(self, names: Names) -> str:
        return f"Edit {names.of('template', self.templateId)}"

    def send(self, brevo: Brevo, attempt: Attempt) -> Any:
        return brevo.send("PUT", self._path, self.body("templateId"))

    def lines(self, names: Names) -> list[str]:
        return []

    def show_message(self, brevo: Brevo) -> Preview:
        return message_preview(self.body())

    def preview(self, brevo: Brevo) -> Preview:
        if not (template := brevo.find(self._path)):
            return Preview(warnings=[f"Brevo has no template {self.templateId} now, so this will fail."])
        preview = edit_preview(template, as_stored(brevo, self.body("templateId")))
        preview.warnings += sender_warnings(brevo, self.sender)
        return preview

    def foresee(self, brevo: Brevo, preview: Preview, new_id: object) -> Brevo:
        return with_changes(brevo, self._path, as_stored(brevo, self.body("templateId")))


ACTIONS = (CreateTemplate, UpdateTemplate)
