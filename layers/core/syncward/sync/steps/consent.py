"""Part of deciding: what a person's consent asks of a contact that exists. Every function is pure.

Where two facts disagree, the one that mails less wins.
"""

from syncward.connectors.destinations import Found, Write
from syncward.records.entries import IN_DOUBT, NO_NUMBER, UNKNOWN_NUMBER, Entry, State, Transition
from syncward.records.people import Channel, Filled
from syncward.sync.values import Candidate, Decision, Rules, filter_exits


def entry_for(record: Candidate, contact: Found) -> Entry | None:
    """What the ledger knows counts only if it is about this very contact."""
    known = record.known
    return known if known and (known.destination_id == contact.id or known.state is State.CREATING) else None


def consent_write(record: Candidate, contact: Found, rules: Rules) -> Write:
    """The part of a write that only takes away. It is sent whatever else is wrong with the record."""
    due = [channel for channel in record.withdrawn_channels if channel not in record.history.sent]
    lacks_sms_yes = record.sms_consent == "unasked" or Channel.SMS in record.history.overruled
    clears_number = lacks_sms_yes and has_our_number(record, contact, rules)
    leave = [rules.list_id] if rules.list_id and _leaves_list(record, contact, rules) else []
    if record.history.filled:
        leave += _filtered_lists_to_leave(record, contact)
    return Write(
        record.token,
        {rules.sms_field: None} if rules.sms_field and clears_number else {},
        contact,
        leave=leave,
        blocklist=Channel.EMAIL in due and not contact.blocklisted,
        blocklist_sms=Channel.SMS in due and not contact.blocklisted_sms,
    )


def may_join(record: Candidate, contact: Found) -> bool:
    """By the record and the contact. Another record's withdrawal may still forbid it."""
    has_said_no = contact.blocklisted or bool(contact.unsubscribed_lists)
    return record.consent == "subscribed" and not has_said_no


def has_our_number(record: Candidate, contact: Found, rules: Rules) -> bool:
    known = entry_for(record, contact)
    number = contact.values.get(rules.sms_field or "")
    if not (known and number):
        return False
    # Format 1 kept no digest of the number, and a write in doubt has stored none yet.
    cannot_tell = known.number == UNKNOWN_NUMBER or known.state in IN_DOUBT
    return known.number == rules.digest_number(number) or (cannot_tell and number == record.number)


def facts_after(entry: Entry, record: Candidate, write: Write, rules: Rules) -> Entry:
    """The entry, with what will be true of the contact's list and number once the write is confirmed."""
    contact = write.found
    known = entry_for(record, contact) if contact else None
    is_on_list = contact is not None and rules.list_id in contact.lists
    joins, leaves = rules.list_id in write.join, rules.list_id in write.leave
    listed = joins or is_on_list or bool(known and known.listed)
    takes_over = record.consent == "subscribed" and record.history.listed_by_a_sync
    added = joins or (is_on_list and (takes_over or bool(known and known.added)))
    number = None
    if rules.sms_field in write.values:
        number = write.values[rules.sms_field or ""]
    elif contact and has_our_number(record, contact, rules):
        number = contact.values[rules.sms_field or ""]
    return entry.replace(
        listed=listed and not leaves,
        added=added and not leaves,
        number=rules.digest_number(number) if number else NO_NUMBER,
    )


def without_blocklisting(decision: Decision, rules: Rules) -> Decision:
    """While a blocklisting waits, the person leaves the list or loses their number. Both can be undone."""
    record, write, entry = decision.record, decision.write, decision.entry
    assert write and write.found
    contact = write.found
    if write.blocklist:
        write = write.replace(leave=[one for one in contact.lists if one in (rules.list_id, *record.history.filled)])
    if write.blocklist_sms and rules.sms_field and rules.sms_field in contact.values:
        write = write.replace(values=write.values | {rules.sms_field: None})
    write = write.replace(blocklist=False, blocklist_sms=False)
    return _narrowed(
        decision.replace(waits=True, entry=facts_after(entry, record, write, rules) if entry else None), write
    )


def without_filter_exits(decision: Decision, *, is_rejected: bool) -> Decision:
    """While they wait, the record is not settled, so that it is looked at again."""
    assert decision.write
    exits = filter_exits(decision)
    write = decision.write.replace(leave=[one for one in decision.write.leave if one not in exits])
    if not is_rejected:
        decision = decision.replace(waits=True, transition=Transition.CONFIRM_PART)
    elif write.is_empty:
        decision = decision.replace(op="unchanged")
    return _narrowed(decision, write)


def _narrowed(decision: Decision, write: Write) -> Decision:
    if not write.is_empty:
        return decision.replace(write=write)
    transitions = {Transition.CONFIRM: Transition.MATCH, Transition.CONFIRM_PART: Transition.MATCH_PART}
    return decision.replace(
        write=None, transition=transitions.get(decision.transition or Transition.AMEND, decision.transition)
    )


def only_leaving(decision: Decision, rules: Rules) -> Decision | None:
    """For a record whose new address was rejected. Its no may still be this contact's, and leaving can be undone."""
    record = decision.record.replace(problem=None, dropped=())
    assert decision.write and decision.write.found
    contact = decision.write.found
    known = entry_for(record, contact)
    if record.consent == "subscribed" or not known:
        return None
    ours = [
        one for one, how in record.history.filled.items() if how is not Filled.SEEN or record.consent == "withdrawn"
    ]
    if rules.list_id and (known.added or record.consent == "withdrawn"):
        ours.append(rules.list_id)
    write = Write(record.token, {}, contact, leave=[one for one in ours if one in contact.lists])
    if write.is_empty:
        return None
    return Decision("update", record, facts_after(known, record, write, rules), Transition.AMEND, write, waits=True)


def _leaves_list(record: Candidate, contact: Found, rules: Rules) -> bool:
    known = entry_for(record, contact)
    if rules.list_id not in contact.lists:
        return False
    if not (known and known.added):
        return record.consent == "unasked" and record.history.listed_by_this_source and not record.problem
    # Another record's withdrawal may have come while we were putting them there.
    was_overtaken = record.consent == "subscribed" and record.history.withdrawn and known.state in IN_DOUBT
    return record.consent == "unasked" or Channel.EMAIL in record.history.overruled or was_overtaken


def _filtered_lists_to_leave(record: Candidate, contact: Found) -> list[str]:
    if record.problem and not entry_for(record, contact):  # The contact may be another record's.
        return []
    leaving: tuple[Filled, ...] = ()
    if record.consent == "unasked" or Channel.EMAIL in record.history.overruled:
        leaving = (Filled.ADDED, Filled.IN_DOUBT)
    elif record.consent == "subscribed" and record.history.withdrawn:
        leaving = (Filled.IN_DOUBT,)
    return [one for one, how in record.history.filled.items() if how in leaving and one in contact.lists]
