"""Guard: which of the decided writes may go now.

Blocklistings, new addresses and exits from filtered lists are counted over a whole pass, so each waits until the pass
has been read. Then all of a kind go, or all are held for a person by `sync/holds.py`. `sync/removals.py` counts the
records that have left the source before they get here.
"""

import sys
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from syncward.connectors.destinations import ADDRESS_FIELD
from syncward.core.clock import DAY, MINUTE
from syncward.records.entries import NO_ADDRESS
from syncward.records.segments import GuardedChange, GuardState
from syncward.sync.open_sync import OpenSync
from syncward.sync.steps.consent import only_leaving, without_blocklisting, without_filter_exits
from syncward.sync.values import ADDRESS_CHANGES, BLOCKLISTINGS, LIST_REMOVALS, Decision, filter_exits

KINDS = (BLOCKLISTINGS, ADDRESS_CHANGES, LIST_REMOVALS)


class Guarded(NamedTuple):
    allowed: list[Decision]
    waiting: list[Decision]  # Nothing of these is sent now.
    unplanned: list[Decision]  # Left for a later run or plan.
    limit_reached: bool  # Some were left out for that reason, so the position must not pass them.


class Guard:
    def __init__(
        self, sync: OpenSync, was_planned: Callable[[Decision], bool] | None = None, max_writes: int | None = None
    ) -> None:
        self._sync = sync
        self._was_planned = was_planned
        self._writes_left = sys.maxsize if max_writes is None else max_writes
        self.passed: set[tuple[bytes, str]] = set()  # The key and the kind of each change that was let through.
        self.met: set[bytes] = set()  # The records with a guarded change that have been read again.
        # Changes whose record has been read again, and has not asked for them again yet.
        self._not_repeated: set[tuple[bytes, str, str]] = set()

    def check(self, scope: str, writes: list[Decision], *, ends_pass: bool = False) -> Guarded:
        unplanned: list[Decision] = []
        if self._was_planned:
            unplanned = [decision for decision in writes if not self._was_planned(decision)]
            writes = [decision for decision in writes if self._was_planned(decision)]
            undecided = {decision.record.key for decision in unplanned}
            self._not_repeated = {change for change in self._not_repeated if change[0] not in undecided}
        writes, waiting = self.count(scope, writes, ends_pass=ends_pass)
        allowed = writes[: self._writes_left]
        self._writes_left -= len(allowed)
        limit_reached = len(allowed) < len(writes)
        broken = _broken_exchanges(allowed) if self._sync.takes_people else []
        if broken:
            allowed = [decision for decision in allowed if not decision.record.exchange]
        return Guarded(allowed, waiting, unplanned + broken, limit_reached)

    def count(self, scope: str, writes: list[Decision], *, ends_pass: bool) -> tuple[list[Decision], list[Decision]]:
        """Returns what may be written of them, and those of which nothing may."""
        if not self._sync.is_guarded:
            return writes, []
        for decision in filter(_is_to_someone_who_exists, writes):
            for kind, address in guarded_changes_in(decision):
                self._note(scope, decision, kind, address)
        if ends_pass:
            self.drop_what_was_not_repeated()
            for kind in KINDS:
                if kind not in self._sync.cursor.holds and not self._may_grow(kind):
                    self.release_if_few(kind, ("waiting",))
        decisions = [self._allowed_part(one) if _is_to_someone_who_exists(one) else one for one in writes]
        return [one for one in decisions if one.write], [one for one in decisions if not one.write]

    def read_again(self, scope: str, keys: Iterable[bytes]) -> None:
        guarded = self._sync.ledger.guarded
        for key in filter(guarded.__contains__, keys):
            self.met.add(key)
            self._not_repeated.update((key, one.kind, one.address) for one in guarded[key] if one.scope == scope)

    def drop_what_was_not_repeated(self) -> None:
        """Once those records have been decided. The source has taken these changes back."""
        ledger = self._sync.ledger
        for key, kind, address in self._not_repeated:
            undelivered = ledger.undelivered.get(key)
            if undelivered and undelivered.state == "deferred":  # A plan has left that one undecided.
                continue
            change = ledger.get_guarded(key, kind, address)
            # In a chain it may only be waiting for the one ahead to move, and must not be counted again then.
            is_in_line = undelivered is not None and undelivered.reason == "duplicate_address"
            if not (is_in_line and kind == ADDRESS_CHANGES and change and change.state == "allowed"):
                ledger.set_guarded(key, kind, address, None)
        self._not_repeated.clear()

    def in_state(self, kind: str, states: tuple[GuardState, ...]) -> list[tuple[bytes, GuardedChange]]:
        guarded = self._sync.ledger.guarded.items()
        return [(key, one) for key, changes in guarded for one in changes if one.kind == kind and one.state in states]

    def set_state(self, changes: list[tuple[bytes, GuardedChange]], state: GuardState) -> None:
        for key, change in changes:
            self._sync.ledger.set_guarded(key, change.kind, change.address, change._replace(state=state))

    def release(self, kind: str, changes: list[tuple[bytes, GuardedChange]]) -> None:
        """Each is counted now, and not again however often its write is tried."""
        self.set_state(changes, "allowed")
        self.add_to_day(kind, len(changes))

    def release_if_few(self, kind: str, states: tuple[GuardState, ...]) -> bool:
        changes = self.in_state(kind, states)
        if changes and self.is_past_limit(kind, self.in_last_day(kind) + len(changes)):
            return False
        self.release(kind, changes)
        return True

    def is_past_limit(self, kind: str, total: int) -> bool:
        limits = self._sync.definition.guard
        floor = 0 if kind == LIST_REMOVALS else limits.floor
        return total > floor and total > min(limits.most, limits.share * self._sync.guard_base)

    def in_last_day(self, kind: str) -> int:
        a_day_ago = self._sync.runtime.now() - DAY
        return sum(count for at, count in self._counts_of(kind) if at > a_day_ago)

    def add_to_day(self, kind: str, count: int) -> None:
        if count:
            counts, now = self._counts_of(kind), self._sync.runtime.now()
            counts[:] = with_count(counts, now, count)

    def _counts_of(self, kind: str) -> list[tuple[float, int]]:
        cursor = self._sync.cursor
        return cursor.removals if kind == LIST_REMOVALS else cursor.day_counts.setdefault(kind, [])

    def _may_grow(self, kind: str) -> bool:
        """A record that failed on an address may yet get it, from one that is moving."""
        undelivered = self._sync.ledger.undelivered.values()
        return kind == ADDRESS_CHANGES and any(record.reason == "duplicate_address" for record in undelivered)

    def _note(self, scope: str, decision: Decision, kind: str, address: str) -> None:
        ledger, record = self._sync.ledger, decision.record
        self._not_repeated.discard((record.key, kind, address))
        earlier = ledger.get_guarded(record.key, kind, address)
        locator = self._sync.runtime.digests.seal(str(record.locator))
        state = earlier.state if earlier else "waiting"
        ledger.set_guarded(record.key, kind, address, GuardedChange(kind, address, state, scope, locator))
        if state in ("waiting", "held"):
            self._sync.keep_position_in(scope)

    def _allowed_part(self, decision: Decision) -> Decision:
        key, ledger = decision.record.key, self._sync.ledger
        changes = [ledger.get_guarded(key, kind, address) for kind, address in guarded_changes_in(decision)]
        waiting = {change.kind: change.state for change in changes if change and change.state != "allowed"}
        if waiting.get(ADDRESS_CHANGES) == "rejected" and (leaving := only_leaving(decision, self._sync.rules)):
            return leaving
        # With a new address, the record may be about someone else. So nothing of it is written.
        if ADDRESS_CHANGES in waiting or (waiting and self._sync.rules.opt_outs):
            return Decision("skipped", decision.record.replace(problem=None, dropped=()), waits=True)
        self.passed.update((key, change.kind) for change in changes if change and change.state == "allowed")
        if LIST_REMOVALS in waiting:
            decision = without_filter_exits(decision, is_rejected=waiting[LIST_REMOVALS] == "rejected")
        return without_blocklisting(decision, self._sync.rules) if BLOCKLISTINGS in waiting else decision


def with_count(counts: list[tuple[float, int]], now: float, count: int) -> list[tuple[float, int]]:
    """The last day's counts, with one more. Those of one minute are kept as one, since webhooks bring many."""
    recent = [(at, earlier) for at, earlier in counts if at > now - DAY]
    if recent and recent[-1][0] // MINUTE == now // MINUTE:
        count += recent.pop()[1]
    return [*recent, (now, count)]


def guarded_changes_in(decision: Decision) -> Iterator[tuple[str, str]]:
    """Each kind, with the address that it is about. Only a change to someone who exists is counted."""
    record, write = decision.record, decision.write
    if not (write and write.found) or decision.op == "insert" or record.purpose == "missing":
        return
    if write.blocklist or write.blocklist_sms:
        yield BLOCKLISTINGS, record.history.address.hex()
    # A withdrawal under a new address reaches the old contact only if the two are taken to be one person.
    has_moved = record.address not in (record.history.address, NO_ADDRESS)
    if ADDRESS_FIELD in write.values or (has_moved and (write.blocklist or write.blocklist_sms)):
        yield ADDRESS_CHANGES, record.address.hex()
    if exits := filter_exits(decision):
        yield LIST_REMOVALS, ",".join(exits)


def _is_to_someone_who_exists(decision: Decision) -> bool:
    return decision.write is not None and decision.write.found is not None


def _broken_exchanges(allowed: list[Decision]) -> list[Decision]:
    """Records that swap contacts go together or not at all, or two would be left with one contact."""
    exchanges = [decision for decision in allowed if decision.record.exchange]
    keys = {decision.record.key for decision in exchanges}
    is_whole = all(decision.record.exchange and decision.record.exchange.key in keys for decision in exchanges)
    return [] if is_whole else exchanges
