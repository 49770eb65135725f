"""The stored contacts and the indexes that find them."""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field

from .protocol import Json


@dataclass(slots=True)
class Contact:
    id: int
    created_at: float
    modified_at: float
    email: str | None = None
    attributes: Json = field(default_factory=dict)
    list_ids: set[int] = field(default_factory=set)
    email_blacklisted: bool = False
    sms_blacklisted: bool = False

    @property
    def ext_id(self) -> str | None:
        return self.attributes.get("EXT_ID")


def identifiers(email: str | None, attributes: Json) -> Iterator[tuple[str, str]]:
    """The values that no two contacts may share, under the names Brevo's errors give them."""
    for kind, value in (("email", email), ("ext_id", attributes.get("EXT_ID")), ("SMS", attributes.get("SMS"))):
        if value:
            yield kind, value


class ContactBook:
    def __init__(self) -> None:
        self.by_id: dict[int, Contact] = {}
        self.oldest_first: list[Contact] = []
        self._holders: dict[tuple[str, str], Contact] = {}
        self._last_id = 0
        self._last_search: tuple[Hashable, list[Contact]] | None = None

    def holder(self, kind: str, value: str | None) -> Contact | None:
        return self._holders.get((kind, value)) if value else None

    def clashes(self, contact: Contact | None, email: str | None, attributes: Json) -> list[str]:
        """The kinds of identifier among these that another contact holds."""
        return [key[0] for key in identifiers(email, attributes) if self._holders.get(key, contact) is not contact]

    def create(self, now: float) -> Contact:
        self._last_id += 1
        contact = self.by_id[self._last_id] = Contact(self._last_id, now, now)
        self.oldest_first.append(contact)
        self._last_search = None
        return contact

    def store(self, contact: Contact, email: str | None, attributes: Json, now: float) -> None:
        """Set the email, if given, and these attributes; None removes an attribute."""
        self._unindex(contact)
        contact.email = email or contact.email
        for name, value in attributes.items():
            if value is None:
                contact.attributes.pop(name, None)
            else:
                contact.attributes[name] = value
        for key in identifiers(contact.email, contact.attributes):
            self._holders[key] = contact
        self.touch(contact, now)

    def touch(self, contact: Contact, now: float) -> None:
        contact.modified_at = now
        self._last_search = None

    def remove(self, contact: Contact) -> None:
        self._unindex(contact)
        del self.by_id[contact.id]
        del self.oldest_first[bisect_left(self.oldest_first, contact.id, key=lambda other: other.id)]
        self._last_search = None

    def search(self, key: Hashable, matches: Callable[[Contact], bool], *, first_page: bool) -> list[Contact]:
        """Later pages of one search reuse its result, so a sweep scans the book once."""
        if first_page or self._last_search is None or self._last_search[0] != key:
            self._last_search = (key, [contact for contact in self.oldest_first if matches(contact)])
        return self._last_search[1]

    def _unindex(self, contact: Contact) -> None:
        for key in identifiers(contact.email, contact.attributes):
            self._holders.pop(key, None)
