"""Removing what has left the source, behind a guard that hands large removals to a person."""

from collections.abc import Container
from contextlib import suppress

from syncward.connectors.batches import chunks
from syncward.core.clock import DAY
from syncward.core.errors import Refusal
from syncward.proposals.repository import SYSTEM, Draft, Proposals
from syncward.records.cursor import Hold
from syncward.records.entries import Entry, Presence, State, Transition
from syncward.records.proposal import OPEN
from syncward.sync.delivery import Delivery
from syncward.sync.leased_sync import LeasedSync
from syncward.sync.missing import Missing, Search, is_worth_finding_missing
from syncward.sync.open_sync import OpenSync
from syncward.sync.steps.guard import with_count
from syncward.sync.values import Candidate

REMOVALS_PER_BATCH = 500


def passes_guard(sync: OpenSync, count: int, size: int) -> bool:
    a_day_ago = sync.runtime.now() - DAY
    recent = sum(removed for at, removed in sync.cursor.removals if at > a_day_ago)
    limits = sync.definition.guard
    return recent + count <= min(limits.most, limits.share * (size + recent))


class Removals:
    def __init__(self, leased: LeasedSync, delivery: Delivery, planned: Container[bytes] | None = None) -> None:
        """With `planned`, no other record is removed."""
        self._leased = leased
        self._sync = leased.sync
        self._delivery = delivery
        self._planned = planned
        self._proposals = Proposals(leased.runtime.table, leased.runtime.digests)

    def settle(self) -> bool:
        """Look for missing records if that is due, and act on what is found. True if the source was read."""
        sync, cursor, summary = self._sync, self._sync.cursor, self._leased.summary
        verdict = self._verdict()
        if not verdict and not (cursor.removals_due and (cursor.held_removals or is_worth_finding_missing(sync))):
            cursor.removals_due = False
            sync.seen.discard()
            return False
        missing = self._find_missing()
        if missing.obstacle:
            sync.seen.discard()
            summary.warnings.append(missing.obstacle)
            summary.removals_wait = sync.definition.acts_on_missing
            return False
        self._record_movements(missing)
        begun = [entry for entry in missing.removable if entry.state is State.REMOVING]
        asked, fresh = self._split([entry for entry in missing.removable if entry.state is not State.REMOVING])
        size = missing.size - len(asked) if verdict == "applied" else missing.size
        fresh += self._follow_verdict(verdict, asked)
        self._remove(begun)
        if fresh and not cursor.held_removals:
            if passes_guard(sync, len(fresh), size):
                self._remove(fresh)
            else:
                self._hold(fresh, missing.size)
        cursor.removals_due = summary.removals_wait or not all(map(self._is_planned, begun + fresh))
        sync.seen.discard()
        return True

    def _find_missing(self) -> Missing:
        sync, search = self._sync, Search(self._sync)
        try:
            return search.find_missing()
        finally:  # The next slice does not come across these again.
            for moved, scope, locator in search.moved:
                if current := sync.ledger.get(moved.key):
                    sync.ledger.move(Transition.RELOCATE, [current.replace(scope=sync.scopes[scope])])
                    self._leased.recorder.defer(scope, moved.key, locator, "other_file")

    def _verdict(self) -> str | None:
        """How the proposal for the held removals ended, if it has. A plan leaves that to a run."""
        held = self._sync.cursor.held_removals
        if not held or self._planned is not None:
            return None
        status = self._proposals.get(held.proposal_id).status_at(self._sync.runtime.now())
        return None if status in OPEN else status

    def _split(self, entries: list[Entry]) -> tuple[list[Entry], list[Entry]]:
        """Those that a person was asked about, and the rest."""
        if not self._sync.cursor.held_removals:
            return [], entries
        asked = [entry for entry in entries if entry.presence is Presence.HELD]
        return asked, [entry for entry in entries if entry.presence is not Presence.HELD]

    def _follow_verdict(self, verdict: str | None, asked: list[Entry]) -> list[Entry]:
        """Returns the entries that must be asked about again."""
        cursor = self._sync.cursor
        if not cursor.held_removals or (asked and not verdict):
            return []
        unanswered: list[Entry] = []
        if verdict == "applied":
            self._leased.begin_answer(cursor.held_removals, "deletes", "list_removals")
            self._remove(asked)
        elif verdict == "rejected":
            self._sync.ledger.move(Transition.KEEP, asked)
        elif verdict:  # An expired or cancelled proposal is not a refusal.
            unanswered = asked
        else:
            with suppress(Refusal):
                self._proposals.cancel(cursor.held_removals.proposal_id, SYSTEM, "records_came_back")
        cursor.held_removals = None
        return unanswered

    def _record_movements(self, missing: Missing) -> None:
        ledger = self._sync.ledger
        ledger.move(Transition.RETURN, missing.back)
        ledger.move(Transition.GO_MISSING, [entry for entry in missing.gone if entry.presence is not Presence.KEPT])
        ledger.forget(entry.key for entry in missing.gone if entry.state is State.ABSENT)

    def _hold(self, entries: list[Entry], size: int) -> None:
        sync = self._sync
        deletes = sum(entry.created for entry in entries) if sync.rules.delete_missing else 0
        content = {
            "delete": deletes,
            "unlink": len(entries) - deletes,
            "out_of": size,
            "records": sync.runtime.digests.of(sorted(entry.key.hex() for entry in entries)),
        }
        if not sync.rules.unlist_missing:
            content |= {"unlink": 0, "clear": len(entries)}
        draft = Draft("sync", sync.sync.name, sync.sync.connections, "remove", content, SYSTEM)
        proposal, _ = self._proposals.submit(draft)
        # The approval must cover these records and no others.
        sync.ledger.move(Transition.GO_MISSING, [entry for entry in sync.ledger if entry.presence is Presence.HELD])
        sync.ledger.move(Transition.HOLD_REMOVAL, entries)
        sync.cursor.held_removals = Hold(proposal_id=proposal.key, count=len(entries))

    def _is_planned(self, entry: Entry) -> bool:
        return self._planned is None or entry.key in self._planned

    def _remove(self, entries: list[Entry]) -> None:
        sync, cursor = self._sync, self._sync.cursor
        stays = not sync.rules.unlist_missing
        for batch in chunks(list(filter(self._is_planned, entries)), REMOVALS_PER_BATCH):
            self._leased.stop_if_paused()
            now = sync.runtime.now()
            cursor.removals = with_count(
                cursor.removals, now, sum(entry.state is not State.REMOVING for entry in batch)
            )
            # No longer listed, so that one who returns to the source joins the list again.
            sync.ledger.move(
                Transition.BEGIN_REMOVAL, [entry.replace(listed=entry.listed and stays) for entry in batch]
            )
            # Two syncs that lose one person at once must not each leave them on the list for the other's sake.
            self._leased.checkpoint()
            begun = (sync.ledger.get(entry.key) for entry in batch)
            self._delivery.send([removal_of(entry) for entry in begun if entry])


def removal_of(entry: Entry) -> Candidate:
    return Candidate(entry.key, entry.values, None, entry.scope, entry, {}, purpose="missing")
