"""Removing what has left the source, behind a guard that hands large removals to a person."""

from collections.abc import Container
from contextlib import suppress

from syncward.core.clock import DAY
from syncward.core.errors import Refusal
from syncward.proposals.repository import SYSTEM, Draft, Proposals
from syncward.records.cursor import HeldRemovals
from syncward.records.ledger import ABSENT, CREATED, HELD, IN_DOUBT, KEPT, LISTED, RELEASED, REMOVING, Entry
from syncward.records.proposal import OPEN
from syncward.sync.census import Census, needs_census, take_census
from syncward.sync.shift import Shift
from syncward.sync.state import OpenSync

GUARD_SHARE = 0.1
GUARD_COUNT = 1000
REMOVALS_PER_CHECKPOINT = 500

GONE_FLAGS = RELEASED | HELD | KEPT | REMOVING


def passes_guard(sync: OpenSync, count: int, size: int) -> bool:
    a_day_ago = sync.context.table.clock.now() - DAY
    recent = sum(removed for at, removed in sync.cursor.removals if at > a_day_ago)
    return recent + count <= min(GUARD_COUNT, GUARD_SHARE * (size + recent))


class Removals:
    def __init__(self, shift: Shift) -> None:
        self._shift = shift
        self._sync = shift.sync
        self._proposals = Proposals(shift.context.table, shift.context.digests)

    def settle(self, planned: Container[bytes] | None = None) -> bool:
        """Take a census if one is due, and act on it. With `planned`, remove nothing else. True if one was taken."""
        sync, cursor = self._sync, self._sync.cursor
        held = cursor.held_removals
        verdict = self._proposals.get(held.proposal_id).status_at(sync.context.table.clock.now()) if held else None
        decided = held is not None and verdict not in OPEN and planned is None
        if not decided and not (cursor.census_due and (held or needs_census(sync))):
            cursor.census_due = False
            return False
        census = take_census(sync, GONE_FLAGS)
        if census.obstacle:
            self._shift.summary.warnings.append(census.obstacle)
            self._shift.summary.removals_wait = sync.definition.on_missing != "keep"
            return False
        self._note_movements(census)
        approved = [entry for entry in census.removable if entry.flags & HELD] if held else []
        begun = [entry for entry in census.removable if entry.flags & REMOVING and not (held and entry.flags & HELD)]
        settled = {entry.key for entry in (*approved, *begun)}
        fresh = [entry for entry in census.removable if entry.key not in settled]
        if decided and verdict == "applied":
            self._remove(approved)
        elif decided and verdict == "rejected":
            self._flag(approved, KEPT | RELEASED, without=HELD)
        elif decided:  # It expired or was cancelled, which is no answer.
            fresh += approved
        elif held and not approved:
            with suppress(Refusal):
                self._proposals.cancel(held.proposal_id, SYSTEM, "records_came_back")
        if decided or not approved:
            cursor.held_removals = None
        self._remove([entry for entry in begun if planned is None or entry.key in planned])
        if fresh and not cursor.held_removals:
            if passes_guard(sync, len(fresh), census.size - len(approved) * (verdict == "applied")):
                self._flag(fresh, 0, without=HELD)
                self._remove([entry for entry in fresh if planned is None or entry.key in planned])
            else:
                self._hold(fresh, census.size)
        cursor.census_due = planned is not None and any(entry.key not in planned for entry in (*begun, *fresh))
        return True

    def _note_movements(self, census: Census) -> None:
        ledger = self._sync.ledger
        self._flag(census.back, 0, without=RELEASED | HELD | KEPT)
        self._flag(census.gone, RELEASED, without=HELD)
        for entry in census.gone:
            if entry.flags & ABSENT:
                ledger.forget(entry.key)
        for moved, scope, locator in census.moved:
            if current := ledger.get(moved.key):
                ledger.put(*current._replace(scope=self._sync.scopes[scope]))
                self._shift.outcomes.defer(scope, moved.key, locator, "other_file")

    def _flag(self, entries: list[Entry], flags: int, without: int = 0) -> None:
        for entry in entries:
            if (changed := entry.flags & ~without | flags) != entry.flags:
                self._sync.ledger.put(*entry._replace(flags=changed))

    def _hold(self, entries: list[Entry], size: int) -> None:
        sync = self._sync
        deletes = sum(bool(entry.flags & CREATED) for entry in entries) * (sync.definition.on_missing == "delete")
        content = {
            "delete": deletes,
            "unlink": len(entries) - deletes,
            "out_of": size,
            "records": sync.context.digests.of(sorted(entry.key.hex() for entry in entries)),
        }
        draft = Draft("sync", sync.sync.name, sync.sync.connections, "remove", content, SYSTEM)
        proposal, _ = self._proposals.submit(draft)
        for entry in sync.ledger:  # The approval must cover these records and no others.
            self._flag([entry], 0, without=HELD)
        for entry in entries:
            sync.ledger.put(*entry._replace(flags=entry.flags | HELD))
        sync.cursor.held_removals = HeldRemovals(proposal_id=proposal.key, count=len(entries))

    def _remove(self, entries: list[Entry]) -> None:
        shift, sync, cursor = self._shift, self._sync, self._sync.cursor
        for start in range(0, len(entries), REMOVALS_PER_CHECKPOINT):
            some = entries[start : start + REMOVALS_PER_CHECKPOINT]
            shift.stop_if_paused()
            now = sync.context.table.clock.now()
            cursor.removals = [(at, count) for at, count in cursor.removals if at > now - DAY]
            cursor.removals.append((now, sum(not entry.flags & REMOVING for entry in some)))
            self._flag(some, REMOVING | IN_DOUBT, without=LISTED)  # So that one who returns joins the list again.
            shift.checkpoint()
            for entry, deleted in sync.destination.remove(some, sync.definition.on_missing == "delete"):
                if deleted:
                    sync.ledger.forget(entry.key)
                else:
                    sync.ledger.put(*entry._replace(values=b"", flags=entry.flags & CREATED | RELEASED | KEPT))
                shift.summary.counts.delete += 1
