"""Finding contacts in Brevo with as few requests as possible. Its API has no lookup by a set of addresses."""

import math
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

import orjson

from syncward.connectors.brevo.attributes import Contact, to_contact
from syncward.connectors.brevo.client import Brevo, BrevoError, segment
from syncward.connectors.contract import ADDRESS_FIELD, FieldSpec
from syncward.core.errors import Fault

PAGE = 1000
IDS_PER_REQUEST = 20
OVERLAP = 5
SECONDS_PER_PAGE = 0.3  # A guess, to tell whether a listing fits in the time left.


class Directory:
    """Remembers the contacts that it has seen during one run, packed, since an account can hold a million."""

    def __init__(self, brevo: Brevo, fields: dict[str, FieldSpec]) -> None:
        self._brevo = brevo
        self._fields = fields
        self._digests = brevo.context.digests
        self._by_id: dict[int, bytes] = {}
        self._ids: dict[bytes | str, int] = {}  # By address digest, and by phone.
        self._gone: set[int] = set()
        self._listed = False
        self._size: int | None = None

    def expect(self, addresses: int, ids: Sequence[int]) -> None:
        """Prepare for these lookups with one listing of the account, if that takes fewer requests."""
        requests = addresses + math.ceil(len(ids) / IDS_PER_REQUEST)
        if requests > 3 and not self._listed:
            if self._size is None:
                self._size = self._brevo.get("/contacts", limit=1).get("count", 0)
            pages = math.ceil((self._size or 0) / PAGE)
            if pages < requests and pages * SECONDS_PER_PAGE < self._brevo.context.budget.remaining() / 2:
                self._list_all()

    def by_address(self, address: str) -> Contact | None:
        return self._seen_at(self._digests.address(address)) if self._listed else self.read(address)

    def by_digest(self, address: bytes) -> Contact | None:
        """For an address that we no longer have in the clear."""
        if not self._listed:
            self._list_all()
        return self._seen_at(address)

    def by_id(self, contact_id: int, wanted_next: Sequence[int]) -> Contact | None:
        # A listing can miss a contact, so only a direct question shows that one is gone.
        if contact_id not in self._by_id and contact_id not in self._gone:
            self.read_ids(list(dict.fromkeys([contact_id, *wanted_next]))[:IDS_PER_REQUEST])
        return self._seen(contact_id)

    def holder_of(self, field: str, phone: str) -> int | None:
        contact = self._seen(self._ids.get(f"{field}{phone}", 0))
        return contact.id if contact and contact.values.get(field) == phone else None

    def read(self, identifier: str | int) -> Contact | None:
        """The contact as it is this moment."""
        kind = "contact_id" if isinstance(identifier, int) else "email_id"
        try:
            reply = self._brevo.find(f"/contacts/{segment(identifier)}", identifierType=kind)
        except BrevoError as error:
            if error.fault is not Fault.RECORD or isinstance(identifier, int):
                raise
            return None  # An address that Brevo will not even look up; the write will say so for this record alone.
        if not reply and isinstance(identifier, int):
            self.forget(identifier)
        return self._remember(reply) if reply else None

    def read_ids(self, ids: Sequence[int]) -> dict[int, Contact]:
        return {reply["id"]: self._remember(reply) for reply in self._replies_for(ids)}

    def read_written(self, ids: Sequence[int]) -> dict[int, Contact]:
        """Read back contacts that were just written, in that order.

        The first few tell when the writing began by Brevo's own clock, so the rest can be listed from there.
        """
        first = self._replies_for(ids[:IDS_PER_REQUEST])
        found = {reply["id"]: self._remember(reply) for reply in first}
        unread = set(ids[IDS_PER_REQUEST:])
        if first and len(unread) > 2 * IDS_PER_REQUEST:
            began = min(datetime.fromisoformat(reply["modifiedAt"]) for reply in first)
            for replies, pages_left in self._pages(sort="asc", modifiedSince=_timestamp(began)):
                found |= {reply["id"]: self._remember(reply) for reply in replies if reply["id"] in unread}
                unread -= found.keys()
                if pages_left >= len(unread) / IDS_PER_REQUEST:
                    break
        return found | self.read_ids(sorted(unread))

    def newest(self) -> dict[str, Any] | None:
        replies = self._brevo.get("/contacts", limit=1, sort="desc").get("contacts")
        return replies[0] if replies else None

    def read_created(self, after: dict[str, Any] | None, addresses: Iterable[str]) -> dict[str, Contact]:
        """Those of the addresses that became contacts after that one."""
        unread = set(addresses)
        found: dict[str, Contact] = {}
        since = _timestamp(datetime.fromisoformat(after["createdAt"])) if after else None
        for replies, _ in self._pages(sort="desc", createdSince=since, overlap=0):
            for reply in replies:
                if after and reply["id"] == after["id"]:
                    return found
                if (address := (reply.get("email") or "").lower()) in unread:
                    unread.remove(address)
                    found[address] = to_contact(reply, self._fields)
            if not unread:
                break
        return found

    def forget(self, contact_id: int) -> None:
        self._by_id.pop(contact_id, None)
        self._gone.add(contact_id)

    def _list_all(self) -> None:
        if self._size != 0:
            for replies, _ in self._pages(sort="asc"):
                for reply in replies:
                    self._remember(reply)
        self._listed = True

    def _pages(self, overlap: int = OVERLAP, **query: Any) -> Iterator[tuple[list[dict[str, Any]], int]]:
        """A deletion shifts the offsets and could hide a contact, so each page must begin inside the last."""
        offset, seen = 0, set[int]()
        while True:
            reply = self._brevo.get("/contacts", limit=PAGE, offset=offset, **query)
            replies = reply.get("contacts") or []
            if overlap and offset and not (replies and replies[0]["id"] in seen):
                offset = max(0, offset - PAGE // 2)
                continue
            seen.update(reply["id"] for reply in replies)
            yield replies, math.ceil((reply.get("count", 0) - offset - len(replies)) / PAGE)
            if len(replies) < PAGE:
                return
            offset += PAGE - overlap

    def _replies_for(self, ids: Sequence[int]) -> list[dict[str, Any]]:
        replies: list[dict[str, Any]] = []
        for start in range(0, len(ids), IDS_PER_REQUEST):
            some = ids[start : start + IDS_PER_REQUEST]
            found = self._brevo.get("/contacts", ids=list(some), limit=IDS_PER_REQUEST).get("contacts") or []
            replies += found
            for contact_id in set(some) - {reply["id"] for reply in found}:
                self.forget(contact_id)
        return replies

    def _remember(self, reply: dict[str, Any]) -> Contact:
        contact = to_contact(reply, self._fields)
        # Decoding and encoding again trims the spare room that orjson leaves in its buffer.
        self._by_id[contact.id] = orjson.dumps(tuple(contact)).decode().encode()
        self._ids[self._digests.address(contact.values[ADDRESS_FIELD])] = contact.id
        for name, value in contact.values.items():
            if self._fields[name].type == "phone":
                self._ids[f"{name}{value}"] = contact.id
        return contact

    def _seen(self, contact_id: int) -> Contact | None:
        packed = self._by_id.get(contact_id)
        return Contact(*orjson.loads(packed)) if packed else None

    def _seen_at(self, address: bytes) -> Contact | None:
        contact = self._seen(self._ids.get(address, 0))
        return contact if contact and self._digests.address(contact.values[ADDRESS_FIELD]) == address else None


def _timestamp(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
