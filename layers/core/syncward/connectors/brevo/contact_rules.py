"""What to write for one record, given the contact that Brevo holds. Consent is decided here and nowhere else."""

from typing import Any

from syncward.connectors.brevo.attributes import Contact
from syncward.connectors.contract import ADDRESS_FIELD, Change
from syncward.core.definition import SyncDefinition
from syncward.core.errors import BadValue
from syncward.records.ledger import ABSENT, CREATED, CREATING, IN_DOUBT, LISTED, REMOVED, REMOVING

# Beside attributes, `Change.writes` may hold these two. Neither is ever false.
JOIN = "joins_list"
BLOCK = "blocklisted"


class ContactRules:
    def __init__(self, definition: SyncDefinition) -> None:
        self.list_id = definition.destination.list_id
        self._recreate = definition.recreate
        self._fill_only = {name for name, rule in definition.fields.items() if rule.write == "if_empty"}
        self._droppable = {name for name, rule in definition.fields.items() if rule.on_invalid == "drop"}

    def must_read_first(self, change: Change) -> bool:
        """Whether a contact whose id we know can only be written after a look at it."""
        entry = change.entry
        return bool(
            not entry
            or change.verify
            or change.must_read
            or change.problem
            or entry.flags & IN_DOUBT
            or entry.address != change.address
            or self._joins(change, entry.flags)
            or self._fill_only
            or None in change.values.values()
        )

    def decide_unseen(self, change: Change) -> None:
        """For a known contact that is written without being read."""
        assert change.entry
        change.destination_id, change.flags = change.entry.destination_id, change.entry.flags & (CREATED | LISTED)
        change.writes = {name: value for name, value in change.values.items() if name != ADDRESS_FIELD}
        if change.consent == "withdrawn":
            change.writes[BLOCK] = True
        change.op = "update" if change.writes else "unchanged"

    def decide_absent(self, change: Change) -> None:
        entry = change.entry
        was_there = entry and (entry.destination_id or entry.flags & REMOVED) and not entry.flags & REMOVING
        change.destination_id, change.before, change.writes = 0, None, None
        if change.consent == "unasked":
            change.problem = None  # Nothing would be written, whatever its values.
        if change.problem:
            change.op = "failed"
        elif was_there and not (self._recreate and change.consent == "subscribed"):
            change.skip("removed_at_destination", REMOVED)  # Whoever deleted it may have been honouring a request.
        elif change.consent != "subscribed":
            change.skip("not_subscribed", ABSENT)
        else:
            change.op, change.flags = "insert", CREATED | (LISTED if self.list_id else 0)
            change.writes = {name: value for name, value in change.values.items() if value is not None}
            if self.list_id:
                change.writes[JOIN] = True

    def decide_present(self, change: Change, contact: Contact) -> None:
        entry = change.entry
        same_contact = entry is not None and entry.destination_id == contact.id
        flags = entry.flags & (CREATED | LISTED) if entry and same_contact else 0
        writes = self._differences(change, contact)
        if entry and same_contact and entry.address == change.address and not (change.verify or entry.flags & IN_DOUBT):
            writes.pop(ADDRESS_FIELD, None)  # Changed in Brevo, perhaps by the person, and not in the source.
        if ADDRESS_FIELD in writes and (contact.opted_out or change.consent == "withdrawn"):
            change.problem = change.problem or BadValue("opted_out", ADDRESS_FIELD)
        if change.problem:
            writes = {}
        if self.list_id in contact.list_ids:
            flags |= LISTED
        elif self._joins(change, flags) and not (change.problem or contact.email_blocked or contact.lists_left):
            writes[JOIN] = True
            flags |= LISTED
        if change.consent == "withdrawn" and not contact.email_blocked:
            writes[BLOCK] = True
        # After a crash, a contact counts as ours only if it is exactly what we were about to create.
        resumed_insert = entry and entry.flags & CREATING and not writes
        change.destination_id, change.flags = contact.id, flags | (CREATED if resumed_insert else 0)
        change.before, change.writes = contact.values, writes
        change.op = "update" if writes else "failed" if change.problem else "unchanged"

    def reject_field(self, change: Change, reason: str, field: str | None) -> bool:
        """Drop the field if its rule allows, or else fail the record. True if something is left to send."""
        assert change.writes is not None
        if field in self._droppable and field in change.writes:
            change.dropped += (BadValue(reason, field),)
            change.values.pop(field, None)
            del change.writes[field]
            return True
        if BLOCK in change.writes and len(change.writes) > 1:
            change.problem, change.writes = BadValue(reason, field), {BLOCK: True}
            return True
        change.fail(reason, field)
        return False

    def not_stored(self, change: Change, contact: Contact) -> list[str]:
        """What was sent and is not there."""
        held = contact.values | {JOIN: self.list_id in contact.list_ids, BLOCK: contact.email_blocked}
        return [name for name, value in (change.writes or {}).items() if held.get(name) != value]

    def _differences(self, change: Change, contact: Contact) -> dict[str, Any]:
        held = contact.values
        return {
            name: value
            for name, value in change.values.items()
            if held.get(name) != value and not (name in self._fill_only and name in held)
        }

    def _joins(self, change: Change, flags: int) -> bool:
        return bool(self.list_id) and change.consent == "subscribed" and not flags & LISTED
