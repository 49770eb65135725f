"""An order in three forms: as a sync maps it, as Brevo takes it, and as the two are compared."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import orjson

from syncward.connectors.destinations import ADDRESS_FIELD, FieldSpec
from syncward.core.errors import BadValue
from syncward.core.values import is_blank, to_moment, to_number, to_text

BILLING = ("address", "city", "postCode", "region", "countryCode", "phone", "paymentMethod")
_FIELDS = {
    **dict.fromkeys(("id", "status"), FieldSpec("text", required=True)),
    **dict.fromkeys(("createdAt", "updatedAt"), FieldSpec("datetime", required=True)),
    "amount": FieldSpec("number", required=True),
    "products": FieldSpec("any", required=True),
    ADDRESS_FIELD: FieldSpec("email"),
    "coupons": FieldSpec("list"),
    "storeId": FieldSpec("text"),
    **{f"billing.{name}": FieldSpec("text") for name in BILLING},
}


def to_request(values: dict[str, Any]) -> dict[str, Any]:
    order = {name: value for name, value in values.items() if value is not None}
    if billing := {name: order.pop(f"billing.{name}") for name in BILLING if f"billing.{name}" in order}:
        order["billing"] = billing
    if ADDRESS_FIELD in order:
        order["identifiers"] = {"email_id": order.pop(ADDRESS_FIELD)}
    return order


def from_reply(order: dict[str, Any]) -> dict[str, Any]:
    flat = order | {f"billing.{name}": value for name, value in (order.get("billing") or {}).items()}
    flat[ADDRESS_FIELD] = order.get("email") or (order.get("identifiers") or {}).get("email_id")
    values: dict[str, Any] = {}
    for name in ORDER_FIELDS:
        try:
            values[name] = None if is_blank(flat.get(name)) else _normal(name, flat[name])
        except BadValue:  # Someone else's order, in a form that we would not send.
            values[name] = flat[name]
    return values


def only(names: Iterable[str], values: dict[str, Any]) -> dict[str, Any]:
    return {name: values.get(name) for name in names}


def _normal(name: str, value: Any) -> Any:
    """One spelling for mapped values and for those read back, so that equal orders compare equal."""
    match name:
        case "createdAt" | "updatedAt":
            return to_moment(value).strftime("%Y-%m-%dT%H:%M:%SZ")
        case "amount":
            return to_number(value, ".")
        case "products":
            return _lines(value)
        case "coupons":  # Brevo keeps them without regard to case.
            return sorted(to_text(code).upper() for code in (value if isinstance(value, list) else [value]))
        case "email":
            return to_text(value).lower()
    return to_text(value)


def _lines(value: Any) -> list[dict[str, Any]]:
    try:
        lines = [_line(line) for line in (orjson.loads(value) if isinstance(value, str) else value)]
    except (BadValue, TypeError, AttributeError, orjson.JSONDecodeError):
        lines = []
    if not lines:
        raise BadValue("invalid_order_lines", "products")
    return sorted(lines, key=repr)


def _line(line: dict[str, Any]) -> dict[str, Any]:
    if is_blank(line.get("productId")):
        raise BadValue("missing_value")
    quantity = to_number(line.get("quantityFloat") or line.get("quantity"), ".")
    return {
        "productId": to_text(line["productId"]),
        **({"variantId": to_text(line["variantId"])} if line.get("variantId") else {}),
        "quantity" if isinstance(quantity, int) else "quantityFloat": quantity,
        "price": to_number(line.get("price"), "."),
    }


ORDER_FIELDS = {name: replace(spec, normalise=partial(_normal, name)) for name, spec in _FIELDS.items()}
