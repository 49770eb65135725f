"""Writing one batch of contacts by the quickest route, and reading it back, since Brevo drops values silently."""

import re
from collections.abc import Callable
from typing import Any

from syncward.connectors.brevo.attributes import PHONE_ATTRIBUTES, Contact
from syncward.connectors.brevo.client import Brevo, BrevoError
from syncward.connectors.brevo.contact_rules import BLOCK, JOIN, ContactRules
from syncward.connectors.brevo.directory import Directory
from syncward.connectors.brevo.imports import import_contacts
from syncward.connectors.contract import ADDRESS_FIELD, Change
from syncward.core.errors import Fault
from syncward.records.ledger import CREATED

IMPORT_FROM = 100  # Below this, single calls finish sooner than an import and its polling.
BATCH_FROM = 3
BATCH_ROWS = 100
SINGLE_TRIES = 5


class ContactWriter:
    def __init__(self, brevo: Brevo, directory: Directory, rules: ContactRules) -> None:
        self._brevo = brevo
        self._directory = directory
        self._rules = rules
        self._written: list[Change] = []

    def write(self, changes: list[Change], on_job: Callable[[str], None]) -> None:
        inserts = [change for change in changes if change.op == "insert"]
        # Updates go first: they may free an address or a phone number that a new contact needs.
        self._update([change for change in changes if change.op == "update"])
        if len(inserts) >= IMPORT_FROM and self._rules.list_id:
            self._read_back()
            inserts = self._import(inserts, on_job)
        for change in inserts:
            self._send_alone(change)
        self._read_back()

    def _import(self, inserts: list[Change], on_job: Callable[[str], None]) -> list[Change]:
        """Return those that did not arrive. A single call for each then gets Brevo's reason."""
        newest = self._directory.newest()
        rows = [{"email": change.values[ADDRESS_FIELD], "attributes": _attributes(change)} for change in inserts]
        import_contacts(self._brevo, rows, self._rules.list_id, on_job)
        arrived = self._directory.read_created(newest, (change.values[ADDRESS_FIELD] for change in inserts))
        left, repairs = [], []
        for change in inserts:
            if not (contact := arrived.get(change.values[ADDRESS_FIELD])):
                left.append(change)
                continue
            change.destination_id = contact.id
            if self._rules.list_id not in contact.list_ids:  # Someone else made it first, so the import passed it by.
                self._rules.decide_present(change, contact)
            else:
                change.writes = {name: _writes(change)[name] for name in self._rules.not_stored(change, contact)}
            if change.writes:
                repairs.append(change)
            else:
                change.done = "delivered"
        self._update(repairs)
        return left

    def _update(self, changes: list[Change]) -> None:
        # Only a single update is known to clear a field, and a new address needs a look at the contact first.
        alone = [ADDRESS_FIELD in _writes(change) or None in _writes(change).values() for change in changes]
        together = [change for change, is_alone in zip(changes, alone, strict=True) if not is_alone]
        for start in range(0, len(together), BATCH_ROWS):
            self._send_together(together[start : start + BATCH_ROWS])
        for change, is_alone in zip(changes, alone, strict=True):
            if is_alone:
                self._send_alone(change)

    def _send_together(self, changes: list[Change]) -> None:
        if len(changes) < BATCH_FROM:
            for change in changes:
                self._send_alone(change)
            return
        try:
            rows = [{"id": change.destination_id} | self._body(change) for change in changes]
            self._brevo.send("POST", "/contacts/batch", {"contacts": rows})
            self._written += changes
        except BrevoError as error:
            if error.fault is not Fault.RECORD:
                raise
            named = re.search(r"indexes ([\d, ]+)", error.detail) if error.status == 404 else None
            missing = (
                {int(index) for index in re.findall(r"\d+", named[1])} & set(range(len(changes))) if named else None
            )
            if missing:
                self._send_together([change for index, change in enumerate(changes) if index not in missing])
                for index in sorted(missing):
                    self._send_alone(changes[index])
            else:
                self._send_together(changes[: len(changes) // 2])
                self._send_together(changes[len(changes) // 2 :])

    def _send_alone(self, change: Change) -> None:
        for _ in range(SINGLE_TRIES):
            if change.destination_id and ADDRESS_FIELD in _writes(change):
                # A new address lifts a blocklisting, so the decision is taken again on this moment's contact.
                self._decide_again(change, self._directory.read(change.destination_id))
            if change.op not in ("insert", "update") or not change.writes:
                change.done = "refused" if change.problem else "delivered"
                return
            try:
                self._request(change)
            except BrevoError as error:
                if error.fault is not Fault.RECORD:
                    raise
                self._take_refusal(change, error)
            else:
                self._written.append(change)
                return
        change.fail("refused")
        change.done = "refused"

    def _request(self, change: Change) -> None:
        body = self._body(change)
        if change.destination_id:
            if ADDRESS_FIELD in _writes(change):
                body["attributes"] = body.get("attributes", {}) | {"EMAIL": change.values[ADDRESS_FIELD]}
            self._brevo.send("PUT", f"/contacts/{change.destination_id}", body, identifierType="contact_id")
        else:
            # Not an upsert: that could take over, and so resubscribe, a contact with the same phone or EXT_ID.
            body |= {"email": change.values[ADDRESS_FIELD], "updateEnabled": False}
            change.destination_id = self._brevo.send("POST", "/contacts", body)["id"]

    def _take_refusal(self, change: Change, error: BrevoError) -> None:
        writes = _writes(change)
        if error.status == 404 and change.destination_id:
            self._directory.forget(change.destination_id)
            return self._decide_again(change, None)
        duplicate = error.clashes or error.reason == "duplicate_parameter"
        if duplicate and not change.destination_id and (contact := self._directory.read(change.values[ADDRESS_FIELD])):
            self._rules.decide_present(change, contact)
            if not change.writes:  # Exactly what we sent: our own first try, whose reply was lost.
                change.op, change.flags = "insert", change.flags | CREATED
            return None
        phone = next((name for name in PHONE_ATTRIBUTES if name in writes), None)
        field: str | None
        if "EMAIL" in error.clashes:
            reason, field = "address_taken", ADDRESS_FIELD
        elif error.clashes:
            reason, field = "phone_taken" if error.clashes[0] in PHONE_ATTRIBUTES else "refused", error.clashes[0]
        elif phone and "phone" in error.detail.lower():
            reason, field = "invalid_phone", phone
        else:
            reason, field = "refused", ADDRESS_FIELD if "email" in error.detail.lower() else None
        self._rules.reject_field(change, reason, field if field in writes else None)
        return None

    def _decide_again(self, change: Change, contact: Contact | None) -> None:
        address = change.values.get(ADDRESS_FIELD)
        if contact := contact or (self._directory.read(address) if address else None):
            self._rules.decide_present(change, contact)
        else:
            self._rules.decide_absent(change)

    def _read_back(self) -> None:
        written, self._written = self._written, []
        contacts = self._directory.read_written([change.destination_id for change in written])
        for change in written:
            if not (contact := contacts.get(change.destination_id)):
                change.fail("value_not_stored", ADDRESS_FIELD)
            else:
                for name in self._rules.not_stored(change, contact):
                    if change.op != "failed" and name in _writes(change):
                        self._rules.reject_field(change, "value_not_stored", name)
            change.done = "refused" if change.problem else "delivered"

    def _body(self, change: Change) -> dict[str, Any]:
        body: dict[str, Any] = {"attributes": attributes} if (attributes := _attributes(change)) else {}
        if JOIN in _writes(change):
            body["listIds"] = [self._rules.list_id]
        if BLOCK in _writes(change):
            body["emailBlacklisted"] = True
        return body


def _writes(change: Change) -> dict[str, Any]:
    return change.writes or {}


def _attributes(change: Change) -> dict[str, Any]:
    """Brevo ignores null, and clears on an empty string."""
    writes = _writes(change).items()
    return {name: "" if value is None else value for name, value in writes if name not in (ADDRESS_FIELD, JOIN, BLOCK)}
