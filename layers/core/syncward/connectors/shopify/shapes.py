"""Whether a reply has all that its query selected. A field that is absent must not be read as one that is blank."""

from collections.abc import Iterable
from typing import Any

# Each selected field, with what is selected inside it.
Shape = dict[str, "Shape"]

# The schema has no null for these, and one in their place would be read as "no more" or "none".
_NEVER_NULL = {
    *("customers", "products", "orders", "variants", "collections", "lineItems", "nodes", "pageInfo", "hasNextPage"),
    *(
        "updatedAt",
        "shop",
        "id",
        "currentAppInstallation",
        "accessScopes",
        "abandonedCheckouts",
        "webhookSubscriptions",
    ),
}


def shape_of(paths: Iterable[str]) -> Shape:
    shape: Shape = {}
    for path in paths:
        inner = shape
        for name in path.split("."):
            inner = inner.setdefault(name, {})
    return shape


def connection_of(node: Shape) -> Shape:
    return {"nodes": node, "pageInfo": {"hasNextPage": {}, "endCursor": {}}}


def has_shape(value: Any, shape: Shape) -> bool:
    if not isinstance(value, dict) or not value.keys() >= shape.keys():
        return False
    for name, inner in shape.items():
        found = value[name]
        if found is None:
            if name in _NEVER_NULL:
                return False
        elif name in ("nodes", "accessScopes"):
            if not (isinstance(found, list) and all(has_shape(item, inner) for item in found)):
                return False
        elif inner and not has_shape(found, inner):
            return False
    return True
