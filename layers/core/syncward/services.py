"""Everything that a tool, a page or a job works with, for one platform and one configuration."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from syncward.config import Config
from syncward.connectors.action_catalog import actions_of
from syncward.connectors.actions import WriteAction
from syncward.connectors.connector import ConnectorWithActions
from syncward.connectors.context import Context
from syncward.core.clock import Budget
from syncward.core.digests import Digests
from syncward.core.errors import unknown
from syncward.platform.ports import Platform
from syncward.records.table import Table

if TYPE_CHECKING:
    from syncward.proposals.repository import Proposals
    from syncward.records.proposal import Proposal
    from syncward.runtime import Runtime
    from syncward.sync.catalog import Syncs


class Services:
    """Holds nothing that a later call needs. Parts are imported on first use, to keep cold starts short."""

    def __init__(self, platform: Platform, config: Config) -> None:
        if config.public_url:
            platform = replace(platform, url=config.public_url.rstrip("/"))
        if config.zone != platform.time_zone:
            platform = replace(platform, time_zone=config.zone)
        if config.mail.smtp_host:
            from syncward.platform.smtp import SmtpMailer

            platform = replace(platform, mailer=SmtpMailer(config.mail, platform.secrets))
        self.platform = platform
        self.config = config
        self.clock = platform.clock
        self.table = Table(platform, lambda: config.digest)

    @cached_property
    def digests(self) -> Digests:
        return Digests(self.platform.secrets.digest_secret())

    @cached_property
    def proposals(self) -> "Proposals":
        from syncward.proposals.repository import Proposals

        return Proposals(self.table, self.digests)

    @cached_property
    def syncs(self) -> "Syncs":
        from syncward.sync.catalog import Syncs

        return Syncs(self.table, self.config)

    def runtime(self, budget: Budget, *, read_only: bool = False) -> "Runtime":
        from syncward.runtime import Runtime

        return Runtime(self.platform, self.table, self.digests, budget, read_only)

    def client_for_page(self, connection: str, budget: Budget) -> Any:
        """It leaves no trace, and asks the provider each thing once."""
        connector = self.connection_with_actions(connection)
        runtime = replace(self.runtime(budget, read_only=True), answers={})
        return connector.client(runtime.context_for(connection, connector))

    def context(self, connection: str, budget: Budget, *, read_only: bool = False) -> Context:
        """What that connection's connector is handed."""
        return self.runtime(budget, read_only=read_only).context_for(connection, self.config.connections[connection])

    def connection_with_actions(self, name: str) -> ConnectorWithActions:
        connections = self.config.connections
        connection = connections.get(name)
        if not isinstance(connection, ConnectorWithActions):
            known = [key for key, found in connections.items() if isinstance(found, ConnectorWithActions)]
            raise unknown("connection", name, known)
        return connection

    def client(self, connection: str, budget: Budget, *, read_only: bool = False) -> Any:
        """What that connection's actions are handed."""
        connector = self.connection_with_actions(connection)
        return connector.client(self.context(connection, budget, read_only=read_only))

    def write_action(self, proposal: "Proposal") -> type[WriteAction] | None:
        """None if its connection has since left the configuration, or no longer offers the action."""
        connection = self.config.connections.get(proposal.target)
        if proposal.kind != "connection" or not isinstance(connection, ConnectorWithActions):
            return None
        return actions_of(connection).writes.get(proposal.action)
