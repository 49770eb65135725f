"""An index from an address or a destination's id to the ledger entries that have had it."""

from syncward.records.packed import PackedRows

_NONE = bytes(8)  # No address, and no id.
_CLAIMS = (slice(16, 24), slice(24, 32))  # Where a ledger's row has those two.


class ClaimIndex:
    def __init__(self) -> None:
        self._first = PackedRows(16)  # The claim, and the first key seen with it.
        self._others: dict[bytes, set[bytes]] = {}  # It is rare for a claim to have more.

    def add(self, row: bytes, earlier: bytes | None = None) -> None:
        """`earlier` is the row that it replaces, whose claims are in the index."""
        key = row[:8]
        for place in _CLAIMS:
            claim = row[place]
            if claim == _NONE or (earlier and claim == earlier[place]):
                continue
            first = self._first.put(claim + key, replace=False)
            if first and first[8:] != key:
                self._others.setdefault(claim, set()).add(key)

    def keys_of(self, claim: bytes) -> list[bytes]:
        """Some may have given it up since."""
        first = self._first.get(claim)
        return [first[8:], *self._others.get(claim, ())] if first else []
