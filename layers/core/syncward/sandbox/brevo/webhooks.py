"""Webhooks: their endpoints, and what they carry."""

import httpx

from .account import Account
from .contact_book import Contact
from .protocol import Call, Json, Refusal, Reply, invalid, not_found, optional, required, required_array, timestamp
from .routes import Routes

routes = Routes()

MAX_WEBHOOKS = 40
# By the name that is subscribed to, the one that arrives.
EVENTS = {
    "unsubscribed": "unsubscribe",
    "hardBounce": "hard_bounce",
    "spam": "spam",
    "contactUpdated": "contact_updated",
    "contactDeleted": "contact_deleted",
    "listAddition": "list_addition",
}


def announce(account: Account, event: str, contact: Contact) -> None:
    for webhook in account.webhooks.values():
        if event in webhook["events"] and webhook["type"] == "marketing" and contact.email:
            # Assumed: a deletion has a list of addresses.
            email = [contact.email] if event == "contactDeleted" else contact.email
            time = "ts" if event.startswith("contact") else "ts_event"
            body = {"id": webhook["id"], "event": EVENTS[event], "email": email, time: int(account.now())}
            token = (webhook.get("auth") or {}).get("token")
            headers = {"authorization": f"Bearer {token}"} if token else {}
            account.outbox.add(httpx.Request("POST", webhook["url"], json=body, headers=headers))


@routes.on("GET", "/webhooks")
def list_webhooks(account: Account, call: Call) -> Reply:
    found = [one for one in account.webhooks.values() if one["type"] == call.query.get("type", "transactional")]
    if not found:  # Assumed: as users report.
        raise Refusal(400, "document_not_found", "Webhook record does not exist")
    return Reply(200, {"webhooks": found})


@routes.on("POST", "/webhooks")
def create_webhook(account: Account, call: Call) -> Reply:
    events = list(required_array(call.body, "events", str))
    if not set(events) <= EVENTS.keys() or len(account.webhooks) >= MAX_WEBHOOKS:
        raise invalid("The events are not valid, or there are too many webhooks")
    webhook: Json = {
        "id": account.next_serial(),
        "url": required(call.body, "url", str),
        "type": optional(call.body, "type", str) or "transactional",
        "description": optional(call.body, "description", str) or "",
        "events": events,
        "auth": optional(call.body, "auth", dict) or {},
        **dict.fromkeys(("createdAt", "modifiedAt"), timestamp(account.now())),
    }
    account.webhooks[webhook["id"]] = webhook
    return Reply(201, {"id": webhook["id"]})


@routes.on("DELETE", "/webhooks/{}")
def delete_webhook(account: Account, call: Call) -> Reply:
    if not account.webhooks.pop(call.path_id, None):
        raise not_found("Webhook ID does not exist")
    return Reply(204)
