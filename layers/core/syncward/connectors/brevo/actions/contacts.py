"""Reading and writing single contacts. No input here can lift an opt-out."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from syncward.connectors.brevo.action import Attempt, PagedRead, Preview, Read, Write
from syncward.connectors.brevo.attributes import PHONE_ATTRIBUTES, to_contact, writable_fields
from syncward.connectors.brevo.client import Brevo, BrevoError, segment
from syncward.connectors.conversion import converter
from syncward.core.errors import BadValue, Fault, ProviderError, suggest
from syncward.core.models import Email

IdentifierType = Literal["email_id", "contact_id", "phone_id", "ext_id"]


def _checked_attributes(attributes: dict[str, Any]) -> dict[str, Any]:
    if "EMAIL" in map(str.upper, attributes):
        raise ValueError("must not hold EMAIL, because a new address can subscribe someone who opted out")
    if len(set(map(str.upper, attributes))) < len(attributes):
        raise ValueError("names an attribute twice")
    return {name.upper(): value for name, value in attributes.items()}


Attributes = Annotated[
    dict[str, str | bool | int | float | list[str]],
    AfterValidator(_checked_attributes),
    Field(description='By the account\'s attribute names. "" clears one.'),
]


def find_contact(brevo: Brevo, address: str) -> dict[str, Any] | None:
    found: dict[str, Any] | None = brevo.find(f"/contacts/{segment(address)}", identifierType="email_id")
    return found


def typed_attributes(brevo: Brevo, attributes: dict[str, Any]) -> dict[str, Any]:
    """Brevo would accept an unknown name or a wrong type and drop it, so both are caught before the write."""
    fields = writable_fields(brevo) if attributes else {}
    typed = {}
    for name, value in attributes.items():
        if name not in fields:
            message = f"The account has no attribute {name[:60]!r}.{suggest(name, fields)} Propose it again, corrected."
            raise ProviderError(Fault.RECORD, message, reason="unknown_attribute")
        try:
            is_phone = name in PHONE_ATTRIBUTES and str(value).isdigit() and not str(value).startswith("0")
            typed[name] = value if value == "" else converter(fields[name])(f"+{value}" if is_phone else value)
        except BadValue as problem:
            message = f"attributes.{name} is not a valid {fields[name].type}. Propose it again, corrected."
            raise ProviderError(Fault.RECORD, message, reason=problem.reason) from None
    return typed


def attribute_changes(brevo: Brevo, contact: dict[str, Any] | None, attributes: dict[str, Any]) -> Preview:
    fields = writable_fields(brevo)
    held = to_contact(contact, fields).values if contact else {}
    preview = Preview(changes=[(name, held.get(name), value) for name, value in attributes.items()])
    if contact and contact.get("emailBlacklisted"):
        preview.warnings.append("This contact has opted out of email, and stays opted out.")
    preview.warnings += [f"The account has no attribute {name}: this will fail." for name in attributes.keys() - fields]
    return preview


class GetContact(Read):
    """One contact, with attributes, lists and opt-outs."""

    action = "contacts.get"
    path = "/contacts/{identifier}"

    identifier: Annotated[str, Field(min_length=1, max_length=320)] | int = Field(description="An address or an id")
    identifierType: IdentifierType | None = None


class ListContacts(PagedRead):
    """A page of contacts, newest first unless `sort` is asc."""

    action = "contacts.list"
    path = "/contacts"
    records = "contacts"

    limit: int = Field(50, ge=1, le=1000)
    sort: Literal["asc", "desc"] | None = None
    modifiedSince: str | None = Field(None, description="Such as 2026-03-01T00:00:00.000Z")
    createdSince: str | None = None
    listIds: list[int] | None = None
    segmentId: int | None = None
    filter: str | None = Field(None, description='Only equals(ATTRIBUTE,"value")')


class UpsertContact(Write):
    """Create a contact, or update the one that has this address."""

    action = "contacts.upsert"
    risk = "low"
    when_in_doubt = "repeat"

    email: Email
    attributes: Attributes = {}
    listIds: list[int] = Field([], max_length=100, description="Lists to join")

    def summary(self) -> str:
        return f"Create or update the contact {self.email}"

    def send(self, brevo: Brevo, attempt: Attempt) -> Any:
        changes = {"attributes": typed_attributes(brevo, self.attributes), "listIds": self.listIds}
        changes = {name: value for name, value in changes.items() if value}
        # An upsert also matches by these, and could move someone else's contact to this address and resubscribe it.
        by_address_only = self.attributes.keys().isdisjoint(("EXT_ID", *PHONE_ATTRIBUTES))
        try:
            return brevo.send("POST", "/contacts", changes | {"email": self.email, "updateEnabled": by_address_only})
        except BrevoError as error:
            if by_address_only or error.fault is not Fault.RECORD or not (contact := find_contact(brevo, self.email)):
                raise
        return brevo.send("PUT", f"/contacts/{contact['id']}", changes, identifierType="contact_id")

    def preview(self, brevo: Brevo) -> Preview:
        contact = find_contact(brevo, self.email)
        preview = attribute_changes(brevo, contact, self.attributes)
        preview.facts["Contact"] = "Exists, and will be updated" if contact else "New, and will be created"
        if self.listIds:
            lists = contact.get("listIds", []) if contact else []
            preview.changes.append(("Lists", lists or None, sorted({*lists, *self.listIds})))
        return preview


ACTIONS = (GetContact, ListContacts, UpsertContact)
