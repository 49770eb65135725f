"""The webhook subscriptions by which Shopify says that a record has changed."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from syncward.connectors.context import Context
from syncward.connectors.hooks import Subscriptions
from syncward.connectors.shopify.client import Shopify
from syncward.connectors.shopify.hints import TOPICS
from syncward.connectors.shopify.settings import ObjectSettings, ShopSettings
from syncward.connectors.shopify.shapes import has_shape, shape_of
from syncward.core.errors import Fault, ProviderError

LIST = "query($uri: String!) { webhookSubscriptions(first: 100, uri: $uri) { nodes { id topic uri } } }"
CREATE = (
    "mutation($topic: WebhookSubscriptionTopic!, $subscription: WebhookSubscriptionInput!) { "
    "done: webhookSubscriptionCreate(topic: $topic, webhookSubscription: $subscription) { userErrors { field } } }"
)
DELETE = "mutation($id: ID!) { done: webhookSubscriptionDelete(id: $id) { userErrors { field } } }"

_LISTED = shape_of(f"webhookSubscriptions.nodes.{name}" for name in ("id", "topic", "uri"))
# Shopify drops a payload that equals the one before, so the time of the change is asked for with the id.
_INCLUDED = ["id", "admin_graphql_api_id", "updated_at"]
_HAS_UPDATED_AT = ("_CREATE", "S_UPDATE", "_UPDATED", "_PAID", "_CANCELLED")


class ShopifySubscriptions(Subscriptions):
    def __init__(self, context: Context, connection: ShopSettings, sources: Sequence[ObjectSettings], url: str) -> None:
        self._shopify = Shopify(context, connection)
        self._objects = {source.object for source in sources}
        self._url = url

    def wanted(self) -> list[str]:
        topics = {topic.name for topic in TOPICS.values() if topic.object in self._objects}
        if "abandoned_checkouts" in self._objects:
            topics.add("ORDERS_CREATE")
        if not self._may_hear_of_merges:  # A merge is then found by the next full scan, if by no other topic.
            topics.discard("CUSTOMERS_MERGE")
        return sorted(topics)

    def present(self) -> list[str]:
        return sorted(self._ours())

    def replace_with(self, topics: Sequence[str]) -> None:
        ours = self._ours()
        for topic in sorted(ours.keys() - set(topics)):
            self._change(DELETE, {"id": ours[topic]})
        for topic in sorted(set(topics) - ours.keys()):
            subscription: dict[str, Any] = {"uri": self._url}
            if topic.endswith(_HAS_UPDATED_AT):
                subscription["includeFields"] = _INCLUDED
            # A repeat after a lost reply is refused too, and then the subscription is there.
            if not self._change(CREATE, {"topic": topic, "subscription": subscription}) and topic not in self._ours():
                message = (
                    f"Shopify will not send {topic} to {self._url}. It needs a public https address, which you can "
                    "set as `public_url`, and the scope to read that object."
                )
                raise ProviderError(Fault.CONNECTION, message, reason="refused")

    @cached_property
    def _may_hear_of_merges(self) -> bool:
        return not self._shopify.about().scopes.isdisjoint(("read_customer_merge", "write_customer_merge"))

    def _ours(self) -> dict[str, str]:
        answer = self._shopify.ask(LIST, lambda data: has_shape(data, _LISTED), {"uri": self._url})
        nodes = answer.data["webhookSubscriptions"]["nodes"]
        return {node["topic"]: node["id"] for node in nodes if node["uri"] == self._url}

    def _change(self, mutation: str, variables: dict[str, object]) -> bool:
        answer = self._shopify.ask(mutation, lambda data: has_shape(data, shape_of(["done.userErrors"])), variables)
        return bool(answer.data["done"]) and not answer.data["done"]["userErrors"]
