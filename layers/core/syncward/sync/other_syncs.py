"""What the other syncs into the same account have delivered. Their ledgers are only read."""

from typing import NamedTuple

from syncward.core.errors import Refusal
from syncward.records.cursor import Cursor
from syncward.records.entries import Presence
from syncward.records.ledger import Ledger
from syncward.sync.catalog import Sync, Syncs
from syncward.sync.open_sync import OpenSync


class Holder(NamedTuple):
    sync: Sync
    list_id: str | None  # The list that it fills with the contact, if it does.


class OtherSyncs:
    """As they stand at this moment. A sync that has left the configuration, or no longer fits it, has no say."""

    def __init__(self, sync: OpenSync) -> None:
        runtime = sync.runtime
        self._others: list[tuple[Sync, Cursor, Ledger]] = []
        for other, _ in Syncs(runtime.table, sync.sync.config).all():
            if other.name == sync.sync.name or not _takes_people(other):
                continue
            cursor = runtime.table.get(Cursor, other.name)
            if cursor and cursor.account == sync.cursor.account:
                self._others.append((other, cursor, Ledger(runtime.platform, runtime.digests, cursor)))

    def holders_of(self, contact_id: str) -> list[Holder]:
        holders = []
        for other, _, ledger in self._others:
            entry = ledger.owner_of_id(contact_id)
            if entry and entry.presence in (Presence.PRESENT, Presence.HELD):
                holders.append(Holder(other, other.destination.mailing_list if entry.listed or entry.added else None))
        return holders

    def reading(self, source_tags: set[bytes]) -> list[Sync]:
        return [other for other, cursor, _ in self._others if bytes.fromhex(cursor.source_tag) in source_tags]


def _takes_people(sync: Sync) -> bool:
    try:
        return sync.destination.takes_people
    except Refusal:
        return False
