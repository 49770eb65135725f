"""Part of recording: enter what a decision has shown about a person in the account's memory, and at the guard."""

from syncward.records.entries import NO_ADDRESS, Transition
from syncward.records.people import Channel, Withdrawal
from syncward.sync.open_sync import OpenSync
from syncward.sync.steps.guard import guarded_changes_in
from syncward.sync.steps.lists import filled_after
from syncward.sync.values import ADDRESS_CHANGES, Decision

_HAS_CONTACT = {
    Transition.CONFIRM,
    Transition.CONFIRM_PART,
    Transition.MATCH,
    Transition.MATCH_PART,
    Transition.CONFIRM_UNLINK,
}


def remember(sync: OpenSync, decision: Decision) -> None:
    record = decision.record
    if record.lacks_some_consent and record.history.address != NO_ADDRESS:  # So it has been looked up.
        for channel in record.withdrawn_channels:
            _remember_withdrawal(sync, decision, channel)
    if not record.problem:
        _remember_contact(sync, decision)
    elif record.problem.reason == "duplicate_address" and sync.cursor.progress.duplicates_due:
        # The search for missing records has been made, so the other record is still in the source.
        sync.people.add_duplicate(record.address, record.key)
    _remember_listing(sync, decision)
    if sync.rules.filtered_lists:
        _remember_filtered_lists(sync, decision)


def clear_guarded_changes(sync: OpenSync, decision: Decision) -> None:
    record = decision.record
    if decision.written and record.key in sync.ledger.guarded:
        for kind, address in guarded_changes_in(decision):
            if kind != ADDRESS_CHANGES or not decision.waits:
                sync.ledger.set_guarded(record.key, kind, address, None)


def _remember_withdrawal(sync: OpenSync, decision: Decision, channel: Channel) -> None:
    record, contact = decision.record, decision.contact
    withdrawal = record.history.address, record.withdrawal_key, channel
    state = sync.people.withdrawal(*withdrawal)
    if not contact:
        if state is Withdrawal.PENDING and not decision.waits:
            sync.people.set_withdrawal(*withdrawal, Withdrawal.NO_CONTACT)
        return
    is_blocklisted = contact.blocklisted if channel is Channel.EMAIL else contact.blocklisted_sms
    if is_blocklisted and state < Withdrawal.DELIVERED:
        sync.people.set_withdrawal(*withdrawal, Withdrawal.DELIVERED)


def _remember_listing(sync: OpenSync, decision: Decision) -> None:
    entry, write = decision.entry, decision.write
    membership, is_listed = None, False
    if write and sync.rules.list_id in write.leave and write.found and decision.written:
        membership = sync.membership_of(write.found.id)
    elif entry and entry.added and decision.transition in _HAS_CONTACT and not decision.record.problem:
        membership, is_listed = sync.membership_of(entry.destination_id), True
    if membership:
        sync.people.set_listed(membership, is_listed)


def _remember_filtered_lists(sync: OpenSync, decision: Decision) -> None:
    write = decision.write
    contact = write.found if write else decision.contact
    if not (contact and contact.id) or (write and not decision.written):
        return
    if decision.record.purpose == "missing" and not sync.rules.unlist_missing:
        return
    for list_id in sorted(sync.rules.filtered_lists):
        if write and (write.delete or list_id in write.leave):
            sync.filled_lists.has_left(list_id, contact.id)
        elif (state := filled_after(decision, list_id, list_id in contact.lists)) is not None:
            sync.filled_lists.set(list_id, contact.id, state)


def _remember_contact(sync: OpenSync, decision: Decision) -> None:
    people, entry, known = sync.people, decision.entry, decision.record.known
    if not entry or entry.address == NO_ADDRESS:
        return
    if decision.transition not in _HAS_CONTACT and decision.skipped_because != "removed_at_destination":
        return
    is_same_contact = known and known.destination_id and known.destination_id == entry.destination_id
    if decision.op == "insert":  # Whoever saw an earlier contact deleted can now find this one.
        people.forget_contact(entry.address)
    elif known and is_same_contact and known.address != entry.address:
        people.vacate(known.address)
    people.add_contact(entry.address, entry.key)
