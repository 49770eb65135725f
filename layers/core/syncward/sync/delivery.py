"""The second half of the engine's line: guard, write, confirm, record. It is the only way to a destination.

Records are gathered into batches, and each batch is stored as in doubt before it is sent. So a crash costs one batch.
"""

from collections.abc import Callable
from dataclasses import replace
from operator import attrgetter

from syncward.core.bookmarks import Bookmark
from syncward.core.clock import HOUR, SHORTEST_CALL_SECONDS
from syncward.core.errors import BadValue, Fault, OutOfTime, ProviderError
from syncward.records.entries import State, Transition
from syncward.records.lease import Finding
from syncward.sync.leased_sync import LeasedSync
from syncward.sync.pipeline import Pipeline, Prepared
from syncward.sync.steps.breaker import AllRefused, Breaker
from syncward.sync.steps.confirm import confirm
from syncward.sync.steps.guard import Guard
from syncward.sync.steps.look_up import at_their_own_address, overtaken
from syncward.sync.steps.mark import mark_as_unsent, mark_in_doubt
from syncward.sync.steps.write import Group, RealWriter, Writer, sending_order
from syncward.sync.values import LIST_EXITS, Candidate, Decision, effects_of

LONGEST_GATHERING_SECONDS = 60
MAX_BATCH_BYTES = 6_000_000  # Of mapped values.
MAX_UNSAVED = 25_000
WRITE_ATTEMPTS = 5
LONGEST_JOB_SECONDS = 2 * HOUR
LAST_LOOK_SECONDS = 10


class Delivery:
    def __init__(self, leased: LeasedSync, pipeline: Pipeline, guard: Guard, writer: Writer | None = None) -> None:
        self._leased = leased
        self._sync = leased.sync
        self._recorder = leased.recorder
        self._pipeline = pipeline
        self._guard = guard
        self._writer = writer or RealWriter()
        self._keeper = None if writer else leased.keeper
        self._scope = ""
        self._batch: dict[bytes, Candidate] = {}  # By token, since a source may give a record twice in one pass.
        self._token_of = attrgetter("token" if leased.sync.takes_people else "key")
        self._bookmark: Bookmark | None = None  # Where reading stands once the batch is through.
        self._batch_bytes = 0
        self._gathering_since = 0.0
        self._breaker = Breaker(leased.sync)

    def wait_for_interrupted_batch(self) -> None:
        """Its background job could otherwise end after a newer write, and overwrite it."""
        cursor = self._sync.cursor
        if cursor.live_in_flight:
            self._report_doubt(cursor.live_in_flight)
            cursor.live_in_flight = None
        if cursor.in_flight:
            job = self._sync.runtime.digests.unseal(cursor.job) if cursor.job else None
            cursor.in_flight_since = cursor.in_flight_since or self._sync.runtime.now()
            self._wait_for(job, self._sync.runtime.now() - cursor.in_flight_since)
            self._undo_erased_creations()
            cursor.in_flight = 0
            cursor.in_flight_since = cursor.job = None

    def _report_doubt(self, sent: Finding) -> None:
        sync = self._sync.sync
        self._recorder.notice_at(sent.scope, self._sync.runtime.digests.unseal(sent.locator), BadValue(sent.reason))
        self._leased.tell_operators(
            f"The sync {sync.name} cannot tell whether one record ({sync.locator_name} {sent.locator}) arrived and "
            "started its automations. It is not sent live again, so that nobody gets a message twice."
        )

    def _undo_erased_creations(self) -> None:
        """An erasure finds no contact while its import is queued, and its row may never be read again."""
        sync = self._sync
        if not sync.takes_people:
            return
        owners = filter(None, map(sync.ledger.owner_of_address, sorted(sync.refresh_erased())))
        records = [
            Candidate(entry.key, entry.values, None, entry.scope, entry, {}, erased=entry.address)
            for entry in owners
            if entry.state is State.CREATING
        ]
        if records and (deletes := self._decide(records)):
            self._leased.stop_if_paused()
            self._leased.checkpoint()
            self._write(deletes, WRITE_ATTEMPTS)

    def _wait_for(self, job: str | None, waited: float) -> None:
        """The wait is counted from when the batch was sent, however many slices have passed."""
        budget = self._sync.runtime.budget
        patience = max(LONGEST_JOB_SECONDS - waited, LAST_LOOK_SECONDS)
        gives_up_first = patience < budget.remaining()
        try:
            with budget.at_most(patience):
                self._writer.wait_for(self._sync.destination, job)
        except OutOfTime:
            if not gives_up_first or budget.remaining() < SHORTEST_CALL_SECONDS:
                raise
            message = "A batch has been in the destination's own queue for two hours. Look at its imports there."
            raise ProviderError(Fault.CONNECTION, message, reason="import_stuck") from None

    def add(self, page: Prepared, *, ends_pass: bool = False) -> None:
        scope, candidates, size = page.mapped.scope, page.candidates, self._sync.batch_size
        if page.starts_over:  # What is gathered is from a version of the file that is no more.
            self._batch = {}
            self._bookmark = None
        self._leased.summary.counts.unchanged += page.unchanged
        page_bytes = page.mapped.size * len(candidates) // max(1, len(page.mapped.keys))
        is_full = len(self._batch) + len(candidates) > size or self._batch_bytes + page_bytes > MAX_BATCH_BYTES
        if scope != self._scope or is_full:
            self.flush()
        self._scope = scope
        if page.mapped.keys and self._sync.ledger.guarded:
            self._guard.read_again(scope, page.keys_looked_at)
        self._recorder.record(scope, page.settled)
        for locator, problem in page.notices if page.only is None else ():
            self._recorder.notice_at(scope, locator, problem)
        while len(candidates) > size:
            self.send(candidates[:size])
            candidates = candidates[size:]
        if not self._batch:
            self._gathering_since = self._sync.runtime.now()
        self._batch.update(zip(map(self._token_of, candidates), candidates, strict=True))
        self._batch_bytes += page_bytes
        self._bookmark = page.bookmark or self._bookmark
        if ends_pass or len(self._batch) in (0, size) or self._has_gathered_too_long():
            self.flush(ends_pass=ends_pass)
        if self._sync.ledger.unflushed > MAX_UNSAVED:  # Records that need no write still fill the ledger.
            self._leased.checkpoint()

    def flush(self, *, ends_pass: bool = False) -> None:
        batch = list(self._batch.values())
        self._batch = {}
        self._batch_bytes = 0
        if batch:
            self.send(batch, ends_pass=ends_pass)
        self._guard.drop_what_was_not_repeated()
        if self._bookmark:
            self._sync.read_up_to(self._scope, self._bookmark)
            self._bookmark = None

    def send(self, batch: list[Candidate], *, ends_pass: bool = False) -> None:
        """Take one batch down the rest of the line. In the last one of a pass, a guard that is not passed lets go."""
        self._leased.stop_if_paused()
        if self._sync.takes_people:
            self._sync.people.flush_withdrawals()  # Before the lookup, so that no other sync creates them after it.
        if self._sync.sync.destination.live != "never":  # An earlier copy of a record may have gone out since.
            batch = list(map(self._afresh, batch))
        guarded = self._guard.check(self._scope, self._decide(batch), ends_pass=ends_pass)
        self._recorder.record(self._scope, guarded.waiting)
        for decision in guarded.unplanned:
            self._recorder.defer(self._scope, decision.record.key, decision.record.locator, "changed_since_plan")
        together = guarded.allowed
        if self._sync.sync.destination.live != "never":
            together = [one for one in together if not _is_live(one)]
            for decision in filter(_is_live, guarded.allowed):
                self._send_live(decision)
        if together:
            self._send_together(together)
        if guarded.limit_reached:
            raise OutOfTime

    def _send_together(self, decisions: list[Decision]) -> None:
        cursor = self._sync.cursor
        mark_in_doubt(self._sync, decisions)
        earlier = cursor.in_flight, cursor.in_flight_since, cursor.job  # Only opt-outs pass a batch in flight.
        cursor.in_flight += len(decisions)
        cursor.in_flight_since = cursor.in_flight_since or self._sync.runtime.now()
        # This one write also stores the outcome of the batch before, and moves the position past it.
        self._leased.checkpoint()
        self._write(decisions, WRITE_ATTEMPTS)
        cursor.in_flight, cursor.in_flight_since, cursor.job = earlier

    def _send_live(self, decision: Decision) -> None:
        """Its entry gives up the one live send before that is made, and gets it back only if it surely was not."""
        sync, record = self._sync, decision.record
        sync.runtime.budget.check()
        self._leased.stop_if_paused()
        locator = sync.runtime.digests.seal(str(record.locator))
        sync.cursor.live_in_flight = Finding(scope=self._scope, locator=locator, reason="sent_in_doubt")
        try:
            self._send_together([decision])
        except (ProviderError, OutOfTime) as error:
            if not (isinstance(error, ProviderError) and error.fault is Fault.IN_DOUBT):
                mark_as_unsent(sync, decision)
            raise
        if record.key in sync.ledger.undelivered:
            mark_as_unsent(sync, decision)
        sync.cursor.live_in_flight = None

    def send_again(self, scope: str, keys: set[bytes], narrow: Callable[[Prepared], Prepared] | None = None) -> None:
        """Read records that are undelivered or guarded from the source once more. Those that it lacks are dropped."""
        sync = self._sync
        gone = set(keys)
        for page in sync.fetch_noted(scope, keys):
            sync.runtime.budget.check()
            prepared = self._pipeline.prepare(scope, replace(page, bookmark=None, starts_over=False), only=keys)
            gone.difference_update(prepared.mapped.keys)
            self.add(narrow(prepared) if narrow else prepared)
        self.flush()
        for key in gone:
            sync.drop_notes(scope, key)

    def send_located(self, scope: str, locators: list[str]) -> int:
        """Read those records as they are now. Returns how many the source has. The position does not move."""
        found = 0
        for page in self._sync.source.fetch(scope, locators):
            self._sync.runtime.budget.check()
            found += len(page.rows)
            if self._sync.rules.opt_outs:  # Its cause may have changed, which no digest shows.
                known = filter(None, map(self._sync.ledger.get, self._sync.mapping.map(scope, page).keys))
                self._sync.ledger.move(Transition.AMEND, list(known))
            self.add(self._pipeline.prepare(scope, replace(page, bookmark=None, starts_over=False)))
        self.flush(ends_pass=True)
        return found

    def send_alone(self, scope: str, record: Candidate) -> None:
        self._scope = scope
        self.send([self._afresh(record)])

    def send_now(self, scope: str, records: list[Candidate]) -> None:
        """As a pass of their own."""
        self._scope = scope
        self.send(records, ends_pass=True)

    def _has_gathered_too_long(self) -> bool:
        """A batch that waits for more records must still have the time to be sent."""
        runtime = self._sync.runtime
        longest = min(LONGEST_GATHERING_SECONDS, runtime.budget.remaining() / 4)
        return runtime.now() - self._gathering_since >= longest

    def _decide(self, records: list[Candidate]) -> list[Decision]:
        """Returns the decisions that have a write. The others are recorded, even if a lookup fails half-way."""
        writes: list[Decision] = []
        others: list[Decision] = []
        try:
            for decision in self._pipeline.decide(records):
                (writes if decision.write else others).append(decision)
            if self._sync.takes_people:
                for decision in self._pipeline.decide(at_their_own_address([*writes, *others])):
                    (writes if decision.write else others).append(decision)
        finally:
            self._recorder.record(self._scope, others)
        return writes

    def _write(self, decisions: list[Decision], attempts_left: int) -> None:
        if not attempts_left:
            self._recorder.record(self._scope, list(map(_given_up, decisions)))
            return
        groups = [Group(decisions)]
        if self._sync.takes_people:
            # Those who swapped addresses have now swapped contacts in the ledger, and are compared with the new one.
            swapped = self._decide_again([decision for decision in decisions if decision.record.exchange])
            groups = list(sending_order([one for one in decisions if not one.record.exchange] + swapped))
        for group in groups:
            ready = self._decide_again(group.decisions) if group.needs_last_look else group.decisions
            narrowed, conflicts = self._write_once(ready)
            if again := narrowed + self._decide_again(conflicts):
                self._write(again, attempts_left - 1)

    def _write_once(self, decisions: list[Decision]) -> tuple[list[Decision], list[Decision]]:
        """Records those that end. Returns those of which a part is left to send, and those that met a conflict."""
        by_next_step: dict[str, list[Decision]] = {"record": [], "write": [], "look_up": []}
        if not decisions:
            return [], []
        by_token = {decision.write.token: decision for decision in decisions if decision.write}
        rules, progress = self._sync.rules, self._sync.cursor.progress
        tripped = None
        if self._keeper:
            self._keeper.keep(decisions)
        try:
            for write, result in self._writer.write(self._sync.destination, decisions, self._remember_job):
                next_step, decision = confirm(by_token.pop(write.token), result, rules)
                by_next_step[next_step].append(decision)
                if not progress.has_written and next_step == "record" and (tripped := self._breaker.saw(decision)):
                    break
        finally:
            by_next_step["look_up"] += self._record_written(by_next_step["record"])
        if tripped:
            self._stop(tripped)
        # A write that the connector passed over in silence must not pass for delivered.
        return by_next_step["write"], [*by_next_step["look_up"], *by_token.values()]

    def _stop(self, error: AllRefused) -> None:
        """Records are not set aside for what may be no fault of theirs."""
        for key in error.keys:
            self._sync.add_undelivered(key, self._sync.ledger.undelivered[key]._replace(state="failed"))
        self._sync.cursor.suspects_connection = True
        self._bookmark = None
        raise error

    def _record_written(self, decisions: list[Decision]) -> list[Decision]:
        """Returns those whom an erasure or a withdrawal overtook. They stay in doubt until that is undone."""
        if not self._sync.takes_people:
            self._recorder.record(self._scope, decisions)
            return []
        tokens = overtaken(self._sync, decisions)
        self._recorder.record(self._scope, [one for one in decisions if one.record.token not in tokens])
        # Those who leave while their blocklisting waits are counted with the blocklistings.
        exits = [one for one in decisions if one.written and not one.waits and LIST_EXITS in effects_of(one)]
        self._guard.add_to_day(LIST_EXITS, len(exits))
        return [one for one in decisions if one.record.token in tokens]

    def _decide_again(self, decisions: list[Decision]) -> list[Decision]:
        """Start these records anew from the lookup, since the destination may no longer be as it was found."""
        if not decisions:
            return []
        records = [self._afresh(decision.record) for decision in decisions]
        writes, waiting = self._guard.count(self._scope, self._decide(records), ends_pass=False)
        self._recorder.record(self._scope, waiting)
        if mark_in_doubt(self._sync, writes):
            self._leased.checkpoint()
        return writes

    def _afresh(self, record: Candidate) -> Candidate:
        is_for_second_contact = record.purpose == "consent" and not record.known
        known = None if is_for_second_contact else self._sync.ledger.get(record.key)
        return record.replace(known=known, replaces=None, exchange=None, turn=0)

    def _remember_job(self, job: str) -> None:
        self._sync.cursor.job = self._sync.runtime.digests.seal(job) if job else None
        self._leased.checkpoint()


def _is_live(decision: Decision) -> bool:
    return decision.write is not None and decision.write.live


def _given_up(decision: Decision) -> Decision:
    return decision.replace(op="failed", record=decision.record.replace(problem=BadValue("refused")))
