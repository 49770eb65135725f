"""Whether a webhook is Shopify's, and which record it is about."""

import base64
import hmac
from typing import NamedTuple

from syncward.connectors.hooks import Hint, Hook


class Topic(NamedTuple):
    name: str  # By which it is subscribed to.
    object: str
    id_fields: tuple[str, ...] = ("id",)


_MERGED = ("admin_graphql_api_customer_kept_id", "admin_graphql_api_customer_deleted_id")

# By the name under which each arrives. Consent, tags and spending may change with no `customers/update`.
TOPICS = {
    "customers/create": Topic("CUSTOMERS_CREATE", "customers"),
    "customers/update": Topic("CUSTOMERS_UPDATE", "customers"),
    "customers/delete": Topic("CUSTOMERS_DELETE", "customers"),
    "customers/merge": Topic("CUSTOMERS_MERGE", "customers", _MERGED),
    "customers/purchasing_summary": Topic("CUSTOMERS_PURCHASING_SUMMARY", "customers", ("customerId",)),
    "customers_email_marketing_consent/update": Topic(
        "CUSTOMERS_EMAIL_MARKETING_CONSENT_UPDATE", "customers", ("customer_id",)
    ),
    "customers_marketing_consent/update": Topic("CUSTOMERS_MARKETING_CONSENT_UPDATE", "customers"),
    "customer.tags_added": Topic("CUSTOMER_TAGS_ADDED", "customers", ("customerId",)),
    "customer.tags_removed": Topic("CUSTOMER_TAGS_REMOVED", "customers", ("customerId",)),
    "orders/create": Topic("ORDERS_CREATE", "orders"),
    "orders/updated": Topic("ORDERS_UPDATED", "orders"),
    "orders/paid": Topic("ORDERS_PAID", "orders"),
    "orders/cancelled": Topic("ORDERS_CANCELLED", "orders"),
    "products/create": Topic("PRODUCTS_CREATE", "products"),
    "products/update": Topic("PRODUCTS_UPDATE", "products"),
}
_CARTS = Hint("abandoned_checkouts")  # No webhook has a checkout's id, so its sync has to run.


def is_signed(hook: Hook, secret: str) -> bool:
    signature = base64.b64encode(hmac.digest(secret.encode(), hook.body, "sha256"))
    return bool(secret) and hmac.compare_digest(signature, hook.headers.get("x-shopify-hmac-sha256", "").encode())


def hints_in(hook: Hook) -> list[Hint]:
    name = hook.headers.get("x-shopify-topic", "")
    if name.startswith("checkouts/"):
        return [_CARTS]
    if not (topic := TOPICS.get(name)):
        return []
    payload = hook.json()
    ids = _ids_in(payload, topic) if isinstance(payload, dict) else []
    hints = [Hint(topic.object, record_id) for record_id in ids] or [Hint(topic.object)]
    return [*hints, _CARTS] if name == "orders/create" else hints  # An order may end a cart.


def _ids_in(payload: dict[str, object], topic: Topic) -> list[str]:
    """A global id is preferred, since a long number may have been rounded."""
    fields = (
        ("admin_graphql_api_id",)
        if topic.id_fields == ("id",) and "admin_graphql_api_id" in payload
        else topic.id_fields
    )
    return [
        str(value).split("/", 4)[-1] for value in map(payload.get, fields) if value and isinstance(value, int | str)
    ]
