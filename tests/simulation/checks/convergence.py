"""Once faults have stopped and every sync has run, Brevo equals the source."""

from collections import defaultdict
from typing import NamedTuple

from tests.simulation.brevo_traffic import contacts_in
from tests.simulation.promises import Promise, require
from tests.simulation.shop import INVALID_VIP


class Shortfall(NamedTuple):
    person: int
    promise: Promise
    detail: str
    awaits_full_scan: bool = False  # A sync is not told when another record takes a withdrawal back.


def require_converged(sim, may_await_full_scan=False):
    """True if someone waits for a full scan."""
    found = [shortfall for sync in sim.syncs.values() for shortfall in shortfalls(sim, sync)]
    for shortfall in found:
        require(may_await_full_scan and shortfall.awaits_full_scan, shortfall.promise, shortfall.detail)
    return any(shortfall.awaits_full_scan for shortfall in found)


def shortfalls(sim, sync):
    """Where Brevo differs from the source, though nothing is wrong with the row."""
    contacts, wanted = _contacts_by_person(sim), sync.wanted()
    for person in sorted(sync.people_ever):
        if sim.observer.people.is_erased(person):
            continue
        listed = [contact for contact in contacts[person] if sync.list_id in contact.lists]
        if len(listed) > 1:
            yield Shortfall(person, Promise.ONE_CONTACT, f"{sync.name} lists {listed}")
        yield from _missed_withdrawals(sim, sync, person, contacts[person])
        if _is_in_broken_swap(sim, sync, person):
            continue
        if person in wanted:
            rows, found = wanted[person], listed or contacts[person]
            if not _is_delivered_or_excused(sim, sync, rows, found):
                detail = f"{sync.name} has {rows}, and Brevo {found}"
                yield Shortfall(person, Promise.CONVERGES, detail, _was_withdrawn_elsewhere(sim, sync, person))
        elif listed and sync.on_missing != "keep" and not _may_stay_listed(sim, sync, person):
            yield Shortfall(person, Promise.MISSING_REMOVED, f"{sync.name} still lists {listed}")


def unusable_rows(sim, sync):
    """Subscribers who cannot be delivered until someone corrects their row."""
    observer, contacts = sim.observer, _contacts_by_person(sim)
    for person, (row, *others) in sync.wanted().items():
        may_be_skipped = observer.people.may_be_gone(person) or person in observer.consent.ever_withdrawn
        is_refused = row.email in sim.brevo.refused_addresses and not contacts[person]
        if row.consent == "yes" and (_is_invalid(sync, row) or is_refused) and not (others or may_be_skipped):
            yield Shortfall(person, Promise.CONVERGES, f"{sync.name} cannot deliver {row}")


def _contacts_by_person(sim):
    contacts = defaultdict(list)
    for contact in contacts_in(sim.brevo).values():
        contacts[contact.person].append(contact)
    return contacts


def _may_stay_listed(sim, sync, person):
    """A row that repeats a key fails, whatever the filter says, and a record that fails has not left the source."""
    keys = [[row.key for row in export.rows if row.person == person] for export in sync.exports]
    return person in sim.observer.removals.refused[sync] or any(len(set(own)) < len(own) for own in keys)


def _is_invalid(sync, row):
    return sync.maps_vip and row.vip == INVALID_VIP


def _is_in_broken_swap(sim, sync, person):
    """A swap settles only if all its records come in one batch, and each has its contact on record."""
    if person not in sim.shop.swapped:
        return False
    people = sim.shop.swapped[person]
    rows = [row for row in sync.rows() if row.person in people and sync.passes_filter(row)]
    is_whole = len(rows) == len(people) and not any(_may_fail(sim, sync, row, []) for row in rows)
    # A key that had an erased address stays erased under the one that a swap gives it.
    is_whole = is_whole and not any(map(sim.observer.people.is_erased, people))
    return not is_whole or sync.batch_size < len(sync.rows()) or person in sim.shop.swapped_in_doubt


def _was_withdrawn_elsewhere(sim, sync, person):
    has_other_record = person in sim.shop.duplicated | sim.shop.swapped.keys() or any(
        person in other.people_ever for other in sim.syncs.values() if other is not sync
    )
    return has_other_record and person in sim.observer.consent.ever_withdrawn


def _missed_withdrawals(sim, sync, person, contacts):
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
        if not (is_refused or observer.consent.is_allowed_again(person)):
            yield Shortfall(person, Promise.WITHDRAWAL_ARRIVES, f"{sync.name} has {rows}, and Brevo {contact}")


def _is_delivered_or_excused(sim, sync, rows, contacts):
    observer, person = sim.observer, rows[0].person
    is_gone = person in observer.people.deleted or observer.people.looks_deleted(sync, person)
    if is_gone or observer.consent.may_be_withdrawn(person):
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
        or _is_invalid(sync, row)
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
