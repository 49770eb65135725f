"""What a Brevo connection offers to a sync."""

from collections.abc import Iterator
from typing import Any

from syncward.connectors.brevo.attributes import writable_fields
from syncward.connectors.brevo.client import Brevo
from syncward.connectors.brevo.events import EVENT_FIELDS, PROPERTIES
from syncward.connectors.brevo.order_forms import ORDER_FIELDS
from syncward.connectors.brevo.products import PRODUCT_FIELDS
from syncward.connectors.brevo.source_fields import ATTRIBUTES, FIELDS
from syncward.connectors.destinations import FieldSpec


def describe_account(brevo: Brevo) -> Iterator[dict[str, Any]]:
    lists = brevo.get("/contacts/lists", limit=50).get("lists") or []
    yield {
        "object": "contacts",
        "fields": described(writable_fields(brevo)),
        "source_fields": [*FIELDS["contacts"], f"{ATTRIBUTES}NAME"],
        "lists": [{"list_id": found["id"], "name": found["name"]} for found in lists],
    }
    yield {"object": "products", "fields": described(PRODUCT_FIELDS)}
    yield {"object": "orders", "fields": described(ORDER_FIELDS)}
    yield {"object": "events", "fields": described(EVENT_FIELDS) | {f"{PROPERTIES}NAME": "any"}}
    yield {"object": "opt_outs", "source_fields": [*FIELDS["opt_outs"], f"{ATTRIBUTES}NAME"]}


def described(fields: dict[str, FieldSpec]) -> dict[str, str]:
    return {name: _label(spec) for name, spec in fields.items()}


def _label(spec: FieldSpec) -> str:
    label = f"{spec.type} of {', '.join(spec.options)}" if spec.options else spec.type
    return f"{label}, required" if spec.required else label
