"""Part of deciding: what to write for a record that is not a person. It is sent whole. Every function is pure."""

from syncward.connectors.destinations import Found, Write
from syncward.records.entries import NO_ADDRESS, NO_VALUES, Entry, State, Transition
from syncward.sync.values import Candidate, Decision, Op, Rules

_CONFIRM = Transition.CONFIRM  # Reading an enum's member is slow, and every record of a load needs this one.


def upsert(record: Candidate, found: Found | None, rules: Rules) -> Decision:
    known, values = record.known, record.values
    if rules.only_live and not record.is_new:
        return _without_sending(record)
    if not (found or rules.creates):
        return _unmatched(record)
    if record.waiting:
        values = {name: value for name, value in values.items() if name not in record.waiting}
        if not values:
            return _hold_back(record)
    destination_id = found.id if found else known.destination_id if known else None
    entry = Entry(record.key, record.digest, NO_ADDRESS, destination_id, record.scope)
    if record.is_new and record.waiting:
        entry = entry.replace(added=True)
    op: Op = "insert"
    if found:
        op = "unchanged" if all(found.values.get(name) == value for name, value in values.items()) else "update"
    elif known:
        op = _op_by_ledger(record, known, rules)
    if op == "unchanged":
        return Decision(op, record, entry, Transition.MATCH_PART if record.waiting else Transition.MATCH)
    transition = Transition.CONFIRM_PART if record.waiting else _CONFIRM
    write = Write(record.key, values, found)
    return Decision(
        op, record, entry, transition, write.replace(live=True) if record.is_new and not record.waiting else write
    )


def _hold_back(record: Candidate) -> Decision:
    """The ledger does not get its digest, so it is looked at whenever it is read."""
    known = record.known
    if known and known.state is State.PARTIAL and known.values == record.digest:
        return Decision("unchanged", record)
    decision = Decision("skipped", record, skipped_because="waits_for_contact")
    if known:
        return decision
    entry = Entry(record.key, NO_VALUES, NO_ADDRESS, None, record.scope, added=record.is_new)
    return decision.replace(entry=entry, transition=Transition.SKIP_ABSENT)


def _op_by_ledger(record: Candidate, known: Entry, rules: Rules) -> Op:
    if known.state is State.PARTIAL and known.values == record.digest:  # It was not looked up.
        return "unchanged" if record.waiting else "update"
    is_new = known.state in (State.CREATING, State.ABSENT)
    return "insert" if is_new or rules.finds_everything else "update"


def _without_sending(record: Candidate) -> Decision:
    """For an event that is not new. Whatever has become of it since, it had its one chance."""
    known = record.known
    entry = Entry(record.key, record.digest, NO_ADDRESS, None, record.scope)
    if known and known.state in (State.DELIVERED, State.UNVERIFIED):
        return Decision("unchanged", record, entry, Transition.MATCH)
    is_in_doubt = known is not None and known.state is State.CREATING and not known.added
    reason = "sent_in_doubt" if is_in_doubt else "not_new"
    return Decision("skipped", record, entry, Transition.SKIP_ABSENT, skipped_because=reason)


def _unmatched(record: Candidate) -> Decision:
    """With no digest it is looked at whenever it is read, since its match may have come by then."""
    entry = Entry(record.key, NO_VALUES, NO_ADDRESS, None, record.scope)
    return Decision("skipped", record, entry, Transition.SKIP_ABSENT, skipped_because="no_match")
