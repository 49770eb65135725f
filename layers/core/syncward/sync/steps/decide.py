"""Decide: what to write for one record. Consent and ownership are decided here. Every function is pure."""

from typing import Any

from syncward.connectors.destinations import ADDRESS_FIELD, Found, Write
from syncward.core.errors import BadValue
from syncward.records.entries import NO_ADDRESS, Entry, State, Transition
from syncward.sync.values import Candidate, Decision, Op, Rules, changes_in

_CONFIRM = Transition.CONFIRM  # Reading an enum's member is slow, and every record of a load needs this one.


def decide(record: Candidate, found: Found | None, rules: Rules) -> Decision:
    if record.erased:
        return _skip(record, "erased", Transition.FIND_DELETED, record.address)
    if not rules.people:
        return _upsert(record, found, rules)
    if record.purpose == "missing":
        return _remove(record, found, rules)
    if found is None:
        return _create_or_skip(record, rules)
    return _update(record, found, rules)


def narrow(decision: Decision, problem: BadValue, rules: Rules) -> Decision:
    """What is left of a write once the destination will not take one part of it."""
    record, write = decision.record, decision.write
    assert write
    if write.delete:  # Taking them off the list is the next best thing.
        return _unlink(record, write.found, rules)
    if problem.field in rules.droppable and problem.field in write.values:
        record = record.replace(values=_without(record.values, problem.field), dropped=(*record.dropped, problem))
        write = write.replace(values=_without(write.values, problem.field))
        return decision.replace(record=record, write=write)
    record = record.replace(problem=problem)
    if write.blocklist and write.values:
        return decision.replace(record=record, write=Write(write.token, {}, write.found, blocklist=True))
    return decision.replace(op="failed", record=record, write=None)


def _upsert(record: Candidate, found: Found | None, rules: Rules) -> Decision:
    """For a record that is not a person. It is sent whole."""
    known, values = record.known, record.values
    if record.waiting:
        values = {name: value for name, value in values.items() if name not in record.waiting}
    destination_id = found.id if found else known.destination_id if known else None
    entry = Entry(record.key, record.digest, NO_ADDRESS, destination_id, record.scope)
    op: Op = "update"
    if found:
        if all(found.values.get(name) == value for name, value in values.items()):
            op = "unchanged"
    elif not known or known.state in (State.CREATING, State.ABSENT):
        op = "insert"
    elif known.state is State.PARTIAL and known.values == record.digest:  # It was not looked up.
        op = "unchanged" if record.waiting else "update"
    elif rules.finds_everything:
        op = "insert"
    if op == "unchanged":
        return Decision(op, record, entry, Transition.MATCH_PART if record.waiting else Transition.MATCH)
    transition = Transition.CONFIRM_PART if record.waiting else _CONFIRM
    return Decision(op, record, entry, transition, Write(record.key, values, found))


def _create_or_skip(record: Candidate, rules: Rules) -> Decision:
    if record.problem:
        if record.consent != "unasked" or record.problem.field == ADDRESS_FIELD:
            return Decision("failed", record)
        record = record.replace(problem=None)  # Nothing would be written, whatever its values.
    if was_deleted(record.known) and not (rules.recreate and record.consent == "subscribed"):
        # Whoever deleted the contact may have been honouring a request.
        return _skip(record, "removed_at_destination", Transition.FIND_DELETED, record.address)
    if record.consent != "subscribed":
        # A withdrawal keeps its claim on the address, so that no other record creates the contact.
        address = record.address if record.consent == "withdrawn" else NO_ADDRESS
        return _skip(record, "not_subscribed", Transition.SKIP_ABSENT, address)
    values = {name: value for name, value in record.values.items() if value is not None}
    join = [rules.list_id] if rules.list_id else []
    entry = Entry(record.key, record.digest, record.address, None, record.scope, created=True, listed=bool(join))
    return Decision("insert", record, entry, Transition.CONFIRM, Write(record.key, values, None, join))


def was_deleted(known: Entry | None) -> bool:
    """For a record that has no contact now: whether it had one, which someone other than the sync removed."""
    if not known or known.state is State.REMOVING:
        return False
    return known.destination_id is not None or known.state is State.DELETED


def _update(record: Candidate, contact: Found, rules: Rules) -> Decision:
    # What the ledger knows counts only if it is about this very contact.
    known = record.known if record.known and record.known.destination_id == contact.id else None
    values = _differences(record, known, contact, rules)
    if ADDRESS_FIELD in values and (contact.opted_out or record.consent == "withdrawn"):
        # A new address would subscribe them again.
        record = record.replace(problem=record.problem or BadValue("opted_out", ADDRESS_FIELD))
    was_listed = rules.list_id in contact.lists or bool(known and known.listed)
    join = [rules.list_id] if rules.list_id and not was_listed and _may_join(record, contact) else []
    blocklist = record.consent == "withdrawn" and not contact.blocklisted
    write = Write(record.key, {} if record.problem else values, contact, join, blocklist=blocklist)
    entry = Entry(
        record.key,
        record.digest,
        record.address,
        contact.id,
        record.scope,
        created=bool(known and known.created),
        listed=was_listed or bool(join),
    )
    if not changes_in(write):
        return _match(record, entry)
    edited = tuple(changes_in(write)) if record.purpose == "reconcile" else ()
    if edited and not rules.repair:
        return Decision("unchanged", record, entry.replace(listed=was_listed), Transition.MATCH, edited=edited)
    return Decision("update", record, entry, Transition.CONFIRM, write, edited=edited)


def _differences(record: Candidate, known: Entry | None, contact: Found, rules: Rules) -> dict[str, Any]:
    values = {
        name: value
        for name, value in record.values.items()
        if contact.values.get(name) != value and not (name in rules.fill_only and name in contact.values)
    }
    # An address that changed at the destination and not in the source may be the person's own doing, so it stays.
    is_as_delivered = known and known.address == record.address and known.state is not State.UNVERIFIED
    if is_as_delivered and record.purpose != "reconcile":
        values.pop(ADDRESS_FIELD, None)
    return values


def _may_join(record: Candidate, contact: Found) -> bool:
    has_said_no = contact.blocklisted or bool(contact.unsubscribed_lists)
    return record.consent == "subscribed" and not record.problem and not has_said_no


def _match(record: Candidate, entry: Entry) -> Decision:
    if record.problem:
        return Decision("failed", record)
    # After a crash, a contact counts as ours only if it is exactly what we were about to create.
    if record.known and record.known.state is State.CREATING:
        entry = entry.replace(created=True)
    return Decision("unchanged", record, entry, Transition.MATCH)


def _remove(record: Candidate, contact: Found | None, rules: Rules) -> Decision:
    known = record.known
    assert known
    # Deleting someone who opted out would erase the opt-out.
    if contact and rules.delete_missing and known.created and not contact.opted_out:
        return Decision("delete", record, known, Transition.FORGET, Write(record.key, {}, contact, delete=True))
    return _unlink(record, contact, rules)


def _unlink(record: Candidate, contact: Found | None, rules: Rules) -> Decision:
    known = record.known
    assert known
    if not contact and (not known.destination_id or (rules.delete_missing and known.created)):
        return Decision("delete", record, known, Transition.FORGET)
    # With no contact the id is still kept, to show that someone else deleted it if the record comes back.
    entry = known.replace(destination_id=contact.id) if contact else known
    write = None
    if contact and rules.list_id and rules.list_id in contact.lists:
        write = Write(record.key, {}, contact, leave=[rules.list_id])
    return Decision("delete", record, entry, Transition.CONFIRM_UNLINK, write)


def _skip(record: Candidate, reason: str, transition: Transition, address: bytes) -> Decision:
    entry = Entry(record.key, record.digest, address, None, record.scope)
    return Decision("skipped", record, entry, transition, skipped_because=reason)


def _without(values: dict[str, Any], field: str | None) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name != field}
