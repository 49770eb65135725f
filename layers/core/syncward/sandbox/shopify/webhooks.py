"""Webhook subscriptions, and the signed requests that they cause."""

import base64
import hashlib
import hmac
import json
from typing import Any

import httpx

from ..outbox import LOOPBACK, Outbox

TOPICS = {
    name: name.upper().replace("/", "_").replace(".", "_")
    for name in (
        *("customers/create", "customers/update", "customers/delete", "customers/merge"),
        *("customers/purchasing_summary", "customer.tags_added", "customer.tags_removed"),
        *("customers_email_marketing_consent/update", "customers_marketing_consent/update"),
        *("orders/create", "orders/updated", "orders/paid", "orders/cancelled", "orders/delete"),
        *("products/create", "products/update", "products/delete", "checkouts/create", "checkouts/update"),
    )
}


class Webhooks:
    def __init__(self) -> None:
        self.secret = "sandbox-secret"  # The app's client secret.
        self.subscriptions: dict[str, dict[str, Any]] = {}
        self.outbox = Outbox()
        self._made = 0

    def subscribe(self, topic: str, settings: dict[str, Any]) -> bool:
        """Unlike Shopify, it takes an address on this machine."""
        url = httpx.URL(settings.get("uri") or "")
        is_taken = any((one["topic"], one["uri"]) == (topic, str(url)) for one in self.subscriptions.values())
        if is_taken or not (url.scheme == "https" or url.host in LOOPBACK):
            return False
        self._made += 1
        gid = f"gid://shopify/WebhookSubscription/{self._made}"
        self.subscriptions[gid] = {"id": gid, "topic": topic} | settings
        return True

    def announce(self, topic: str, payload: dict[str, Any]) -> None:
        for subscription in self.subscriptions.values():
            if subscription["topic"] == TOPICS[topic]:
                included = subscription.get("includeFields") or payload
                body = {name: value for name, value in payload.items() if name in included}
                self.outbox.add(self.signed(subscription["uri"], topic, body))

    def signed(self, url: str, topic: str, payload: dict[str, Any]) -> httpx.Request:
        content = json.dumps(payload).encode()
        signature = base64.b64encode(hmac.new(self.secret.encode(), content, hashlib.sha256).digest()).decode()
        headers = {"content-type": "application/json", "x-shopify-topic": topic, "x-shopify-hmac-sha256": signature}
        return httpx.Request("POST", url, content=content, headers=headers)
