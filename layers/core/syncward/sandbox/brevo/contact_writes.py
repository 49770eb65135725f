"""The rules of writing one contact, whichever endpoint the write came through."""

from dataclasses import dataclass, field

from .account import Account
from .contact_book import Contact
from .protocol import Json, Refusal, array, invalid, optional
from .schema import stored_email, stored_phone
from .webhooks import announce


@dataclass(slots=True)
class Change:
    email: str | None = None
    attributes: Json = field(default_factory=dict)
    link: list[int] = field(default_factory=list)
    unlink: list[int] = field(default_factory=list)
    email_blacklisted: bool | None = None
    sms_blacklisted: bool | None = None
    by_import: bool = False

    @property
    def kind(self) -> str:
        if self.by_import:
            return "import"
        return "blocklisting" if self.email_blacklisted else "update"


def kept_attributes(account: Account, sent: Json, *, empty_clears: bool) -> Json:
    """Unknown names, wrong types and nulls vanish without an error. In the result, None means clear."""
    kept: Json = {}
    for name, value in sent.items():
        attribute = account.attributes.get(name)
        if attribute is None or value is None or attribute.type in account.quirks.dropped_types:
            continue
        if value == "" and not (name == "SMS" and account.quirks.refuses_empty_sms):
            clears = account.clears_sms if name == "SMS" else attribute.clearable and not account.quirks.never_clears
            if empty_clears and clears:
                kept[name] = None
        elif name == "SMS":
            kept[name] = stored_phone(value)
            if kept[name] is None:
                raise invalid("Invalid phone number")
        elif attribute.accepts(value):
            kept[name] = value
    return kept


def read_change(account: Account, body: Json, *, empty_clears: bool = False) -> Change:
    sent = optional(body, "attributes", dict) or {}
    change = Change(
        email=account.accepted_email(sent["EMAIL"]) if sent.get("EMAIL") else None,
        attributes=kept_attributes(account, sent, empty_clears=empty_clears),
        link=array(body, "listIds", int),
        unlink=array(body, "unlinkListIds", int),
        email_blacklisted=optional(body, "emailBlacklisted", bool),
        sms_blacklisted=optional(body, "smsBlacklisted", bool),
    )
    if ext_id := optional(body, "ext_id", str):
        change.attributes["EXT_ID"] = ext_id
    account.check_lists(change.link)
    return change


def duplicate(kinds: list[str], *, creating: bool) -> Refusal:
    # A taken email is reported under either code, so a connector has to meet both.
    code = "invalid_parameter" if "email" in kinds and not creating else "duplicate_parameter"
    verb = "create" if creating else "update"
    message = f"Unable to {verb} contact, {' and '.join(kinds)} is already associated with another Contact"
    return Refusal(400, code, message, {"duplicate_identifiers": kinds})


def write_contact(account: Account, contact: Contact | None, change: Change) -> Contact:
    """Apply the whole change or none of it. Without a contact, create one."""
    if kinds := account.book.clashes(contact, change.email, change.attributes):
        if account.quirks.hides_clashes:
            raise invalid("Unable to write the contact")
        raise duplicate(kinds, creating=contact is None)
    now = account.now()
    contact = contact or account.book.create(now)
    _apply_consent(account, contact, change)
    attributes = change.attributes
    for name, value in attributes.items():
        if isinstance(value, list) and not account.quirks.replaces_choices:
            # Assumed: a multiple choice gains the options sent and loses none.
            attributes = attributes | {name: list(dict.fromkeys([*contact.attributes.get(name, ()), *value]))}
    contact.list_ids.update(change.link)
    contact.list_ids.difference_update(change.unlink)
    is_noticed = change.kind not in account.quirks.unnoticed_changes
    account.book.store(contact, change.email, attributes, now if is_noticed else contact.modified_at)
    announce(account, "contactUpdated", contact)
    return contact


def _apply_consent(account: Account, contact: Contact, change: Change) -> None:
    was_blocked = contact.email_blacklisted
    if change.email_blacklisted is not None:
        contact.email_blacklisted = change.email_blacklisted
    if change.sms_blacklisted is not None:
        contact.sms_blacklisted = change.sms_blacklisted
    if was_blocked and contact.email and change.email not in (None, contact.email):
        # Assumed: a new address lifts the block even when the same call asks to keep it.
        contact.email_blacklisted = False
    if was_blocked and not contact.email_blacklisted and contact.email:
        account.resubscribed.append(contact.email)
    if change.email in account.deleted_opt_outs:
        account.deleted_opt_outs.remove(change.email)
        if not contact.email_blacklisted:
            account.resubscribed.append(change.email)


def delete_contact(account: Account, contact: Contact) -> None:
    if contact.email_blacklisted and contact.email:
        account.deleted_opt_outs.add(contact.email)
    account.book.remove(contact)


def identified_contact(account: Account, identifiers: Json) -> Contact | None:
    """Find the contact that an order or an event names."""
    return (
        account.contacts.get(optional(identifiers, "contact_id", int) or 0)
        or account.book.holder("email", stored_email(identifiers.get("email_id")))
        or account.book.holder("ext_id", optional(identifiers, "ext_id", str))
        or account.book.holder("SMS", stored_phone(identifiers.get("phone_id")))
    )


def identity_change(account: Account, identifiers: Json) -> Change | None:
    """The contact that an order or an event would create, if it names one."""
    sent = {"SMS": identifiers.get("phone_id"), "EXT_ID": optional(identifiers, "ext_id", str)}
    email = account.accepted_email(identifiers["email_id"]) if identifiers.get("email_id") else None
    attributes = kept_attributes(account, sent, empty_clears=False)
    return Change(email, attributes) if email or attributes else None
