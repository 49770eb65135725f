"""What the shop holds, and the edits that a merchant makes. Records are kept in the shape of the schema."""

import itertools
import threading
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

Record = dict[str, Any]

TYPES = {"customers": "Customer", "products": "Product", "orders": "Order"}


def stamp(moment: float) -> str:
    return datetime.fromtimestamp(int(moment), UTC).isoformat().replace("+00:00", "Z")


def money(amount: object) -> Record:
    return {"amount": str(amount), "currencyCode": "EUR"}


def email_address(address: str | None, state: str = "SUBSCRIBED") -> Record | None:
    return {"emailAddress": address, "marketingState": state} if address else None


class Shop:
    """Each `add_` takes further fields by their names in the schema, and `age`, in seconds."""

    def __init__(self, now: Callable[[], float]) -> None:
        self.now = now
        self.index_lag_seconds = 0.0
        self.records: dict[str, dict[int, Record]] = {kind: {} for kind in TYPES}
        self._ids = itertools.count(1001)
        self._lock = threading.RLock()

    def add_customer(self, email: str | None, state: str = "SUBSCRIBED", **fields: Any) -> int:
        usual = {"locale": "fr", "numberOfOrders": "0", "amountSpent": money("0.0")}
        return self._add("customers", usual | {"defaultEmailAddress": email_address(email, state)} | fields)

    def add_product(self, title: str, prices: Sequence[str] = ("10.00",), **fields: Any) -> int:
        handle = title.lower().replace(" ", "-")
        variants = [
            {
                "legacyResourceId": str(9_000_000 + next(self._ids)),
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
        }
        return self._add("products", usual | fields)

    def add_order(self, email: str | None, products: Sequence[int], **fields: Any) -> int:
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

    def edit(self, record_id: int, **fields: Any) -> None:
        """With no fields, only `updatedAt` moves."""
        with self._lock:
            self.record(record_id).update(fields, updatedAt=stamp(self.now()), changed=self.now())

    def set_email(self, customer: int, address: str | None, state: str = "SUBSCRIBED") -> None:
        self.edit(customer, defaultEmailAddress=email_address(address, state))

    def set_phone(self, customer: int, number: str | None, state: str = "NOT_SUBSCRIBED") -> None:
        self.edit(customer, defaultPhoneNumber={"phoneNumber": number, "marketingState": state} if number else None)

    def delete(self, record_id: int) -> None:
        """Assumed: it leaves no event, and does not move the orders that named it."""
        with self._lock:
            record = self.record(record_id)
            for records in self.records.values():
                records.pop(record_id, None)
            for line in (line for order in self.records["orders"].values() for line in order["lineItems"]):
                if line["product"] is record:
                    line.update(product=None, variant=None)

    def merge(self, lost: int, survivor: int) -> None:
        """The survivor takes the other's address."""
        with self._lock:
            self.edit(survivor, defaultEmailAddress=self.record(lost)["defaultEmailAddress"])
            self.delete(lost)

    def record(self, record_id: int) -> Record:
        return next(records[record_id] for records in self.records.values() if record_id in records)

    def is_indexed(self, record: Record) -> bool:
        """Assumed: until the index has caught up with a change, no search finds the record at all."""
        return bool(record["changed"] + self.index_lag_seconds <= self.now())

    def _add(self, kind: str, fields: Record) -> int:
        with self._lock:
            record_id, at = next(self._ids), self.now() - fields.pop("age", 0)
            self.records[kind][record_id] = {
                "__typename": TYPES[kind],
                "id": f"gid://shopify/{TYPES[kind]}/{record_id}",
                "tags": [],
                "legacyResourceId": str(record_id),
                "createdAt": stamp(at),
                "updatedAt": stamp(at),
                "changed": at,
                **fields,
            }
            return record_id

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
