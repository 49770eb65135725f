"""A Shopify shop, as a source. Its credential is checked with each sync, for the object that the sync reads."""

from collections.abc import Iterator, Sequence
from typing import Any

from syncward.connectors.context import Context
from syncward.connectors.selftest import SelfTest
from syncward.connectors.shopify.settings import ObjectSettings, ShopSettings
from syncward.connectors.sources import Source
from syncward.core.definition import SyncDefinition


class ShopifyConnector(ShopSettings):
    title = "Shopify"
    source_settings = ObjectSettings

    def open_source(self, context: Context, settings: ObjectSettings, fields: Sequence[str]) -> Source:
        from syncward.connectors.shopify.source import ShopifySource

        return ShopifySource(context, self, settings, fields)

    def complete_source(self, settings: ObjectSettings, definition: SyncDefinition) -> SyncDefinition:
        from syncward.connectors.shopify.mappings import with_ready_made

        return with_ready_made(settings, definition)

    def self_test(self, sources: Sequence[ObjectSettings]) -> SelfTest:
        from syncward.connectors.shopify.selftest import ShopifySelfTest

        return ShopifySelfTest(self, sources)

    def describe(self, context: Context, skip: int, limit: int) -> Iterator[dict[str, Any]]:
        from syncward.connectors.shopify.mappings import ready_made_for
        from syncward.connectors.shopify.objects import KINDS

        objects = [{"object": name, "fields": kind.field_names} | ready_made_for(name) for name, kind in KINDS.items()]
        return iter(objects[skip:])
