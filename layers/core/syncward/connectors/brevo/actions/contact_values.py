"""What the actions that touch a contact share: finding it, and checking and showing its attributes."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from syncward.connectors.actions import Preview
from syncward.connectors.brevo.action import Id, refused
from syncward.connectors.brevo.attributes import PHONE_ATTRIBUTES, to_found, writable_fields
from syncward.connectors.brevo.by_id import contact_by, holder_of
from syncward.connectors.brevo.client import Brevo, BrevoError
from syncward.connectors.brevo.names import Names, who_is
from syncward.connectors.conversion import converter
from syncward.connectors.destinations import ADDRESS_FIELD, FieldSpec
from syncward.core.errors import BadValue, Fault, ProviderError, suggest
from syncward.core.models import Email

Contact = dict[str, Any]  # As Brevo gives it.
Values = dict[str, str | bool | int | float | list[str]]

# What only one contact can have: the word for it, and how Brevo looks a contact up by it.
_UNIQUE = {
    "EMAIL": ("address", "email_id"),
    "SMS": ("number", "phone_id"),
    "WHATSAPP": ("number", "whatsapp_id"),
    "LANDLINE_NUMBER": ("number", "landline_number_id"),
    "EXT_ID": ("external id", "ext_id"),
}


def in_capitals(attributes: dict[str, Any]) -> dict[str, Any]:
    if len(set(map(str.upper, attributes))) < len(attributes):
        raise ValueError("names an attribute twice")
    return {name.upper(): value for name, value in attributes.items()}


def _without_address(attributes: dict[str, Any]) -> dict[str, Any]:
    if "EMAIL" in attributes:
        raise ValueError("must not hold EMAIL, because a new address can subscribe someone who opted out")
    return attributes


def _address_or_id(value: object, validate: ValidatorFunctionWrapHandler) -> object:
    try:
        return validate(value)
    except ValidationError:
        raise ValueError("must be an email address or a contact's id") from None


Attributes = Annotated[
    Values,
    AfterValidator(in_capitals),
    AfterValidator(_without_address),
    Field(description='By the account\'s attribute names. "" clears one.'),
]
SelectionId = Annotated[str | None, Field(max_length=64, description="From a query with `select: true`")]
Identifier = Annotated[Email | Id, WrapValidator(_address_or_id), Field(description="An address or a contact's id")]


def find_contact(brevo: Brevo, identifier: str | int) -> Contact | None:
    return contact_by(brevo, "contact_id" if isinstance(identifier, int) else "email_id", identifier)


def has_opted_out(contact: Contact) -> bool:
    return to_found(contact, {}).opted_out


def name_for(brevo: Brevo, identifier: str | int) -> str:
    contact = find_contact(brevo, identifier)
    return who_is(contact) if contact else f"{Names().contact(identifier)}, who is no contact now"


def no_such_contact() -> ProviderError:
    return refused("no_such_contact", "Brevo has no such contact. Check the identifier, or use contacts.upsert.")


def write_contact(brevo: Brevo, contact: Contact | None, body: dict[str, Any]) -> Any:
    """Update the contact by its id, or with none, post the body."""
    try:
        if contact:
            return brevo.send("PUT", f"/contacts/{contact['id']}", body, identifierType="contact_id")
        return brevo.send("POST", "/contacts", body)
    except BrevoError as error:
        # Brevo reports a clash under either of two codes, so it is known by what it names.
        if error.fault is Fault.RECORD and error.clashes:
            if "EMAIL" in error.clashes:
                taken = "address"
            elif "EXT_ID" in error.clashes:
                taken = "ext_id"
            else:
                taken = "phone"
            error.reason = f"{taken}_taken"
            error.message = f"Another contact has that {taken}, so nothing was changed. Contacts are never merged."
        raise


def delete_contact(brevo: Brevo, contact: Contact) -> None:
    brevo.delete(f"/contacts/{contact['id']}", identifierType="contact_id")


def typed_attributes(brevo: Brevo, attributes: dict[str, Any]) -> dict[str, Any]:
    """Brevo would accept an unknown name or a wrong type and drop it, so both are caught before the write."""
    fields = writable_fields(brevo) if attributes else {}
    return {name: _typed(fields, name, value) for name, value in attributes.items()}


def attribute_changes(brevo: Brevo, contact: Contact | None, attributes: dict[str, Any]) -> Preview:
    fields = writable_fields(brevo) if attributes else {}
    current = to_found(contact, fields).values if contact else {}
    preview = Preview()
    for name, value in attributes.items():
        try:
            value = value if name == "EMAIL" else _typed(fields, name, value)
        except ProviderError as error:
            preview.warnings.append(f"This will fail. {error.message}")
        before = current.get(ADDRESS_FIELD if name == "EMAIL" else name)
        spec = fields.get(name, FieldSpec("any"))
        preview.changes.append((name, spec.in_words(before), spec.in_words(value)))
        if (holder := _holder_of(brevo, name, value)) and holder["id"] != (contact or {}).get("id"):
            noun = _UNIQUE[name][0]
            preview.warnings.append(f"This will fail. That {noun} belongs to another contact: {who_is(holder)}.")
    if contact and has_opted_out(contact):
        preview.warnings.append("This contact has opted out, and stays opted out.")
    return preview


def _holder_of(brevo: Brevo, name: str, value: object) -> Contact | None:
    return holder_of(brevo, _UNIQUE[name][1], value) if name in _UNIQUE and value != "" else None


def _typed(fields: dict[str, FieldSpec], name: str, value: Any) -> Any:
    if name not in fields:
        raise refused("unknown_attribute", f"The account has no attribute {name[:60]!r}.{suggest(name, fields)}")
    try:
        is_phone = name in PHONE_ATTRIBUTES and str(value).isdigit() and not str(value).startswith("0")
        return value if value == "" else converter(fields[name])(f"+{value}" if is_phone else value)
    except BadValue as problem:
        raise refused(problem.reason, f"attributes.{name} is not a valid {fields[name].type}.") from None
