"""Recent orders and events that wait for their person to become a contact, which is often a moment later.

Whoever waits stores that first and then looks again. A sync that creates contacts does that first and then looks for
those who wait. So one of the two always sees the other.
"""

from syncward.connectors.destinations import ADDRESS_FIELD, Lookup
from syncward.core.clock import DAY
from syncward.records.cursor import Awaiting, Cursor
from syncward.records.hints import hint
from syncward.sync.catalog import Syncs
from syncward.sync.open_sync import OpenSync
from syncward.sync.values import Decision

MAX_AWAITING = 500  # Any other is sent by a full scan.
LONGEST_WAIT_SECONDS = DAY


class Awaited:
    def __init__(self, sync: OpenSync) -> None:
        self._sync = sync
        self._met: set[str] = set()  # The sealed locators of those that this job has looked at.
        self._fresh: dict[str, Lookup] = {}  # Those of them that have only now begun to wait.

    def note(self, scope: str, decisions: list[Decision]) -> None:
        cursor, digests, now = self._sync.cursor, self._sync.runtime.digests, self._sync.runtime.now()
        for record in (decision.record for decision in decisions):
            address = record.values.get(ADDRESS_FIELD) if record.waiting else None
            is_recent = record.is_new or not (record.known or cursor.scan or self._sync.rules.only_live)
            if not (cursor.awaiting or (address and is_recent)):
                continue
            locator = digests.seal(str(record.locator))
            if not address:
                cursor.awaiting.pop(locator, None)
            elif locator in cursor.awaiting or is_recent:
                self._met.add(locator)
                if locator not in cursor.awaiting:
                    self._fresh[locator] = Lookup(None, record.values)
                since = cursor.awaiting[locator].since if locator in cursor.awaiting else now
                cursor.awaiting[locator] = Awaiting(scope=scope, address=digests.address(address).hex(), since=since)
            if len(cursor.awaiting) > MAX_AWAITING:
                del cursor.awaiting[next(iter(cursor.awaiting))]

    def not_looked_at(self) -> list[str]:
        """Their contacts may have come by other means than a sync."""
        cursor, oldest = self._sync.cursor, self._sync.runtime.now() - LONGEST_WAIT_SECONDS
        cursor.awaiting = {locator: one for locator, one in cursor.awaiting.items() if one.since > oldest}
        return [locator for locator in cursor.awaiting if locator not in self._met]

    @property
    def has_fresh(self) -> bool:
        return not self._fresh.keys().isdisjoint(self._sync.cursor.awaiting)

    def look_again(self) -> None:
        """Once the cursor is stored."""
        sync = self._sync
        fresh = {locator: lookup for locator, lookup in self._fresh.items() if locator in sync.cursor.awaiting}
        waiting = sync.destination.waiting_fields(list(fresh.values()))
        if ready := [locator for locator, fields in zip(fresh, waiting, strict=True) if not fields]:
            hint(sync.runtime.table, sync.sync.name, ready)


def wake_those_who_wait(contacts: OpenSync) -> None:
    """For a sync that has just created contacts."""
    table = contacts.runtime.table
    for other, _ in Syncs(table, contacts.sync.config).all():
        cursor = table.get(Cursor, other.name) if other.can_start and other.destination.waits_for_contacts else None
        if not cursor or cursor.account != contacts.cursor.account:
            continue
        owners = {
            one: contacts.ledger.owner_of_address(bytes.fromhex(wait.address)) for one, wait in cursor.awaiting.items()
        }
        if ready := [locator for locator, owner in owners.items() if owner and owner.destination_id]:
            hint(table, other.name, ready)
