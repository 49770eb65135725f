"""Brevo contacts as a sync's destination."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

from syncward.connectors.brevo.account import BrevoAccount
from syncward.connectors.brevo.attributes import PHONE_ATTRIBUTES, Contact, writable_fields
from syncward.connectors.brevo.client import Brevo, BrevoError
from syncward.connectors.brevo.contact_rules import BLOCK, JOIN, ContactRules
from syncward.connectors.brevo.contact_writer import ContactWriter
from syncward.connectors.brevo.directory import IDS_PER_REQUEST, Directory
from syncward.connectors.brevo.imports import wait_for_imports
from syncward.connectors.contract import ADDRESS_FIELD, Change, FieldSpec
from syncward.core.definition import SyncDefinition
from syncward.core.errors import Fault, invalid
from syncward.records.ledger import CREATED, CREATING, IN_DOUBT, Entry

ALWAYS_READ_UP_TO = 100  # So few cost five requests, and give exact counts.
UNLINKS_PER_REQUEST = 150


class Contacts(BrevoAccount):
    batch_size = 5000
    by_address = True

    def __init__(self, brevo: Brevo, definition: SyncDefinition) -> None:
        super().__init__(brevo)
        self._rules = ContactRules(definition)
        self._mapped = list(definition.fields)

    def fields(self) -> dict[str, FieldSpec]:
        return self._fields

    def compare(self, changes: list[Change]) -> Iterator[Change]:
        known = [change for change in changes if change.entry and change.entry.destination_id]
        to_read = known if len(known) <= ALWAYS_READ_UP_TO else filter(self._rules.must_read_first, known)
        ids = [change.entry.destination_id for change in to_read if change.entry]
        turns = {contact_id: turn for turn, contact_id in enumerate(ids)}
        self._directory.expect(len(changes) - len(known), ids)
        phones: set[str] = set()
        changing = {change.entry.destination_id for change in known if change.entry}
        for change in changes:
            contact_id = change.entry.destination_id if change.entry else 0
            if contact_id and contact_id not in turns:
                self._rules.decide_unseen(change)
                yield change
                continue
            turn = turns.get(contact_id, 0)
            contact = self._directory.by_id(contact_id, ids[turn : turn + IDS_PER_REQUEST]) if contact_id else None
            if contact := contact or self._match(change):
                self._rules.decide_present(change, contact)
            else:
                self._rules.decide_absent(change)
            self._check_phones(change, phones, changing)
            yield change

    def current(self, change: Change) -> dict[str, Any] | None:
        contact_id = change.destination_id or (change.entry.destination_id if change.entry else 0)
        identifier = contact_id or change.values.get(ADDRESS_FIELD)
        if not identifier or not (contact := self._directory.read(identifier)):
            return None
        return contact.values | {BLOCK: contact.email_blocked, JOIN: self._rules.list_id in contact.list_ids}

    def write(self, changes: list[Change], on_job: Callable[[str], None]) -> None:
        ContactWriter(self._brevo, self._directory, self._rules).write(changes, on_job)

    def wait_for(self, job: str | None) -> None:
        wait_for_imports(self._brevo, job)

    def remove(self, entries: list[Entry], delete: bool) -> Iterator[tuple[Entry, bool]]:
        unlinks: dict[int, Entry] = {}
        for entry in entries:
            contact_id = entry.destination_id
            if not contact_id:  # Its creation was in doubt.
                contact_id = found.id if (found := self._directory.by_digest(entry.address)) else 0
            if not contact_id or (delete and entry.flags & CREATED and self._delete(contact_id)):
                yield entry, True
            else:
                unlinks[contact_id] = entry._replace(destination_id=contact_id)
        ids = list(unlinks)
        for start in range(0, len(ids), UNLINKS_PER_REQUEST):
            some = ids[start : start + UNLINKS_PER_REQUEST]
            self._unlink(some)
            yield from ((unlinks[contact_id], False) for contact_id in some)

    @cached_property
    def _fields(self) -> dict[str, FieldSpec]:
        list_id = self._rules.list_id
        if list_id and not self._brevo.find(f"/contacts/lists/{list_id}"):
            raise invalid(f"destination.list_id: Brevo has no list {list_id}. Its page of lists shows their ids.")
        return writable_fields(self._brevo)

    @cached_property
    def _directory(self) -> Directory:
        return Directory(self._brevo, {name: self._fields[name] for name in self._mapped if name in self._fields})

    def _match(self, change: Change) -> Contact | None:
        entry = change.entry
        # A creation in doubt may have left a contact under the address that the record had then.
        created_elsewhere = (
            entry and entry.flags & CREATING and entry.flags & IN_DOUBT and entry.address != change.address
        )
        if entry and created_elsewhere and (contact := self._directory.by_digest(entry.address)):
            return contact
        address = change.values.get(ADDRESS_FIELD)
        return self._directory.by_address(address) if address else None

    def _check_phones(self, change: Change, taken: set[str], changing: set[int]) -> None:
        """Show in the plan the clashes that can be foreseen. Brevo reports any others when they are written."""
        for name in PHONE_ATTRIBUTES:
            if change.writes and change.op in ("insert", "update") and (phone := change.writes.get(name)):
                holder = self._directory.holder_of(name, phone)
                clashes = name + phone in taken or (holder and holder not in changing)
                if clashes and self._rules.reject_field(change, "phone_taken", name) and not change.writes:
                    change.op = "unchanged"
                taken.add(name + phone)

    def _delete(self, contact_id: int) -> bool:
        """Deleting someone who opted out would erase the opt-out, so they are read at the last moment."""
        contact = self._directory.read(contact_id)
        if contact and contact.opted_out:
            return False
        try:
            if contact:
                self._brevo.send("DELETE", f"/contacts/{contact_id}", repeat=False, identifierType="contact_id")
        except BrevoError as error:
            if error.fault is Fault.RECORD:  # Such as the account owner's own address.
                return False
            if error.fault is not Fault.ALREADY_DONE:
                raise
        self._directory.forget(contact_id)
        return True

    def _unlink(self, ids: list[int]) -> None:
        if not (list_id := self._rules.list_id):
            return
        try:
            self._brevo.send("POST", f"/contacts/lists/{list_id}/contacts/remove", {"ids": ids})
        except BrevoError as error:
            # The same 400 means "none of them is a member", which is what we wanted.
            if error.fault is not Fault.RECORD or any(
                list_id in contact.list_ids for contact in self._directory.read_ids(ids).values()
            ):
                raise
