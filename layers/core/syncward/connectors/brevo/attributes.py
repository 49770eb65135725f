"""A Brevo account's contact attributes, and its contacts in the same terms as our mapped values."""

from typing import Any

from syncward.connectors.brevo.client import Brevo
from syncward.connectors.destinations import ADDRESS_FIELD, FieldSpec, Found
from syncward.core.values import is_blank

PHONE_ATTRIBUTES = ("SMS", "WHATSAPP", "LANDLINE_NUMBER")
NAME_ATTRIBUTES = ("FIRSTNAME", "PRENOM", "VORNAME", "NOMBRE", "NOME", "LASTNAME", "NOM", "NACHNAME", "APELLIDOS")
_TYPES: dict[str, Any] = {"float": "number", "id": "number", "date": "date", "boolean": "boolean"}


def writable_fields(brevo: Brevo) -> dict[str, FieldSpec]:
    fields = {ADDRESS_FIELD: FieldSpec("email", required=True)}
    for attribute in brevo.get("/contacts/attributes")["attributes"]:
        name = attribute["name"]
        if attribute.get("category") not in ("normal", "category") or name == "EMAIL":
            continue
        if choices := attribute.get("enumeration"):
            stored = {choice["label"]: choice.get("value") or choice.get("valueStr", 0) for choice in choices}
            by_value = {str(value).casefold(): value for value in stored.values()}
            by_label = {label.casefold(): value for label, value in stored.items()}
            labels = {value: label for label, value in stored.items()}
            fields[name] = FieldSpec("category", by_value | by_label, labels=labels)
        elif attribute.get("type") == "multiple-choice":
            options = attribute.get("multiCategoryOptions") or []
            fields[name] = FieldSpec("list", {option.casefold(): option for option in options})
        elif name in PHONE_ATTRIBUTES:
            fields[name] = FieldSpec("phone", clash_reason="phone_taken")
        else:
            fields[name] = FieldSpec(_TYPES.get(attribute.get("type"), "text"))
    return fields


def to_found(reply: dict[str, Any], fields: dict[str, FieldSpec]) -> Found:
    """Keep only `fields`, spelt as we would send them, so that equal values compare equal."""
    values = {ADDRESS_FIELD: (reply.get("email") or "").lower()}
    for name, value in (reply.get("attributes") or {}).items():
        spec = fields.get(name)
        if spec and spec.type == "text" and type(value) is str:  # Most are, and need no call.
            if value.strip():
                values[name] = value
        elif spec and not is_blank(value):
            values[name] = _as_sent(value, spec)
    return Found(
        id=str(reply["id"]),
        values=values,
        lists=list(map(str, reply.get("listIds") or ())),
        unsubscribed_lists=list(map(str, reply.get("listUnsubscribed") or ())),
        blocklisted=bool(reply.get("emailBlacklisted")),
        blocklisted_sms=bool(reply.get("smsBlacklisted")),
        blocklisted_otherwise=bool(reply.get("whatsappBlacklisted")),
    )


def _as_sent(value: Any, spec: FieldSpec) -> Any:
    match spec.type:
        case "phone":
            return "+" + str(value).lstrip("+")
        case "date":
            return str(value)[:10]
        case "list":
            return sorted(value) if isinstance(value, list) else [value]
        case "category" if isinstance(value, str):  # A single read gives the label, and a listing the number.
            return (spec.options or {}).get(value.casefold(), value)
        case "text":
            return str(value)
    return value
