"""Compare: drop the records that the ledger already has, and settle those that need no look at the destination."""

from dataclasses import dataclass, field

from syncward.records.entries import IN_DOUBT, NO_ADDRESS, NO_VALUES, Entry, Presence, State, Transition
from syncward.sync.mapping import MappedPage
from syncward.sync.open_sync import OpenSync
from syncward.sync.steps.withdrawals import remember_consent, rows_about_consent
from syncward.sync.values import ADDRESS_CHANGES, PUT_OFF, Candidate, Decision

_ALWAYS_LOOKED_AT = IN_DOUBT | {State.PARTIAL}


@dataclass
class Compared:
    changed: dict[int, Entry | None]  # By row, with what the ledger knows. These go on down the line.
    unchanged: int
    to_reconcile: set[int] = field(default_factory=set)  # They go on only to be compared with the destination.
    # Rows whose consent calls for a look at their contact. That goes on even if the rest of the row does not.
    consent_due: dict[int, Entry | None] = field(default_factory=dict)
    settled: list[Decision] = field(default_factory=list)


def compare(sync: OpenSync, page: MappedPage, only: set[bytes] | None = None) -> Compared:
    """With `only`, the page's other records are ignored."""
    if not page.keys:  # An idle run does not load the ledger.
        return Compared({}, 0)
    ledger = sync.ledger
    rows = ledger.differing(page.keys, page.digests, sync.scopes[page.scope])
    about_consent = rows_about_consent(sync, page) if sync.takes_people else set()
    unusual = _unusual_rows(sync, page, rows) | about_consent
    if unusual:
        rows = {row: rows[row] if row in rows else ledger.get(page.keys[row]) for row in sorted(unusual | rows.keys())}
    considered = len(page.keys)
    if only is not None:
        rows = {row: known for row, known in rows.items() if page.keys[row] in only}
        considered = sum(key in only for key in page.keys)
    compared = Compared(rows, considered - len(rows))
    for row in sorted(unusual.intersection(rows)):
        decision = _examine(sync, page, row, compared, is_about_consent=row in about_consent)
        if decision:
            del compared.changed[row]
            compared.settled.append(decision)
    return compared


def _unusual_rows(sync: OpenSync, page: MappedPage, differing: dict[int, Entry | None]) -> set[int]:
    """Those for which "new or changed, so send it" and "the same, so drop it" may both be wrong."""
    if page.baseline or sync.cursor.scan == "reconcile":
        return set(range(len(page.keys)))
    unusual = page.problems.keys() | page.left_out.keys()
    undelivered, guarded = sync.ledger.undelivered, sync.ledger.guarded
    if undelivered or guarded:
        unusual.update(row for row, key in enumerate(page.keys) if key in undelivered or key in guarded)
    if len(sync.scopes) > 1:
        return unusual | differing.keys()
    if any(differing.values()):
        for row, known in differing.items():
            if known and (known.values == page.digests[row] or known.state is State.BASELINE):
                unusual.add(row)
    return unusual


def _examine(
    sync: OpenSync, page: MappedPage, row: int, compared: Compared, *, is_about_consent: bool
) -> Decision | None:
    """None if the destination has to be asked about the row."""
    known = compared.changed[row]
    record = Candidate(page.keys[row], page.digests[row], page.locators[row], sync.scopes[page.scope], known, {})
    if _is_supplied_by_earlier_scope(sync, page.scope, record):
        return Decision("skipped", record, skipped_because="in_newer_file")
    is_same = known is not None and known.values == record.digest and row not in page.problems
    if known and known.state is State.BASELINE:
        known = compared.changed[row] = None
    is_before_start = not known and (is_same or page.baseline)
    if is_about_consent:
        is_due = remember_consent(sync, page, row, known, sends=not is_before_start)
        if is_due or record.key in sync.ledger.guarded:
            compared.consent_due[row] = known
    if row in page.left_out:
        return _leave_out(sync, record, page.left_out[row])
    if is_before_start:
        entry = Entry(record.key, record.digest, NO_ADDRESS, None, record.scope)
        return Decision("skipped", record, entry, Transition.SKIP_BASELINE, skipped_because="before_start")
    if reason := _reason_not_to_try(sync, record, row not in compared.consent_due):
        return Decision("skipped", record, skipped_because=reason)
    if not (known and is_same and _is_settled(known)) or row in compared.consent_due:
        return None
    if known.destination_id and _is_being_reconciled(sync, known):
        compared.to_reconcile.add(row)
        return None
    return _leave_as_it_is(sync, record, known)


def _is_supplied_by_earlier_scope(sync: OpenSync, scope: str, record: Candidate) -> bool:
    if len(sync.scopes) == 1:
        return False
    undelivered = sync.ledger.undelivered.get(record.key)
    noted_in = {change.scope for change in sync.ledger.guarded.get(record.key, ())}
    if undelivered:
        noted_in.add(undelivered.scope)
    for name, tag in sync.scopes.items():
        if name == scope:
            break
        if (record.known and record.known.scope == tag) or name in noted_in:
            return True
    return False


def _leave_out(sync: OpenSync, record: Candidate, reason: str) -> Decision:
    if len(sync.scopes) == 1:
        return Decision("skipped", record, skipped_because=reason)
    # The ledger must show that this file has the record, or an older file would supply it.
    if record.known:
        entry = record.known.replace(scope=record.scope)
        return Decision("skipped", record, entry, Transition.RELOCATE, skipped_because=reason)
    entry = Entry(record.key, NO_VALUES, NO_ADDRESS, None, record.scope)
    return Decision("skipped", record, entry, Transition.SKIP_ABSENT, skipped_because=reason)


def _reason_not_to_try(sync: OpenSync, record: Candidate, may_put_off: bool) -> str | None:
    """For a record that failed before, and has not changed since."""
    earlier = sync.ledger.undelivered.get(record.key)
    if not earlier or earlier.values != record.digest.hex():
        return None
    if earlier.state == "set_aside":
        is_due = sync.cursor.scan and earlier.refused_in != sync.cursor.progress.number
        is_due = is_due or (sync.cursor.progress.duplicates_due and earlier.reason == "duplicate_address")
        return None if is_due else "set_aside"
    is_put_off = may_put_off and earlier.refusals and earlier.refused_in >= sync.puts_off_from
    is_wanted_now = record.key in sync.due_for_retry or record.key in sync.ledger.guarded
    return PUT_OFF if is_put_off and not is_wanted_now else None


def _is_settled(known: Entry) -> bool:
    return known.state not in _ALWAYS_LOOKED_AT and known.presence is Presence.PRESENT


def _is_being_reconciled(sync: OpenSync, known: Entry) -> bool:
    """A repair that would put an address back may have waited for the guard until after its scan."""
    guarded = sync.ledger.guarded.get(known.key, ())
    waited = any(change.kind == ADDRESS_CHANGES and change.address == known.address.hex() for change in guarded)
    return sync.cursor.scan == "reconcile" or waited


def _leave_as_it_is(sync: OpenSync, record: Candidate, known: Entry) -> Decision | None:
    decision = Decision("unchanged", record)
    if known.scope != record.scope:
        decision = Decision("unchanged", record, known.replace(scope=record.scope), Transition.RELOCATE)
    if known.state is not State.DELETED:
        return decision
    if not sync.takes_people or known.address in sync.erased:
        return decision.replace(op="skipped", skipped_because="erased")
    if sync.definition.recreate or not sync.people.has_had_contact(known.address, known.key):
        return None
    return decision.replace(op="skipped", skipped_because="removed_at_destination")
