"""The fields that a sync can read from Shopify, and the GraphQL that selects them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any

from syncward.connectors.shopify.shapes import Shape, connection_of, shape_of
from syncward.core.paths import value_at

Node = dict[str, Any]

PERSONAL_FIELDS = ("firstName", "lastName", "email", "phone", "address1", "zip")  # Protected customer data of level 2.


@dataclass(frozen=True)
class Field:
    """Its value is made from the values at these paths. With one path and no `make`, it is that value."""

    paths: tuple[str, ...]
    make: Callable[..., Any] | None = None
    scope: str | None = None  # Needed beside the object's own.

    def value_in(self, node: Node) -> Any:
        values = [value_at(node, path) for path in self.paths]
        return self.make(*values) if self.make else values[0]


@dataclass(frozen=True)
class Kind:
    name: str
    type: str
    fields: dict[str, Field]
    nested: str = ""  # A connection inside each record, which has pages of its own.
    nested_paths: tuple[str, ...] = ()
    filter: str = ""
    filters_by_day: bool = False

    def selection(self, fields: Iterable[str], nested_first: int) -> str:
        paths = self._paths(fields)
        plain = _braced(path for path in paths if path != self.nested)
        return f"{plain} {self.nested_selection(f'first: {nested_first}')}" if self.nested in paths else plain

    def nested_selection(self, arguments: str) -> str:
        nodes = _braced(self.nested_paths)
        return f"{self.nested}({arguments}) {{ nodes {{ {nodes} }} pageInfo {{ hasNextPage endCursor }} }}"

    def shape(self, fields: Iterable[str]) -> Shape:
        """Of a record in the reply to `selection`."""
        shape = shape_of(self._paths(fields))
        return shape | self.nested_shape() if self.nested in shape else shape

    def nested_shape(self) -> Shape:
        return {self.nested: connection_of(shape_of(self.nested_paths))}

    def _paths(self, fields: Iterable[str]) -> list[str]:
        return ["id", "updatedAt", *(path for name in fields for path in self.fields[name].paths)]


def plain_id(global_id: str | None) -> str | None:
    """The end of gid://shopify/Customer/7001. It is text of any length, and says nothing about order."""
    return global_id and global_id.split("/", 4)[-1]


def id_of(node: Node) -> str:
    return plain_id(node["id"]) or ""


def updated_at(node: Node) -> int:
    return int(datetime.fromisoformat(node["updatedAt"]).timestamp())


def _braced(paths: Iterable[str]) -> str:
    children: dict[str, list[str]] = {}
    for path in paths:
        name, _, rest = path.partition(".")
        children.setdefault(name, []).extend([rest] if rest else [])
    return " ".join(f"{name} {{ {_braced(rest)} }}" if rest else name for name, rest in children.items())


def _at(path: str, make: Callable[..., Any] | None = None, scope: str | None = None) -> Field:
    return Field((path,), make, scope)


def _plain(*names: str) -> dict[str, Field]:
    return {"id": _at("id", plain_id)} | {name: _at(name) for name in ("createdAt", "updatedAt", "tags", *names)}


def _number(text: str | None) -> Decimal | None:
    return None if text is None else Decimal(text)


def _variants(variants: Node) -> list[Node]:
    return [
        {
            "id": id_of(found),
            "title": found["title"],
            "sku": found["sku"],
            "price": Decimal(found["price"]),
        }
        for found in variants["nodes"]
    ]


def _line_items(lines: Node) -> list[Node]:
    return [
        {
            "productId": plain_id(value_at(line, "product.id")),
            "variantId": plain_id(value_at(line, "variant.id")),
            **{name: line[name] for name in ("title", "sku", "quantity", "currentQuantity")},
            "price": _number(value_at(line, "originalUnitPriceSet.shopMoney.amount")),
        }
        for line in lines["nodes"]
    ]


def _products(lines: Node) -> list[Node]:
    """What the buyer kept, or all that they ordered if they kept nothing. A deleted product goes by SKU or title."""
    items = _line_items(lines)
    return [
        {
            "productId": item["productId"] or item["sku"] or item["title"],
            "variantId": item["variantId"],
            "quantity": item["currentQuantity"] or item["quantity"],
            "price": item["price"],
        }
        for item in [item for item in items if item["currentQuantity"]] or items
    ]


def _order_status(cancelled_at: str | None, financial: str | None) -> str:
    return "cancelled" if cancelled_at else (financial or "pending").lower()


_CUSTOMERS = Kind(
    "customers",
    "Customer",
    _plain("firstName", "lastName", "locale", "note")
    | {
        "email": _at("defaultEmailAddress.emailAddress"),
        "emailMarketingState": _at("defaultEmailAddress.marketingState"),
        "emailOptInLevel": _at("defaultEmailAddress.marketingOptInLevel"),
        "phone": _at("defaultPhoneNumber.phoneNumber"),
        # Deprecated, but 2026-07 does not have its successor, `smsMarketingConsent.state`.
        "smsMarketingState": _at("defaultPhoneNumber.marketingState"),
        "numberOfOrders": _at("numberOfOrders", int),
        "amountSpent": _at("amountSpent.amount", _number),
        "currency": _at("amountSpent.currencyCode"),
        **{name: _at(f"defaultAddress.{name}") for name in ("company", "address1", "city", "zip", "province")},
        "country": _at("defaultAddress.countryCodeV2"),
    },
    filters_by_day=True,
)
_PRODUCTS = Kind(
    "products",
    "Product",
    _plain("title", "handle", "description", "vendor", "productType", "status", "totalInventory")
    | {
        "url": _at("onlineStoreUrl"),
        "imageUrl": _at("featuredMedia.preview.image.url"),
        "price": _at("priceRangeV2.minVariantPrice.amount", _number),
        "sku": _at("variants", lambda variants: next((found["sku"] for found in variants["nodes"]), None)),
        "variants": _at("variants", _variants),
    },
    nested="variants",
    nested_paths=("id", "title", "sku", "price"),
    filter="status:active,archived,draft,unlisted",  # Without it, only active ones may be listed.
)
_ORDERS = Kind(
    "orders",
    "Order",
    _plain("name", "email", "processedAt", "cancelledAt", "discountCodes", "test")
    | {
        "customerId": _at("customer.id", plain_id, scope="customers"),
        "status": Field(("cancelledAt", "displayFinancialStatus"), _order_status),
        "fulfillmentStatus": _at("displayFulfillmentStatus"),
        "total": _at("currentTotalPriceSet.shopMoney.amount", _number),
        "currency": _at("currentTotalPriceSet.shopMoney.currencyCode"),
        "lineItems": _at("lineItems", _line_items, "products"),
        "products": _at("lineItems", _products, "products"),
    },
    nested="lineItems",
    nested_paths=(
        *("title", "sku", "quantity", "currentQuantity", "product.id", "variant.id"),
        "originalUnitPriceSet.shopMoney.amount",
    ),
)
KINDS = {kind.name: kind for kind in (_CUSTOMERS, _PRODUCTS, _ORDERS)}
