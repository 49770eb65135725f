"""What the other syncs into the same account have delivered. Their ledgers are only read."""

from typing import NamedTuple

from syncward.records.cursor import Cursor
from syncward.records.entries import Presence
from syncward.records.ledger import Ledger
from syncward.sync.catalog import Sync, Syncs
from syncward.sync.open_sync import OpenSync


class Holder(NamedTuple):
    sync: Sync
    lists: list[str]  # Those that it fills with the contact.


class OtherSyncs:
    """As they stand at this moment. A sync that has left the configuration, or no longer fits it, has no say."""

    def __init__(self, sync: OpenSync) -> None:
        runtime = sync.runtime
        self._sync = sync
        self._others: list[tuple[Sync, Cursor, Ledger]] = []
        for other, _ in Syncs(runtime.table, sync.sync.config).all():
            if other.name == sync.sync.name or not (other.can_start and other.destination.takes_people):
                continue
            cursor = runtime.table.get(Cursor, other.name)
            if cursor and cursor.account == sync.cursor.account:
                self._others.append((other, cursor, Ledger(runtime.platform, runtime.digests, cursor)))

    def holders_of(self, contact_id: str) -> list[Holder]:
        holders = []
        for other, _, ledger in self._others:
            entry = ledger.owner_of_id(contact_id)
            if entry and entry.presence in (Presence.PRESENT, Presence.HELD):
                filtered = (str(rule.id) for rule in other.definition.lists)
                lists = self._sync.filled_lists.of_other(other.name, filtered, contact_id)
                if other.destination.mailing_list and (entry.listed or entry.added):
                    lists.append(other.destination.mailing_list)
                holders.append(Holder(other, lists))
        return holders

    def reading(self, source_tags: set[bytes]) -> list[Sync]:
        return [other for other, cursor, _ in self._others if bytes.fromhex(cursor.source_tag) in source_tags]
