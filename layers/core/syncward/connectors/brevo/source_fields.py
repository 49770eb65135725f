"""The fields that a sync can read from Brevo, and what is ready-made for it."""

from syncward.connectors.brevo.settings import BrevoSource
from syncward.core.definition import FieldRule, SyncDefinition
from syncward.core.errors import invalid, suggest

ATTRIBUTES = "attributes."
BLOCKLIST_FIELDS = ("emailBlacklisted", "smsBlacklisted")
HISTORY_FIELDS = ("reason", "at")  # Each takes a request for every 90 days of a contact's life.

_OF_ANY_CONTACT = ("id", "email", "phone", *BLOCKLIST_FIELDS, "listIds", "listUnsubscribed", "createdAt", "modifiedAt")
FIELDS = {"contacts": _OF_ANY_CONTACT, "opt_outs": (*_OF_ANY_CONTACT, *HISTORY_FIELDS)}

_FOR_CONSENT = ("email", "phone", *BLOCKLIST_FIELDS, *HISTORY_FIELDS, "createdAt", "modifiedAt")


def with_ready_made(source: BrevoSource, definition: SyncDefinition) -> SyncDefinition:
    if definition.key not in ("", "id"):
        raise invalid('key: a Brevo contact is identified by "id". Remove the setting.')
    if source.object == "opt_outs" and definition.start != "beginning":
        raise invalid("start: Brevo does not say when every opt-out was made, so all are read. Remove the setting.")
    fields = definition.fields
    if definition.destination.setting("object") == "consent":
        if source.object != "opt_outs":
            raise invalid('source.object: only "opt_outs" can tell a withdrawal from a bounce. Use that.')
        fields = {name: FieldRule.model_validate(name) for name in _FOR_CONSENT} | fields
    read = [(f"fields.{name[:64]}", one) for name, rule in fields.items() for one in rule.sources]
    read += [("filter", condition.field) for condition in definition.conditions]
    read += [("consent", rule.field) for rule in (definition.consent, definition.sms_consent) if rule and rule.field]
    known = [*FIELDS[source.object], f"{ATTRIBUTES}NAME"]
    for setting, name in read:
        if name not in known and not name.startswith(ATTRIBUTES):
            hint = suggest(name, known) or f" They have: {', '.join(known)}."
            raise invalid(f"{setting}: Brevo {source.object} have no field named {name[:64]!r}.{hint}")
    return definition.model_copy(update={"key": "id", "fields": fields})
