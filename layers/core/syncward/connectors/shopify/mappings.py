"""Ready-made mappings from Shopify. Whatever a sync states itself takes their place."""

from typing import Any

from syncward.connectors.shopify.objects import KINDS
from syncward.connectors.shopify.settings import ObjectSettings
from syncward.core.definition import ConsentRule, FieldRule, SyncDefinition
from syncward.core.errors import invalid, suggest
from syncward.core.filters import Condition

_CONSENT = {"field": "emailMarketingState", "subscribed": ["SUBSCRIBED"], "withdrawn": ["UNSUBSCRIBED"]}
_SMS_CONSENT = {"field": "smsMarketingState", "subscribed": ["SUBSCRIBED"], "withdrawn": ["UNSUBSCRIBED"]}
_IS_SUBSCRIBER = {"field": "emailMarketingState", "value": "SUBSCRIBED"}
_SMS_FIELD = {"from": "phone", "on_invalid": "drop"}
_NAMES = {"FIRSTNAME": "firstName", "LASTNAME": "lastName"}
_OFF_SALE = {"ACTIVE": False, "UNLISTED": False, "DRAFT": True, "ARCHIVED": True}

# By Shopify's object and Brevo's.
_FIELDS: dict[tuple[str, str | None], dict[str, Any]] = {
    ("customers", "contacts"): {"email": "email", **_NAMES},
    ("products", "products"): {
        "id": "id",
        "name": "title",
        "price": "price",
        **{name: {"from": name, "clear": True} for name in ("url", "imageUrl", "sku")},
        "isDeleted": {"from": "status", "map": _OFF_SALE},
    },
    ("orders", "orders"): {
        **{name: name for name in ("id", "updatedAt", "status", "products")},
        "createdAt": "processedAt",  # For an imported order, Shopify's `createdAt` is the day of the import.
        "amount": "total",
        "email": {"from": "email", "on_invalid": "drop"},
        "coupons": "discountCodes",
    },
    ("abandoned_checkouts", "events"): {
        "email": "email",
        "event_name": "event",
        "event_date": "eventAt",
        "event_properties.cart_id": "id",
        **{f"event_properties.{name}": name for name in ("total", "currency", "url", "items")},
    },
}


def ready_made_for(kind: str) -> dict[str, Any]:
    """For `describe`: what a sync of this object holds unless it says otherwise, by the destination's object."""
    by_target: dict[str | None, dict[str, Any]] = {}
    for (source, target), fields in _FIELDS.items():
        if source == kind:
            by_target[target] = {"key": KINDS[kind].key, "fields": fields} | (
                {"consent": _CONSENT} if target == "contacts" else {}
            )
    return {"ready_made": by_target} if by_target else {}


def with_ready_made(source: ObjectSettings, definition: SyncDefinition) -> SyncDefinition:
    key = KINDS[source.object].key
    if definition.key not in ("", "id", key):
        raise invalid(f'key: a Shopify record is identified by "{key}". Remove the setting.')
    if source.object in ("orders", "abandoned_checkouts") and definition.acts_on_missing:
        hidden = source.object.replace("_", " ")
        raise invalid(f'on_missing: Shopify hides old {hidden}, which would look deleted. Only "keep" is safe.')
    if source.sms and source.object != "customers":
        raise invalid("source.sms: only customers have SMS consent. Remove the setting.")
    target = definition.destination.setting("object")
    pair = (source.object, target)
    filled: dict[str, Any] = {"key": definition.key or key}
    if pair == ("abandoned_checkouts", "events"):  # Whatever else the sync says, only a subscriber is reminded.
        filled["filter"] = [*definition.filter, Condition.model_validate(_IS_SUBSCRIBER)]
    if source.ready_made is not False:
        filled["fields"] = _ready_made_fields(pair, definition.fields, bool(source.sms)) | definition.fields
        if pair == ("customers", "contacts") and not definition.consent:
            filled["consent"] = ConsentRule.model_validate(_CONSENT)
    definition = definition.model_copy(update=filled)
    if source.sms and target == "contacts":
        definition = _with_sms(definition)
    _check_names(definition, source.object)
    return definition


def _with_sms(definition: SyncDefinition) -> SyncDefinition:
    fields = {"SMS": FieldRule.model_validate(_SMS_FIELD)} | definition.fields
    consent = definition.sms_consent or ConsentRule.model_validate(_SMS_CONSENT)
    return definition.model_copy(update={"fields": fields, "sms_consent": consent})


def _ready_made_fields(pair: tuple[str, str | None], stated: dict[str, FieldRule], sms: bool) -> dict[str, FieldRule]:
    rules = _FIELDS.get(pair, {})
    if pair[1] is None and not stated:
        # A sync gains no field by an upgrade: that would send every record again, and end its open plans.
        rules = {name: name for name in KINDS[pair[0]].fields if sms or name != _SMS_CONSENT["field"]}
    # An account in another language has other attributes for names, such as PRENOM and NOM.
    placed = [rule.sources for rule in stated.values()]
    return {
        name: FieldRule.model_validate(rule)
        for name, rule in rules.items()
        if not (name in _NAMES and [_NAMES[name]] in placed)
    }


def _check_names(definition: SyncDefinition, kind: str) -> None:
    known = KINDS[kind].field_names
    read = [(f"fields.{name[:64]}", source) for name, rule in definition.fields.items() for source in rule.sources]
    read += [("filter", condition.field) for condition in definition.conditions]
    for setting, consent in (("consent", definition.consent), ("sms_consent", definition.sms_consent)):
        if consent and consent.field:
            read.append((f"{setting}.field", consent.field))
    for setting, name in read:
        try:
            KINDS[kind].field_named(name)
        except KeyError:
            hint = suggest(name, known) or f" They have: {', '.join(known)}."
            raise invalid(f"{setting}: Shopify {kind} have no field named {name[:64]!r}.{hint}") from None
    for condition in definition.conditions:
        if condition.needs_a_match and KINDS[kind].field_named(condition.field).is_nested:
            instead = {"orders": "productIds", "products": "skus"}.get(kind, "total")
            raise invalid(
                f"filter: {condition.field!r} is a list of records, so this can never match. Use {instead!r}."
            )
