"""The settings of a sync that reads from Brevo, or writes to it."""

from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from syncward.connectors.connector import DestinationSettings, SourceSettings
from syncward.core.definition import ListRule


class BrevoSource(SourceSettings):
    object: Literal["contacts", "opt_outs"]
    lookback_seconds: int | None = Field(None, ge=0, description="How far each pass reads back; 600 if unset")


class BrevoDestination(DestinationSettings):
    object: Literal["contacts", "products", "orders", "events"]
    list_id: int | None = Field(None, gt=0, description="The list that subscribed contacts join")
    lists: list[ListRule] = Field([], max_length=20, description="Further lists, joined and left by filters")
    automations: bool = Field(False, description="Orders only: a new one starts Brevo's automations")

    @property
    def takes_people(self) -> bool:
        return self.object == "contacts"

    @property
    def mailing_list(self) -> str | None:
        return str(self.list_id) if self.list_id else None

    @property
    def filtered_lists(self) -> Sequence[ListRule]:
        return self.lists

    @property
    def waits_for_contacts(self) -> bool:
        return self.object in ("orders", "events")

    @property
    def live(self) -> Literal["never", "if_new", "only"]:
        if self.object == "events":
            return "only"
        return "if_new" if self.automations else "never"

    @property
    def dated_by(self) -> str | None:
        return {"only": "event_date", "if_new": "createdAt"}.get(self.live)

    @property
    def sms_field(self) -> str | None:
        return "SMS" if self.takes_people else None

    @property
    def name_fields(self) -> Sequence[str]:
        from syncward.connectors.brevo.attributes import NAME_ATTRIBUTES

        return NAME_ATTRIBUTES if self.takes_people else ("name",)
