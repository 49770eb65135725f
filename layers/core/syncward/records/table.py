"""Typed records on the store. Every save is conditional on the record being as it was read."""

import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, TypeVar

import orjson
from pydantic import BaseModel, ConfigDict, PrivateAttr

from syncward.core.clock import DAY
from syncward.core.errors import Refusal, StoreUnavailable, invalid
from syncward.platform.ports import Platform
from syncward.platform.store import Conflict, Row, Write

FORMAT = 2
STAMPS_REMEMBERED = 16
OUTAGE_ATTEMPTS = 4
CONFLICT_ATTEMPTS = 40
PAGE_ROWS = 500
# DynamoDB's limits, held to on every store. It would answer with an error that looks like an outage.
MAX_KEY_BYTES = 1024
MAX_BODY_BYTES = 400_000


class Part(BaseModel):
    """A piece of a record."""

    # By default infinity is written as null, and the record could never be read again.
    model_config = ConfigDict(
        defer_build=True, ser_json_bytes="base64", val_json_bytes="base64", ser_json_inf_nan="strings"
    )


class Record(Part):
    partition: ClassVar[str]

    format: int = FORMAT
    key: str
    # The latest writes, newest first. A writer whose reply was lost finds itself here, even after others wrote.
    stamps: list[str] = []
    _stored: bool = PrivateAttr(False)

    @classmethod
    def from_format_1(cls, body: dict[str, Any]) -> dict[str, Any]:
        """Turn the JSON of a format 1 record into that of format 2. It may change `body` in place.

        It runs at every read until the record is next saved, because some readers have no right to write.
        """
        return body

    def discard_after(self) -> float | None:
        return None

    def concerns_scheduler(self) -> bool:
        """Whether saving it may change what is due for the sync that is its key, its health or its alerts."""
        return False


class ChangeNote(Record):
    """Tells the scheduler to look at those syncs. It is saved in the same write as the change, so none is missed."""

    partition = "changed"

    syncs: list[str]
    at: float

    def discard_after(self) -> float:
        return self.at + DAY  # A scheduler that was away for longer looks at every sync.


R = TypeVar("R", bound=Record)
T = TypeVar("T")


def require_known_format(version: object, what: str) -> None:
    if version not in range(1, FORMAT + 1):
        raise Refusal(
            "newer_format",
            f"The stored {what} has format {version}, and this version of Syncward reads formats up to {FORMAT}. "
            "Nothing was changed. Upgrade Syncward.",
        )


class Table:
    def __init__(self, platform: Platform, config_digest: Callable[[], str] = str) -> None:
        self.platform = platform
        self.config_digest = config_digest  # For entries in the activity log.
        self.clock = platform.clock
        self._store = platform.store

    def get(self, kind: type[R], key: str) -> R | None:
        row = self._store.get(kind.partition, key) if _can_be_key(key) else None
        return _decode(kind, row) if row else None

    def page(self, kind: type[R], *, after: str | None = None, limit: int, descending: bool = False) -> list[R]:
        if after and not _can_be_key(after):
            raise invalid("That is not a place in this list. Start from the top.")
        rows = self._store.query(kind.partition, after=after, limit=limit, descending=descending)
        return [_decode(kind, row) for row in rows]

    def all(self, kind: type[R], *, after: str | None = None) -> Iterator[R]:
        while True:
            records = self.page(kind, after=after, limit=PAGE_ROWS)
            yield from records
            if len(records) < PAGE_ROWS:
                return
            after = records[-1].key

    def save(self, *records: Record, delete: Sequence[Record] = ()) -> None:
        """Write all or none. Raise Conflict if any of them has changed since it was read.

        Deletes alone leave no stamp behind, so if their reply is lost they raise Conflict though they took effect.
        """
        stamp = self.platform.random_hex(6)
        writes = [Write(record.partition, record.key, _expected(record), _encode(record, stamp)) for record in records]
        writes += [Write(record.partition, record.key, _expected(record), None) for record in delete]
        if syncs := sorted({record.key for record in (*records, *delete) if record.concerns_scheduler()}):
            note = ChangeNote(key=f"{self.clock.now():.3f}-{stamp}", syncs=syncs, at=self.clock.now())
            writes.append(Write(note.partition, note.key, None, _encode(note, stamp)))
        try:
            self._commit(writes)
        except Conflict:
            # An earlier attempt, ours or boto3's, may be the very write that we lost to.
            stored = next(filter(None, (self.get(type(record), record.key) for record in records)), None)
            if not stored or stamp not in stored.stamps:
                raise
        for record in records:
            record.stamps = _with_stamp(record, stamp)
            record._stored = True

    def retrying(self, attempt: Callable[[], T]) -> T:
        """Repeat a read, change and save until no other writer comes between the read and the save."""
        for number in range(CONFLICT_ATTEMPTS):
            try:
                return attempt()
            except Conflict:
                self._back_off(number)
        raise StoreUnavailable("too many callers are changing one record")

    def _commit(self, writes: list[Write]) -> None:
        for number in range(OUTAGE_ATTEMPTS - 1):
            try:
                return self._store.commit(writes)
            except StoreUnavailable:
                self._back_off(number + 2)
        return self._store.commit(writes)

    def _back_off(self, number: int) -> None:
        jitter = int(self.platform.random_hex(1), 16) / 255
        self.clock.sleep(jitter * min(0.4, 0.01 * 2**number))


def _can_be_key(key: str) -> bool:
    try:
        return 0 < len(key.encode()) <= MAX_KEY_BYTES
    except UnicodeEncodeError:
        return False


def _expected(record: Record) -> str | None:
    return record.stamps[0] if record._stored else None


def _with_stamp(record: Record, stamp: str) -> list[str]:
    return [stamp, *record.stamps[: STAMPS_REMEMBERED - 1]]


def _encode(record: Record, stamp: str) -> Row:
    body = record.model_copy(update={"stamps": _with_stamp(record, stamp)}).model_dump_json()
    if len(record.key.encode()) > MAX_KEY_BYTES or len(body.encode()) > MAX_BODY_BYTES:
        raise Refusal(
            "too_large",
            f"The {record.partition} is too large to store: the limit is {MAX_BODY_BYTES:,} bytes, and "
            f"{MAX_KEY_BYTES:,} for its name. Nothing was saved. Ask for less at a time.",
        )
    discard_after = record.discard_after()
    return Row(record.key, stamp, body, int(discard_after) if discard_after else None)


def _decode(kind: type[R], row: Row) -> R:
    version = orjson.loads(row.body).get("format")
    require_known_format(version, kind.partition)
    body = row.body if version == FORMAT else _upgraded(kind, row.body)
    record = kind.model_validate_json(body)
    record._stored = True
    return record


def _upgraded(kind: type[Record], body: str) -> str:
    # orjson would round an integer of over 64 bits, and a proposal's input would no longer match its digest.
    fields = kind.from_format_1(json.loads(body))
    return json.dumps(fields | {"format": FORMAT})
