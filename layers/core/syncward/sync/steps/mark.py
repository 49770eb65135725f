"""Part of writing: enter in the ledger what is about to be sent, so that a successor knows what to check."""

from collections.abc import Iterable
from itertools import groupby

from syncward.connectors.destinations import ADDRESS_FIELD, Write
from syncward.records.entries import Entry, Transition
from syncward.records.people import Filled
from syncward.sync.open_sync import OpenSync
from syncward.sync.values import Decision


def mark_in_doubt(sync: OpenSync, decisions: list[Decision]) -> bool:
    """True if the ledger did not say so already."""
    if sync.takes_people:
        return sum([_mark_people(sync, some, are_new) for are_new, some in groupby(decisions, _is_plain_creation)]) > 0
    creates = [one.entry for one in decisions if one.entry and one.op == "insert"]
    updates = [one.entry for one in decisions if one.entry and one.op != "insert"]
    return sync.ledger.move(Transition.BEGIN_CREATE, creates) + sync.ledger.move(Transition.BEGIN_UPDATE, updates) > 0


def mark_as_unsent(sync: OpenSync, decision: Decision) -> None:
    """For a live write that is known not to have arrived."""
    assert decision.entry
    mark_in_doubt(sync, [decision.replace(entry=decision.entry.replace(added=True))])
    sync.cursor.live_in_flight = None


def _is_plain_creation(decision: Decision) -> bool:
    """There is no contact and no entry yet, so there is nothing else to put in doubt."""
    record, write = decision.record, decision.write
    is_new = decision.op == "insert" and not (record.known or record.replaces or record.exchange or record.problem)
    return is_new and write is not None and not write.found


def _mark_people(sync: OpenSync, decisions: Iterable[Decision], are_plain_creations: bool) -> int:
    if are_plain_creations:  # All at once, since a first load has nothing else.
        entries = [_before_confirmation(one.entry, None, one.write) for one in decisions if one.entry and one.write]
        return sync.ledger.move(Transition.BEGIN_CREATE, entries)
    return sum(_mark_person(sync, decision) + _mark_lists(sync, decision) for decision in decisions)


def _mark_person(sync: OpenSync, decision: Decision) -> int:
    record, entry, write, ledger = decision.record, decision.entry, decision.write, sync.ledger
    known = record.known
    assert write
    if sync.rules.filtered_lists:  # An entry speaks of the sync's main list alone.
        main = {sync.rules.list_id}
        write = write.replace(
            join=[one for one in write.join if one in main], leave=[one for one in write.leave if one in main]
        )
    if record.exchange:
        taken_over = record.exchange.replace(key=record.key, scope=record.scope)
        return ledger.move(Transition.BEGIN_READDRESS, [taken_over])
    if write.delete and (known or record.reversal):  # Or our own delete would pass for someone else's.
        sync.people.forget_contact(known.address if known else record.history.address)
    if record.purpose != "missing" and not entry and write.leave and write.found and write.found.id:
        # The contact may be another record's, which must not take this for an edit made at the destination.
        owner = ledger.owner_of_id(write.found.id)
        return ledger.move(Transition.AMEND, [owner.replace(listed=False)]) if owner else 0
    if record.purpose == "missing" or write.delete or not entry:
        return 0
    if record.problem or decision.transition is Transition.AMEND:
        # It only takes away, which is safe to repeat and gives no claim on the contact.
        stored = ledger.get(record.key)
        is_leaving = write.leave and stored and stored.destination_id == entry.destination_id
        return ledger.move(Transition.AMEND, [stored.replace(listed=False)]) if stored and is_leaving else 0
    if record.replaces:
        ledger.forget([record.replaces])
    transition = Transition.BEGIN_READDRESS if ADDRESS_FIELD in write.values else Transition.BEGIN_UPDATE
    if decision.op == "insert":
        transition = Transition.BEGIN_CREATE
    return ledger.move(transition, [_before_confirmation(entry, known, write)])


def _mark_lists(sync: OpenSync, decision: Decision) -> int:
    write, filled = decision.write, decision.record.history.filled
    if not (sync.rules.filtered_lists and write and write.found and write.found.id):
        return 0
    lists = sync.rules.filtered_lists.intersection([*write.join, *write.leave])
    lists |= {one for one, how in filled.items() if how is Filled.IN_DOUBT}
    for list_id in sorted(lists):
        sync.filled_lists.set(list_id, write.found.id, Filled.IN_DOUBT)
    return len(lists)


def _before_confirmation(entry: Entry, known: Entry | None, write: Write) -> Entry:
    """Whether or not the write arrives, a later yes must still join the list, and a later no must still leave it."""
    if not (known and entry.destination_id and known.destination_id == entry.destination_id):
        return entry.replace(created=False, listed=False, added=entry.added or bool(write.leave))
    return entry.replace(
        address=known.address,
        listed=known.listed and not write.leave,
        added=known.added or bool(write.join),
        number=known.number,
    )
