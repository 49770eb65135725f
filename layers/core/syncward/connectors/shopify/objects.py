"""The fields that a sync can read from Shopify, and the GraphQL that selects them."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import Any

from syncward.connectors.shopify.shapes import Shape, connection_of, shape_of
from syncward.core.paths import value_at

Node = dict[str, Any]

PERSONAL_FIELDS = ("firstName", "lastName", "email", "phone", "address1", "zip")  # Protected customer data of level 2.

METAFIELDS = "metafields.NAMESPACE.KEY"

_METAFIELD = re.compile(r"metafields\.([\w-]{1,255})\.([\w-]{1,64})", re.ASCII)
_ALIAS = "metafield_"


@dataclass(frozen=True)
class Field:
    """Its value is made from the values at these paths. With one path and no `make`, it is that value."""

    paths: tuple[str, ...]
    make: Callable[..., Any] | None = None
    scope: str | None = None  # Needed beside the object's own.
    is_nested: bool = False  # A list of records, which a filter cannot look into.

    def value_in(self, node: Node) -> Any:
        values = [value_at(node, path) for path in self.paths]
        return self.make(*values) if self.make else values[0]


@dataclass(frozen=True)
class Kind:
    name: str
    type: str
    fields: dict[str, Field]
    # Read only by a sync that names them. Were they among `fields`, a sync that sends every field would change.
    on_request: dict[str, Field] = field(default_factory=dict)
    # The connections inside each record, which have pages of their own, with the paths to select in each.
    nested: dict[str, tuple[str, ...]] = field(default_factory=dict)
    filter: str = ""
    filters_by_day: bool = False
    sorts_by_time: bool = True
    is_listed_late: bool = False  # A record may first be listed long after its last change.
    key: str = "id"
    # These two only where they are not its name.
    root: str | None = None
    scope: str | None = None

    @property
    def field_names(self) -> list[str]:
        return [*self.fields, *self.on_request, *([] if self.root else [METAFIELDS])]

    def field_named(self, name: str) -> Field:
        """Raises KeyError if there is none."""
        if METAFIELDS in self.field_names and (found := _METAFIELD.fullmatch(name)):
            # An alias may have only letters, digits and underscores.
            return _at(f"{_ALIAS}{found[1].encode().hex()}_{found[2].encode().hex()}.jsonValue")
        return self.fields.get(name) or self.on_request[name]

    def selection(self, fields: Iterable[str], nested_first: int) -> str:
        paths = self._paths(fields)
        plain = _braced(path for path in paths if path not in self.nested)
        nested = [self.nested_selection(name, f"first: {nested_first}") for name in self.nested if name in paths]
        return " ".join([plain, *nested])

    def nested_selection(self, name: str, arguments: str) -> str:
        nodes = _braced(self.nested[name])
        return f"{name}({arguments}) {{ nodes {{ {nodes} }} pageInfo {{ hasNextPage endCursor }} }}"

    def shape(self, fields: Iterable[str]) -> Shape:
        """Of a record in the reply to `selection`."""
        shape = shape_of(self._paths(fields))
        return shape | {name: self.nested_shape(name) for name in self.nested if name in shape}

    def nested_shape(self, name: str) -> Shape:
        return connection_of(shape_of(self.nested[name]))

    def _paths(self, fields: Iterable[str]) -> list[str]:
        return ["id", "updatedAt", *(path for name in fields for path in self.field_named(name).paths)]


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
    return " ".join(f"{_asked_as(name)} {{ {_braced(rest)} }}" if rest else name for name, rest in children.items())


def _asked_as(name: str) -> str:
    if not name.startswith(_ALIAS):
        return name
    namespace, key = (bytes.fromhex(part).decode() for part in name.removeprefix(_ALIAS).split("_"))
    return f'{name}: metafield(namespace: "{namespace}", key: "{key}")'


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


def _each(name: str) -> Callable[[Node], list[str]]:
    return lambda connection: [node[name] for node in connection["nodes"] if node[name]]


def _variant_summary(variants: Node) -> dict[str, str]:
    """Flat, and with few keys however many variants there are, as Brevo's `metaInfo` must be."""
    names = {"variants": "title", "skus": "sku", "prices": "price"}
    return {key: ", ".join(values) for key, name in names.items() if (values := _each(name)(variants))}


def _product_ids(lines: Node) -> list[str]:
    return [product["productId"] for product in _products(lines)]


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


def _cart_event(completed_at: str | None) -> str:
    """By the names that Brevo's automation for abandoned carts has at first."""
    return "order_completed" if completed_at else "cart_updated"


def _cart_items(lines: Node) -> list[Node]:
    return [
        {
            "product_id": plain_id(value_at(line, "product.id")),
            "name": line["title"],
            "quantity": line["quantity"],
            "price": _number(value_at(line, "originalUnitPriceSet.shopMoney.amount")),
            "url": value_at(line, "product.onlineStoreUrl"),
            "image": value_at(line, "image.url"),
        }
        for line in lines["nodes"]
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
    on_request={"lastOrderAt": _at("lastOrder.processedAt", scope="orders")},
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
        "variants": Field(("variants",), _variants, is_nested=True),
    },
    on_request={
        "category": _at("category.name"),
        "categories": _at("collections", _each("title")),
        "skus": _at("variants", _each("sku")),
        "variantSummary": _at("variants", _variant_summary),
    },
    nested={"variants": ("id", "title", "sku", "price"), "collections": ("title",)},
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
        "lineItems": Field(("lineItems",), _line_items, "products", is_nested=True),
        "products": Field(("lineItems",), _products, "products", is_nested=True),
    },
    on_request={"productIds": _at("lineItems", _product_ids, "products")},
    nested={
        "lineItems": (
            *("title", "sku", "quantity", "currentQuantity", "product.id", "variant.id"),
            "originalUnitPriceSet.shopMoney.amount",
        )
    },
)
_CHECKOUTS = Kind(
    "abandoned_checkouts",
    "AbandonedCheckout",
    {
        "id": _at("id", plain_id),
        **{name: _at(name) for name in ("createdAt", "updatedAt", "completedAt")},
        "event": _at("completedAt", _cart_event),
        "eventId": Field(("id", "completedAt"), lambda gid, completed: f"{plain_id(gid)}/{_cart_event(completed)}"),
        "eventAt": Field(("completedAt", "createdAt"), lambda completed, created: completed or created),
        "customerId": _at("customer.id", plain_id, "customers"),
        "email": _at("customer.defaultEmailAddress.emailAddress", scope="customers"),
        "emailMarketingState": _at("customer.defaultEmailAddress.marketingState", scope="customers"),
        "url": _at("abandonedCheckoutUrl"),
        "total": _at("totalPriceSet.shopMoney.amount", _number),
        "currency": _at("totalPriceSet.shopMoney.currencyCode"),
        "items": Field(("lineItems",), _cart_items, "products", is_nested=True),
    },
    nested={
        "lineItems": (
            *("title", "quantity", "product.id", "product.onlineStoreUrl", "image.url"),
            "originalUnitPriceSet.shopMoney.amount",
        )
    },
    sorts_by_time=False,
    is_listed_late=True,
    key="eventId",  # So a cart is two records: one when it is started, and one when it is ended.
    root="abandonedCheckouts",
    scope="orders",
)
KINDS = {kind.name: kind for kind in (_CUSTOMERS, _PRODUCTS, _ORDERS, _CHECKOUTS)}
