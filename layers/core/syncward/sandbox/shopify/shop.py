"""What the shop holds, and the edits that a merchant makes. Records are kept in the shape of the schema."""

import random
import threading
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any, Literal

from .webhooks import Webhooks

Record = dict[str, Any]
Id = int | str

TYPES = {"customers": "Customer", "products": "Product", "orders": "Order", "abandonedCheckouts": "AbandonedCheckout"}
_UPDATE_TOPICS = {"Customer": "customers/update", "Product": "products/update", "Order": "orders/updated"}


def stamp(moment: float) -> str:
    return datetime.fromtimestamp(int(moment), UTC).isoformat().replace("+00:00", "Z")


def money(amount: object) -> Record:
    return {"amount": str(amount), "currencyCode": "EUR"}


def email_address(address: str | None, state: str = "SUBSCRIBED", since: str | None = None) -> Record | None:
    return {"emailAddress": address, "marketingState": state, "marketingUpdatedAt": since} if address else None


def _named(type_name: str, record_id: Id) -> Record:
    """Assumed: an id that is not a 64-bit number has no `legacyResourceId`, so that selecting it is an error."""
    fits = isinstance(record_id, int) and record_id < 2**64
    gid = f"gid://shopify/{type_name}/{record_id}"
    return {"key": record_id, "id": gid, "legacyResourceId": str(record_id) if fits else None}


class Shop:
    """Each `add_` takes further fields by their names in the schema, and `age`, in seconds.

    `metafields` is a dictionary of values by "namespace.key".
    """

    def __init__(self, now: Callable[[], float]) -> None:
        self.now = now
        self.index_lag_seconds = 0.0
        self.records: dict[str, dict[Id, Record]] = {kind: {} for kind in TYPES}
        self.id_style: Literal["random", "long", "text"] = "random"  # Of new ids. None of them rises with time.
        self.revision = 0  # It grows with each change.
        self.webhooks = Webhooks()
        self._chance = random.Random(1)
        self._lock = threading.RLock()

    def add_customer(self, email: str | None, state: str = "SUBSCRIBED", **fields: Any) -> Id:
        usual = {"locale": "fr", "numberOfOrders": "0", "amountSpent": money("0.0")}
        address = email_address(email, state, stamp(self.now() - fields.get("age", 0)))
        return self._add("customers", usual | {"defaultEmailAddress": address} | fields)

    def add_product(self, title: str, prices: Sequence[str] = ("10.00",), **fields: Any) -> Id:
        handle = title.lower().replace(" ", "-")
        variants = [
            {
                **_named("ProductVariant", self._new_id()),
                "title": title,
                "sku": f"{handle}-{n}",
                "price": price,
            }
            for n, price in enumerate(prices, 1)
        ]
        image = {"url": f"https://cdn.shop.example/{handle}.jpg"}
        usual = {
            "title": title,
            "handle": handle,
            "description": "",
            "vendor": "The Shop",
            "productType": "",
            "status": "ACTIVE",
            "totalInventory": 0,
            "onlineStoreUrl": f"https://shop.example/products/{handle}",
            "featuredMedia": {"__typename": "MediaImage", "preview": {"image": image}},
            "priceRangeV2": {"minVariantPrice": money(min(prices, key=Decimal))},
            "variants": variants,
            "collections": [],
        }
        return self._add("products", usual | fields)

    def add_order(self, email: str | None, products: Sequence[Id], **fields: Any) -> Id:
        lines = [self._line(self.records["products"][product]) for product in products]
        total = sum(Decimal(line["variant"]["price"]) for line in lines)
        usual = {
            "name": f"#{len(self.records['orders']) + 1001}",
            "email": email,
            "test": False,
            "discountCodes": [],
            "displayFinancialStatus": "PAID",
            "displayFulfillmentStatus": "UNFULFILLED",
            "lineItems": lines,
            "processedAt": stamp(self.now() - fields.get("age", 0)),
            "currentTotalPriceSet": {"shopMoney": money(total)},
        }
        return self._add("orders", usual | fields)

    def add_checkout(self, customer: Id | None, products: Sequence[Id], **fields: Any) -> Id:
        """It is listed once it has lain unfinished for ten minutes."""
        lines = [self._line(self.records["products"][product]) for product in products]
        usual = {
            "customer": self.record(customer) if customer else None,
            "abandonedCheckoutUrl": f"https://shop.example/checkouts/{self.revision}/recover",
            "lineItems": [line | {"image": line["product"]["featuredMedia"]["preview"]["image"]} for line in lines],
            "totalPriceSet": {"shopMoney": money(sum(Decimal(line["variant"]["price"]) for line in lines))},
        }
        return self._add("abandonedCheckouts", usual | fields)

    def complete_checkout(self, checkout: Id) -> Id:
        """Returns the order."""
        with self._lock:
            self.edit(checkout, completedAt=stamp(self.now()))
            customer, lines = self.record(checkout)["customer"], self.record(checkout)["lineItems"]
            email = customer["defaultEmailAddress"]["emailAddress"]
            return self.add_order(email, [line["product"]["key"] for line in lines], customer=customer)

    def edit(self, record_id: Id, **fields: Any) -> None:
        """With no fields, only `updatedAt` moves."""
        with self._lock:
            self.revision += 1
            self.record(record_id).update(fields, updatedAt=stamp(self.now()), changed=self.now())
            if topic := _UPDATE_TOPICS.get(self.record(record_id)["__typename"]):
                self._announce(topic, self.record(record_id))

    def set_email(self, customer: Id, address: str | None, state: str = "SUBSCRIBED") -> None:
        self.edit(customer, defaultEmailAddress=email_address(address, state, stamp(self.now())))

    def set_phone(self, customer: Id, number: str | None, state: str = "NOT_SUBSCRIBED") -> None:
        phone = {"phoneNumber": number, "marketingState": state, "marketingUpdatedAt": stamp(self.now())}
        self.edit(customer, defaultPhoneNumber=phone if number else None)

    def delete(self, record_id: Id) -> None:
        """Assumed: it leaves no event, and does not move the orders that named it."""
        with self._lock:
            self.revision += 1
            record = self.record(record_id)
            for kind, records in self.records.items():
                if records.pop(record_id, None) and kind != "abandonedCheckouts":
                    self.webhooks.announce(f"{kind}/delete", {"id": record_id})
            for line in (line for order in self.records["orders"].values() for line in order["lineItems"]):
                if line["product"] is record:
                    line.update(product=None, variant=None)

    def merge(self, lost: Id, survivor: Id) -> None:
        """The survivor takes the other's address."""
        with self._lock:
            self.edit(survivor, defaultEmailAddress=self.record(lost)["defaultEmailAddress"])
            gids = {"kept": self.record(survivor)["id"], "deleted": self.record(lost)["id"]}
            self.delete(lost)
            self.webhooks.announce(
                "customers/merge", {f"admin_graphql_api_customer_{name}_id": gid for name, gid in gids.items()}
            )

    def record(self, record_id: Id) -> Record:
        return next(records[record_id] for records in self.records.values() if record_id in records)

    def is_indexed(self, record: Record) -> bool:
        """Assumed: until the index has caught up with a change, no search finds the record at all."""
        return bool(record["changed"] + self.index_lag_seconds <= self.now())

    def _add(self, kind: str, fields: Record) -> Id:
        with self._lock:
            self.revision += 1
            record_id, at = self._new_id(), self.now() - fields.pop("age", 0)
            self.records[kind][record_id] = {
                "__typename": TYPES[kind],
                **_named(TYPES[kind], record_id),
                "tags": [],
                "createdAt": stamp(at),
                "updatedAt": stamp(at),
                "changed": at,
                "serial": self.revision,
                **fields,
            }
            if kind != "abandonedCheckouts":
                self._announce(f"{kind}/create", self.records[kind][record_id])
            return record_id

    def _announce(self, topic: str, record: Record) -> None:
        payload = {"id": record["key"], "admin_graphql_api_id": record["id"], "updated_at": record["updatedAt"]}
        self.webhooks.announce(
            topic, payload | {"email": (record.get("defaultEmailAddress") or {}).get("emailAddress")}
        )

    def _new_id(self) -> Id:
        if self.id_style == "text":
            return f"z{self._chance.getrandbits(96):x}-Q_"
        digits = 30 if self.id_style == "long" else 16
        return self._chance.randrange(10 ** (digits - 1), 10**digits)

    def _line(self, product: Record) -> Record:
        variant = product["variants"][0]
        return {
            "title": product["title"],
            "sku": variant["sku"],
            "quantity": 1,
            "currentQuantity": 1,
            "product": product,
            "variant": variant,
            "originalUnitPriceSet": {"shopMoney": money(variant["price"])},
        }
