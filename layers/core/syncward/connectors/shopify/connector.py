"""A Shopify shop: a source, and a destination for opt-outs. Each sync checks the scopes that it needs."""

from collections.abc import Iterator, Sequence
from typing import Any

from syncward.connectors.context import Context
from syncward.connectors.destinations import Destination
from syncward.connectors.hooks import Hint, Hook, Subscriptions
from syncward.connectors.selftest import SelfTest
from syncward.connectors.shopify.settings import ConsentSettings, ObjectSettings, ShopSettings
from syncward.connectors.sources import Source
from syncward.core.definition import SyncDefinition


class ShopifyConnector(ShopSettings):
    title = "Shopify"
    source_settings = ObjectSettings
    destination_settings = ConsentSettings

    def open_source(self, context: Context, settings: ObjectSettings, fields: Sequence[str]) -> Source:
        from syncward.connectors.shopify.source import ShopifySource

        return ShopifySource(context, self, settings, fields)

    def complete_source(self, settings: ObjectSettings, definition: SyncDefinition) -> SyncDefinition:
        from syncward.connectors.shopify.mappings import with_ready_made

        return with_ready_made(settings, definition)

    def open_destination(self, context: Context, settings: ConsentSettings, fields: Sequence[str]) -> Destination:
        from syncward.connectors.shopify.consent import Consent

        return Consent(context, self, reads_names="firstName" in fields)

    def hook_secrets(self) -> list[str]:
        return list(filter(None, (self.webhook_secret, self.client_secret)))

    def is_genuine(self, hook: Hook, secret: str) -> bool:
        from syncward.connectors.shopify.hints import is_signed

        return is_signed(hook, secret)

    def hints_in(self, hook: Hook) -> list[Hint]:
        from syncward.connectors.shopify.hints import hints_in

        return hints_in(hook)

    def subscriptions(self, context: Context, sources: Sequence[ObjectSettings], url: str) -> Subscriptions:
        from syncward.connectors.shopify.webhooks import ShopifySubscriptions

        return ShopifySubscriptions(context, self, sources, url)

    def self_test(self, sources: Sequence[ObjectSettings]) -> SelfTest:
        from syncward.connectors.shopify.selftest import ShopifySelfTest

        return ShopifySelfTest(self, sources)

    def describe(self, context: Context, skip: int, limit: int) -> Iterator[dict[str, Any]]:
        from syncward.connectors.shopify.mappings import ready_made_for
        from syncward.connectors.shopify.objects import KINDS

        objects = [{"object": name, "fields": kind.field_names} | ready_made_for(name) for name, kind in KINDS.items()]
        objects.append(
            {"object": "consent", "is": "A destination for Brevo's opt_outs. It needs no key and no fields."}
        )
        return iter(objects[skip:])
