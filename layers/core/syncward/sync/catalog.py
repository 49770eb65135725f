"""The syncs that exist: the operator's, and those that an agent defined and a person approved."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from syncward.config import Config
from syncward.connectors.connector import DestinationSettings, SourceSettings
from syncward.core.callers import Caller, out_of_reach
from syncward.core.definition import SyncDefinition
from syncward.core.errors import Refusal, unknown
from syncward.core.models import parse
from syncward.records.control import Control, get_control
from syncward.records.table import Table
from syncward.sync.validation import Validated, validate


@dataclass(frozen=True)
class Sync:
    name: str
    written: SyncDefinition
    config: Config
    unreadable: Refusal | None = None  # Why a stored definition no longer parses. `written` then has only its sides.

    def check(self) -> Validated:
        """Refuse a definition that cannot work. An agent's may stop working when the operator narrows its rights."""
        return self._validated

    @property
    def can_start(self) -> bool:
        try:
            return bool(self._validated)
        except Refusal:
            return False

    @property
    def definition(self) -> SyncDefinition:
        """Checked against its connections, with ready-made settings filled in."""
        return self._validated.definition

    @property
    def shown(self) -> SyncDefinition:
        """As written, but with the connectors' settings as they are read: `list_id = "2"` is the number 2."""
        try:
            read = self.definition
        except Refusal:  # A definition that no longer works is still listed.
            return self.written
        return self.written.model_copy(update={"source": read.source, "destination": read.destination})

    @property
    def source(self) -> SourceSettings:
        return self._validated.source

    @property
    def destination(self) -> DestinationSettings:
        return self._validated.destination

    @property
    def locator_name(self) -> str:
        """What a record's place in the source is called. It is known even if the definition no longer works."""
        connection = self.config.connections.get(self.written.source.connection)
        return connection.source_settings.locator_name if connection and connection.source_settings else "id"

    @property
    def by_operator(self) -> bool:
        return self.config.syncs.get(self.name) is self.written

    @property
    def connections(self) -> list[str]:
        return [self.written.source.connection, self.written.destination.connection]

    def is_open_to(self, caller: Caller) -> bool:
        return caller.may_use_sync(self.name, self.connections)

    @cached_property
    def _validated(self) -> Validated:
        if self.unreadable:
            raise self.unreadable
        try:
            return validate(self.config, self.written, by_agent=not self.by_operator)
        except Refusal as refusal:
            if self.by_operator:
                raise Refusal("invalid_config", f"syncs.{self.name}.{refusal.message}") from None
            raise Refusal(refusal.code, f"definition.{refusal.message}") from None


def draft_sync(config: Config, name: str, written: SyncDefinition) -> Sync:
    """An agent's definition, held to what agents may do."""
    if name in config.syncs:
        raise Refusal("forbidden", f"{name!r} is in the operator's configuration. Give your sync another name.")
    sync = Sync(name, written, config)
    sync.check()
    return sync


class Syncs:
    def __init__(self, table: Table, config: Config) -> None:
        self._table = table
        self._config = config

    def find(self, name: str) -> Sync | None:
        """Where both define a name, the operator's definition counts."""
        if name in self._config.syncs:
            return Sync(name, self._config.syncs[name], self._config)
        control = self._table.get(Control, name)
        return self._defined_by_agent(control) if control and control.definition else None

    def get(self, name: str, caller: Caller | None = None) -> Sync:
        sync = self.find(name)
        if not sync:
            raise unknown("sync", name, (sync.name for sync, _ in self.all() if not caller or sync.is_open_to(caller)))
        if caller and not sync.is_open_to(caller):
            raise out_of_reach()
        return sync

    def all(self) -> list[tuple[Sync, Control]]:
        controls = {control.key: control for control in self._table.all(Control)}
        syncs = {name: self._defined_by_agent(control) for name, control in controls.items() if control.definition}
        syncs |= {name: Sync(name, written, self._config) for name, written in self._config.syncs.items()}
        return [(syncs[name], controls.get(name) or Control(key=name)) for name in sorted(syncs)]

    def named(self, names: Iterable[str]) -> list[tuple[Sync, Control]]:
        """Like `all`, for those of the names that are syncs."""
        found = []
        for name in sorted(names):
            control = get_control(self._table, name)
            if name in self._config.syncs:
                found.append((Sync(name, self._config.syncs[name], self._config), control))
            elif control.definition:
                found.append((self._defined_by_agent(control), control))
        return found

    def _defined_by_agent(self, control: Control) -> Sync:
        """One that no longer parses, say for a time zone that has gone, must not take the others with it."""
        stored = control.definition or {}
        try:
            return Sync(control.key, parse(SyncDefinition, stored, where="definition"), self._config)
        except Refusal as refusal:
            sides = {side: stored[side] for side in ("source", "destination")}
            return Sync(control.key, parse(SyncDefinition, sides), self._config, refusal)
