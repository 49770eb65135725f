"""The providers' webhook subscriptions: making them, removing them, and noticing when one has been dropped."""

from functools import partial
from typing import Literal, TypedDict

from syncward.connectors.hooks import Subscriptions
from syncward.core.clock import HOUR, Budget, is_ahead
from syncward.core.errors import Refusal, invalid, unknown
from syncward.core.logs import log
from syncward.platform.ports import Job
from syncward.records.control import Control, update_control
from syncward.records.hints import Installed
from syncward.records.table import Table
from syncward.services import Services
from syncward.sync.catalog import Sync

CHECK_EVERY_SECONDS = HOUR

Command = Literal["install", "status", "remove"]


class Report(TypedDict):
    connection: str
    url: str
    subscribed: list[str]
    missing: list[str]  # The syncs need these too.
    error: str | None


def manage_webhooks(services: Services, command: Command, only: str | None, budget: Budget) -> list[Report]:
    """One report for each connection that takes webhooks and that a sync reads, or that has subscriptions."""
    connections = services.config.connections
    if only and only not in connections:
        raise unknown("connection", only, connections)
    installed = {one.key for one in services.table.all(Installed) if one.topics}
    in_use = [
        name
        for name, connection in connections.items()
        if name in installed or (connection.hook_secrets() and _syncs_reading(services, name))
    ]
    return [_Webhooks(services, name, budget).carry_out(command) for name in ([only] if only else in_use)]


def due_checks(table: Table) -> list[Job]:
    now = table.clock.now()
    return [{"kind": "webhooks", "name": one.key} for one in table.all(Installed) if _is_due(one, now)]


def check_webhooks(services: Services, name: str, budget: Budget) -> None:
    """A provider that cannot be asked is asked again in an hour. Its syncs report that trouble themselves."""
    installed = services.table.get(Installed, name)
    if not (installed and _is_due(installed, services.clock.now())):
        return
    _store(services.table, name)
    if name in services.config.connections and _Webhooks(services, name, budget).carry_out("status")["error"]:
        log("webhooks_not_checked", connection=name)


class _Webhooks:
    def __init__(self, services: Services, name: str, budget: Budget) -> None:
        self._services = services
        self._name = name
        self._context = services.context(name, budget)
        self._syncs = _syncs_reading(services, name)
        self._installed = services.table.get(Installed, name) or Installed(key=name)
        self._url = f"{services.platform.url}/hooks/{name}"

    def carry_out(self, command: Command) -> Report:
        report = Report(connection=self._name, url=self._url, subscribed=[], missing=[], error=None)
        try:
            if command == "install" and not self._services.config.connections[self._name].hook_secrets():
                raise invalid(f"connections.{self._name}.webhook_secret: is needed to tell a genuine webhook. Set it.")
            if subscriptions := self._at(self._url):
                if command != "status":
                    self._replace(subscriptions, subscriptions.wanted() if command == "install" else [])
                report["subscribed"] = present = subscriptions.present()
                report["missing"] = [topic for topic in subscriptions.wanted() if topic not in present]
                self._note_lost([topic for topic in report["missing"] if topic in self._installed.topics])
        except Refusal as refusal:
            report["error"] = refusal.message
        return report

    def _replace(self, subscriptions: Subscriptions, topics: list[str]) -> None:
        earlier = self._installed.url
        if earlier not in ("", self._url) and (outdated := self._at(earlier)):
            outdated.replace_with([])
        subscriptions.replace_with(topics)
        self._installed = _store(self._services.table, self._name, url=self._url, topics=topics)

    def _at(self, url: str) -> Subscriptions | None:
        connection = self._services.config.connections[self._name]
        return connection.subscriptions(self._context, [sync.source for sync in self._syncs], url)

    def _note_lost(self, topics: list[str]) -> None:
        for sync in self._syncs:
            update_control(self._services.table, sync.name, partial(_set_lost, topics))


def _set_lost(topics: list[str], control: Control) -> None:
    control.lost_webhooks = topics


def _is_due(installed: Installed, now: float) -> bool:
    is_old = now - installed.checked_at >= CHECK_EVERY_SECONDS or is_ahead(installed.checked_at, now)
    return bool(installed.topics) and is_old


def _store(table: Table, name: str, **changes: object) -> Installed:
    def attempt() -> Installed:
        stored = table.get(Installed, name) or Installed(key=name)
        installed = stored.model_copy(update=changes | {"checked_at": table.clock.now()})
        table.save(installed)
        return installed

    return table.retrying(attempt)


def _syncs_reading(services: Services, connection: str) -> list[Sync]:
    syncs = (sync for sync, _ in services.syncs.all() if sync.written.source.connection == connection)
    return [sync for sync in syncs if sync.can_start]
