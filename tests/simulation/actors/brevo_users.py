"""People who change contacts in Brevo itself.

Brevo has no conditional write, so no client can respect a change made between its read of a contact and the end of
its write. These actors keep out of that window.
"""

from tests.simulation.brevo_traffic import contacts_in


def unsubscribe(sim, sync):
    """The window is short here: only a delete or a new address can undo an opt-out, and each reads just before."""
    sim.observer.run_due_jobs()
    just_read = {turn.last_contact_read for turn in sim.observer.live_turns()}
    contacts = [contact for contact in _listed(sim, sync) if contact.id not in just_read]
    if contacts:
        contact = sim.chance.choice(contacts)
        sim.brevo.unsubscribe(contact.email)
        sim.observer.people.opted_out.add(contact.person)


def delete_contact(sim, sync):
    contact = _settled_contact(sim, sync)
    if contact and not _may_be_deleting(sim.observer.removals.creators.get(contact.id), contact):
        sim.observer.people.deleted[contact.person] = contact.email
        sim.brevo.remove_contact(contact.email)


def take_off_the_list(sim, sync):
    contact = _settled_contact(sim, sync)
    # A sync that has begun to take them off, or to put them back, cannot tell this edit from its own lost write.
    if contact and (sync, contact.person) not in sim.observer.consent.ever_without_yes:
        sim.observer.people.unlisted.add((sync, contact.person))
        stored = sim.brevo.contact(contact.email)
        stored.list_ids.remove(sync.list_id)
        sim.brevo.edit_contact(contact.email)  # Moves its time of modification.


def change_address(sim, sync):
    people = sim.observer.people
    contact = _settled_contact(sim, sync)
    if contact and contact.person not in people.readdressed:
        people.readdressed[contact.person] = people.holders_of(contact)
        sim.brevo.edit_contact(contact.email, EMAIL=f"p{contact.person}.own@example.com")


def _may_be_deleting(creator, contact):
    """If it has begun to, it takes any deletion for its own."""
    return creator and creator.on_missing == "delete" and contact.person in creator.missing_since


def _listed(sim, sync):
    return [contact for contact in contacts_in(sim.brevo).values() if sync.list_id in contact.lists]


def _settled_contact(sim, sync):
    """One that the sync knows it has delivered. After a crash, it could not tell a deletion from a lost write."""
    observer = sim.observer
    observer.run_due_jobs()
    in_use = observer.people_in_use()
    contacts = [
        contact
        for contact in _listed(sim, sync)
        if contact.person not in in_use | sim.shop.swapped.keys() and sync in observer.people.holders_of(contact)
    ]
    return sim.chance.choice(contacts) if contacts else None
