"""A complete read of every scope, to learn which records have left the source."""

from dataclasses import dataclass, field

from syncward.connectors.sources import Page
from syncward.records.entries import NO_ADDRESS, Entry, Presence, State
from syncward.records.packed import PackedRows
from syncward.sync.mapping import MappedPage
from syncward.sync.open_sync import OpenSync

_LIVE, _LEFT_OUT = b"\1", b"\0"


@dataclass
class Missing:
    size: int = 0  # Records that have something at the destination.
    removable: list[Entry] = field(default_factory=list)
    gone: list[Entry] = field(default_factory=list)  # Left the source, with nothing to remove.
    back: list[Entry] = field(default_factory=list)  # In the source, though the ledger has them as gone.
    moved: list[tuple[Entry, str, object]] = field(default_factory=list)  # To that scope and locator.
    obstacle: str | None = None  # Why the read proves nothing.


def is_worth_finding_missing(sync: OpenSync) -> bool:
    has_duplicates = any(record.reason == "duplicate_address" for record in sync.ledger.undelivered.values())
    return sync.definition.on_missing != "keep" or len(sync.scopes) > 1 or has_duplicates


def find_missing(sync: OpenSync) -> Missing:
    search = _Search(sync)
    for scope in sync.scopes:
        for page in sync.source.everything(scope):
            sync.runtime.budget.check()
            if obstacle := search.take(scope, page):
                return Missing(obstacle=obstacle)
    if sync.rules.people:
        for entry in sync.ledger:
            search.classify(entry)
    return search.result


class _Search:
    def __init__(self, sync: OpenSync) -> None:
        self.result = Missing()
        self._sync = sync
        self._seen = PackedRows(9)  # Each key, followed by whether its record is live.
        self._live_addresses = PackedRows(8)

    def take(self, scope: str, page: Page) -> str | None:
        """Returns an obstacle, if the page has one."""
        sync = self._sync
        mapped = sync.mapping.map(scope, page)
        for row, key in enumerate(mapped.keys):
            if row in mapped.keyless and page.problems.get(row) and not any(page.rows[row]):
                where = f"{sync.sync.locator_name} {sync.runtime.digests.seal(str(page.locators[row]))}"
                return f"Nothing is removed while {scope} has an unreadable record ({where})."
            if not self._seen.get(key):
                self._take_row(mapped, row)
        return None

    def classify(self, entry: Entry) -> None:
        result = self.result
        if entry.may_have_contact:
            result.size += 1
        seen = self._seen.get(entry.key)
        if seen and seen.endswith(_LIVE):
            if entry.presence is not Presence.PRESENT:
                result.back.append(entry)
        elif self._is_removable(entry):
            result.removable.append(entry)
        elif entry.address != NO_ADDRESS or entry.state is State.REMOVING:
            result.gone.append(entry)

    def _take_row(self, page: MappedPage, row: int) -> None:
        sync, key = self._sync, page.keys[row]
        is_live = page.left_out.get(row) not in ("deleted", "filtered")
        self._seen.put(key + (_LIVE if is_live else _LEFT_OUT))
        at = sync.mapping.address_at
        if is_live and at is not None and page.rows[row][at]:
            self._live_addresses.put(sync.runtime.digests.address(page.rows[row][at]))
        entry = sync.ledger.get(key) if len(sync.scopes) > 1 else None
        if entry and entry.scope != sync.scopes[page.scope]:
            self.result.moved.append((entry, page.scope, page.locators[row]))

    def _is_removable(self, entry: Entry) -> bool:
        if self._sync.definition.on_missing == "keep" or entry.presence is Presence.KEPT:
            return False
        wanted_by_another = entry.address != NO_ADDRESS and self._live_addresses.get(entry.address)
        return entry.may_have_contact and not wanted_by_another
