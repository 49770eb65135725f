"""Finding contacts in Brevo with as few requests as possible. Every answer is current as of the call."""

import math
from collections.abc import Iterable, Iterator, Sequence

from syncward.connectors.brevo.attributes import to_found
from syncward.connectors.brevo.by_id import ContactsById, holder_of
from syncward.connectors.brevo.client import Brevo
from syncward.connectors.brevo.mirror import Mirror
from syncward.connectors.brevo.pager import CONTACTS_PER_PAGE, Reply, contact_pager, moment_of, timestamp
from syncward.connectors.destinations import ADDRESS_FIELD, FieldSpec, Found, Lookup

FEW_REQUESTS = 3  # Up to this many, just ask: pricing a listing would take as many requests.
SECONDS_PER_PAGE = 0.3  # A guess, to tell whether a listing fits in the time left.


def listing_is_cheaper(brevo: Brevo, contacts: int, requests: float) -> bool:
    pages = math.ceil(contacts / CONTACTS_PER_PAGE)
    return pages < requests and pages * SECONDS_PER_PAGE < brevo.context.budget.remaining() / 2


class Directory:
    """Asks for contacts by id or address, until one listing of the account would have been cheaper. Then it keeps
    that listing as a mirror, and brings it up to date before each use.
    """

    def __init__(self, brevo: Brevo, fields: dict[str, FieldSpec]) -> None:
        self._brevo = brevo
        self._fields = fields
        self._by_id = ContactsById(brevo)
        self._mirror: Mirror | None = None
        self._requests_spent = 0  # Requests made so far for lookups that a mirror would have answered.
        # When the newest contact that any lookup has found was created, by Brevo's clock.
        self.latest_creation = 0.0

    def look_up(self, lookups: Sequence[Lookup]) -> Iterator[Found | None]:
        done = 0
        while done < len(lookups):
            per_request = self._by_id.per_request
            for found in self._look_up(lookups[done:]):
                yield found
                done += 1
                if self._by_id.per_request != per_request:
                    break  # Asking by id has turned out dearer, so the rest is priced again.

    def _look_up(self, lookups: Sequence[Lookup]) -> Iterator[Found | None]:
        ids = [lookup.id for lookup in lookups if lookup.id]
        requests = len(lookups) - len(ids) + math.ceil(len(ids) / self._by_id.per_request)
        mirror = self._current_mirror(requests) if requests > FEW_REQUESTS else None
        if mirror is not None:
            for lookup in lookups:
                yield mirror.by_id(lookup.id) or mirror.by_value(ADDRESS_FIELD, lookup.values.get(ADDRESS_FIELD))
            return
        by_id = self._each_by_id(ids)
        for lookup in lookups:
            found = next(by_id) if lookup.id else None
            address = lookup.values.get(ADDRESS_FIELD)
            yield found or (self.by_address(address) if address else None)

    def everyone(self) -> Iterator[Found]:
        return iter(self._current_mirror(math.inf) or ())

    def owner_of(self, field: str, value: object) -> str | None:
        found = self._mirror.by_value(field, value) if self._mirror else None
        return found.id if found else None

    def by_address(self, address: str) -> Found | None:
        reply = holder_of(self._brevo, "email_id", address)
        return self._found(reply) if reply else None

    def read_written(self, ids: Sequence[str]) -> dict[str | None, Found]:
        """Read back contacts that were just written, in that order. Any that is gone is left out."""
        found: dict[str | None, Found] = {}
        if len(ids) > FEW_REQUESTS * self._by_id.per_request:
            found = self._read_changed(ids) if self._mirror is None else _among(self._mirror, ids)
        unread = [contact_id for contact_id in ids if contact_id not in found]
        return found | {contact.id: contact for contact in self._each_by_id(unread) if contact}

    def read_created(self, since: float, addresses: Iterable[str]) -> dict[str, Found]:
        """Those of the addresses that have become contacts. None was one at `since`, by Brevo's clock."""
        unread = set(addresses)
        if self._mirror is not None:
            if len(unread) > CONTACTS_PER_PAGE:  # Or the next listing would have most of them again.
                self._count_and_newest()
            self._mirror.catch_up(not_before=self.latest_creation)
            contacts = (self._mirror.by_value(ADDRESS_FIELD, address) for address in unread)
            return {contact.values[ADDRESS_FIELD]: contact for contact in contacts if contact}
        found: dict[str, Found] = {}
        for page in contact_pager(self._brevo, sort="desc", createdSince=timestamp(since)).pages():
            for contact in map(self._found, page):
                if contact.values[ADDRESS_FIELD] in unread:
                    found[contact.values[ADDRESS_FIELD]] = contact
            if len(found) == len(unread):
                break
        return found

    def forget(self, contact_id: str) -> None:
        if self._mirror is not None:
            self._mirror.forget(contact_id)

    def _current_mirror(self, requests: float) -> Mirror | None:
        """The mirror, brought up to date. None if asking `requests` times is cheaper than making one."""
        if self._mirror is not None:
            self._mirror.catch_up()
        count, newest = self._count_and_newest()
        # Catching up cannot show deletions, so compare the counts. A deletion and a creation would leave the count the
        # same, so the mirror must also have Brevo's newest contact.
        if self._mirror is not None and len(self._mirror) == count and (not newest or self._mirror.by_id(newest)):
            return self._mirror
        self._mirror = None
        if requests < math.inf and not listing_is_cheaper(self._brevo, count, self._requests_spent + requests):
            self._requests_spent += int(requests)
            return None
        mirror = Mirror(self._brevo, self._fields)
        if count:
            mirror.catch_up()
            self._count_and_newest()  # For `latest_creation`, since the listing may have met newer contacts.
        self._mirror = mirror
        self._requests_spent = 0
        return mirror

    def _count_and_newest(self) -> tuple[int, str | None]:
        reply = self._brevo.get("/contacts", limit=1, sort="desc")
        newest = next(iter(reply.get("contacts") or ()), None)
        if not newest:
            return 0, None
        self.latest_creation = max(self.latest_creation, moment_of(newest, "createdAt"))
        return reply.get("count", 0), str(newest["id"])

    def _read_changed(self, ids: Sequence[str]) -> dict[str | None, Found]:
        """The first few tell when the writing began by Brevo's own clock, so the rest can be listed from there."""
        first = self._by_id.read(ids[: self._by_id.per_request]) or self._by_id.read(ids[:1]) or []
        found = {contact.id: contact for contact in map(self._found, first)}
        if not first:
            return found
        wanted = set(ids)
        began = min(moment_of(reply, "modifiedAt") for reply in first)
        pager = contact_pager(self._brevo, modifiedSince=timestamp(began))
        for page in pager.pages():
            found |= {contact.id: contact for contact in map(self._found, page) if contact.id in wanted}
            if pager.pages_left() - 1 >= (len(wanted) - len(found)) / self._by_id.per_request:
                break  # Others have changed so many contacts that asking by id is quicker.
        return found

    def _each_by_id(self, ids: Sequence[str]) -> Iterator[Found | None]:
        done = 0
        while some := ids[done : done + self._by_id.per_request]:
            replies = self._by_id.read(some)
            if replies is None:
                continue
            done += len(some)
            found = {contact.id: contact for contact in map(self._found, replies)}
            for contact_id in some:
                if contact_id not in found:
                    self.forget(contact_id)
                yield found.get(contact_id)

    def _found(self, reply: Reply) -> Found:
        self.latest_creation = max(self.latest_creation, moment_of(reply, "createdAt"))
        return to_found(reply, self._fields) if self._mirror is None else self._mirror.put(reply)


def _among(mirror: Mirror, ids: Sequence[str]) -> dict[str | None, Found]:
    """Those of the contacts that have changed since the mirror was last brought up to date."""
    contacts = map(mirror.by_id, mirror.catch_up().intersection(ids))
    return {contact.id: contact for contact in contacts if contact}
