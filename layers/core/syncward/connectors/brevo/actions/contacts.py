"""Reading and writing single contacts. No input here can lift an opt-out."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from syncward.connectors.actions import Attempt, Preview
from syncward.connectors.brevo.action import BrevoRead, BrevoWrite, Id, PagedRead, Since, Sort, refused
from syncward.connectors.brevo.actions.contact_values import (
    Attributes,
    Contact,
    Identifier,
    Values,
    attribute_changes,
    delete_contact,
    find_contact,
    has_opted_out,
    in_capitals,
    no_such_contact,
    typed_attributes,
    write_contact,
)
from syncward.connectors.brevo.actions.foresight import with_members
from syncward.connectors.brevo.actions.lists import list_names, missing_list_warnings
from syncward.connectors.brevo.attributes import PHONE_ATTRIBUTES
from syncward.connectors.brevo.client import Brevo
from syncward.connectors.brevo.names import Names, who_is
from syncward.core.errors import BadValue
from syncward.core.models import Email
from syncward.core.values import to_email

IdentifierType = Literal["email_id", "contact_id", "phone_id", "ext_id"]

_KEEPS_ADDRESS = "This person has opted out, and the new address would subscribe them again, so it is not changed."
_NO_CONTACT = "Brevo has no such contact now. Unless an earlier write creates it, this will fail."


def _filled(**fields: object) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}


def _show_lists(brevo: Brevo, preview: Preview, contact: Contact | None, join: list[int], leave: list[int]) -> None:
    if join or leave:
        before = sorted((contact or {}).get("listIds") or [])
        after = sorted({*before, *join}.difference(leave))
        names = list_names(brevo, [*join, *leave, *before])
        preview.changes.append(("Lists", [names[one] for one in before], [names[one] for one in after]))
        preview.warnings += missing_list_warnings(names[one] for one in [*join, *leave])


def _change_lines(names: Names, attributes: Values, join: list[int], leave: list[int]) -> list[str]:
    lines = [names.setting(name, value) for name, value in attributes.items()]
    lines += [f"Joins {names.of('list', list_id)}" for list_id in join]
    return lines + [f"Leaves {names.of('list', list_id)}" for list_id in leave]


class GetContact(BrevoRead):
    """One contact, with attributes, lists and opt-outs."""

    action = "contacts.get"
    path = "/contacts/{identifier}"

    identifier: Annotated[str, Field(min_length=1, max_length=320)] | int = Field(description="An address or an id")
    identifierType: IdentifierType | None = Field(None, description="Needed for a phone or an external id")


class ListContacts(PagedRead):
    """A page of contacts, newest first unless `sort` is asc."""

    action = "contacts.list"
    path = "/contacts"
    records = "contacts"

    limit: int = Field(50, ge=1, le=1000)
    sort: Sort = None
    modifiedSince: Since = None
    createdSince: Since = None
    listIds: list[Id] | None = Field(None, description="Members of any of these; not with `segmentId`")
    segmentId: Id | None = Field(None, description="From segments.list")
    filter: str | None = Field(None, description='Only equals(ATTRIBUTE,"value")')


class UpsertContact(BrevoWrite):
    """Create a contact, or update the one that has this address."""

    action = "contacts.upsert"
    gist = "add or update a contact"
    changes_audiences = True
    risk = "low"
    when_in_doubt = "repeat"

    email: Email
    attributes: Attributes = {}
    listIds: list[Id] = Field([], max_length=100, description="Lists to join")

    def sentence(self, names: Names) -> str:
        return f"Create or update the contact {self.email}"

    def lines(self, names: Names) -> list[str]:
        return _change_lines(names, self.attributes, self.listIds, [])

    def addresses(self) -> list[str]:
        return [self.email]

    def send(self, brevo: Brevo, attempt: Attempt) -> Any:
        changes = _filled(attributes=typed_attributes(brevo, self.attributes), listIds=self.listIds)
        # An upsert also matches by these, and could move someone else's contact to this address and resubscribe it.
        by_address_only = self.attributes.keys().isdisjoint(("EXT_ID", *PHONE_ATTRIBUTES))
        clears = "" in self.attributes.values()  # Only an update is known to clear.
        had_opted_out = attempt.erasures.had_opted_out(self.email)
        if by_address_only and not clears and not had_opted_out:
            return write_contact(brevo, None, changes | {"email": self.email, "updateEnabled": True})
        if contact := find_contact(brevo, self.email):
            return write_contact(brevo, contact, changes)
        blocks = _filled(emailBlacklisted=had_opted_out, smsBlacklisted=had_opted_out)
        return write_contact(brevo, None, changes | blocks | {"email": self.email, "updateEnabled": False})

    def preview(self, brevo: Brevo) -> Preview:
        contact = find_contact(brevo, self.email)
        preview = attribute_changes(brevo, contact, self.attributes)
        preview.headline = f"Update {who_is(contact)}" if contact else f"Create the contact {self.email}"
        preview.facts["Contact"] = "Exists, and will be updated" if contact else "New, and will be created"
        _show_lists(brevo, preview, contact, self.listIds, [])
        return preview

    def foresee(self, brevo: Brevo, preview: Preview, new_id: object) -> Brevo:
        return with_members(brevo, self.listIds, 1)


def _with_checked_address(attributes: dict[str, Any]) -> dict[str, Any]:
    try:
        return attributes | {"EMAIL": to_email(attributes["EMAIL"])} if "EMAIL" in attributes else attributes
    except BadValue:
        raise ValueError("EMAIL must be an email address, such as mira@example.com") from None


class UpdateContact(BrevoWrite):
    """Change an existing contact's attributes, lists or address. Someone who opted out keeps their address."""

    action = "contacts.update"
    gist = "change a contact"
    changes_audiences = True
    risk = "medium"
    when_in_doubt = "repeat"

    identifier: Identifier
    attributes: Annotated[Values, AfterValidator(in_capitals), AfterValidator(_with_checked_address)] = Field(
        {}, description='By the account\'s attribute names. "" clears one, and EMAIL changes the address.'
    )
    listIds: list[Id] = Field([], max_length=100, description="Lists to join")
    unlinkListIds: list[Id] = Field([], max_length=100, description="Lists to leave")

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not (self.attributes or self.listIds or self.unlinkListIds):
            raise ValueError("needs `attributes`, `listIds` or `unlinkListIds`")
        if set(self.listIds) & set(self.unlinkListIds):
            raise ValueError("names a list both to join and to leave")
        return self

    def sentence(self, names: Names) -> str:
        moves = f", and change their address to {self.attributes['EMAIL']}" if self.addresses() else ""
        return f"Update {names.contact(self.identifier)}{moves}"

    def lines(self, names: Names) -> list[str]:
        return _change_lines(names, self.attributes, self.listIds, self.unlinkListIds)

    def addresses(self) -> list[str]:
        return [str(self.attributes["EMAIL"])] if "EMAIL" in self.attributes else []

    def send(self, brevo: Brevo, attempt: Attempt) -> Any:
        attributes = typed_attributes(brevo, {name: new for name, new in self.attributes.items() if name != "EMAIL"})
        if not (contact := find_contact(brevo, self.identifier)):
            if attempt.in_doubt and any(find_contact(brevo, address) for address in self.addresses()):
                return None  # Our own attempt moved it, so the old address finds nobody.
            raise no_such_contact()
        if address := self._new_address(contact):
            if has_opted_out(contact) or attempt.erasures.had_opted_out(address):
                raise refused("opted_out", _KEEPS_ADDRESS)
            attributes["EMAIL"] = address
        changes = _filled(attributes=attributes, listIds=self.listIds, unlinkListIds=self.unlinkListIds)
        return write_contact(brevo, contact, changes) if changes else None

    def preview(self, brevo: Brevo) -> Preview:
        contact = find_contact(brevo, self.identifier)
        preview = attribute_changes(brevo, contact, self.attributes)
        _show_lists(brevo, preview, contact, self.listIds, self.unlinkListIds)
        if not contact:
            preview.warnings.append(_NO_CONTACT)
            return preview
        preview.facts["Contact"] = who_is(contact)
        if self._new_address(contact) and has_opted_out(contact):
            preview.warnings.append(f"This will fail. {_KEEPS_ADDRESS}")
        return preview

    def foresee(self, brevo: Brevo, preview: Preview, new_id: object) -> Brevo:
        return with_members(with_members(brevo, self.listIds, 1), self.unlinkListIds, 0)

    def _new_address(self, contact: Contact) -> str | None:
        return next((new for new in self.addresses() if new != (contact.get("email") or "").lower()), None)


class DeleteContact(BrevoWrite):
    """Delete a contact. One who opted out is only taken off their lists, so that the opt-out is kept."""

    action = "contacts.delete"
    gist = "delete a contact"
    risk = "high"
    when_in_doubt = "repeat"
    only_withdraws = True

    identifier: Identifier

    def sentence(self, names: Names) -> str:
        return f"Delete {names.contact(self.identifier)} from Brevo"

    def lines(self, names: Names) -> list[str]:
        return []

    def counts_in(self, response: Any) -> dict[str, int]:
        outcome = (response or {}).get("contact", "deleted")
        names = {"not_found": "not_found", "taken_off_lists": "opted_out"}
        return {names.get(outcome, "deletes"): 1}

    def send(self, brevo: Brevo, attempt: Attempt) -> Any:
        if not (contact := find_contact(brevo, self.identifier)):
            return {"contact": "gone" if attempt.in_doubt else "not_found"}
        if not has_opted_out(contact):
            delete_contact(brevo, contact)
            return {"contact": "deleted"}
        if contact.get("listIds"):
            write_contact(brevo, contact, {"unlinkListIds": contact["listIds"]})
        return {"contact": "taken_off_lists", "reason": "opted_out"}

    def preview(self, brevo: Brevo) -> Preview:
        if not (contact := find_contact(brevo, self.identifier)):
            return Preview(warnings=["Brevo has no such contact now."])
        preview = Preview(facts={"Contact": who_is(contact)})
        if has_opted_out(contact):
            preview.warnings.append("They have opted out, so they are only taken off their lists, and not deleted.")
        else:
            preview.changes = [(name, value, None) for name, value in (contact.get("attributes") or {}).items()]
        _show_lists(brevo, preview, contact, [], contact.get("listIds") or [])
        return preview


class BlocklistContact(BrevoWrite):
    """Opt someone out of campaigns. An unknown address is stored as opted out. No action can undo this."""

    action = "contacts.blocklist"
    gist = "unsubscribe a contact"
    risk = "medium"
    when_in_doubt = "repeat"
    only_withdraws = True

    identifier: Identifier
    emailBlacklisted: Literal[True] | None = Field(None, description="Implied when neither flag is given")
    smsBlacklisted: Literal[True] | None = Field(None, description="Opt out of SMS campaigns")

    def sentence(self, names: Names) -> str:
        return f"Opt {names.contact(self.identifier)} out of {' and '.join(self._channels().values())} campaigns"

    def lines(self, names: Names) -> list[str]:
        return []

    def addresses(self) -> list[str]:
        return [self.identifier] if isinstance(self.identifier, str) else []

    def send(self, brevo: Brevo, attempt: Attempt) -> Any:
        flags = dict.fromkeys(self._channels(), True)
        if contact := find_contact(brevo, self.identifier):
            return write_contact(brevo, contact, flags)
        if isinstance(self.identifier, int):
            raise no_such_contact()
        if attempt.erasures.had_opted_out(self.identifier):
            flags = {"emailBlacklisted": True, "smsBlacklisted": True}
        return write_contact(brevo, None, flags | {"email": self.identifier, "updateEnabled": True})

    def preview(self, brevo: Brevo) -> Preview:
        contact = find_contact(brevo, self.identifier)
        if not (contact or self.addresses()):
            return Preview(warnings=[_NO_CONTACT])
        preview = Preview(facts={"Contact": who_is(contact) if contact else "New, and will be stored as opted out"})
        for flag, channel in self._channels().items():
            before = contact and ("Opted out" if contact.get(flag) else "Allowed")
            preview.changes.append((f"Campaigns by {channel}", before, "Opted out"))
        return preview

    def _channels(self) -> dict[str, str]:
        by_email = self.emailBlacklisted or not self.smsBlacklisted
        return _filled(emailBlacklisted=by_email and "email", smsBlacklisted=self.smsBlacklisted and "SMS")


ACTIONS = (GetContact, ListContacts, UpsertContact, UpdateContact, DeleteContact, BlocklistContact)
