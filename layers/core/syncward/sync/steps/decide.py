"""Decide: what to write for one record. Consent and ownership are decided here. Every function is pure."""

from typing import Any

from syncward.connectors.destinations import ADDRESS_FIELD, Found, Write
from syncward.core.addresses import mailbox
from syncward.core.errors import BadValue
from syncward.core.values import PLACEHOLDERS
from syncward.records.entries import NO_ADDRESS, NO_VALUES, Entry, State, Transition
from syncward.records.people import Channel
from syncward.sync.steps.consent import consent_write, entry_for, facts_after, may_join
from syncward.sync.steps.lists import is_only_on_our_lists, lists_outgrown, lists_to_join
from syncward.sync.steps.opt_outs import decide_opt_out
from syncward.sync.steps.reverse import decide_reversal
from syncward.sync.steps.upsert import upsert
from syncward.sync.values import Candidate, Decision, Op, Rules, changes_in

_CONFIRM = Transition.CONFIRM  # Reading an enum's member is slow, and every record of a load needs this one.


def decide(record: Candidate, found: Found | None, rules: Rules) -> Decision:
    if not (rules.people or record.erased):
        return decide_opt_out(record, found) if rules.opt_outs else upsert(record, found, rules)
    if record.purpose == "edit":
        return (
            decide_reversal(record, record.reversal, found, rules) if record.reversal else _edit(record, found, rules)
        )
    if record.purpose == "missing":
        return _remove(record, found, rules)
    if record.erased or (record.history.withdrawn and record.consent == "subscribed"):
        if found and _is_our_unconfirmed_creation(record, found, rules):
            return _skip_forbidden(record).replace(write=Write(record.token, {}, found, delete=True))
        if found and record.erased and (leaving := _stop_mailing_old_address(record, found, rules)):
            return leaving
        if record.erased or not found:
            return _skip_forbidden(record)
    if not found:
        return _create_or_skip(record, rules)
    return _update(record, found, rules).replace(contact=found)


def narrow(decision: Decision, problem: BadValue, rules: Rules) -> Decision:
    """What is left of a write once the destination will not take one part of it."""
    record, write = decision.record, decision.write
    assert write
    if write.delete and record.purpose == "missing":  # Taking them off the list is the next best thing.
        return _unlink(record, write.found, rules)
    if may_drop(problem.field, write, rules):
        record = record.replace(values=_without(record.values, problem.field), dropped=(*record.dropped, problem))
        return decision.replace(record=record, write=write.replace(values=_without(write.values, problem.field)))
    record = record.replace(problem=problem)
    if write.found and write.values and (write.blocklist or write.blocklist_sms or write.leave):
        return decision.replace(record=record, write=write.replace(values={}, join=()), transition=None)
    return decision.replace(op="failed", record=record, write=None, transition=None)


def may_drop(field: str | None, write: Write, rules: Rules) -> bool:
    """A number that has to be cleared is no bad value, and must not be passed over as one."""
    if field is None or field not in rules.droppable or field not in write.values:
        return False
    return field != rules.sms_field or write.values[field] is not None


def _is_our_unconfirmed_creation(record: Candidate, contact: Found, rules: Rules) -> bool:
    known = record.known
    if not (known and known.state is State.CREATING and is_only_on_our_lists(contact, rules)):
        return False
    if record.erased:
        # Deleting loses an opt-out, which is safe only for an address that its erasure keeps out for good.
        return known.address in (record.erased, record.address)
    return not contact.opted_out


def _stop_mailing_old_address(record: Candidate, contact: Found, rules: Rules) -> Decision | None:
    """An erasure under an address that was never sent has not found the contact, which still has the old one."""
    known = entry_for(record, contact)
    if not known:
        return None
    record = record.replace(consent="withdrawn" if record.consent == "withdrawn" else "unasked")
    write = consent_write(record, contact, rules)
    return None if write.is_empty else _only_consent(record, known, write, rules).replace(contact=contact)


def _skip_forbidden(record: Candidate) -> Decision:
    """For someone who was erased, or who said no in another record."""
    if record.purpose == "consent":
        return Decision("unchanged", record)
    if record.erased:
        return _skip(record, "erased", Transition.FIND_DELETED, record.erased)
    if record.problem:
        return Decision("failed", record)
    # With no digest it is looked at whenever it is read, since the other record may say yes again.
    entry = Entry(record.key, NO_VALUES, NO_ADDRESS, None, record.scope)
    return Decision("skipped", record, entry, Transition.SKIP_ABSENT, skipped_because="withdrawn_elsewhere")


def _create_or_skip(record: Candidate, rules: Rules) -> Decision:
    if record.purpose == "consent":
        return Decision("unchanged", record)
    if record.problem:
        if record.consent != "unasked" or record.problem.field == ADDRESS_FIELD:
            return Decision("failed", record)
        record = record.replace(problem=None)  # Nothing would be written, whatever its values.
    if record.history.deleted and not (rules.recreate and record.consent == "subscribed"):
        # Whoever deleted the contact may have been honouring a request.
        return _skip(record, "removed_at_destination", Transition.FIND_DELETED, record.address)
    blocklist_sms = record.sms_consent == "withdrawn"
    if record.consent == "subscribed":
        values = {name: value for name, value in _allowed_values(record, rules).items() if value is not None}
        join = [rules.list_id, *record.lists] if rules.list_id else list(record.lists)
        write = Write(record.token, values, join=join, blocklist_sms=blocklist_sms)
    elif record.consent == "withdrawn" and rules.suppress and Channel.EMAIL not in record.history.sent:
        address = {ADDRESS_FIELD: record.values[ADDRESS_FIELD]}
        write = Write(record.token, address, blocklist=True, blocklist_sms=blocklist_sms)
    else:
        return _skip(record, "not_subscribed", Transition.SKIP_ABSENT, NO_ADDRESS)
    entry = Entry(record.key, record.digest, record.address, None, record.scope, created=True)
    transition = Transition.CONFIRM_PART if _withholds_number(record, rules) else _CONFIRM
    return Decision("insert", record, facts_after(entry, record, write, rules), transition, write)


def _update(record: Candidate, contact: Found, rules: Rules) -> Decision:
    known = entry_for(record, contact)
    values = {} if record.purpose == "consent" else _differences(record, known, contact, rules)
    if ADDRESS_FIELD in values and not record.exchange:
        record = record.replace(problem=record.problem or _objection_to_new_address(record, contact))
    write = consent_write(record, contact, rules)
    notices = _notices(record, contact)
    if record.problem or record.purpose == "consent":
        return _only_consent(record, known, write, rules).replace(notices=notices)
    was_listed = rules.list_id in contact.lists or bool(known and known.listed)
    wanted = [rules.list_id] if rules.list_id and not was_listed else []
    would_join = [*wanted, *lists_to_join(record, contact)] if may_join(record, contact) else []
    join = would_join if not record.history.withdrawn else []
    whole = write.replace(values=values | write.values, join=join)
    if record.history.filled and record.consent == "subscribed":
        whole = whole.replace(leave=sorted({*write.leave, *lists_outgrown(record, contact)}))
    if record.purpose == "reconcile":
        notices += tuple(BadValue("edited_at_destination", name) for name in changes_in(whole))
    if record.purpose != "reconcile" or rules.repair:
        write = whole
    # What another record's withdrawal keeps back is looked at again whenever this record is read.
    is_partial = _withholds_number(record, rules) or (record.history.withdrawn and bool(would_join or write.leave))
    return _update_with(record, known, write, is_partial, rules).replace(notices=notices)


def _update_with(record: Candidate, known: Entry | None, write: Write, is_partial: bool, rules: Rules) -> Decision:
    assert write.found
    entry = Entry(record.key, record.digest, record.address, write.found.id, record.scope)
    entry = facts_after(entry.replace(created=bool(known and known.created)), record, write, rules)
    if not write.is_empty:
        return Decision("update", record, entry, Transition.CONFIRM_PART if is_partial else _CONFIRM, write)
    # After a crash, a contact counts as ours only if it is exactly what we were about to create.
    if known and known.state is State.CREATING:
        entry = entry.replace(created=True)
    return Decision("unchanged", record, entry, Transition.MATCH_PART if is_partial else Transition.MATCH)


def _only_consent(record: Candidate, known: Entry | None, write: Write, rules: Rules) -> Decision:
    """It gives the record no claim on the contact, and confirms none of its values."""
    entry = None
    if known and known.destination_id and not record.replaces:
        entry = facts_after(known.replace(scope=record.scope), record, write, rules)
    transition = Transition.AMEND if entry else None
    if not write.is_empty:
        return Decision("update", record, entry, transition, write)
    op: Op = "failed" if record.problem else "unchanged"
    return Decision(op, record) if entry == known else Decision(op, record, entry, transition)


def _objection_to_new_address(record: Candidate, contact: Found) -> BadValue | None:
    if contact.opted_out or record.withdrawn_channels:  # A new address would subscribe them again.
        return BadValue("opted_out", ADDRESS_FIELD)
    if record.history.withdrawn:
        return BadValue("address_withdrawn", ADDRESS_FIELD)
    return None


def _notices(record: Candidate, contact: Found) -> tuple[BadValue, ...]:
    """Where the record and the contact disagree on consent, and a sync must not settle it."""
    if record.consent == "subscribed" and contact.blocklisted and record.purpose != "consent":
        return (BadValue("stays_blocklisted"),)
    is_mailable = {Channel.EMAIL: not contact.blocklisted, Channel.SMS: not contact.blocklisted_sms}
    if any(is_mailable[channel] for channel in record.history.sent):
        return (BadValue("subscribed_again"),)
    return ()


def _withholds_number(record: Candidate, rules: Rules) -> bool:
    return record.history.sms_withdrawn and record.values.get(rules.sms_field or "") is not None


def _allowed_values(record: Candidate, rules: Rules) -> dict[str, Any]:
    return _without(record.values, rules.sms_field) if _withholds_number(record, rules) else record.values


def _differences(record: Candidate, known: Entry | None, contact: Found, rules: Rules) -> dict[str, Any]:
    wanted = _allowed_values(record, rules)
    for name in rules.add_only.intersection(wanted):
        wanted = wanted | {name: sorted({*wanted[name], *contact.values.get(name, ())})}
    values = {
        name: value
        for name, value in wanted.items()
        if contact.values.get(name) != value and not (name in rules.fill_only and name in contact.values)
    }
    # An address that changed at the destination and not in the source may be the person's own doing, so it stays.
    is_as_delivered = known and known.address == record.address and known.state is not State.UNVERIFIED
    if is_as_delivered and record.purpose != "reconcile":
        values.pop(ADDRESS_FIELD, None)
    if ADDRESS_FIELD in values and mailbox(values[ADDRESS_FIELD]) == mailbox(contact.values.get(ADDRESS_FIELD, "")):
        del values[ADDRESS_FIELD]
    # A placeholder that was once sent as if it were a value would otherwise stay for good.
    blank = rules.fields - record.values.keys()
    return values | {name: None for name in blank if contact.values.get(name) in PLACEHOLDERS}


def _edit(record: Candidate, contact: Found | None, rules: Rules) -> Decision:
    """It creates nobody, and leaves no entry in a ledger."""
    if not contact or record.erased:
        return Decision("failed", record.replace(problem=BadValue("erased" if record.erased else "no_such_contact")))
    values = {name: value for name, value in record.values.items() if contact.values.get(name) != value}
    problem = _objection_to_new_address(record, contact) if ADDRESS_FIELD in values else None
    if values.get(rules.sms_field or "") and _withholds_number(record, rules):
        problem = BadValue("number_withdrawn", rules.sms_field)
    if problem:
        return Decision("failed", record.replace(problem=problem))
    write = Write(record.token, values, contact)
    if rules.list_id and rules.list_change == "leave" and rules.list_id in contact.lists:
        write = write.replace(leave=[rules.list_id])
    if rules.list_id and rules.list_change == "join" and rules.list_id not in contact.lists:
        if record.history.withdrawn or not may_join(record, contact):
            return Decision("skipped", record, skipped_because="opted_out")
        write = write.replace(join=[rules.list_id])
    return Decision("unchanged", record) if write.is_empty else Decision("update", record, write=write, contact=contact)


def _remove(record: Candidate, contact: Found | None, rules: Rules) -> Decision:
    known = record.known
    assert known
    if not (contact and rules.delete_missing and known.created):
        return _unlink(record, contact, rules)
    is_wanted_elsewhere = bool(record.other_lists) or not set(contact.lists) <= {rules.list_id, *record.history.filled}
    if contact.opted_out or is_wanted_elsewhere:  # Deleting someone who opted out would erase the opt-out.
        return _unlink(record, contact, rules)
    return Decision("delete", record, known, Transition.FORGET, Write(record.token, {}, contact, delete=True))


def _unlink(record: Candidate, contact: Found | None, rules: Rules) -> Decision:
    known = record.known
    assert known
    if not contact:
        return Decision("delete", record, known, Transition.FORGET)
    cleared = (rules.cleared_when_missing - record.other_fields).intersection(contact.values)
    write = Write(record.token, dict.fromkeys(sorted(cleared)), contact)
    entry = known.replace(destination_id=contact.id)
    if rules.unlist_missing:
        leave = lists_outgrown(record, contact)
        if rules.list_id and rules.list_id in contact.lists and rules.list_id not in record.other_lists:
            leave.append(rules.list_id)
        write = write.replace(leave=leave)
        entry = entry.replace(added=False)
    return Decision(
        "delete", record, entry, Transition.CONFIRM_UNLINK, None if write.is_empty else write, contact=contact
    )


def _skip(record: Candidate, reason: str, transition: Transition, address: bytes) -> Decision:
    entry = Entry(record.key, record.digest, address, None, record.scope)
    return Decision("skipped", record, entry, transition, skipped_because=reason)


def _without(values: dict[str, Any], field: str | None) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name != field}
