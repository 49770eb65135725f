"""Once faults have stopped and every sync has run, Brevo equals the source."""

from collections import defaultdict

from tests.simulation.brevo_traffic import contacts_in
from tests.simulation.promises import Promise, require
from tests.simulation.shop import INVALID_VIP


def require_converged(sim):
    contacts = defaultdict(list)
    for contact in contacts_in(sim.brevo).values():
        contacts[contact.person].append(contact)
    for sync in sim.syncs.values():
        wanted = sync.wanted()
        for person in sorted(sync.people_ever):
            if sim.observer.people.is_erased(person):
                continue
            listed = [contact for contact in contacts[person] if sync.list_id in contact.lists]
            require(len(listed) <= 1, Promise.ONE_CONTACT, f"{sync.name} lists {listed}")
            _check_withdrawal(sim, sync, person, contacts[person])
            if person in wanted:
                _check_delivered(sim, sync, wanted[person], listed or contacts[person])
            elif sync.on_missing != "keep" and person not in sim.observer.removals.refused[sync]:
                require(not listed, Promise.MISSING_REMOVED, f"{sync.name} still lists {listed}")


def _check_withdrawal(sim, sync, person, contacts):
    rows = [row for row in sync.rows() if row.person == person]
    if not rows or any(row.consent != "withdrawn" for row in rows):
        return
    for contact in contacts:
        was_delivered = sync.name_field in contact.attributes
        if contact.blocklisted or not (was_delivered or contact.email == rows[0].email):
            continue
        is_excused = not was_delivered and sim.tolerates("withdrawal_per_sync")
        require(is_excused, Promise.WITHDRAWAL_ARRIVES, f"{sync.name} has {rows}, and Brevo {contact}")


def _check_delivered(sim, sync, rows, contacts):
    people, person = sim.observer.people, rows[0].person
    if person in people.deleted or any(_may_fail(sim, sync, row, contacts) for row in rows):
        return
    is_delivered = any(_matches(sim, sync, row, contact) for row in _rows_that_count(rows) for contact in contacts)
    deleted_by_another = people.deleted_by_sync.get(person, set()) - {sync}
    require(
        is_delivered or (deleted_by_another and sim.tolerates("shared_contact_deleted")),
        Promise.CONVERGES,
        f"{sync.name} has {rows}, and Brevo {contacts}",
    )


def _rows_that_count(rows):
    """The first row of each key. Of several keys with one address, any may have come first and won."""
    return {row.key: row for row in reversed(rows)}.values()


def _may_fail(sim, sync, row, contacts):
    return (
        row.consent != "yes"
        or (sync.maps_vip and row.vip == INVALID_VIP)
        or row.email in sim.brevo.refused_addresses
        # Someone who opted out keeps their address, so a record with another one fails.
        or any(contact.blocklisted and contact.email != row.email for contact in contacts)
    )


def _matches(sim, sync, row, contact):
    people = sim.observer.people
    expected = {sync.name_field: row.name, sync.town_field: sync.town_of(row)}
    if sync.maps_vip:
        expected["VIP"] = row.vip == "yes"
    return (
        expected.items() <= contact.attributes.items()
        and (contact.email == row.email or row.person in people.readdressed)
        and (sync.list_id in contact.lists or contact.blocklisted or (sync, row.person) in people.unlisted)
    )
