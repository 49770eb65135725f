"""A connector: the settings of one kind of connection, and all that can be done through it."""

import builtins
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, Literal

from pydantic import Field

from syncward.connectors.actions import Action, Brief, WriteAction
from syncward.connectors.context import Context
from syncward.connectors.destinations import Destination
from syncward.connectors.hooks import Hint, Hook, Subscriptions
from syncward.connectors.scans import Scan, ScanRequest
from syncward.connectors.selftest import SelfTest
from syncward.connectors.sources import Source
from syncward.core.definition import ListRule, SyncDefinition
from syncward.core.errors import invalid
from syncward.core.models import SecretReference, Strict

CheckResult = tuple[Literal["ok", "warning", "failed"], str]


class SourceSettings(Strict):
    """A sync's `source` table. A connector subclasses it to add settings.

    A setting named `table` or `object` says whose keys these are, so changing it matches people by address again.
    """

    locator_name: ClassVar[Literal["line", "id"]] = "id"

    connection: str


class DestinationSettings(Strict):
    """A sync's `destination` table. A connector subclasses it to add settings."""

    connection: str

    @property
    def takes_people(self) -> bool:
        """Whether the records are contacts: matched by address, and subject to consent."""
        return False

    @property
    def mailing_list(self) -> str | None:
        """The id of the list that subscribers join."""
        return None

    @property
    def filtered_lists(self) -> Sequence[ListRule]:
        """Further lists, which subscribers join and leave as their records change."""
        return ()

    @property
    def takes_opt_outs(self) -> bool:
        """Whether each record is someone's opt-out, and all that is ever written is to unsubscribe them."""
        return False

    @property
    def waits_for_contacts(self) -> bool:
        """Whether a record names a person, and has to wait until they are a contact."""
        return False

    @property
    def live(self) -> Literal["never", "if_new", "only"]:
        """Which records may start automations: none, those that are new, or all, so that no other is sent."""
        return "never"

    @property
    def dated_by(self) -> str | None:
        """The field that shows whether a record is new. It is needed for live records, and for opt-outs."""
        return None

    @property
    def sms_field(self) -> str | None:
        """The field whose number gets marketing SMS. A destination that names one must carry out `blocklist_sms`."""
        return None

    @property
    def name_fields(self) -> Sequence[str]:
        """Those that may hold a record's name, for an approver."""
        return ()


class Connector(Strict):
    """An instance is one `[connections.NAME]` table. Every process loads its class, so it imports little."""

    title: ClassVar[str]  # The provider's name, for messages.
    source_settings: ClassVar[builtins.type[SourceSettings] | None] = None  # None: it cannot be a source.
    destination_settings: ClassVar[builtins.type[DestinationSettings] | None] = None

    type: str
    webhook_secret: SecretReference | None = Field(None, description="Opens /hooks/NAME to whoever has it")

    def open_source(self, context: Context, settings: Any, fields: Sequence[str]) -> Source:
        """`settings` is a `source_settings`, and `fields` are those to read, the key first."""
        raise invalid(f"source.connection: a {self.type} connection cannot be a source.")

    def open_destination(self, context: Context, settings: Any, fields: Sequence[str]) -> Destination:
        """`settings` is a `destination_settings`, and `fields` are those that the sync maps."""
        raise invalid(f"destination.connection: a {self.type} connection cannot be a destination.")

    def complete_source(self, settings: Any, definition: SyncDefinition) -> SyncDefinition:
        """Refuse a sync that cannot read from here, and fill in what is ready-made. It makes no request."""
        return definition

    def check_destination(self, settings: Any, definition: SyncDefinition) -> None:
        """Refuse a sync that cannot write to here. It makes no request."""

    def check_agent_source(self, settings: Any) -> None:
        """Refuse source settings that only the operator may write."""

    def describe(self, context: Context, skip: int, limit: int) -> Iterator[dict[str, Any]]:
        """Its files, tables or objects with their fields, and no record's values. `limit` is the most that is read."""
        return iter(())

    def check(self, context: Context) -> Iterator[CheckResult]:
        """Try the connection for `syncward check`, and write nothing."""
        return iter(())

    def try_destination(self, context: Context, settings: Any, fields: Sequence[str]) -> Iterator[CheckResult]:
        """For `syncward check`: whatever reading the destination's fields would not show. It writes nothing."""
        return iter(())

    def self_test(self, sources: Sequence[Any]) -> SelfTest | None:
        """For `syncward selftest`. `sources` are the `source_settings` of the syncs that read from here."""
        return None

    def days_to_undo(self) -> int:
        """For how long the values that writes to its contacts replace are kept."""
        return 0

    def hook_secrets(self) -> list[str]:
        """References to those that can prove a webhook genuine. With none, the connection takes no webhooks."""
        return [self.webhook_secret] if self.webhook_secret else []

    def is_genuine(self, hook: Hook, secret: str) -> bool:
        """It must not parse the body."""
        return hook.bears(secret)

    def hints_in(self, hook: Hook) -> list[Hint]:
        """Of a genuine webhook. It makes no request."""
        return [Hint()]

    def subscriptions(self, context: Context, sources: Sequence[Any], url: str) -> Subscriptions | None:
        """For `syncward hooks`. `sources` are the `source_settings` of the syncs that read from here."""
        return None

    def is_writable(self) -> bool:
        return self.destination_settings is not None

    def storage_url(self) -> str | None:
        """The folder or s3:// prefix that it reads directly, to which a stack must be given access."""
        return None

    def location(self) -> dict[str, Any]:
        """The settings that say where the provider is. When they change, positions and ledgers are not reused."""
        return self.model_dump(include={"type", "url", "base_url", "dsn"})

    def secret_references(self) -> list[str]:
        return list(_references(self.model_dump()))


class ConnectorWithActions(Connector):
    """One that agents can read and propose writes to. It gets tools that are named after its `type`."""

    # For the query tool: by each object that can be scanned, the fields shown when none is asked for.
    query_objects: ClassVar[Mapping[str, Sequence[str]]] = {}
    # Sentences that the tools' descriptions end with, by kind of tool: "read", "propose" or "query".
    tool_hints: ClassVar[Mapping[str, str]] = {}

    auto_approve: list[str] = Field([], description="Actions that need no person")
    apply_on_approval: bool = Field(False, description="Send a write as soon as a person approves it")

    @classmethod
    @abstractmethod
    def actions(cls) -> Sequence[builtins.type[Action]]:
        """What is not declared here cannot be asked for."""

    @abstractmethod
    def client(self, context: Context) -> Any:
        """What the actions are handed. It must not repeat a write that is in doubt."""

    def is_writable(self) -> bool:
        return True

    def briefs(self, client: Any, writes: Sequence[WriteAction]) -> list[Brief]:
        """One for each write. A whole inbox is asked for at once, so that a few requests can serve it."""
        return [Brief(write.summary()) for write in writes]

    def failure_in_words(self, reason: str) -> str | None:
        """For the approver: why a write failed, given its ProviderError's `reason`."""
        return None

    def scan(self, context: Context, request: ScanRequest) -> Scan:
        raise invalid(f"object: a {self.type} connection cannot be queried.")


def _references(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _references(item)
    elif isinstance(value, str) and value.startswith(("env:", "secret:")):
        yield value
