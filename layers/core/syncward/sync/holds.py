"""Asking a person about changes that are past the guard, and acting on the answer."""

from contextlib import suppress

from syncward.core.clock import DAY
from syncward.core.errors import Refusal
from syncward.proposals.repository import SYSTEM, Draft, Proposals
from syncward.records.cursor import Hold
from syncward.records.proposal import OPEN
from syncward.sync.leased_sync import LeasedSync
from syncward.sync.steps.guard import Guard
from syncward.sync.values import ADDRESS_CHANGES, BLOCKLISTINGS, LIST_EXITS, LIST_REMOVALS

ACTIONS = {BLOCKLISTINGS: "blocklist", ADDRESS_CHANGES: "readdress", LIST_REMOVALS: "unlist"}


class Holds:
    def __init__(self, leased: LeasedSync, guard: Guard) -> None:
        self._leased = leased
        self._sync = leased.sync
        self._guard = guard
        self._proposals = Proposals(leased.runtime.table, leased.runtime.digests)

    def settle(self, kind: str) -> set[bytes]:
        """Once a pass has been read. Returns the keys of the records whose change may be sent and was not yet."""
        cursor = self._sync.cursor
        if not (cursor.guarded or cursor.holds or self._sync.ledger.unflushed):
            return set()  # An idle run does not load the ledger.
        if hold := cursor.holds.get(kind):
            self._follow(kind, hold)
        if kind == BLOCKLISTINGS:
            self._reopen_what_outlived_the_fault()
        if kind not in cursor.holds and not self._guard.release_if_few(kind, ("waiting",)):
            self._ask(kind)
        return {key for key, _ in self._guard.in_state(kind, ("allowed",)) if (key, kind) not in self._guard.passed}

    def report_list_exits(self) -> None:
        """Leaving a list never waits, since it can be undone. Past the guard's share, the operators are told."""
        sync, now = self._sync, self._sync.runtime.now()
        total = self._guard.in_last_day(LIST_EXITS)
        if now - sync.cursor.exits_reported_at < DAY or not self._guard.is_past_limit(LIST_EXITS, total):
            return
        notice = (
            f"{total:,} people have left the list of {sync.sync.name} within a day, because their records no longer "
            "say yes. If the source is wrong, correct it: they join again, which can start the list's automations."
        )
        self._leased.tell_operators(notice)
        sync.cursor.exits_reported_at = now
        for state in sync.cursor.scopes.values():
            state.emptied_list = True

    def report_answers(self) -> None:
        """At the end of a complete run, tell each approved question what came of it."""
        self._leased.credit_answers()
        answers = self._sync.cursor.answers
        for proposal_id in list(answers):
            self._proposals.record_outcome(proposal_id, answers[proposal_id].done)
            del answers[proposal_id]

    def _follow(self, kind: str, hold: Hold) -> None:
        guard = self._guard
        held = guard.in_state(kind, ("held",))
        status = self._proposals.get(hold.proposal_id).status_at(self._sync.runtime.now())
        if status == "applied":
            self._leased.begin_answer(hold, kind)
            guard.release(kind, held)
        elif status == "rejected":
            guard.set_state(held, "rejected")
            if kind == BLOCKLISTINGS:
                self._sync.cursor.rejected_blocklistings = len(guard.in_state(kind, ("rejected",)))
        elif status not in OPEN:  # An expired or cancelled proposal is not a refusal, so ask again.
            guard.set_state(held, "waiting")
        elif not held or (len(held) < hold.count and guard.release_if_few(kind, ("held", "waiting"))):
            self._withdraw(hold.proposal_id)
        else:
            return
        del self._sync.cursor.holds[kind]

    def _reopen_what_outlived_the_fault(self) -> None:
        """A rejection says that the source was wrong. Once most of it is taken back, the rest are real withdrawals."""
        cursor = self._sync.cursor
        if not cursor.rejected_blocklistings:
            return
        rejected = self._guard.in_state(BLOCKLISTINGS, ("rejected",))
        if 2 * len(rejected) <= cursor.rejected_blocklistings:
            self._guard.set_state(rejected, "waiting")
            cursor.rejected_blocklistings = 0

    def _ask(self, kind: str) -> None:
        sync = self._sync
        changes = self._guard.in_state(kind, ("waiting",))
        content = {
            "count": len(changes),
            "out_of": max(sync.guard_base, len(changes)),
            "records": sync.runtime.digests.of(sorted(key.hex() + change.address for key, change in changes)),
        }
        action = ACTIONS[kind] if sync.takes_people else "unsubscribe"
        draft = Draft("sync", sync.sync.name, sync.sync.connections, action, content, SYSTEM)
        draft.expires = kind != BLOCKLISTINGS
        proposal, _ = self._proposals.submit(draft)
        # A run that died between asking and its checkpoint has left a question that nothing would act on.
        for entry in self._proposals.queues.entries(draft.queue):
            if entry.proposal_id != proposal.key:
                self._withdraw(entry.proposal_id)
        self._guard.set_state(changes, "held")
        sync.cursor.holds[kind] = Hold(proposal_id=proposal.key, count=len(changes))

    def _withdraw(self, proposal_id: str) -> None:
        with suppress(Refusal):
            self._proposals.cancel(proposal_id, SYSTEM, "source_recovered")
