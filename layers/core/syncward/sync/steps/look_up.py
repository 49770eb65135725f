"""Look up: what the destination has for each record, whether the person was erased, and which record a contact is."""

from collections.abc import Iterator
from itertools import repeat

from syncward.connectors.destinations import ADDRESS_FIELD, Found, Lookup
from syncward.core.errors import BadValue
from syncward.records.entries import NO_ADDRESS, Entry, Presence, State
from syncward.records.erasures import Erasures
from syncward.sync.open_sync import OpenSync
from syncward.sync.values import Candidate

LookedUp = Iterator[tuple[Candidate, Found | None]]


class LookUp:
    def __init__(self, sync: OpenSync) -> None:
        self._sync = sync
        self._erasures = Erasures(sync.runtime.table)

    def look_up(self, records: list[Candidate]) -> LookedUp:
        """Yields in order, and asks the destination only as far as it is read. A dry run may stop half-way."""
        if erased := self._erasures.current():
            records = [self._check_erasure(record, erased) for record in records]
        if self._sync.rules.people:
            return self._look_up_people(records)
        if self._sync.destination.lookups == "none":
            return zip(records, repeat(None))
        return self._look_up_records(records)

    def _check_erasure(self, record: Candidate, erased: set[bytes]) -> Candidate:
        if record.purpose == "missing":
            return record
        addresses = [record.known.address] if record.known else []
        if self._sync.rules.people:
            addresses.append(record.address)
        else:  # Nothing says which field is the address, so any may be.
            texts = (value for value in record.values.values() if isinstance(value, str) and "@" in value)
            addresses += map(self._sync.runtime.digests.address, texts)
        for address in addresses:
            if address in erased:
                return record.replace(erased=True, address=address, problem=None)
        return record

    def _look_up_records(self, records: list[Candidate]) -> LookedUp:
        destination = self._sync.destination
        wanted = [record for record in records if not record.erased]
        answers = destination.look_up([_lookup(record) for record in wanted if not _lacks_only_a_field(record)])
        waiting = destination.waiting_fields([_lookup(record) for record in wanted])
        for record in records:
            if record.erased:
                yield record, None
                continue
            found = None if _lacks_only_a_field(record) else next(answers)
            fields = tuple(next(waiting))
            yield (record.replace(waiting=fields) if fields else record), found

    def _look_up_people(self, records: list[Candidate]) -> LookedUp:
        claims: dict[bytes | str, bytes] = {}  # The addresses and ids that this batch takes, each with its record.
        records = [self._claim_address(record, claims) for record in records]
        under_old_address = self._find_under_old_addresses(records)
        answers = self._sync.destination.look_up([_lookup(record) for record in records if _is_worth_asking(record)])
        for record in records:
            found = next(answers) if _is_worth_asking(record) else None
            found = under_old_address.get(record.key) or found
            yield self._claim_contact(record, found, claims), found

    def _find_under_old_addresses(self, records: list[Candidate]) -> dict[bytes, Found]:
        """A creation in doubt may have left a contact under an address of which only the digest is left."""
        keys = {
            record.known.address: record.key
            for record in records
            if record.known and _has_lost_its_address(record, record.known)
        }
        if not keys:
            return {}
        digest = self._sync.runtime.digests.address
        everyone = self._sync.destination.everyone()
        contacts = ((digest(contact.values.get(ADDRESS_FIELD, "")), contact) for contact in everyone)
        return {keys[address]: contact for address, contact in contacts if address in keys}

    def _claim_address(self, record: Candidate, claims: dict[bytes | str, bytes]) -> Candidate:
        known = record.known
        if record.problem or record.erased or ADDRESS_FIELD not in record.values:
            return record
        if known and known.address == record.address and known.presence is Presence.PRESENT:
            return record
        return _claim(record, record.address, self._sync.ledger.owner_of_address(record.address), claims)

    def _claim_contact(self, record: Candidate, found: Found | None, claims: dict[bytes | str, bytes]) -> Candidate:
        if not (found and found.id) or record.problem or record.purpose == "missing":
            return record
        if record.known and record.known.destination_id == found.id:
            return record
        return _claim(record, found.id, self._sync.ledger.owner_of_id(found.id), claims)


def _claim(record: Candidate, claim: bytes | str, owner: Entry | None, claims: dict[bytes | str, bytes]) -> Candidate:
    """The first record to bring an address keeps its contact, until that record leaves the source."""
    rival = owner if owner and owner.key != record.key else None
    is_taken = rival is not None and rival.presence is Presence.PRESENT
    if is_taken or claims.setdefault(claim, record.key) != record.key:
        return record.replace(problem=BadValue("duplicate_address", ADDRESS_FIELD))
    if rival:
        return record.replace(replaces=rival.key, known=record.known or rival)
    return record


def _lookup(record: Candidate) -> Lookup:
    known = record.known
    if not known:
        return Lookup(None, record.values)
    return Lookup(known.destination_id, record.values, delivered_before=known.state is not State.CREATING)


def _is_worth_asking(record: Candidate) -> bool:
    if record.erased:
        return False
    is_duplicate = record.problem is not None and record.problem.reason == "duplicate_address"
    return not is_duplicate or record.consent == "withdrawn"


def _has_lost_its_address(record: Candidate, known: Entry) -> bool:
    is_in_doubt = known.may_have_contact and not known.destination_id
    return is_in_doubt and known.address not in (record.address, NO_ADDRESS) and _is_worth_asking(record)


def _lacks_only_a_field(record: Candidate) -> bool:
    """The rest of it is delivered, so a lookup would spend a request to learn nothing."""
    known = record.known
    return known is not None and known.state is State.PARTIAL and known.values == record.digest
