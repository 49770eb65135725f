"""Compare: drop the records that the ledger already has, and settle those that need no look at the destination."""

from typing import NamedTuple

from syncward.records.entries import (
    IN_DOUBT,
    NO_ADDRESS,
    NO_VALUES,
    Entry,
    Presence,
    State,
    Transition,
)
from syncward.records.segments import Undelivered
from syncward.sync.mapping import MappedPage
from syncward.sync.open_sync import OpenSync
from syncward.sync.values import Candidate, Decision

# In place of a digest of values, for a record of which only the withdrawal of consent was sent.
WITHDRAWAL_ONLY = b"withdraw"

_ALWAYS_LOOKED_AT = IN_DOUBT | {State.PARTIAL}


class Compared(NamedTuple):
    changed: dict[int, Entry | None]  # By row, with what the ledger knows. These go on down the line.
    to_reconcile: set[int]  # Those of them that go on only to be compared with the destination.
    withdrawals: list[Candidate]  # Of records that the sync no longer takes. These go on too.
    settled: list[Decision]
    unchanged: int


def compare(sync: OpenSync, page: MappedPage, only: set[bytes] | None = None) -> Compared:
    """With `only`, the page's other records are ignored."""
    if not page.keys:  # An idle run does not load the ledger.
        return Compared({}, set(), [], [], 0)
    ledger = sync.ledger
    rows = ledger.differing(page.keys, page.digests, sync.scopes[page.scope])
    unusual = _unusual_rows(sync, page, rows)
    if unusual:
        rows = {row: ledger.get(page.keys[row]) for row in sorted(unusual | rows.keys())}
    considered = len(page.keys)
    if only is not None:
        rows = {row: known for row, known in rows.items() if page.keys[row] in only}
        considered = sum(key in only for key in page.keys)
    compared = Compared(rows, set(), [], [], considered - len(rows))
    for row in sorted(unusual.intersection(rows)):
        _examine(sync, page, row, compared)
    return compared


def _unusual_rows(sync: OpenSync, page: MappedPage, differing: dict[int, Entry | None]) -> set[int]:
    """Those for which "new or changed, so send it" and "the same, so drop it" may both be wrong."""
    if page.baseline or sync.cursor.scan == "reconcile":
        return set(range(len(page.keys)))
    unusual = page.problems.keys() | page.left_out.keys()
    if undelivered := sync.ledger.undelivered:
        unusual.update(row for row, key in enumerate(page.keys) if key in undelivered)
    if len(sync.scopes) > 1:
        return unusual | differing.keys()
    for row, known in differing.items():
        if known and (known.values == page.digests[row] or known.state is State.BASELINE):
            unusual.add(row)
    return unusual


def _examine(sync: OpenSync, page: MappedPage, row: int, compared: Compared) -> None:
    """Move the row out of `compared.changed`, unless the destination has to be asked about it."""
    known = compared.changed[row]
    record = Candidate(
        page.keys[row], page.digests[row], page.locators[row], sync.scopes[page.scope], known, {}, page.consent_of(row)
    )
    is_same = known is not None and known.values == record.digest and row not in page.problems
    if _is_supplied_by_earlier_scope(sync, page.scope, record):
        verdict: Decision | Candidate | None = Decision("skipped", record, skipped_because="in_newer_file")
    elif row in page.left_out:
        verdict = _leave_out(sync, record, page.left_out[row])
    else:
        verdict = _skip_by_history(sync, page, record, is_same)
    if verdict is None and known and is_same and _is_settled(known):
        if sync.cursor.scan == "reconcile" and known.destination_id:
            compared.to_reconcile.add(row)
        else:
            verdict = _leave_as_it_is(sync, record, known)
    if verdict is None:
        if known and known.state is State.BASELINE:
            compared.changed[row] = None
        return
    del compared.changed[row]
    if isinstance(verdict, Decision):
        compared.settled.append(verdict)
    else:
        compared.withdrawals.append(verdict)


def _is_supplied_by_earlier_scope(sync: OpenSync, scope: str, record: Candidate) -> bool:
    undelivered = sync.ledger.undelivered.get(record.key)
    for name, tag in sync.scopes.items():
        if name == scope:
            break
        if (record.known and record.known.scope == tag) or (undelivered and undelivered.scope == name):
            return True
    return False


def _leave_out(sync: OpenSync, record: Candidate, reason: str) -> Decision | Candidate:
    known = record.known
    if record.consent == "withdrawn" and known and known.destination_id and known.values != WITHDRAWAL_ONLY:
        return record.replace(digest=WITHDRAWAL_ONLY, address=known.address, purpose="left_out")
    if len(sync.scopes) == 1:
        return Decision("skipped", record, skipped_because=reason)
    # The ledger must show that this file has the record, or an older file would supply it.
    if known:
        return Decision("skipped", record, known.replace(scope=record.scope), Transition.RELOCATE, None, reason)
    entry = Entry(record.key, NO_VALUES, NO_ADDRESS, None, record.scope)
    return Decision("skipped", record, entry, Transition.SKIP_ABSENT, None, reason)


def _skip_by_history(sync: OpenSync, page: MappedPage, record: Candidate, is_same: bool) -> Decision | None:
    """For a record that is older than the sync's start, or that was set aside and has not changed."""
    known = record.known
    is_new = not known or known.state is State.BASELINE
    if is_new and (is_same or page.baseline):
        entry = Entry(record.key, record.digest, NO_ADDRESS, None, record.scope)
        return Decision("skipped", record, entry, Transition.SKIP_BASELINE, None, "before_start")
    if _is_set_aside(sync.ledger.undelivered.get(record.key), record) and not sync.cursor.scan:
        return Decision("skipped", record, skipped_because="set_aside")
    return None


def _is_set_aside(undelivered: Undelivered | None, record: Candidate) -> bool:
    return undelivered is not None and undelivered.state == "set_aside" and undelivered.values == record.digest.hex()


def _is_settled(known: Entry) -> bool:
    return known.state not in _ALWAYS_LOOKED_AT and known.presence is Presence.PRESENT


def _leave_as_it_is(sync: OpenSync, record: Candidate, known: Entry) -> Decision | None:
    entry = known.replace(scope=record.scope)
    if known.state is not State.DELETED:
        return Decision("unchanged", record, entry, Transition.RELOCATE)
    if sync.definition.recreate:
        return None
    return Decision("skipped", record, entry, Transition.RELOCATE, None, "removed_at_destination")
