"""Record: enter what became of each record in the ledger, and in the run's summary."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from syncward.core.errors import BadValue
from syncward.records.entries import NO_VALUES, Entry, Presence, State, Transition
from syncward.records.lease import Finding, RunSummary
from syncward.records.segments import Undelivered
from syncward.sync.awaited import Awaited
from syncward.sync.open_sync import OpenSync
from syncward.sync.steps.remember import clear_guarded_changes, remember
from syncward.sync.values import PUT_OFF, Candidate, Decision, effects_of

MAX_FINDINGS = 20

_AMEND = Transition.AMEND  # Reading an enum's member is slow, and every record is held against this one.
_REMOVAL_REFUSED = "The destination did not take some contacts off the list. The next run tries again."


class Recorder:
    """Its changes stay in memory until the next checkpoint."""

    def __init__(self, sync: OpenSync, summary: RunSummary) -> None:
        self._sync = sync
        self._summary = summary
        self._failing: set[bytes] = set()
        self._undelivered_consent: set[bytes] = set()  # They stay failed even if the rest of their row is delivered.
        self._counted_while_waiting: dict[bytes, str] = {}  # By token, the op.
        self._noticed_while_waiting: set[tuple[bytes, str, str | None]] = set()
        self.awaited = Awaited(sync)
        self.deferred: set[bytes] = set()
        self.put_off: set[bytes] = set()
        self.tried: set[bytes] = set()  # Those that are still undelivered, and were looked at in this run.

    def record(self, scope: str, decisions: list[Decision]) -> None:
        if not decisions:
            return
        ledger = self._sync.ledger
        undelivered, people = ledger.undelivered, self._sync.is_guarded
        if self._sync.sync.destination.waits_for_contacts:
            self.awaited.note(scope, decisions)
        moves: defaultdict[Transition, list[Entry]] = defaultdict(list)
        ops: list[str] = []
        for decision in decisions:
            op, record, entry, transition = decision.op, decision.record, decision.entry, decision.transition
            if people and not self._record_person(scope, decision):
                continue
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
            if record.dropped or decision.accepted:
                self._notice_all(scope, decision)
            ops.append(op if decision.write else _op_without_write(decision))
        self._sync.has_progressed |= bool(moves)
        for transition, entries in moves.items():
            if transition is Transition.FORGET:
                ledger.forget(entry.key for entry in entries)
            else:
                ledger.move(transition, entries)
        for name, count in Counter(ops).items():
            self._add_to_count(name, count)
        self._summary.counts.failed = len(self._failing)

    def _record_person(self, scope: str, decision: Decision) -> bool:
        """What only people and their opt-outs have. False if that is all that there is to record."""
        sync, record = self._sync, decision.record
        if sync.takes_people:
            remember(sync, decision)
        clear_guarded_changes(sync, decision)
        for effect in effects_of(decision) if decision.written else ():
            self._summary.effects[effect] += 1
        for notice in decision.notices:
            self._notice(scope, record, notice)
        if decision.transition is _AMEND and (decision.written or not decision.write):
            self._amend(decision)
        if record.problem:
            if record.purpose == "consent":
                self._undelivered_consent.add(record.key)
            return True
        if decision.waits or self._counted_while_waiting:
            self._count_once(decision)
        if record.purpose == "consent" and decision.write:
            self._add_to_count("update", 1)
        return record.purpose != "consent"

    def _amend(self, decision: Decision) -> None:
        """Unless another record has meanwhile taken its contact over."""
        entry, ledger = decision.entry, self._sync.ledger
        stored = ledger.get(decision.record.key)
        if entry and stored and stored.destination_id == entry.destination_id:
            ledger.move(Transition.AMEND, [entry])

    def _count_once(self, decision: Decision) -> None:
        """A record that waits at the guard comes down the line again. Its earlier count is taken back."""
        token, op = decision.record.token, decision.counted_as
        earlier = self._counted_while_waiting.pop(token, None)
        if earlier and op:
            taken_back = op if earlier == "update" and op == "unchanged" else earlier
            self._add_to_count(taken_back, -1)
            if earlier == "skipped":
                self._summary.skipped_because -= Counter(held=1)
            op = "update" if earlier == "update" else op
        if decision.waits and (op or earlier):
            self._counted_while_waiting[token] = op or earlier or ""

    def _add_to_count(self, op: str, count: int) -> None:
        counts = self._summary.counts
        setattr(counts, op, getattr(counts, op) + count)

    def count_as_failing(self, keys: Iterable[bytes]) -> None:
        """For records that failed earlier, and are not tried now."""
        self._failing.update(keys)
        self._summary.counts.failed = len(self._failing)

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
        may_be_the_connection = decision.backs_off and sync.cursor.suspects_connection
        is_aside = still_aside or (sync.definition.on_failure == "set_aside" and not may_be_the_connection)
        locator = self._sealed(record.locator)
        failure = Undelivered(
            "set_aside" if is_aside else "failed", scope, locator, problem.field, problem.reason, digest
        )
        if decision.backs_off:
            sync.has_progressed = True
            refusals = earlier.refusals if earlier and earlier.values == digest else 0
            job = sync.cursor.progress.number
            failure = failure._replace(refusals=refusals + 1, refused_at=sync.runtime.now(), refused_in=job)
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
        elif record.history.deleted:
            ledger.move(Transition.FIND_DELETED, [stored.replace(values=NO_VALUES)])
        else:
            ledger.forget([record.key])

    def _skip(self, scope: str, decision: Decision) -> None:
        sync, record = self._sync, decision.record
        reason = "held" if decision.waits else decision.skipped_because
        known = record.known
        if reason == PUT_OFF:
            self._relocate_undelivered(scope, record)
            self.put_off.add(record.key)
            self.count_as_failing([record.key])
            return
        self._count_skip(reason)
        if reason == "set_aside" and record.key in sync.ledger.undelivered:
            self._relocate_undelivered(scope, record)
            self.tried.add(record.key)
        elif reason != "in_newer_file":
            self._clear_undelivered(record.key)
        if reason == "removed_at_destination":
            is_news = not known or known.state is not State.DELETED
            if is_news or sync.cursor.scan == "reconcile":
                self._notice(scope, record, BadValue(reason))
        elif reason in ("deleted", "filtered") and known and known.destination_id:
            sync.cursor.removals_due |= known.presence is Presence.PRESENT

    def _relocate_undelivered(self, scope: str, record: Candidate) -> None:
        if earlier := self._sync.ledger.undelivered.get(record.key):
            self._sync.add_undelivered(record.key, earlier._replace(scope=scope, locator=self._sealed(record.locator)))

    def _count_skip(self, reason: str) -> None:
        self._summary.counts.skipped += 1
        self._summary.skipped_because[reason] += 1

    def _clear_undelivered(self, key: bytes) -> None:
        if key in self._undelivered_consent:
            return
        self._sync.ledger.set_undelivered(key, None)
        self._failing.discard(key)
        self.deferred.discard(key)

    def _notice_all(self, scope: str, decision: Decision) -> None:
        record = decision.record
        if decision.accepted:
            self._summary.accepted += 1
        for problem in record.dropped:
            self._notice(scope, record, problem)

    def _notice(self, scope: str, record: Candidate, problem: BadValue) -> None:
        if (record.key, problem.reason, problem.field) in self._noticed_while_waiting:
            return
        if record.key in self._sync.ledger.guarded:
            self._noticed_while_waiting.add((record.key, problem.reason, problem.field))
        self.notice_at(scope, record.locator, problem)

    def notice_at(self, scope: str, locator: object, problem: BadValue) -> None:
        summary = self._summary
        summary.noticed[problem.reason] += 1
        if len(summary.findings) < MAX_FINDINGS:
            sealed = self._sealed(locator)
            summary.findings.append(Finding(scope=scope, locator=sealed, field=problem.field, reason=problem.reason))

    def _sealed(self, locator: object) -> str:
        return self._sync.runtime.digests.seal(str(locator))


def _op_without_write(decision: Decision) -> str:
    """A contact that an interrupted run created is counted by the run that finds it."""
    known, entry = decision.record.known, decision.entry
    if decision.op == "unchanged" and known and known.state is State.CREATING and entry and entry.created:
        return "insert"
    return decision.op
