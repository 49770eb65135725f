"""A sync blocklists and readdresses only what its source asks for, and only a few in a day without a person."""

from collections import defaultdict

from tests.simulation.promises import Promise, require
from tests.simulation.shop import person_at

# By the action of the proposal that asks a person.
PROMISES = {"blocklist": Promise.BLOCKLISTINGS_GUARDED, "readdress": Promise.ADDRESS_CHANGES_GUARDED}


class GuardChecks:
    """A blocklisting is known by its person, and a change of address by the new address."""

    def __init__(self, sim):
        self._sim = sim
        # Each of these is by (sync, action).
        self._published_at = defaultdict(dict)  # When the source first asked for each change.
        self._approved = defaultdict(set)
        self._refused = defaultdict(set)
        self._unapproved = defaultdict(dict)  # Those that were made, with when the source first asked.
        self._asked_about = {}  # By proposal: (sync, action), and every change that it can be about.

    def was_refused(self, sync, action, change):
        return change in self._refused[sync, action]

    def on_published(self, sync):
        now = self._sim.loop.time
        for row in sync.rows():
            self._published_at[sync, "readdress"].setdefault(row.email, now)
            if row.consent == "withdrawn":
                for address in sync.addresses_of[row.key]:  # It also covers the contact that the record had.
                    self._published_at[sync, "blocklist"].setdefault(person_at(address), now)

    def on_proposal(self, proposal):
        if proposal.action in PROMISES and proposal.id not in self._asked_about:
            guard = self._sim.syncs[proposal.target], proposal.action
            self._asked_about[proposal.id] = guard, set(self._published_at[guard])

    def note_decision(self, proposal_id, verdict):
        guard, changes = self._asked_about[proposal_id]
        decided = self._approved if verdict == "approve" else self._refused
        decided[guard] |= changes

    def on_effect(self, turn, effect):
        before, after = effect
        if before and after and after.blocklisted and not before.blocklisted:
            self._check(turn.sync, "blocklist", after.person)
        if before and after and after.email != before.email:
            self._check(turn.sync, "readdress", after.email)

    def _check(self, sync, action, change):
        guard, promise = (sync, action), PROMISES[action]
        published_at = self._published_at[guard].get(change)
        require(published_at, promise, f"no row of {sync.name} asked to {action} {change}")
        if not published_at or change in self._approved[guard]:
            return
        self._unapproved[guard][change] = published_at
        # A change can land long after the guard passed it, but the guard cannot pass it before the source has it.
        a_day_ago = self._sim.observer.start_of_day(sync)
        count = sum(at > a_day_ago for at in self._unapproved[guard].values())
        limits = sync.guard
        most = max(limits["floor"], min(limits["most"], limits["share"] * sync.most_records))
        require(count <= most, promise, f"{sync.name} made {count} of {action} in a day, past {most:.1f}")
