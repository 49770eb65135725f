"""What a query that selects has gathered so far, where that is too much for its continuation to carry.

It is encrypted with a random key that only the continuation has, so nothing that is stored can open it.
"""

from typing import NamedTuple

from syncward.core.errors import invalid
from syncward.records.table import Record, Table

PART_BYTES = 250_000  # In base64 it must fit in a record.
_NONCE = bytes(12)  # Each key is used once.


class ParkedPart(Record):
    partition = "parked"

    content: bytes
    expires_at: float

    def discard_after(self) -> float:
        return self.expires_at


class Ticket(NamedTuple):
    name: str
    parts: int
    key: str


def park(table: Table, content: bytes, expires_at: float) -> Ticket:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    name, key = table.platform.random_hex(12), table.platform.random_hex(32)
    encrypted = AESGCM(bytes.fromhex(key)).encrypt(_NONCE, content, None)
    starts = range(0, len(encrypted), PART_BYTES)
    for number, start in enumerate(starts):
        part = encrypted[start : start + PART_BYTES]
        table.save(ParkedPart(key=f"{name}#{number}", content=part, expires_at=expires_at))
    return Ticket(name, len(starts), key)


def collect(table: Table, ticket: Ticket) -> bytes:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    encrypted = b""
    for number in range(ticket.parts):
        part = table.get(ParkedPart, f"{ticket.name}#{number}")
        if not part:
            raise invalid("continuation: what it had gathered is no longer kept. Start the query again without it.")
        encrypted += part.content
    return AESGCM(bytes.fromhex(ticket.key)).decrypt(_NONCE, encrypted, None)
