"""JSON Schemas from models, in the flat form that every common client accepts."""

import inspect
from typing import Any

from pydantic import BaseModel

_ID_LENGTHS = (1, 200)  # The bounds of every id and name.
_JSON_TYPES = ("object", "array", "string", "number", "boolean", "null")  # Strict clients warn of an empty schema.


def description_of(declared: object) -> str:
    return " ".join((inspect.getdoc(declared) or "").split())


def input_schema(model: type[BaseModel]) -> dict[str, Any]:
    """An optional argument is shown by its own type alone: some clients send anything under `anyOf` as text."""
    return as_input_schema(model.model_json_schema())


def as_input_schema(schema: dict[str, Any]) -> dict[str, Any]:
    schema.pop("description", None)
    return dict(_flattened(schema, schema.get("$defs", {}), hide_null=True))


def output_schema(model: type[BaseModel]) -> dict[str, Any]:
    schema = model.model_json_schema()
    return dict(_flattened(schema, schema.get("$defs", {}), hide_null=False))


def _flattened(node: Any, definitions: dict[str, Any], hide_null: bool) -> Any:
    if isinstance(node, list):
        return [_flattened(item, definitions, hide_null) for item in node]
    if not isinstance(node, dict):
        return node
    node = dict(node)
    if hide_null and "anyOf" in node:
        choices = [choice for choice in node.pop("anyOf") if choice != {"type": "null"}]
        node |= choices[0] if len(choices) == 1 else {"anyOf": choices}
    if "$ref" in node:
        node = definitions[node.pop("$ref").rpartition("/")[2]] | node
    flat: dict[str, Any] = {}
    for key, value in node.items():
        if key == "properties":
            flat[key] = {name: _flattened(field, definitions, hide_null) for name, field in value.items()}
        elif not _is_noise(key, value, hide_null):
            flat[key] = _flattened(value, definitions, hide_null)
    allows_anything = flat.keys() <= {"description"}
    if allows_anything and not hide_null:
        flat["anyOf"] = [{"type": name} for name in _JSON_TYPES]
    return flat


def _is_noise(key: str, value: object, in_input: bool) -> bool:
    """Whether a keyword would cost an agent tokens and tell it nothing."""
    if key == "default":
        return value in (None, [], {})
    if key == "additionalProperties":
        return value is True
    if key in ("minLength", "maxLength"):
        return in_input and value in _ID_LENGTHS
    return key in ("title", "$defs")
