"""What a request to Brevo names and what it changes, whichever endpoint it goes to."""

import re
from typing import NamedTuple

import orjson

from tests.simulation.shop import person_at


class Contact(NamedTuple):
    """A copy of a contact at one moment."""

    id: int
    person: int
    email: str
    attributes: dict
    lists: frozenset
    blocklisted: bool


class Effect(NamedTuple):
    before: Contact | None
    after: Contact | None

    @property
    def contact(self):
        return self.after or self.before

    def joins(self, list_id):
        return _is_on(self.after, list_id) and not _is_on(self.before, list_id)

    def leaves(self, list_id):
        return _is_on(self.before, list_id) and not _is_on(self.after, list_id)


def _is_on(contact, list_id):
    return contact is not None and list_id in contact.lists


def contacts_in(brevo):
    """The shop's customers, by id. Lists that no sync fills are left out, since the product may use its own."""
    return {
        contact.id: Contact(
            contact.id,
            person,
            contact.email,
            dict(contact.attributes),
            frozenset(contact.list_ids & {2, 3}),
            contact.email_blacklisted,
        )
        for contact in brevo.contacts.values()
        if (person := person_at(contact.email))
    }


def effects_between(before, after):
    ids = sorted(before.keys() | after.keys())
    return [Effect(before.get(id), after.get(id)) for id in ids if before.get(id) != after.get(id)]


def people_written(request, contacts):
    """Each person whose values the request carries, with the town sent for them, if any."""
    if request.method == "DELETE" or not request.content:
        return {}
    body = orjson.loads(request.content)
    if "fileBody" in body:
        rows = [{"line": line} for line in body["fileBody"].splitlines()]
    else:
        rows = body.get("jsonBody") or body.get("contacts") or [body | {"id": contact_in_path(request)}]
    written = {}
    for row in rows:
        text = f"{request.url.path} {row}"
        address = re.search(r"p\d+(\.\w+)?@example", text)
        contact = contacts.get(row.get("id"))
        town = re.search(r"Town\d+(-area)?", text)
        if contact or address:
            written[contact.person if contact else person_at(address[0])] = town and town[0]
    return written


def contact_in_path(request):
    found = re.search(r"/contacts/(\d+)$", request.url.path)
    return int(found[1]) if found else None


def people_read(response):
    return {int(number) for number in re.findall(rb'"p(\d+)[.@]', response.content)}
