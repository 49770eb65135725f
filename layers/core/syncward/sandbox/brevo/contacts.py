"""Endpoints that read and write contacts."""

import re
from collections.abc import Callable, Sequence

from .account import OWNER_EMAIL, Account
from .contact_book import Contact, identifiers
from .contact_writes import delete_contact, duplicate, read_change, write_contact
from .engagement import statistics_of
from .protocol import (
    Call,
    Json,
    Refusal,
    Reply,
    invalid,
    missing,
    not_found,
    optional,
    out_of_range,
    timestamp,
    whole_number,
)
from .routes import Routes
from .schema import stored_phone

routes = Routes()

SEARCH_PARAMETERS = ("modifiedSince", "createdSince", "listIds", "segmentId", "filter")
EQUALS = re.compile(r'equals\((\w+),\s*"?(.*?)"?\)')


def describe(account: Account, contact: Contact) -> Json:
    modified_at = int(contact.modified_at) if account.quirks.whole_seconds else contact.modified_at
    described = {
        "id": contact.id,
        "emailBlacklisted": contact.email_blacklisted,
        "smsBlacklisted": contact.sms_blacklisted,
        "whatsappBlacklisted": False,
        "createdAt": timestamp(contact.created_at),
        "modifiedAt": timestamp(modified_at),
        "listIds": sorted(contact.list_ids),
        "listUnsubscribed": None,
        "attributes": contact.attributes,
    }
    if contact.email:
        described["email"] = contact.email
    return described


def in_segment(contact: Contact) -> bool:
    return contact.attributes.get("VIP") is True


def contact_page(account: Account, call: Call, at_most: int) -> Reply:
    call.query = {name: value for name, value in call.query.items() if name not in account.quirks.ignored_parameters}
    found: Sequence[Contact] = account.book.oldest_first
    search = tuple(call.query.get(name) for name in SEARCH_PARAMETERS)
    if "ids" in call.query and account.filters_by_ids:
        ids = sorted({whole_number(value, "ids") for value in call.values("ids")})
        if account.quirks.reads_one_id:
            ids = ids[:1]
        if len(ids) > 20:
            raise out_of_range("ids may hold 20 items at most")
        named = (account.contacts[contact_id] for contact_id in ids if contact_id in account.contacts)
        found = list(filter(_matcher(account, call), named))
    elif any(search):
        found = account.book.search(search, _matcher(account, call), first_page=not call.number("offset", 0))
    contacts = [describe(account, contact) for contact in call.page(found, 50, at_most)[: account.quirks.longest_page]]
    return Reply(200, {"contacts": contacts, "count": len(found)})


def _matcher(account: Account, call: Call) -> Callable[[Contact], bool]:
    # Half a millisecond of slack keeps the boundary inclusive for a time that was read back rounded.
    modified, created = call.since("modifiedSince") - 0.0005, call.since("createdSince") - 0.0005
    list_ids = {whole_number(value, "listIds") for value in call.values("listIds")}
    segment = call.number("segmentId", 0)
    if list_ids and segment:
        raise invalid("Either listIds or segmentId can be passed")
    if segment and segment not in account.segments:
        raise not_found("Segment ID does not exist")
    equals = EQUALS.fullmatch(call.query.get("filter", ""))
    if "filter" in call.query and (equals is None or equals[1] not in account.attributes):
        raise invalid("filter is not valid")

    def matches(contact: Contact) -> bool:
        return (
            contact.modified_at >= modified
            and contact.created_at >= created
            and (not list_ids or not list_ids.isdisjoint(contact.list_ids))
            and (not segment or in_segment(contact))
            and (equals is None or equals[2] in _as_texts(contact.attributes.get(equals[1], [])))
        )

    return matches


def _as_texts(value: object) -> list[str]:
    if isinstance(value, list):
        return value
    return [str(value).lower() if isinstance(value, bool) else str(value)]


def _addressed(account: Account, call: Call, *, guess_phone: bool = False) -> Contact:
    value = call.path_values[0]
    kind = call.query.get("identifierType")
    by_id = account.contacts.get(int(value)) if re.fullmatch(r"[0-9]{1,18}", value) else None
    by_email = account.book.holder("email", value if account.quirks.minds_case else value.lower())
    by_phone = account.book.holder("SMS", stored_phone(value))
    by_kind = {
        None: by_email or by_id or (by_phone if guess_phone else None),
        "email_id": by_email,
        "contact_id": by_id,
        "phone_id": by_phone,
        "ext_id": account.book.holder("ext_id", value),
        "whatsapp_id": None,
        "landline_number_id": None,
    }
    if kind not in by_kind:
        raise invalid("identifierType is not valid")
    if call.payload is not None and value.lower() in account.refused_addresses:
        raise invalid("Invalid email address")
    contact = by_kind[kind]
    if contact is None:
        raise not_found("Contact does not exist")
    return contact


@routes.on("GET", "/contacts")
def list_contacts(account: Account, call: Call) -> Reply:
    return contact_page(account, call, at_most=1000)


@routes.on("GET", "/contacts/{}")
def get_contact(account: Account, call: Call) -> Reply:
    contact = _addressed(account, call, guess_phone=True)
    # A single read gives a category's label, where a list gives its number.
    attributes = dict(contact.attributes)
    for name, attribute in account.attributes.items():
        if attribute.labels and name in attributes:
            attributes[name] = attribute.labels.get(attributes[name], attributes[name])
    return Reply(
        200,
        describe(account, contact) | {"attributes": attributes, "statistics": statistics_of(account, contact, call)},
    )


@routes.on("POST", "/contacts")
def create_contact(account: Account, call: Call) -> Reply:
    # Assumed: only a PUT clears with an empty string.
    change = read_change(account, call.body)
    email = account.accepted_email(call.body["email"]) if call.body.get("email") else change.email
    change.email = change.email or email
    holders = {kind: account.book.holder(kind, value) for kind, value in identifiers(email, change.attributes)}
    if not holders:
        raise missing("email, ext_id or attributes.SMS")
    # Assumed: a known ext_id with an unused email moves that contact to the new address.
    contact = holders.get("email") or holders.get("ext_id") or (holders.get("SMS") if len(holders) == 1 else None)
    if contact is None:
        return Reply(201, {"id": write_contact(account, None, change).id})
    if not (optional(call.body, "updateEnabled", bool) or account.quirks.always_upserts):
        raise duplicate([kind for kind, holder in holders.items() if holder], creating=True)
    write_contact(account, contact, change)
    return Reply(204)


@routes.on("PUT", "/contacts/{}")
def update_contact(account: Account, call: Call) -> Reply:
    contact, quirks = _addressed(account, call), account.quirks
    change = read_change(account, call.body, empty_clears=True)
    if quirks.keeps_addresses:
        change.email = None
    if quirks.never_blocklists:
        change.email_blacklisted = change.sms_blacklisted = None
    if quirks.update_unblocks and change.email_blacklisted is None:
        change.email_blacklisted = False
    write_contact(account, contact, change)
    return Reply(204)


@routes.on("DELETE", "/contacts/{}")
def remove_contact(account: Account, call: Call) -> Reply:
    contact = _addressed(account, call)
    if contact.email == OWNER_EMAIL:
        raise Refusal(405, "method_not_allowed", "You're not allowed to delete registered email contact with Brevo")
    delete_contact(account, contact)
    return Reply(204)
