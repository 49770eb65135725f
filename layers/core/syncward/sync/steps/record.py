"""Record: enter what became of each record in the ledger, and in the run's summary."""

from collections import Counter, defaultdict

from syncward.connectors.destinations import ADDRESS_FIELD
from syncward.core.errors import BadValue
from syncward.records.entries import NO_VALUES, Entry, Presence, State, Transition
from syncward.records.lease import Finding, RunSummary
from syncward.records.segments import Undelivered
from syncward.sync.open_sync import OpenSync
from syncward.sync.steps.decide import was_deleted
from syncward.sync.values import Candidate, Decision

MAX_FINDINGS = 20

_REMOVAL_REFUSED = "The destination did not take some contacts off the list. The next run tries again."


class Recorder:
    """Its changes stay in memory until the next checkpoint."""

    def __init__(self, sync: OpenSync, summary: RunSummary) -> None:
        self._sync = sync
        self._summary = summary
        self._failing: set[bytes] = set()
        self.deferred: set[bytes] = set()
        self.tried: set[bytes] = set()  # Those that are still undelivered, and were looked at in this run.

    def mark_in_doubt(self, decisions: list[Decision]) -> bool:
        """Before they are sent. True if the ledger did not say so already."""
        people = self._sync.rules.people
        creates, updates, new_addresses = list[Entry](), list[Entry](), list[Entry]()
        for decision in decisions:
            op, record, entry, write = decision.op, decision.record, decision.entry, decision.write
            # With a problem only a withdrawal is sent, which is safe to repeat and gives no claim on the contact.
            if record.problem or op == "delete" or not (entry and write):
                continue
            if record.replaces:
                self._sync.ledger.forget([record.replaces])
            if people:
                entry = _before_confirmation(entry, record.known)
            if op == "insert":
                creates.append(entry)
            elif people and ADDRESS_FIELD in write.values:
                new_addresses.append(entry)
            else:
                updates.append(entry)
        move = self._sync.ledger.move
        changed = move(Transition.BEGIN_CREATE, creates) + move(Transition.BEGIN_UPDATE, updates)
        return changed + move(Transition.BEGIN_READDRESS, new_addresses) > 0

    def record(self, scope: str, decisions: list[Decision]) -> None:
        if not decisions:
            return
        ledger = self._sync.ledger
        undelivered = ledger.undelivered
        moves: defaultdict[Transition, list[Entry]] = defaultdict(list)
        ops: list[str] = []
        for decision in decisions:
            op, record, entry, transition = decision.op, decision.record, decision.entry, decision.transition
            if record.problem:
                self._fail(scope, decision, record.problem)
                continue
            if entry and transition:
                moves[transition].append(entry)
                if record.replaces:
                    ledger.forget([record.replaces])
            if op == "skipped":
                self._skip(scope, decision)
                continue
            if undelivered and record.key in undelivered:
                self._clear_undelivered(record.key)
            if record.dropped or decision.edited or decision.accepted or record.purpose == "left_out":
                self._notice_all(scope, decision)
            ops.append(op if decision.write else _op_without_write(decision))
        for transition, entries in moves.items():
            if transition is Transition.FORGET:
                ledger.forget(entry.key for entry in entries)
            else:
                ledger.move(transition, entries)
        counts = self._summary.counts
        for name, count in Counter(ops).items():
            setattr(counts, name, getattr(counts, name) + count)
        counts.failed = len(self._failing)

    def defer(self, scope: str, key: bytes, locator: object, reason: str) -> None:
        self._sync.add_undelivered(key, Undelivered("deferred", scope, self._sealed(locator), None, reason, ""))
        self.deferred.add(key)

    def _fail(self, scope: str, decision: Decision, problem: BadValue) -> None:
        sync, record = self._sync, decision.record
        if record.purpose == "missing":  # It has no place in the source to be read from again.
            self._summary.removals_wait = True
            if _REMOVAL_REFUSED not in self._summary.warnings:
                self._summary.warnings.append(_REMOVAL_REFUSED)
            return
        if decision.entry:
            self._end_failed_creation(record, decision.entry)
        earlier = sync.ledger.undelivered.get(record.key)
        digest = record.digest.hex()
        still_aside = earlier is not None and earlier.state == "set_aside" and earlier.values == digest
        is_aside = still_aside or sync.definition.on_failure == "set_aside"
        locator = self._sealed(record.locator)
        failure = Undelivered(
            "set_aside" if is_aside else "failed", scope, locator, problem.field, problem.reason, digest
        )
        if problem.reason == "duplicate_address" and failure != earlier:
            sync.cursor.removals_due = True  # The record that has the address may have left the source.
        sync.add_undelivered(record.key, failure)
        self.tried.add(record.key)
        if still_aside:
            self._count_skip("set_aside")
        else:
            self._failing.add(record.key)

    def _end_failed_creation(self, record: Candidate, entry: Entry) -> None:
        """A failed update stays in doubt, since part of it may be there. A failed creation must not."""
        ledger = self._sync.ledger
        stored = ledger.get(record.key)
        was_insert = entry.created or not self._sync.rules.people
        if not (stored and stored.state is State.CREATING and was_insert):
            return
        if entry.destination_id:  # The contact was made, and then a value was refused.
            ledger.move(Transition.BEGIN_UPDATE, [entry.replace(listed=False)])
        elif was_deleted(record.known):
            ledger.move(Transition.FIND_DELETED, [stored.replace(values=NO_VALUES)])
        else:
            ledger.forget([record.key])

    def _skip(self, scope: str, decision: Decision) -> None:
        sync, record, reason = self._sync, decision.record, decision.skipped_because
        known = record.known
        self._count_skip(reason)
        if reason == "set_aside":
            moved = sync.ledger.undelivered[record.key]._replace(locator=self._sealed(record.locator))
            sync.ledger.set_undelivered(record.key, moved)
            self.tried.add(record.key)
        elif reason != "in_newer_file":
            self._clear_undelivered(record.key)
        if reason == "removed_at_destination":
            is_news = not known or known.state is not State.DELETED
            if is_news or sync.cursor.scan == "reconcile":
                self._notice(scope, record, BadValue(reason))
        elif reason in ("deleted", "filtered") and known and known.destination_id:
            sync.cursor.removals_due |= known.presence is Presence.PRESENT

    def _count_skip(self, reason: str) -> None:
        self._summary.counts.skipped += 1
        self._summary.skipped_because[reason] += 1

    def _clear_undelivered(self, key: bytes) -> None:
        self._sync.ledger.set_undelivered(key, None)
        self._failing.discard(key)
        self.deferred.discard(key)

    def _notice_all(self, scope: str, decision: Decision) -> None:
        record = decision.record
        if record.purpose == "left_out":
            self._sync.cursor.removals_due = True
        if decision.accepted:
            self._summary.accepted += 1
        for problem in record.dropped:
            self._notice(scope, record, problem)
        for field in decision.edited:
            self._notice(scope, record, BadValue("edited_at_destination", field))

    def _notice(self, scope: str, record: Candidate, problem: BadValue) -> None:
        summary = self._summary
        summary.noticed[problem.reason] += 1
        if len(summary.findings) < MAX_FINDINGS:
            locator = self._sealed(record.locator)
            summary.findings.append(Finding(scope=scope, locator=locator, field=problem.field, reason=problem.reason))

    def _sealed(self, locator: object) -> str:
        return self._sync.runtime.digests.seal(str(locator))


def _before_confirmation(entry: Entry, known: Entry | None) -> Entry:
    """A creation, a new address and a place on the list count only once they are confirmed."""
    if known and entry.destination_id and known.destination_id == entry.destination_id:
        return entry.replace(address=known.address, listed=known.listed)
    return entry.replace(created=False, listed=False)


def _op_without_write(decision: Decision) -> str:
    """A contact that an interrupted run created is counted by the run that finds it."""
    known, entry = decision.record.known, decision.entry
    if decision.op == "unchanged" and known and known.state is State.CREATING and entry and entry.created:
        return "insert"
    return decision.op
