"""What is remembered of erased people: a keyed digest of the address, and another if they had opted out."""

from syncward.core.digests import Digests
from syncward.records.erasures import Erasures, record_erasure
from syncward.records.table import Table


class ErasedPeople:
    def __init__(self, table: Table, digests: Digests) -> None:
        self._table = table
        self._digests = digests
        self._erasures = Erasures(table)

    def among(self, addresses: list[str]) -> list[str]:
        erased = self._erasures.current() if addresses else set()
        return [address for address in addresses if not erased.isdisjoint(self._digests.all_of_address(address))]

    def had_opted_out(self, address: str) -> bool:
        return self._opt_out(address) in self._erasures.current()

    def record(self, address: str) -> None:
        self._record(self._digests.address(address))

    def record_opt_out(self, address: str) -> None:
        """Brevo forgets an opt-out with the contact, so from then on this is the only record of it."""
        self._record(self._opt_out(address))

    def _record(self, digest: bytes) -> None:
        if digest not in self._erasures.current():
            record_erasure(self._table, digest)

    def _opt_out(self, address: str) -> bytes:
        return self._digests.short_of_text("opt-out", address)
