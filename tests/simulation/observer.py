"""Sees every commit and every request to Brevo, works out whose it is, and hands it to the checks."""

from collections import Counter
from dataclasses import dataclass, field
from functools import partial

from tests.simulation import brevo_traffic, internals
from tests.simulation.checks.consent import ConsentChecks
from tests.simulation.checks.guards import GuardChecks
from tests.simulation.checks.leases import LeaseChecks
from tests.simulation.checks.people import PeopleChecks
from tests.simulation.checks.plans import PlanChecks
from tests.simulation.checks.proposals import ProposalChecks, marker_in
from tests.simulation.checks.removals import RemovalChecks
from tests.simulation.checks.runs import RunChecks
from tests.simulation.event_loop import Process
from tests.simulation.promises import require_no_value
from tests.simulation.syncs import Sync

DAY = 86_400
MAX_SKEW_SECONDS = 10

_COUNTED_ACTIONS = ("blocklist", "readdress", "allow_again")


@dataclass(eq=False)
class Turn:
    """One process's time with one sync's lease."""

    sync: Sync
    process: Process
    token: str
    began_at: float
    batch_size: int
    configured_at: float  # When its process read the configuration.
    plan_id: str | None = None
    released: bool = False
    people_read: set = field(default_factory=set)
    blocklisted_since_read: set = field(default_factory=set)  # People, by another sync.
    last_contact_read: int | None = None
    contacts_changed: set = field(default_factory=set)


class Observer:
    def __init__(self, sim):
        self._sim = sim
        self._turns = {}  # Each process's latest.
        self._queued = []  # For each background job that Brevo has yet to run, the people in it.
        self._ahead_at = {}  # By sync: when it was last worked on by a clock that was a day ahead.
        self.leases = LeaseChecks(sim)
        self.runs = RunChecks(sim)
        self.plans = PlanChecks(sim)
        self.removals = RemovalChecks(sim)
        self.people = PeopleChecks(sim)
        self.consent = ConsentChecks(sim)
        self.guards = GuardChecks(sim)
        self.proposals = ProposalChecks(sim)

    def live_turns(self):
        return [turn for turn in self._turns.values() if turn.process.is_alive and not turn.released]

    def people_in_use(self):
        """Those whom a live run has read and may still write, and those in an import that is queued."""
        return set().union(*self._queued, *(turn.people_read for turn in self.live_turns()))

    def start_of_day(self, sync):
        """From when the guards must be counting. To a clock that is a day ahead, all that came before is too old."""
        return max(self._sim.loop.time - DAY + MAX_SKEW_SECONDS, self._ahead_at.get(sync, 0))

    def events(self):
        """How often the story came to each of the cases that the checks on consent and guards are for."""
        proposals = self.proposals.stored.values()
        events = Counter(f"{one.action} {one.status}" for one in proposals if one.action in _COUNTED_ACTIONS)
        others = {"swapped addresses": len(self._sim.shop.swapped), "overtaken writes": len(self.consent.overtaken)}
        return events + Counter(others)

    def on_published(self, sync):
        self.consent.on_published(sync)
        self.guards.on_published(sync)

    def before_commit(self, writes):
        for write in writes:
            if write.row and write.partition != internals.PARTITION_WITH_VALUES:
                require_no_value(write.row.body.encode(), f"a {write.partition} record")
            before, after = internals.change_in(self._sim.store, write)
            turn = self._turns.get(self._sim.loop.current)
            match after:
                case internals.Lease():
                    self._on_lease(turn, before, after)
                case internals.Cursor():
                    self.leases.on_cursor(turn, after)
                    self.runs.on_cursor(turn, after)
                    self.removals.on_cursor(after)
                case internals.Plan():
                    self.plans.on_plan(turn, before, after)
                case internals.Proposal():
                    for checks in (self.proposals, self.runs, self.removals, self.guards, self.people):
                        checks.on_proposal(after)

    def handle(self, request):
        """Pass a request to Brevo."""
        brevo = self._sim.brevo
        self.run_due_jobs()
        turn = self._turns.get(self._sim.loop.current)
        if turn and turn.released:
            turn = None
        if turn:
            turn.last_contact_read = brevo_traffic.contact_in_path(request)
        if request.method == "GET":
            response = brevo.handle(request)
            if turn:
                turn.people_read |= brevo_traffic.people_read(response)
                turn.blocklisted_since_read -= brevo_traffic.people_read(response)
            return response
        if marker_in(request.content):
            self.proposals.before_write(request)
            response = brevo.handle(request)
            self.proposals.after_write()
            return response
        if not turn and self.people.is_erasure(request):
            return brevo.handle(request)
        return self._handle_sync_write(turn, request)

    def run_due_jobs(self):
        """The simulator runs them only at its next request, where they would be taken for that request's work."""
        self._sim.brevo.run_jobs(self._sim.loop.time)

    def _on_lease(self, turn, before, after):
        sim = self._sim
        if after.generation > (before.generation if before else 0):
            self.leases.on_taken(before, after)
            process = sim.loop.current
            config, configured_at = sim.config_of[process]
            batch_size = config["syncs"][after.sync]["batch_size"]
            turn = Turn(sim.syncs[after.sync], process, after.token, sim.loop.time, batch_size, configured_at)
            self._turns[process] = turn
            if process.skew > MAX_SKEW_SECONDS:
                self._ahead_at[turn.sync] = sim.loop.time
            return
        self.leases.on_changed(turn, after)
        if after.token is None:
            turn.released = True
        if after.token is None and after.completed:
            self.runs.on_completed(turn, after.completed)
            self.people.on_completed(turn, after.completed)
            self.consent.on_completed(turn, after.completed)

    def _handle_sync_write(self, turn, request):
        brevo = self._sim.brevo
        self.leases.before_write(turn)
        written = brevo_traffic.people_written(request, brevo_traffic.contacts_in(brevo))
        self.runs.before_write(turn, written)
        self.plans.before_write(turn, written)
        jobs_before = len(brevo.jobs)
        response, effects = self._watch(turn, partial(brevo.handle, request))
        new_jobs = brevo.jobs[jobs_before:]
        for job in new_jobs:
            self._queued.append(set(written))
            job.run = partial(self._run_job, turn, written, job.run)
        if response.is_success and not new_jobs:
            self.runs.after_write(turn, written, effects)
        return response

    def _run_job(self, turn, written, run):
        self._queued.remove(set(written))
        _, effects = self._watch(turn, run)
        self.runs.after_write(turn, written, effects)

    def _watch(self, turn, action):
        before = brevo_traffic.contacts_in(self._sim.brevo)
        result = action()
        effects = brevo_traffic.effects_between(before, brevo_traffic.contacts_in(self._sim.brevo))
        for effect in effects:
            turn.contacts_changed.add(effect.contact.id)
            for checks in (self.consent, self.people, self.removals, self.guards, self.plans, self.runs):
                checks.on_effect(turn, effect)
        return result, effects
