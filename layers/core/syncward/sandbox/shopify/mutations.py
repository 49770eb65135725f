"""What an app can change in the shop."""

from datetime import datetime
from typing import Any

from .shop import Record, Shop, stamp

# By mutation: its input's field, the customer's field, and the webhook with the name of its id.
_CONSENTS = {
    "customerEmailMarketingConsentUpdate": (
        *("emailMarketingConsent", "defaultEmailAddress"),
        *("customers_email_marketing_consent/update", "customer_id"),
    ),
    "customerSmsMarketingConsentUpdate": (
        *("smsMarketingConsent", "defaultPhoneNumber"),
        *("customers_marketing_consent/update", "id"),
    ),
}
_TAKEN_STATES = ("SUBSCRIBED", "UNSUBSCRIBED", "PENDING")


def mutate(shop: Shop, name: str, arguments: dict[str, Any], customer: Record | None) -> Record:
    if name == "webhookSubscriptionCreate":
        is_done = shop.webhooks.subscribe(arguments["topic"], arguments["webhookSubscription"])
    elif name == "webhookSubscriptionDelete":
        is_done = shop.webhooks.subscriptions.pop(arguments["id"], None) is not None
    else:
        is_done = customer is not None and _set_consent(shop, name, arguments["input"], customer)
    return {"userErrors": [] if is_done else [{"field": ["input"], "message": "It is not valid.", "code": "INVALID"}]}


def _set_consent(shop: Shop, name: str, given: Record, customer: Record) -> bool:
    """The latest time wins, with no error for the loser. The same state keeps its old time."""
    argument, field, topic, id_name = _CONSENTS[name]
    state, channel = given[argument]["marketingState"], customer.get(field)
    at = stamp(datetime.fromisoformat(given[argument].get("consentUpdatedAt") or stamp(shop.now())).timestamp())
    if not channel or state not in _TAKEN_STATES:
        return False
    if state != channel["marketingState"] and at >= (channel.get("marketingUpdatedAt") or ""):
        # Assumed: it leaves the customer's `updatedAt` as it was.
        customer[field] = channel | {"marketingState": state, "marketingUpdatedAt": at}
        shop.revision += 1
        shop.webhooks.announce(topic, {id_name: customer["key"]})
    return True
