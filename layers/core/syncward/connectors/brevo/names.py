"""The names behind the ids that some writes mention, for a few requests however many writes there are."""

from collections import defaultdict, deque
from collections.abc import Iterator
from typing import Any, NamedTuple

from syncward.connectors.brevo.attributes import NAME_ATTRIBUTES, writable_fields
from syncward.connectors.brevo.by_id import ContactsById
from syncward.connectors.brevo.client import Brevo, segment
from syncward.connectors.brevo.pager import contact_pager
from syncward.connectors.destinations import FieldSpec
from syncward.core.text import quoted
from syncward.core.values import to_text

MAX_REQUESTS = 5
PAGE_SIZE = 50


class _Kind(NamedTuple):
    path: str
    records: str | None  # The key under which a listing has them. None if they are read one by one.
    query: dict[str, object] = {}


_KINDS = {
    "list": _Kind("/contacts/lists", "lists"),
    "campaign": _Kind("/emailCampaigns", "campaigns", {"excludeHtmlContent": True}),
    "template": _Kind("/smtp/templates", "templates"),
    "folder": _Kind("/contacts/folders", "folders"),
    "company": _Kind("/companies", None),
    "deal": _Kind("/crm/deals", None),
}


def who_is(contact: dict[str, Any]) -> str:
    attributes = contact.get("attributes") or {}
    address = contact.get("email") or attributes.get("SMS") or f"contact {contact['id']}"
    name = " ".join(str(attributes[name]) for name in NAME_ATTRIBUTES if attributes.get(name))
    return f"{name} ({address})" if name else str(address)


class Names:
    """It notes what it is asked for, and answers with ids until `fetch` has found the names."""

    def __init__(self, time_zone: str = "UTC") -> None:
        self.time_zone = time_zone
        self._found: defaultdict[str, dict[object, str | None]] = defaultdict(dict)
        self._fields: dict[str, FieldSpec] = {}
        self._wants_fields = False

    def of(self, kind: str, record_id: object) -> str:
        name = self._found[kind].setdefault(record_id, None)
        return f"the {kind} {quoted(name)}" if name else f"{kind} {record_id}"

    def contact(self, identifier: object) -> str:
        """Only an id is looked up. Brevo would need a request for each address."""
        if not isinstance(identifier, int):
            return str(identifier)
        return self._found["contact"].setdefault(identifier, None) or f"contact {identifier}"

    def setting(self, attribute: str, value: object) -> str:
        self._wants_fields = True
        if value == "":
            return f"{attribute} is cleared"
        spec = self._fields.get(attribute)
        return f"{attribute}: {to_text(spec.in_words(value) if spec else value)}"

    def fetch(self, brevo: Brevo) -> None:
        """The kinds take turns, so that many of one do not leave another with no names at all."""
        turns = deque(
            [self._read_contacts(brevo), self._read_fields(brevo), *(self._read(brevo, kind) for kind in _KINDS)]
        )
        requests = 0
        while turns and requests < MAX_REQUESTS:
            reader = turns.popleft()
            if next(reader, False):
                requests += 1
                turns.append(reader)

    # Each of these yields after each request.

    def _read_fields(self, brevo: Brevo) -> Iterator[bool]:
        if self._wants_fields:
            self._fields = writable_fields(brevo)
            yield True

    def _read_contacts(self, brevo: Brevo) -> Iterator[bool]:
        found, by_id = self._found["contact"], ContactsById(brevo)
        unread = list(found)
        while unread:
            if by_id.per_request == 1 and len(unread) > MAX_REQUESTS:
                yield from self._list_contacts(brevo)  # Brevo ignores its filter by ids.
                return
            some = unread[: by_id.per_request]
            if (contacts := by_id.read(some)) is not None:
                found |= {contact["id"]: who_is(contact) for contact in contacts}
                del unread[: len(some)]
            yield True

    def _list_contacts(self, brevo: Brevo) -> Iterator[bool]:
        found = self._found["contact"]
        for page in contact_pager(brevo, sort="desc").pages():
            found |= {contact["id"]: who_is(contact) for contact in page if contact["id"] in found}
            yield True
            if None not in found.values():
                return

    def _read(self, brevo: Brevo, kind: str) -> Iterator[bool]:
        found, (path, records, query) = self._found[kind], _KINDS[kind]
        if len(found) == 1 or not records:
            for record_id in found:
                found[record_id] = name_of(brevo.find(f"{path}/{segment(record_id)}") or {})
                yield True
            return
        offset = 0
        while None in found.values():
            page = brevo.get(path, limit=PAGE_SIZE, offset=offset, **query).get(records) or []
            found |= {record["id"]: name_of(record) for record in page}
            offset += PAGE_SIZE
            yield True
            if len(page) < PAGE_SIZE:
                return


def name_of(record: dict[str, Any]) -> str | None:
    attributes = record.get("attributes") or {}
    return record.get("name") or attributes.get("name") or attributes.get("deal_name")
