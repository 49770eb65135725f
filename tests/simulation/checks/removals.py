"""A sync removes only what has left its source, and only a little of it without a person."""

from collections import defaultdict

from tests.simulation.promises import Promise, require
from tests.simulation.shop import person_at


class RemovalChecks:
    def __init__(self, sim):
        self._sim = sim
        self._asked_about = {}  # By proposal: its sync, and everyone whom it can be about.
        self._approved = defaultdict(set)  # By sync.
        self.creators = {}  # By contact id.
        self._unapproved = defaultdict(list)  # By sync: when each of those removed had left the source.
        self._removed = defaultdict(int)
        self.refused = defaultdict(set)  # By sync: those whom a person chose to keep.

    def on_proposal(self, proposal):
        if proposal.action == "remove" and proposal.id not in self._asked_about:
            sync = self._sim.syncs[proposal.target]
            self._asked_about[proposal.id] = sync, set(sync.missing_since)

    def on_cursor(self, cursor):
        """The guard would hide a search that misses people, unless its question is checked too."""
        sync = self._sim.syncs[cursor.sync]
        # A row that moves between two files while they are read can be in neither.
        most = len(
            sync.keys_ever_missing | {row.key for row in sync.rows() if row.person in self._sim.shop.in_two_files}
        )
        detail = f"{sync.name} asks to remove {cursor.held_removals}, though {most} have left"
        require(cursor.held_removals <= most, Promise.ONLY_MISSING_REMOVED, detail)

    def note_decision(self, proposal_id, verdict):
        sync, people = self._asked_about[proposal_id]
        decided = self._approved if verdict == "approve" else self.refused
        decided[sync] |= people

    def on_effect(self, turn, effect):
        sync, contact = turn.sync, effect.contact
        if not effect.before:
            self.creators[contact.id] = sync
        if effect.joins(sync.list_id) and sync.edited_at.get(contact.person, 0) < turn.began_at:
            self._note_return(sync, contact.person)
        if self._undoes_own_write(sync, effect):
            return
        if not effect.after:
            self._check_not_held(turn, contact)
            is_allowed = sync.on_missing == "delete" and self.creators.get(contact.id) is sync
            require(is_allowed, Promise.ONLY_MISSING_REMOVED, f"{sync.name} deleted {contact}")
            self._check_removal(sync, contact)
        elif effect.leaves(sync.list_id) and not _has_withdrawn(sync, contact.person):
            self._check_removal(sync, contact)

    def _undoes_own_write(self, sync, effect):
        """A withdrawal or an erasure may have come while the sync was creating or listing them."""
        observer, contact = self._sim.observer, effect.contact
        if effect.after and any(map(observer.people.is_erased, self._sim.shop.swapped.get(contact.person, ()))):
            return effect.leaves(sync.list_id)  # To the sync, a key that takes an erased address is that person.
        if not (contact.person in observer.consent.ever_withdrawn or observer.people.is_erased(contact.person)):
            return False
        if effect.after:
            return effect.leaves(sync.list_id)
        return self.creators.get(contact.id) is sync and sync not in observer.people.holders_of(contact)

    def _check_not_held(self, turn, contact):
        for other in self._sim.observer.people.holders_of(contact, before=turn.began_at) - {turn.sync}:
            detail = f"{turn.sync.name} deleted {contact}"
            require(contact.person in other.missing_since, Promise.HELD_CONTACT_SPARED, detail)

    def _note_return(self, sync, person):
        if person in sync.wanted():
            sync.missing_since.pop(person, None)
            self._approved[sync].discard(person)

    def _check_removal(self, sync, contact):
        left_at = sync.missing_since.get(contact.person)
        is_allowed = left_at and sync.on_missing != "keep"
        require(is_allowed, Promise.ONLY_MISSING_REMOVED, f"{sync.name} removed {contact}")
        self._removed[sync] += 1
        if contact.person in self._approved[sync]:
            return
        self._unapproved[sync].append(left_at)
        # A removal can land long after the guard passed it, but the guard cannot pass it before the record has left.
        a_day_ago = self._sim.observer.start_of_day(sync)
        count = sum(at > a_day_ago for at in self._unapproved[sync])
        # The guard's base is the ledger and the day's removals. This is the most that they can come to.
        most = min(sync.guard["most"], sync.guard["share"] * (len(sync.addresses_of) + self._removed[sync]))
        require(count <= most, Promise.REMOVALS_GUARDED, f"{sync.name} removed {count} in a day, past {most:.1f}")


def _has_withdrawn(sync, person):
    """Leaving a list for want of consent is not a removal. A row speaks for the contact that its key had."""
    keys = {key for key, addresses in sync.addresses_of.items() if person in map(person_at, addresses)}
    versions = (rows for export in sync.exports for rows in export.versions)
    return any(row.key in keys and row.consent != "yes" for rows in versions for row in rows)
