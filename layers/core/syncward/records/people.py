"""What is remembered of people for one account at a destination, whichever sync learnt it. All of it is digests.

Consent is a fact about a person and an account. So this outlives a sync's name, its list and its ledger.
"""

from enum import IntEnum

from syncward.core.errors import Refusal
from syncward.records.packed import PackedRows
from syncward.records.shared_rows import SharedRows
from syncward.records.table import Table

# Every row begins with the digests of an address, of a record's key, and of that record's source.
_ADDRESS, _KEY, _SOURCE = slice(0, 8), slice(8, 16), slice(16, 20)
_CHANNEL_AT = 20
_NO_KEY = bytes(8)


class Channel(IntEnum):
    EMAIL = 1
    SMS = 2


class Withdrawal(IntEnum):
    """How far one record's withdrawal has got. The numbers are stored."""

    NONE = 0
    PENDING = 1
    NO_CONTACT = 2  # There was nobody to blocklist.
    DELIVERED = 3
    OVERRULED = 4  # A person has allowed the address again, though the record may still say no.


class Filled(IntEnum):
    """How a contact stands with one of a sync's filtered lists. The numbers are stored."""

    NONE = 0
    SEEN = 1  # They were on it already.
    ADDED = 2
    IN_DOUBT = 3  # A write that adds or removes them may have been sent.


class People:
    """Seen from one source. Changes stay in memory until `flush`."""

    def __init__(self, table: Table, account: str, source: bytes) -> None:
        self._source = source
        self._withdrawals = SharedRows(table, f"{account}-withdrawals", 22)
        # Everyone who has had a contact. One who has none now, and whom no sync removed, was deleted there.
        self._contacts = SharedRows(table, f"{account}-contacts", 21)
        self._withdrawn_keys = PackedRows(8)
        self._indexed_version = -1

    def refresh(self) -> None:
        self._withdrawals.refresh()
        self._contacts.refresh()

    def refresh_withdrawals(self) -> bool:
        """True if another sync has changed them."""
        version = self._withdrawals.version
        self._withdrawals.refresh()
        return self._withdrawals.version != version

    def flush_withdrawals(self) -> None:
        self._withdrawals.flush()

    def flush(self) -> None:
        self._withdrawals.flush()
        self._contacts.flush()

    def discard_what_is_damaged(self) -> None:
        for rows in (self._withdrawals, self._contacts):
            try:
                rows.refresh()
            except Refusal as refusal:
                if refusal.code != "ledger_damaged":
                    raise
                rows.discard()

    def withdrawal(self, address: bytes, key: bytes, channel: Channel) -> Withdrawal:
        """Of that record of this source."""
        return Withdrawal(self._withdrawals.get(address + key + self._source + bytes([channel])))

    def set_withdrawal(self, address: bytes, key: bytes, channel: Channel, state: Withdrawal) -> None:
        self._withdrawals.put(address + key + self._source + bytes([channel]), state)
        self._withdrawn_keys.put(key)

    def which_may_have_withdrawn(self, keys: list[bytes]) -> list[int]:
        """Their places among `keys`. It spares a digest of every other record's address."""
        if self._indexed_version != self._withdrawals.version:
            rows = self._withdrawals.all()
            self._withdrawn_keys.put_all(row[_KEY] for row in rows if row[_SOURCE] == self._source)
            self._indexed_version = self._withdrawals.version
        if not self._withdrawn_keys:
            return []
        return [number for number, found in enumerate(self._withdrawn_keys.get_all(keys)) if found]

    def withdrawn_by(self, address: bytes, channel: Channel) -> set[bytes]:
        """The sources in which someone at this address has said no, and not yes since."""
        rows = self._withdrawals.starting_with(address)
        return {row[_SOURCE] for row in rows if row[_CHANNEL_AT] == channel and row[-1] != Withdrawal.OVERRULED}

    def remembers(self, address: bytes) -> bool:
        return bool(self._contacts.starting_with(address) or self._withdrawals.starting_with(address))

    def has_had_contact(self, address: bytes, key: bytes) -> bool:
        """That record of this source."""
        return bool(self._contacts.get(address + key + self._source))

    def was_deleted(self, address: bytes, key: bytes) -> bool:
        """For an address that has no contact now. A new key in a source that had the address is a new sign-up."""
        rows = self._contacts.starting_with(address)
        own_keys = {row[_KEY] for row in rows if row[_SOURCE] == self._source}
        return key in own_keys if own_keys else bool(rows)

    def add_contact(self, address: bytes, key: bytes) -> None:
        self._contacts.put(address + key + self._source, 1)

    def add_duplicate(self, address: bytes, key: bytes) -> None:
        """A second record for someone's contact is no new sign-up if that contact is deleted later."""
        if any(row[_SOURCE] == self._source for row in self._contacts.starting_with(address)):
            self.add_contact(address, key)

    def add_contact_of_lost_key(self, address: bytes) -> None:
        """No record of this source will count as a new sign-up because of it."""
        self._contacts.put(address + bytes(_SOURCE.stop - _KEY.start), 1)

    def vacate(self, address: bytes) -> None:
        """This source has given its contact another address."""
        for row in self._contacts.starting_with(address):
            if row[_SOURCE] == self._source:
                self._contacts.put(row[:-1], 0)

    def forget_contact(self, address: bytes) -> None:
        """From now on, that the address has no contact does not mean that someone deleted it."""
        for row in self._contacts.starting_with(address):
            self._contacts.put(row[:-1], 0)

    def listed_by(self, membership: bytes) -> set[bytes]:
        """The sources for whose yes a sync keeps a contact on a list. `membership` is a digest of those two ids."""
        return {row[_SOURCE] for row in self._contacts.starting_with(membership)}

    def is_listed_by_this_source(self, membership: bytes) -> bool:
        return bool(self._contacts.get(membership + _NO_KEY + self._source))

    def set_listed(self, membership: bytes, is_listed: bool) -> None:
        self._contacts.put(membership + _NO_KEY + self._source, int(is_listed))

    def filled_by(self, place: bytes) -> dict[bytes, Filled]:
        """By the digest of a sync's name. `place` is a digest of the ids of a list and a contact."""
        return {row[_KEY]: Filled(row[-1]) for row in self._contacts.starting_with(place)}

    def filled_from_this_source(self, place: bytes) -> dict[bytes, Filled]:
        rows = self._contacts.starting_with(place)
        return {row[_KEY]: Filled(row[-1]) for row in rows if row[_SOURCE] == self._source}

    def set_filled(self, place: bytes, sync: bytes, state: Filled) -> None:
        self._contacts.put(place + sync + self._source, state)

    def forget_filled(self, place: bytes) -> None:
        for row in self._contacts.starting_with(place):
            self._contacts.put(row[:-1], 0)

    def take_over(self, earlier: bytes, *, keep: bool) -> None:
        """This source is the `earlier` one under other settings. With `keep`, another sync still reads that."""
        for rows in (self._withdrawals, self._contacts):
            for row in [row for row in rows.all() if row[_SOURCE] == earlier]:
                key = row[: _SOURCE.start] + self._source + row[_SOURCE.stop : -1]
                rows.put(key, max(row[-1], rows.get(key)))
                if not keep:
                    rows.put(row[:-1], 0)
        self._indexed_version = -1

    def count_withdrawals(self, address: bytes) -> int:
        return sum(row[-1] != Withdrawal.OVERRULED for row in self._withdrawals.starting_with(address))

    def allow_again(self, address: bytes) -> None:
        self.forget_contact(address)
        for row in self._withdrawals.starting_with(address):
            self._withdrawals.put(row[:-1], Withdrawal.OVERRULED)
