"""A Brevo account: a source and a destination for syncs, and what agents read, query and write to."""

import builtins
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from syncward.connectors.actions import Action, Brief
from syncward.connectors.brevo.settings import BrevoDestination, BrevoSource
from syncward.connectors.connector import CheckResult, ConnectorWithActions
from syncward.connectors.context import Context
from syncward.connectors.destinations import ADDRESS_FIELD, Destination
from syncward.connectors.hooks import Hint, Hook, Subscriptions
from syncward.connectors.scans import Scan, ScanRequest
from syncward.connectors.selftest import SelfTest
from syncward.connectors.sources import Source
from syncward.core.definition import FieldRule, SyncDefinition
from syncward.core.errors import invalid
from syncward.core.models import SecretReference, Url

if TYPE_CHECKING:
    from syncward.connectors.brevo.client import Brevo


class BrevoConnector(ConnectorWithActions):
    title = "Brevo"
    source_settings = BrevoSource
    destination_settings = BrevoDestination
    query_objects = {
        "contacts": ["id", "email"],
        "orders": ["id", "createdAt", "status", "amount"],
        "products": ["id", "name", "price"],
        "campaigns": ["id", "name", "status"],
        "order_lines": ["productId", "name", "quantity", "revenue", "email"],
        "campaign_recipients": ["email", "delivered", "opened", "clicked", "bounced", "unsubscribed"],
    }
    tool_hints = {
        "read": "Inputs use Brevo's own field names. To count, sum or filter many records, use brevo_query instead.",
        "query": "Such as email, listIds, emailBlacklisted, attributes.CITY, amount, statistics.globalStats.sent. "
        "Orders add contact.attributes.CITY, and show email and products only if asked. A createdAt filter makes "
        "them cheap. Filter campaign_recipients by campaignId.",
    }

    type: Literal["brevo"]
    api_key: SecretReference
    base_url: Url = "https://api.brevo.com/v3"
    anonymous_orders: bool = Field(False, description="Send an order whose buyer is no contact, without the buyer")
    undo_days: int = Field(0, ge=0, le=30, description="Keep what writes to contacts replace for so long, to undo them")
    export_hosts: list[str] = Field([], description="Further hosts from which Brevo's exports may be fetched")

    @classmethod
    def actions(cls) -> Sequence[builtins.type[Action]]:
        from syncward.connectors.brevo.actions import ACTIONS

        return ACTIONS

    def client(self, context: Context, *, repeat_writes: bool = False) -> "Brevo":
        from syncward.connectors.brevo.client import Brevo

        return Brevo(context, self.base_url, self.api_key, repeat_writes=repeat_writes)

    def briefs(self, client: "Brevo", writes: Sequence[Any]) -> list[Brief]:
        from syncward.connectors.brevo.action import briefs_of

        return briefs_of(client, writes)

    def failure_in_words(self, reason: str) -> str | None:
        from syncward.connectors.brevo.failures import FAILURES

        return FAILURES.get(reason)

    def open_source(self, context: Context, settings: BrevoSource, fields: Sequence[str]) -> Source:
        from syncward.connectors.brevo.source import ContactSource, OptOutSource

        source = OptOutSource if settings.object == "opt_outs" else ContactSource
        return source(self.client(context), settings, fields)

    def complete_source(self, settings: BrevoSource, definition: SyncDefinition) -> SyncDefinition:
        from syncward.connectors.brevo.source_fields import with_ready_made

        return with_ready_made(settings, definition)

    def days_to_undo(self) -> int:
        return self.undo_days

    def hints_in(self, hook: Hook) -> list[Hint]:
        from syncward.connectors.brevo.hints import hints_in

        return hints_in(hook)

    def subscriptions(self, context: Context, sources: Sequence[BrevoSource], url: str) -> Subscriptions:
        from syncward.connectors.brevo.webhooks import BrevoSubscriptions

        return BrevoSubscriptions(self.client(context), sources, url, self.webhook_secret)

    def open_destination(self, context: Context, settings: BrevoDestination, fields: Sequence[str]) -> Destination:
        brevo = self.client(context, repeat_writes=True)
        if settings.object == "products":
            from syncward.connectors.brevo.products import Products

            return Products(brevo)
        if settings.object == "orders":
            from syncward.connectors.brevo.orders import Orders

            return Orders(brevo, anonymous=self.anonymous_orders)
        if settings.object == "events":
            from syncward.connectors.brevo.events import Events

            return Events(brevo, fields)
        from syncward.connectors.brevo.contacts import Contacts

        return Contacts(brevo, settings, fields)

    def check_destination(self, settings: BrevoDestination, definition: SyncDefinition) -> None:
        if settings.automations and settings.object != "orders":
            raise invalid("destination.automations: only a sync to orders has this setting. Remove it.")
        if settings.takes_people:
            return
        if settings.list_id or settings.lists:
            name = "list_id" if settings.list_id else "lists"
            raise invalid(f"destination.{name}: only a sync to contacts has this setting. Remove it.")
        if settings.object == "events":
            return
        # Otherwise two records could bring the same id, and take turns overwriting it.
        if definition.key and definition.fields.get("id") != FieldRule.model_validate(definition.key):
            raise invalid(f'fields.id: must be the sync\'s `key` as it is. Write id = "{definition.key[:64]}".')

    def try_destination(
        self, context: Context, settings: BrevoDestination, fields: Sequence[str]
    ) -> Iterator[CheckResult]:
        if settings.list_id and (found := self.client(context).find(f"/contacts/lists/{settings.list_id}")):
            yield "ok", f"Subscribers join list {settings.list_id}, {found['name']!r}."
        if settings.object in ("contacts", "events"):
            return
        self.client(context).get(f"/{settings.object}", limit=1)  # It is refused until eCommerce is activated.
        if settings.object == "orders" and ADDRESS_FIELD not in fields and not self.anonymous_orders:
            yield "failed", f"Brevo needs each order's buyer, so none would be sent. Map `{ADDRESS_FIELD}`."

    def scan(self, context: Context, request: ScanRequest) -> Scan:
        if request.object == "order_lines":
            from syncward.connectors.brevo.order_lines import OrderLines

            return OrderLines(self.client(context), request)
        if request.object == "campaign_recipients":
            from syncward.connectors.brevo.export_files import ExportFiles
            from syncward.connectors.brevo.recipients import Recipients

            return Recipients(self.client(context), ExportFiles(context, self.base_url, self.export_hosts), request)
        from syncward.connectors.brevo.scan import BrevoScan

        return BrevoScan(self.client(context), request)

    def describe(self, context: Context, skip: int, limit: int) -> Iterator[dict[str, Any]]:
        from syncward.connectors.brevo.describe import describe_account

        return islice(describe_account(self.client(context)), skip, None)

    def self_test(self, sources: Sequence[Any]) -> SelfTest:
        from syncward.connectors.brevo.selftest.run import BrevoSelfTest

        return BrevoSelfTest(lambda context: self.client(context, repeat_writes=True))

    def check(self, context: Context) -> Iterator[CheckResult]:
        self.client(context).get("/account")
        yield "ok", "Brevo accepts the key from this IP address."
        yield (
            "warning",
            "After 30 days without a new caller, Brevo blocks unknown IP addresses by itself. Give Syncward a fixed "
            "address and authorise it under Security, Authorised IPs, or switch the blocking off there.",
        )
