"""Everything that a tool, a page or a job works with, for one platform and one configuration."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from syncward.core.clock import Budget
from syncward.core.config import BrevoConnection, Config
from syncward.core.digests import Digests
from syncward.core.errors import invalid, unknown
from syncward.platform.ports import Platform
from syncward.proposals.repository import Proposals
from syncward.records.table import Table

if TYPE_CHECKING:
    from syncward.connectors.brevo.client import Brevo
    from syncward.connectors.contract import Context
    from syncward.sync.catalog import Syncs


class Services:
    """Holds nothing that a later call needs. Parts are imported on first use, to keep cold starts short."""

    def __init__(self, platform: Platform, config: Config) -> None:
        if config.public_url:
            platform = replace(platform, url=config.public_url.rstrip("/"))
        if config.mail.smtp_host:
            from syncward.platform.smtp import SmtpMailer

            platform = replace(platform, mailer=SmtpMailer(config.mail, platform.secrets))
        self.platform = platform
        self.config = config
        self.clock = platform.clock
        self.table = Table(platform)

    @cached_property
    def digests(self) -> Digests:
        return Digests(self.platform.secrets.digest_secret())

    @cached_property
    def proposals(self) -> Proposals:
        return Proposals(self.table, self.digests)

    @cached_property
    def syncs(self) -> "Syncs":
        from syncward.sync.catalog import Syncs

        return Syncs(self.table, self.config)

    def context(self, budget: Budget, *, read_only: bool = False) -> "Context":
        from syncward.connectors.contract import Context

        return Context(self.platform, self.table, self.digests, budget, read_only)

    def brevo_connection(self, name: str | None) -> tuple[str, BrevoConnection]:
        """The name may be left out when there is only one."""
        known: dict[str, Any] = {key: found for key, found in self.config.connections.items() if found.type == "brevo"}
        if name is None and len(known) != 1:
            raise invalid(f"connection: name one of the Brevo connections: {', '.join(known) or 'there is none'}.")
        name = next(iter(known)) if name is None else name
        if name not in known:
            raise unknown("Brevo connection", name, known)
        return name, known[name]

    def brevo(self, name: str, budget: Budget) -> "Brevo":
        from syncward.connectors.brevo.client import Brevo

        return Brevo(self.context(budget), *self.brevo_connection(name))
