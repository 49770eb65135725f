"""Orders, which create the contacts they name and can start automations."""

from .account import Account, Job
from .contact_writes import Change, identified_contact, identity_change, write_contact
from .protocol import Call, Json, Reply, invalid, optional, parse_timestamp, required, required_array
from .routes import Routes

routes = Routes()

BATCH_SIZE = 1000
BATCH_BYTES = 5_000_000


def _check(account: Account, order: Json) -> Change | None:
    """Refuse a malformed order; otherwise return the contact it would create."""
    required(order, "id", str)
    required(order, "status", str)
    required(order, "amount", float)
    for name in ("createdAt", "updatedAt"):
        parse_timestamp(required(order, name, str), name)
    for product in required_array(order, "products", dict):
        required(product, "productId", str)
        required(product, "price", float)
        if optional(product, "quantityFloat", float) is None:
            required(product, "quantity", int)
    identifiers = optional(order, "identifiers", dict) or {}
    optional(identifiers, "contact_id", int)
    if not (any(identifiers.values()) or account.takes_anonymous_orders):
        raise invalid("At least one identifier is required")
    return identity_change(account, identifiers)


def _store(account: Account, order: Json, buyer: Change | None, *, historical: bool) -> None:
    contact = identified_contact(account, order.get("identifiers") or {})
    if contact is None and buyer is not None:
        buyer.email_blacklisted = True
        contact = write_contact(account, None, buyer)
    # Assumed: the last write wins whatever its updatedAt, and a repeat starts automations again.
    account.orders[order["id"]] = order | ({"contact_id": contact.id, "email": contact.email} if contact else {})
    if not historical:
        account.automations_fired.append({"trigger": "order", "id": order["id"], "contact_id": contact and contact.id})


@routes.on("POST", "/orders/status")
def write_order(account: Account, call: Call) -> Reply:
    _store(account, call.body, _check(account, call.body), historical=False)
    return Reply(204)


@routes.on("POST", "/orders/status/batch")
def write_orders(account: Account, call: Call) -> Reply:
    if call.size > BATCH_BYTES:
        raise invalid("The batch is larger than 5 MB")
    orders = required_array(call.body, "orders", dict, at_most=BATCH_SIZE)
    buyers = [_check(account, order) for order in orders]
    historical = optional(call.body, "historical", bool) is not False

    def store_all() -> None:
        for order, buyer in zip(orders, buyers, strict=True):
            _store(account, order, buyer, historical=historical)

    account.jobs.append(Job(account.now() + account.import_seconds, store_all))
    return Reply(202, {"batchId": account.next_serial(), "count": len(orders)})


@routes.on("GET", "/orders")
def list_orders(account: Account, call: Call) -> Reply:
    # Assumed: modifiedSince looks at the order's own updatedAt, not at when it arrived.
    return call.listing("orders", call.changed_since(list(account.orders.values()), modified="updatedAt"), 50, 100)
