"""An index from an address or a destination's id to the ledger entries that have had it."""

from syncward.records.packed import PackedRows

_NONE = bytes(8)  # No address, and no id.


class ClaimIndex:
    def __init__(self) -> None:
        self._first = PackedRows(16)  # The claim, and the first key seen with it.
        self._others: dict[bytes, set[bytes]] = {}  # It is rare for a claim to have more.

    def add(self, row: bytes) -> None:
        key, address, destination_id = row[:8], row[16:24], row[24:32]
        for claim in (address, destination_id):
            if claim == _NONE:
                continue
            first = self._first.get(claim)
            if first is None:
                self._first.put(claim + key)
            elif first[8:] != key:
                self._others.setdefault(claim, set()).add(key)

    def keys_of(self, claim: bytes) -> list[bytes]:
        """Some may have given it up since."""
        first = self._first.get(claim)
        return [first[8:], *self._others.get(claim, ())] if first else []
