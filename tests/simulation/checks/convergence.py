"""Once faults have stopped and every sync has run, Brevo equals the source."""

from collections import defaultdict

from tests.simulation.brevo_traffic import contacts_in
from tests.simulation.promises import Promise, require
from tests.simulation.shop import INVALID_VIP


def require_converged(sim, may_await_full_scan=False):
    """Returns the people who wait for a full scan: a sync is not told when another record takes a withdrawal back."""
    awaited = []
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
            if _is_in_broken_swap(sim, sync, person):
                continue
            if person in wanted:
                rows, found = wanted[person], listed or contacts[person]
                if _is_delivered_or_excused(sim, sync, rows, found):
                    continue
                may_wait = may_await_full_scan and _was_withdrawn_elsewhere(sim, sync, person)
                require(may_wait, Promise.CONVERGES, f"{sync.name} has {rows}, and Brevo {found}")
                awaited.append(person)
            elif sync.on_missing != "keep" and person not in sim.observer.removals.refused[sync]:
                require(not listed, Promise.MISSING_REMOVED, f"{sync.name} still lists {listed}")
    return awaited


def _is_in_broken_swap(sim, sync, person):
    """A swap settles only if all its records come in one batch, and each has its contact on record."""
    if person not in sim.shop.swapped:
        return False
    people = sim.shop.swapped[person]
    rows = [row for row in sync.rows() if row.person in people and sync.passes_filter(row)]
    is_whole = len(rows) == len(people) and not any(_may_fail(sim, sync, row, []) for row in rows)
    return not is_whole or sync.batch_size < len(sync.rows()) or person in sim.shop.swapped_in_doubt


def _was_withdrawn_elsewhere(sim, sync, person):
    has_other_record = person in sim.shop.duplicated | sim.shop.swapped.keys() or any(
        person in other.people_ever for other in sim.syncs.values() if other is not sync
    )
    return has_other_record and person in sim.observer.consent.ever_withdrawn


def _check_withdrawal(sim, sync, person, contacts):
    rows = [row for row in sync.rows() if row.person == person]
    if not rows or any(row.consent != "withdrawn" for row in rows):
        return
    observer = sim.observer
    for contact in contacts:
        was_delivered = sync.name_field in contact.attributes
        if contact.blocklisted or not (was_delivered or contact.email == rows[0].email):
            continue
        is_refused = observer.guards.was_refused(sync, "blocklist", person) or (
            contact.email != rows[0].email and observer.guards.was_refused(sync, "readdress", rows[0].email)
        )
        is_excused = is_refused or observer.consent.is_allowed_again(person)
        require(is_excused, Promise.WITHDRAWAL_ARRIVES, f"{sync.name} has {rows}, and Brevo {contact}")


def _is_delivered_or_excused(sim, sync, rows, contacts):
    observer, person = sim.observer, rows[0].person
    if person in observer.people.deleted or observer.consent.may_be_withdrawn(person):
        return True
    if any(_may_fail(sim, sync, row, contacts) for row in rows):
        return True
    return any(_matches(sim, sync, row, contact) for row in _rows_that_count(rows) for contact in contacts)


def _rows_that_count(rows):
    """The first row of each key. Of several keys with one address, any may have come first and won."""
    return {row.key: row for row in reversed(rows)}.values()


def _may_fail(sim, sync, row, contacts):
    return (
        row.consent != "yes"
        or (sync.maps_vip and row.vip == INVALID_VIP)
        or row.email in sim.brevo.refused_addresses
        or (sim.observer.guards.was_refused(sync, "readdress", row.email) and _has_moved(sim, row, contacts))
        # Someone who opted out keeps their address, so a record with another one fails.
        or any(contact.blocklisted and contact.email != row.email for contact in contacts)
    )


def _has_moved(sim, row, contacts):
    return row.person in sim.shop.swapped or any(contact.email != row.email for contact in contacts)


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
