"""No sync undoes an opt-out, or what someone did to a contact in Brevo."""

import math
from collections import defaultdict

from tests.simulation.brevo_traffic import contact_in_path, contacts_in
from tests.simulation.promises import Promise, require
from tests.simulation.shop import person_at


class PeopleChecks:
    def __init__(self, sim):
        self._sim = sim
        self._erasures = {}  # By proposal: the address, from its approval on.
        self.erased_at = {}  # By address.
        self._holders = defaultdict(dict)  # By contact id: since when each sync has certainly had it as delivered.
        self.opted_out = set()
        self.deleted = {}  # By person: the address that their contact had.
        self.readdressed = {}  # By person: the syncs that held their contact then.
        self.unlisted = set()  # Each (sync, person).
        self.deleted_by_sync = defaultdict(set)  # By person.

    def holders_of(self, contact, before=math.inf):
        return {sync for sync, since in self._holders[contact.id].items() if since < before}

    def is_erased(self, person):
        return any(person_at(address) == person for address in self._erasures.values())

    def may_be_gone(self, person):
        """Whether a sync may find their contact deleted by someone else, and so rightly write nothing."""
        return self.is_erased(person) or person in self.deleted or person in self.deleted_by_sync

    def looks_deleted(self, sync, person):
        """To a sync that never held it, a contact that took another address in Brevo is gone from the old one."""
        return person in self.readdressed and sync not in self.readdressed[person]

    def note_erasure(self, proposal_id, address):
        self._erasures[proposal_id] = address

    def is_erasure(self, request):
        if request.method != "DELETE":
            return False
        contact = self._sim.brevo.contacts.get(contact_in_path(request))
        return not contact or self.is_erased(person_at(contact.email))

    def on_proposal(self, proposal):
        if proposal.id in self._erasures and proposal.status == "applied":
            self.erased_at.setdefault(self._erasures[proposal.id], self._sim.loop.time)

    def on_completed(self, turn, work):
        for contact_id in turn.contacts_changed | self._found_delivered(turn, work):
            self._holders[contact_id].setdefault(turn.sync, self._sim.loop.time)

    def _found_delivered(self, turn, work):
        """What earlier slices wrote. A complete run has recorded it, if it is still what the source says."""
        sync = turn.sync
        if work != "run" or sync.published_at >= turn.configured_at:
            return set()
        towns = {row.email: sync.town_of(row) for row, *others in sync.wanted().values() if not others}
        listed = (contact for contact in contacts_in(self._sim.brevo).values() if sync.list_id in contact.lists)
        return {one.id for one in listed if towns.get(one.email, "") == one.attributes.get(sync.town_field)}

    def on_effect(self, turn, effect):
        sync, before, after = turn.sync, effect.before, effect.after
        if before and before.blocklisted and not (after is None and self._may_delete_opt_out(turn, before.person)):
            require(after and after.blocklisted, Promise.OPT_OUT_KEPT, f"{before} became {after}")
        if after and after.blocklisted and not (before and before.blocklisted):
            for other in self._sim.observer.live_turns():
                if other is not turn and after.person in other.people_read:
                    other.blocklisted_since_read.add(after.person)
        if not after:
            self.deleted_by_sync[before.person].add(sync)
            return
        if not before:
            self._check_not_created_again(sync, after)
        if effect.joins(sync.list_id) and (sync, after.person) in self.unlisted:
            require(self._is_new_to(sync, after.person), Promise.BREVO_EDITS_KEPT, f"{after} was listed again")
            self.unlisted.remove((sync, after.person))

    def _may_delete_opt_out(self, turn, person):
        """Brevo has no conditional delete, so one that comes just after the last look cannot be seen."""
        return self.is_erased(person) or person in turn.blocklisted_since_read

    def _check_not_created_again(self, sync, contact):
        sim, person = self._sim, contact.person
        detail = f"{sync.name} created {contact}"
        if person in sim.shop.duplicated or self.is_erased(person):
            return  # A yes under a new key is a new sign-up, and an erasure covers one address.
        if person in self.deleted:
            # Once a record has left the source, nothing ties a new address to the one that was deleted.
            is_stranger = contact.email != self.deleted[person] and person in sync.missing_since
            require(is_stranger or sim.observer.consent.is_allowed_again(person), Promise.BREVO_EDITS_KEPT, detail)
        elif person in self.readdressed:
            # A sync that never held the contact has only the old address to go by.
            is_new = sync not in self.readdressed[person] or person in self.deleted_by_sync
            require(is_new, Promise.BREVO_EDITS_KEPT, detail)
        else:
            require(contact.blocklisted or person not in self.opted_out, Promise.OPT_OUT_KEPT, detail)

    def _is_new_to(self, sync, person):
        """A record that returns to the source, or comes under a new key, joins the list as a new one does."""
        return person in sync.missing_since or person in self._sim.shop.duplicated or self.may_be_gone(person)
