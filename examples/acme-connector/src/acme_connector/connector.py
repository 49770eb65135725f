"""The settings of an Acme connection, and what can be done through it."""

import builtins
from collections.abc import Iterator, Sequence
from typing import Any

from acme_connector.actions import AddNote, ListPeople
from acme_connector.client import Acme
from acme_connector.destination import FIELDS, PeopleDestination
from acme_connector.source import PeopleSource
from syncward.connectors.api import (
    Action,
    CheckResult,
    ConnectorWithActions,
    Context,
    DestinationSettings,
    SecretReference,
    SourceSettings,
    Url,
)


class PeopleSettings(DestinationSettings):
    list_id: str

    @property
    def takes_people(self) -> bool:
        return True

    @property
    def mailing_list(self) -> str:
        return self.list_id


class AcmeConnector(ConnectorWithActions):
    title = "Acme"
    source_settings = SourceSettings
    destination_settings = PeopleSettings

    api_key: SecretReference
    url: Url = "https://api.acme.example"

    @classmethod
    def actions(cls) -> Sequence[builtins.type[Action]]:  # Here, plain `type` is the connection's setting.
        return [ListPeople, AddNote]

    def client(self, context: Context) -> Acme:
        return Acme(context, self.url, self.api_key)

    def open_source(self, context: Context, settings: SourceSettings, fields: Sequence[str]) -> PeopleSource:
        return PeopleSource(self.client(context), fields)

    def open_destination(self, context: Context, settings: PeopleSettings, fields: Sequence[str]) -> PeopleDestination:
        return PeopleDestination(self.client(context))

    def describe(self, context: Context, skip: int, limit: int) -> Iterator[dict[str, Any]]:
        objects = [{"object": "people", "fields": list(FIELDS)}]
        return iter(objects[skip:])

    def check(self, context: Context) -> Iterator[CheckResult]:
        self.client(context).call("GET", "/account")
        yield "ok", "Acme takes the key."
