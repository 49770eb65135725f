"""Look up: what the destination has for each record, and what is remembered of the person."""

from collections.abc import Iterator
from functools import cache, partial
from itertools import repeat

from syncward.connectors.destinations import ADDRESS_FIELD, Found, Lookup
from syncward.core.addresses import has_one_spelling, spellings
from syncward.records.entries import NO_ADDRESS, Entry, State
from syncward.records.people import Channel, Filled, Withdrawal
from syncward.sync.open_sync import OpenSync
from syncward.sync.other_syncs import Holder, OtherSyncs
from syncward.sync.steps.claims import Claims
from syncward.sync.steps.lists import is_only_on_our_lists, lists_outgrown
from syncward.sync.steps.news import is_new
from syncward.sync.values import NO_KEY, Candidate, Decision, History

LookedUp = Iterator[tuple[Candidate, Found | None]]


def look_up(sync: OpenSync, records: list[Candidate]) -> LookedUp:
    """Yields in order, and asks the destination only as far as it is read. A dry run may stop half-way."""
    if sync.refresh_erased():
        records = [_check_erasure(sync, record) for record in records]
    if records[0].purpose == "edit":
        return _look_up_edits(sync, records)
    if sync.takes_people:
        return _look_up_people(sync, records)
    if sync.destination.lookups == "none" and not sync.sync.destination.dated_by:
        return zip(records, repeat(None))
    return _look_up_records(sync, records)


def overtaken(sync: OpenSync, written: list[Decision]) -> set[bytes]:
    """The tokens of those who were just created or listed, though they were erased or said no meanwhile.

    Whoever erases or withdraws stores that first and then looks for a contact. We write first and then look here,
    so one of the two always sees the other.
    """
    added = [one.record for one in written if one.write and (one.op == "insert" or one.write.join)]
    if not (added and sync.takes_people):
        return set()
    erased = sync.refresh_erased()
    sync.people.refresh_withdrawals()
    return {
        record.token
        for record in added
        if record.consent == "subscribed"
        and (record.address in erased or sync.people.withdrawn_by(record.address, Channel.EMAIL))
    }


def at_their_own_address(decisions: list[Decision]) -> list[Candidate]:
    """Withdrawals that have not reached the record's address, under which there may be another contact."""
    withdrawals = [decision for decision in decisions if decision.record.withdrawn_channels]
    tokens = {decision.record.token for decision in decisions} if withdrawals else set()
    records = []
    for decision in withdrawals:
        record = decision.record
        address = record.values.get(ADDRESS_FIELD)
        is_due = any(channel not in record.history.sent for channel in record.withdrawn_channels)
        if not (is_due and address and _passed_its_address_by(decision)):
            continue
        alone = record.replace(purpose="consent", known=None, values={ADDRESS_FIELD: address})
        if alone.token not in tokens:
            records.append(alone.replace(problem=None, dropped=(), erased=None))
    return records


def _passed_its_address_by(decision: Decision) -> bool:
    """Its earlier address was erased, or its contact got another address at the destination."""
    record, contact, known = decision.record, decision.contact, decision.record.known
    if not known:
        return False
    if known.address != record.address:
        return known.address == record.erased
    return contact is not None and contact.values.get(ADDRESS_FIELD) != record.values[ADDRESS_FIELD]


def _check_erasure(sync: OpenSync, record: Candidate) -> Candidate:
    if record.purpose == "missing":
        return record
    addresses = [record.known.address] if record.known else []
    # Unless the records are people, nothing says which field is the address, so any may be.
    values = [record.values.get(ADDRESS_FIELD)] if sync.takes_people else record.values.values()
    for text in (value for value in values if isinstance(value, str) and "@" in value):
        addresses += sync.runtime.digests.all_of_address(text)
    for address in addresses:
        if address in sync.erased:
            return record.replace(erased=address, problem=None)
    return record


def _look_up_records(sync: OpenSync, records: list[Candidate]) -> LookedUp:
    wanted = [record for record in records if not record.erased]
    answers = sync.destination.look_up([_lookup(record) for record in wanted if _needs_lookup(sync, record)])
    waiting = sync.destination.waiting_fields([_lookup(record) for record in wanted])
    for record in records:
        if record.erased:
            yield record, None
            continue
        found = next(answers) if _needs_lookup(sync, record) else None
        yield record.replace(waiting=tuple(next(waiting)), is_new=is_new(sync, record, found)), found


def lookup_of_edit(target: str) -> Lookup:
    return Lookup(None, {ADDRESS_FIELD: target}) if "@" in target else Lookup(target, {})


def _look_up_edits(sync: OpenSync, records: list[Candidate]) -> LookedUp:
    sync.people.refresh_withdrawals()
    answers = sync.destination.look_up([lookup_of_edit(str(record.locator)) for record in records])
    for record, found in zip(records, answers, strict=True):
        texts = [found.values.get(ADDRESS_FIELD) if found else None, record.values.get(ADDRESS_FIELD)]
        addresses = [sync.runtime.digests.address(text) for text in texts if text] or [NO_ADDRESS]
        history = History(
            address=addresses[0],
            withdrawn=any(sync.people.withdrawn_by(one, Channel.EMAIL) for one in addresses),
            sms_withdrawn=any(sync.people.withdrawn_by(one, Channel.SMS) for one in addresses),
        )
        yield record.replace(address=addresses[-1], history=history), found


def _look_up_people(sync: OpenSync, records: list[Candidate]) -> LookedUp:
    sync.people.refresh()
    claims = Claims(sync.ledger, records)
    records = list(map(claims.claim_address, records))
    others = cache(partial(OtherSyncs, sync))
    under_old_address = _find_under_old_addresses(sync, records)
    answers = sync.destination.look_up([_lookup(record) for record in records if _is_worth_asking(record)])
    for record in records:
        found = next(answers) if _is_worth_asking(record) else None
        found = under_old_address.get(record.token) or _under_any_spelling(sync, record, found)
        record = claims.claim_contact(record, found)
        if not found and _contact_was_erased(sync, record):
            # Under an address that the source does not have. The one that it has must not bring them back.
            sync.people.set_withdrawal(record.address, NO_KEY, Channel.EMAIL, Withdrawal.DELIVERED)
        if record.purpose != "missing":
            record = record.replace(history=_history_of(sync, record, found))
        if found and found.id and sync.rules.filtered_lists:
            record = record.replace(history=record.history.replace(filled=_filled_lists(sync, record, found)))
        if found and found.id and (record.purpose == "missing" or lists_outgrown(record, found)):
            record = _with_other_holders(record, others().holders_of(found.id))
        yield record, found


def _filled_lists(sync: OpenSync, record: Candidate, contact: Found) -> dict[str, Filled]:
    """A creation in doubt had no id yet under which its lists could have been remembered."""
    filled = sync.filled_lists.of(contact.id or "")
    if record.known and record.known.state is State.CREATING and is_only_on_our_lists(contact, sync.rules):
        return dict.fromkeys(sorted(sync.rules.filtered_lists.intersection(contact.lists)), Filled.IN_DOUBT) | filled
    return filled


def _with_other_holders(record: Candidate, holders: list[Holder]) -> Candidate:
    lists: list[str | None] = []
    for holder in holders:
        lists += holder.lists or [None]
    fields = frozenset(name for holder in holders for name in holder.sync.definition.fields)
    return record.replace(other_lists=tuple(lists), other_fields=fields)


def _under_any_spelling(sync: OpenSync, record: Candidate, found: Found | None) -> Found | None:
    """A destination may tell a domain's two forms apart. Of two contacts for one mailbox, an opt-out counts."""
    address = record.values.get(ADDRESS_FIELD)
    if not address or has_one_spelling(address) or (found and record.known and found.id == record.known.destination_id):
        return found
    others = [spelling for spelling in spellings(address) if spelling != address]
    if not (others and _is_worth_asking(record)):
        return found
    answers = [next(sync.destination.look_up([Lookup(None, {ADDRESS_FIELD: spelling})])) for spelling in others]
    contacts = [contact for contact in (found, *answers) if contact]
    # A withdrawal is for the one that can still be mailed.
    wants_opt_out = not record.withdrawn_channels
    return max(contacts, key=lambda contact: contact.opted_out == wants_opt_out, default=None)


def _contact_was_erased(sync: OpenSync, record: Candidate) -> bool:
    contact_id = record.known.destination_id if record.known else None
    if not (contact_id and sync.erased) or record.erased or record.address == NO_ADDRESS:
        return False
    return sync.runtime.digests.erased_id(contact_id) in sync.erased


def _history_of(sync: OpenSync, record: Candidate, found: Found | None) -> History:
    people, known = sync.people, record.known
    if not (known or found or people.remembers(record.address)):  # A stranger, as everyone in a first load is.
        return History(address=record.address)
    # The address that the contact was delivered under. It differs from the record's if that has just changed.
    address = known.address if known and found and _is_contact_of(sync, known, found) else record.address
    addresses = {address, record.address}
    if known and not (found or record.replaces):
        addresses.add(known.address)
    addresses.discard(NO_ADDRESS)
    states = {
        channel: people.withdrawal(address, record.withdrawal_key, channel) for channel in record.withdrawn_channels
    }
    is_on_list = found is not None and sync.rules.list_id in found.lists
    membership = sync.membership_of(found.id) if found and is_on_list and not (known and known.added) else None
    return History(
        listed_by_a_sync=bool(membership and people.listed_by(membership)),
        listed_by_this_source=bool(membership and people.is_listed_by_this_source(membership)),
        address=address,
        deleted=not found and any(people.was_deleted(one, record.key) for one in addresses),
        withdrawn=any(people.withdrawn_by(one, Channel.EMAIL) for one in addresses),
        sms_withdrawn=any(people.withdrawn_by(one, Channel.SMS) for one in addresses),
        sent=frozenset(channel for channel, state in states.items() if state >= Withdrawal.DELIVERED),
        overruled=frozenset(channel for channel, state in states.items() if state is Withdrawal.OVERRULED),
    )


def _is_contact_of(sync: OpenSync, known: Entry, contact: Found) -> bool:
    """A creation in doubt has left no id, so its contact is known by the address."""
    if known.destination_id or not known.may_have_contact:
        return known.destination_id == contact.id
    return known.address == sync.runtime.digests.address(contact.values.get(ADDRESS_FIELD, ""))


def _find_under_old_addresses(sync: OpenSync, records: list[Candidate]) -> dict[bytes, Found]:
    """A creation in doubt may have left a contact under an address of which only the digest is left."""
    tokens = {
        record.known.address: record.token
        for record in records
        if record.known and _has_lost_its_address(record, record.known)
    }
    if not tokens:
        return {}
    digest = sync.runtime.digests.address
    contacts = ((digest(contact.values.get(ADDRESS_FIELD, "")), contact) for contact in sync.destination.everyone())
    return {tokens[address]: contact for address, contact in contacts if address in tokens}


def _lookup(record: Candidate) -> Lookup:
    known = record.known
    if not known:
        return Lookup(None, record.values)
    return Lookup(known.destination_id, record.values, delivered_before=known.state is not State.CREATING)


def _is_worth_asking(record: Candidate) -> bool:
    if record.erased:  # We may have just created them, or the erasure may have missed them under an older address.
        known = record.known
        has_old_address = known and known.destination_id and known.address != record.erased
        return known is not None and (known.state is State.CREATING or bool(has_old_address))
    is_duplicate = record.problem is not None and record.problem.reason == "duplicate_address"
    has_contact = record.known is not None and record.known.destination_id is not None
    return not is_duplicate or bool(record.withdrawn_channels) or (has_contact and record.lacks_some_consent)


def _has_lost_its_address(record: Candidate, known: Entry) -> bool:
    is_in_doubt = known.may_have_contact and not known.destination_id
    return is_in_doubt and known.address not in (record.address, NO_ADDRESS) and _is_worth_asking(record)


def _needs_lookup(sync: OpenSync, record: Candidate) -> bool:
    """Where lookups are partial they are dear, and a record that was held back is read at every full scan."""
    was_never_sent = record.known is not None and record.known.state is State.ABSENT
    return not (_lacks_only_a_field(record) or (was_never_sent and sync.destination.lookups == "partial"))


def _lacks_only_a_field(record: Candidate) -> bool:
    """The rest of it is delivered, so a lookup would spend a request to learn nothing."""
    known = record.known
    return known is not None and known.state is State.PARTIAL and known.values == record.digest
