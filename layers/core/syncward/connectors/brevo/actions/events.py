"""Custom events. Each can start automations, and Brevo drops no repeats."""

from typing import Any, Self

from pydantic import Field, model_validator

from syncward.connectors.actions import Attempt, Preview
from syncward.connectors.brevo.action import BrevoWrite, Id, Moment, PagedRead, Since, refused
from syncward.connectors.brevo.actions.contact_values import (
    Attributes,
    Contact,
    attribute_changes,
    typed_attributes,
)
from syncward.connectors.brevo.by_id import contact_by
from syncward.connectors.brevo.client import Brevo
from syncward.connectors.brevo.names import Names, who_is
from syncward.connectors.brevo.sightings import events_named
from syncward.core.digests import canonical
from syncward.core.models import Email, Strict
from syncward.core.values import to_moment, to_text

MAX_PROPERTY_BYTES = 50_000


class ListEvents(PagedRead):
    """A page of custom events."""

    action = "events.list"
    path = "/events"
    records = "events"

    limit: int = Field(50, ge=1, le=10_000)
    contact_id: list[Id] | None = None
    event_name: list[str] | None = None
    startDate: Since = None
    endDate: Since = None


class Identifiers(Strict):
    email_id: Email | None = None
    contact_id: Id | None = None
    phone_id: str | None = Field(None, pattern=r"^\+?[0-9]{6,15}$")
    ext_id: str | None = Field(None, min_length=1, max_length=255)

    @model_validator(mode="after")
    def _just_one(self) -> Self:
        # Given two, Brevo might find the contact by one and give it the other as a new address.
        if len(self.model_dump(exclude_none=True)) != 1:
            raise ValueError("needs exactly one of `email_id`, `contact_id`, `phone_id` and `ext_id`")
        return self

    def chosen(self) -> tuple[str, object]:
        return self.model_dump(exclude_none=True).popitem()


class CreateEvent(BrevoWrite):
    """Record an event for a contact. It can start automations, and creates the contact if there is none."""

    action = "events.create"
    gist = "record an event for a contact"
    where_to_look = "the contact's history"
    risk = "medium"
    when_in_doubt = "ask"

    event_name: str = Field(pattern=r"^[A-Za-z0-9_-]{1,255}$", description="Letters, digits, - and _")
    identifiers: Identifiers = Field(description="Exactly one")
    event_date: Moment | None = Field(None, description="With its zone; now if left out")
    event_properties: dict[str, Any] | None = Field(None, description="50 KB at most")
    contact_properties: Attributes | None = Field(None, description="Attributes to set on the contact; never EMAIL")

    @model_validator(mode="after")
    def _is_small(self) -> Self:
        if len(canonical(self.event_properties)) > MAX_PROPERTY_BYTES:
            raise ValueError("`event_properties` may be 50 KB at most")
        return self

    def sentence(self, names: Names) -> str:
        return f"Record the event {self.event_name} for {names.contact(self.identifiers.chosen()[1])}"

    def lines(self, names: Names) -> list[str]:
        lines = [f"{name}: {to_text(value)}" for name, value in (self.event_properties or {}).items()]
        return lines + [names.setting(name, value) for name, value in (self.contact_properties or {}).items()]

    def who_gets_it(self) -> list[str]:
        return [f"{self.event_name} {self.identifiers.chosen()[1]}"]

    def sightings(self, brevo: Brevo, since: float) -> list[str]:
        if not (contact := self._contact(brevo)):
            return []
        since = to_moment(self.event_date).timestamp() if self.event_date else since
        return events_named(brevo, self.event_name, contact["id"], since)

    def addresses(self) -> list[str]:
        return [self.identifiers.email_id] if self.identifiers.email_id else []

    def send(self, brevo: Brevo, attempt: Attempt) -> Any:
        body = self.body("contact_properties")
        if self.contact_properties:
            body["contact_properties"] = typed_attributes(brevo, self.contact_properties)
        if any(map(attempt.erasures.had_opted_out, self.addresses())) and not self._contact(brevo):
            raise refused("opted_out", "This person opted out and was erased. The event would subscribe them again.")
        return brevo.send("POST", "/events", body)

    def preview(self, brevo: Brevo) -> Preview:
        contact = self._contact(brevo)
        preview = attribute_changes(brevo, contact, self.contact_properties or {})
        preview.facts["Contact"] = who_is(contact) if contact else "New: Brevo may create it"
        preview.facts["Automations"] = "Any that wait for this event will start, and may send messages"
        return preview

    def _contact(self, brevo: Brevo) -> Contact | None:
        return contact_by(brevo, *self.identifiers.chosen())


ACTIONS = (ListEvents, CreateEvent)
