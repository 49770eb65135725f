"""What writes to contacts replaced, kept for a few days so that they can be undone.

These are customers' values. So they are encrypted, in blobs that few functions may read, and are purged with all their
versions. The records beside them hold only counts and digests.
"""

import zlib
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import orjson

from syncward.core.clock import iso
from syncward.core.digests import Digests
from syncward.core.errors import Refusal
from syncward.records.packed import rows_of
from syncward.records.table import FORMAT, Record, Table, require_known_format

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

FOLDER = "undo"
PEOPLE_PER_PART = 5000
_MARK_BYTES = 4
_NONCE_BYTES = 12


class Replaced(NamedTuple):
    """One write to one contact."""

    contact_id: str | None  # None if the write created it.
    address: str
    before: dict[str, Any]  # None for a field that was empty.
    after: dict[str, Any]
    joined: list[str]
    left: list[str]
    key: str = ""  # Of a creation, its record's key in the ledger. Its address may be someone else's by now.


class Undoable(Record):
    """Keyed by the id of a run, or of a bulk edit's proposal."""

    partition = "undoable"

    part_of: str | None = None  # It is a later slice of this run, whose record has all the rest.
    sync: str | None = None
    connection: str = ""
    account: str = ""
    at: float = 0
    expires_at: float = 0
    parts: int = 0
    fields: Counter[str] = Counter()  # How often each was written.
    counts: Counter[str] = Counter()

    def discard_after(self) -> float:
        return self.expires_at


class UndoPart(Record):
    """Keyed by its run or proposal, and its number from 1."""

    partition = "undo_part"

    blob: str
    marks: bytes = b""  # The start of each digest by which an erasure knows a person in it.


class UndoExpiry(Record):
    """Keyed by time, so the scheduler reads only the first. It is stored before its blob, so none is overlooked."""

    partition = "undo_expiry"

    part: str
    blob: str
    due_at: float


def find_undoable(table: Table, job: str) -> Undoable:
    found = table.get(Undoable, job)
    if found and found.part_of:
        found = table.get(Undoable, found.part_of)
    if not (found and found.parts and table.clock.now() < found.expires_at):
        raise Refusal(
            "not_found",
            "Nothing is kept of that id: it wrote no contact, or is older than the connection's `undo_days`, or that "
            "was not set then. The activity log has the ids.",
        )
    return found


def has_expired_values(table: Table) -> bool:
    return any(first.due_at <= table.clock.now() for first in table.page(UndoExpiry, limit=1))


def purge_expired_values(table: Table) -> Iterator[None]:
    """It yields after each part, so that the caller can stop."""
    for expiry in table.all(UndoExpiry):
        if expiry.due_at > table.clock.now():
            return
        table.platform.blobs.purge(expiry.blob)
        table.retrying(partial(_drop, table, expiry))
        yield


def _drop(table: Table, expiry: UndoExpiry) -> None:
    stored = (table.get(UndoExpiry, expiry.key), table.get(UndoPart, expiry.part))
    table.save(delete=[record for record in stored if record])


class KeptValues:
    def __init__(self, table: Table, digests: Digests) -> None:
        self._table = table
        self._digests = digests

    def add(self, job: Undoable, writes: list[Replaced]) -> UndoPart:
        """The records go first, so that there is never a blob which an erasure cannot find."""
        job.parts += 1
        key = f"{job.key}#{job.parts:06}"
        expiry = self._new_blob(key, job.expires_at)
        part = UndoPart(key=key, blob=expiry.blob, marks=self._marks(writes))
        self._table.save(job, part, expiry)
        self._store(part.blob, writes)
        return part

    def read(self, job: str, number: int) -> list[Replaced]:
        part = self._table.get(UndoPart, f"{job}#{number:06}")
        if not part:
            raise Refusal("invalid_input", "The values that it replaced are no longer kept.")
        return self._fetch(part.blob)

    def erase(self, key: str, erased: Collection[bytes]) -> None:
        """Take those people out of one part. Safe to repeat, from any point."""
        self._table.retrying(lambda: self._erase(key, erased))

    def earlier_addresses(self, erased: Collection[bytes]) -> set[bytes]:
        """Those from which a kept write moved an erased person. Their creation is kept under the first."""
        found: set[bytes] = set()
        for part in reversed(list(self._table.all(UndoPart))):
            wanted = {*erased, *found}
            if may_hold(part, wanted):
                with suppress(Refusal):  # A damaged part is purged whole.
                    moves = [write for write in self._fetch(part.blob) if "email" in write.after]
                    theirs = [write for write in moves if not wanted.isdisjoint(self._digests_of(write))]
                    found.update(self._digests.address(write.address) for write in theirs)
        return found

    def _erase(self, key: str, erased: Collection[bytes]) -> None:
        part = self._table.get(UndoPart, key)
        job = self._table.get(Undoable, key.partition("#")[0])
        if not part:
            return
        try:
            writes = self._fetch(part.blob)
        except Refusal as refusal:
            if refusal.code != "invalid_input":
                raise
            self._table.platform.blobs.purge(part.blob)  # It cannot be read, so nobody can be taken out of it.
            return
        kept = [write for write in writes if not any(one in erased for one in self._digests_of(write))]
        if len(kept) < len(writes):
            expiry = self._new_blob(key, job.expires_at if job else self._table.clock.now())
            self._table.save(expiry)
            self._store(expiry.blob, kept)
            part.blob = expiry.blob
            self._table.save(part)
        # The marks go last, so that an erasure which is cut short comes back here.
        earlier = [name for name in self._table.platform.blobs.names(_folder_of(key)) if name != part.blob]
        for name in earlier:
            self._table.platform.blobs.purge(name)
        part.marks = self._marks(kept)
        self._table.save(part)

    def _new_blob(self, key: str, expires_at: float) -> UndoExpiry:
        name = f"{_folder_of(key)}/{self._table.platform.random_hex(8)}"
        return UndoExpiry(key=f"{iso(expires_at)}#{name}", part=key, blob=name, due_at=expires_at)

    def _store(self, name: str, writes: list[Replaced]) -> None:
        platform = self._table.platform
        nonce = bytes.fromhex(platform.random_hex(_NONCE_BYTES))
        content = zlib.compress(orjson.dumps(list(map(tuple, writes)), default=float), 1)
        platform.blobs.put(name, bytes([FORMAT]), nonce, self._cipher().encrypt(nonce, content, name.encode()))

    def _fetch(self, name: str) -> list[Replaced]:
        from cryptography.exceptions import InvalidTag

        if not (stored := self._table.platform.blobs.get(name)):
            return []  # Its run died before storing it, and so before making those writes.
        require_known_format(stored[0], "values to undo")
        try:
            content = self._cipher().decrypt(stored[1 : 1 + _NONCE_BYTES], stored[1 + _NONCE_BYTES :], name.encode())
        except (InvalidTag, ValueError):
            raise Refusal("invalid_input", "Some of the values that it replaced are damaged.") from None
        return [Replaced(*write) for write in orjson.loads(zlib.decompress(content))]

    def _cipher(self) -> "AESGCM":
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        return AESGCM(self._digests.key_for("undo"))

    def _marks(self, writes: list[Replaced]) -> bytes:
        return b"".join(sorted({digest[:_MARK_BYTES] for write in writes for digest in self._digests_of(write)}))

    def _digests_of(self, write: Replaced) -> list[bytes]:
        addresses = filter(None, (write.address, write.after.get("email")))
        digests = list(map(self._digests.address, addresses))
        return [*digests, self._digests.erased_id(write.contact_id)] if write.contact_id else digests


def may_hold(part: UndoPart, erased: Collection[bytes]) -> bool:
    return not {digest[:_MARK_BYTES] for digest in erased}.isdisjoint(rows_of(part.marks, _MARK_BYTES))


def _folder_of(key: str) -> str:
    return f"{FOLDER}/{key.replace('#', '-')}"
