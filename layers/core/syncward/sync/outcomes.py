"""Entering what became of each record in the ledger and in the run's summary."""

from syncward.connectors.contract import Change
from syncward.core.errors import BadValue
from syncward.records.lease import Finding, RunSummary
from syncward.records.ledger import (
    ABSENT,
    BASELINE,
    CREATED,
    CREATING,
    HELD,
    IN_DOUBT,
    KEPT,
    LISTED,
    NO_ADDRESS,
    RELEASED,
    REMOVED,
    Note,
)
from syncward.sync.state import OpenSync

MOST_FINDINGS = 20

_NO_VALUES = b""


class Outcomes:
    def __init__(self, sync: OpenSync, summary: RunSummary) -> None:
        self._sync = sync
        self._summary = summary
        self.failing: set[bytes] = set()
        self.deferred: set[bytes] = set()
        self.tried: set[bytes] = set()  # Those that still have a note, and were looked at in this run.

    def mark_in_doubt(self, scope: str, changes: list[Change]) -> None:
        ledger, tag = self._sync.ledger, self._sync.scopes[scope]
        for change in changes:
            if change.problem:
                continue  # Only a withdrawal is sent, which is safe to repeat and gives no claim on the contact.
            if change.replaces:
                ledger.forget(change.replaces)
            if change.op == "insert":
                ledger.put(change.key, _NO_VALUES, change.address, 0, tag, IN_DOUBT | CREATING)
            else:
                self._put_in_doubt(change, tag)
            change.marked = True

    def settle(self, scope: str, changes: list[Change]) -> None:
        ledger, tag, counts = self._sync.ledger, self._sync.scopes[scope], self._summary.counts
        notes, ops = ledger.notes, dict.fromkeys(("insert", "update", "unchanged"), 0)
        for change in changes:
            if change.problem:
                self._fail(scope, change, change.problem)
                continue
            if change.op == "skipped":
                self._skip(scope, change)
                continue
            entry = change.entry
            settled = (change.key, change.digest, change.address, change.destination_id, tag, change.flags)
            if change.marked or entry != settled:
                if change.replaces and not change.marked:
                    ledger.forget(change.replaces)
                ledger.put(*settled)
            if notes and change.key in notes:
                self._clear_note(change.key)
            arrived_earlier = entry and entry.flags & CREATING and change.flags & CREATED
            ops["insert" if arrived_earlier else change.op] += 1
            if change.dropped or change.edited or change.left_out:
                self._notice_all(scope, change)
        counts.insert += ops["insert"]
        counts.update += ops["update"]
        counts.unchanged += ops["unchanged"]
        self._summary.accepted += sum(change.done == "accepted" for change in changes)
        counts.failed = len(self.failing)

    def defer(self, scope: str, key: bytes, locator: object, reason: str) -> None:
        self._sync.note(key, Note("deferred", scope, self._stored(locator), None, reason, ""))
        self.deferred.add(key)

    def _put_in_doubt(self, change: Change, tag: bytes) -> None:
        """A new address and a place on the list count only once they are confirmed."""
        address, flags, entry = change.address, IN_DOUBT | change.flags & CREATED, change.entry
        if entry and entry.destination_id == change.destination_id:
            address, flags = entry.address, flags | entry.flags & LISTED
        self._sync.ledger.put(change.key, _NO_VALUES, address, change.destination_id, tag, flags)

    def _fail(self, scope: str, change: Change, problem: BadValue) -> None:
        sync, entry = self._sync, change.entry
        if change.marked:
            if change.destination_id:  # Part of it may be there, so the next try reads the contact first.
                self._put_in_doubt(change, sync.scopes[scope])
            elif entry:
                sync.ledger.put(*entry._replace(key=change.key, flags=entry.flags | IN_DOUBT))
            else:
                sync.ledger.forget(change.key)
        earlier = sync.ledger.notes.get(change.key)
        still_aside = earlier and earlier.state == "set_aside" and earlier.values == change.digest.hex()
        aside = still_aside or sync.definition.on_failure == "set_aside"
        locator, digest = self._stored(change.locator), change.digest.hex()
        note = Note("set_aside" if aside else "failed", scope, locator, problem.field, problem.reason, digest)
        if problem.reason == "duplicate_address" and note != earlier:
            sync.cursor.census_due = True  # The record that holds the address may have left the source.
        sync.note(change.key, note)
        self.tried.add(change.key)
        if still_aside:
            self._count_skip("set_aside")
        else:
            self.failing.add(change.key)

    def _skip(self, scope: str, change: Change) -> None:
        sync, entry, reason = self._sync, change.entry, change.skipped_because
        ledger, tag = sync.ledger, sync.scopes[scope]
        self._count_skip(reason)
        if reason == "set_aside":
            ledger.note(change.key, ledger.notes[change.key]._replace(locator=self._stored(change.locator)))
            self.tried.add(change.key)
        elif reason != "in_newer_file":
            self._clear_note(change.key)
        if change.flags & (ABSENT | REMOVED | BASELINE):
            # An address that has no contact stays claimed only to keep another record from creating one.
            claimed = change.flags & REMOVED or (change.flags & ABSENT and change.consent == "withdrawn")
            settled = (change.key, change.digest, change.address if claimed else NO_ADDRESS, 0, tag, change.flags)
            if ledger.get(change.key) != settled:
                if change.replaces:
                    ledger.forget(change.replaces)
                ledger.put(*settled)
            newly_removed = not (entry and entry.flags & REMOVED)
            if reason == "removed_at_destination" and (newly_removed or sync.cursor.scan == "reconcile"):
                self._notice(scope, change, BadValue(reason))
        elif reason in ("deleted", "filtered", "no_address"):
            if entry and entry.destination_id and reason != "no_address" and not entry.flags & (RELEASED | HELD | KEPT):
                sync.cursor.census_due = True
            if len(sync.scopes) > 1 and not (entry and entry.scope == tag):  # So that no older file supplies it.
                kept = entry._replace(scope=tag) if entry else (change.key, _NO_VALUES, NO_ADDRESS, 0, tag, ABSENT)
                ledger.put(*kept)

    def _count_skip(self, reason: str) -> None:
        self._summary.counts.skipped += 1
        self._summary.skipped_because[reason] += 1

    def _clear_note(self, key: bytes) -> None:
        self._sync.ledger.note(key, None)
        self.failing.discard(key)
        self.deferred.discard(key)

    def _notice_all(self, scope: str, change: Change) -> None:
        if change.left_out:
            self._sync.cursor.census_due = True
        for problem in (*change.dropped, *(BadValue("edited_at_destination", name) for name in change.edited)):
            self._notice(scope, change, problem)

    def _notice(self, scope: str, change: Change, problem: BadValue) -> None:
        summary = self._summary
        summary.noticed[problem.reason] += 1
        if len(summary.findings) < MOST_FINDINGS:
            locator = self._stored(change.locator)
            summary.findings.append(Finding(scope=scope, locator=locator, field=problem.field, reason=problem.reason))

    def _stored(self, locator: object) -> str:
        return self._sync.context.digests.seal(str(locator))
