"""A complete read of every scope, to learn which records have left the source. It can be cut into slices."""

from dataclasses import dataclass, field

from syncward.connectors.sources import Page
from syncward.records.entries import NO_ADDRESS, Entry, Presence, State
from syncward.sync.open_sync import OpenSync


@dataclass
class Missing:
    size: int = 0  # Records that have something at the destination.
    removable: list[Entry] = field(default_factory=list)
    gone: list[Entry] = field(default_factory=list)  # Left the source, with nothing to remove.
    back: list[Entry] = field(default_factory=list)  # In the source, though the ledger has them as gone.
    obstacle: str | None = None  # Why the read proves nothing.


class _SourceChanged(Exception):
    """A file was replaced while it was being searched."""


def is_worth_finding_missing(sync: OpenSync) -> bool:
    has_duplicates = any(record.reason == "duplicate_address" for record in sync.ledger.undelivered.values())
    return sync.definition.acts_on_missing or len(sync.scopes) > 1 or has_duplicates


class Search:
    """Its place and what it has seen are in the cursor, and are stored with the next checkpoint."""

    def __init__(self, sync: OpenSync) -> None:
        self._sync = sync
        self._seen = sync.seen
        self.moved: list[tuple[Entry, str, object]] = []  # Records now in another scope, with that and the locator.

    def find_missing(self) -> Missing:
        while True:
            try:
                obstacle = self._read_on()
                break
            except _SourceChanged:
                self._seen.discard()
                self.moved.clear()
        result = Missing(obstacle=obstacle)
        if self._sync.rules.people and not obstacle:
            new_scopes = {entry.key: self._sync.scopes[scope] for entry, scope, _ in self.moved}
            for entry in self._sync.ledger:
                # These entries are written back, and must not return a record to the scope that it has left.
                self._classify(entry.replace(scope=new_scopes[entry.key]) if entry.key in new_scopes else entry, result)
        return result

    def _read_on(self) -> str | None:
        """Returns an obstacle, if a page has one."""
        sync = self._sync
        search = self._seen.begin_or_resume(self._basis())
        is_resumed = bool(search.scopes_done or search.after)
        for scope in list(sync.scopes)[search.scopes_done :]:
            for page in sync.source.everything(scope, search.after):
                if search.after and page.bookmark and page.bookmark.version != search.after.version:
                    raise _SourceChanged
                if obstacle := self._take(scope, page):
                    return obstacle
                search.after = page.bookmark or search.after
                sync.has_progressed |= is_resumed
                sync.runtime.budget.check()
            search.scopes_done += 1
            search.after = None
        return None

    def _basis(self) -> str:
        sync, cursor = self._sync, self._sync.cursor
        versions = [bookmark and bookmark.version for bookmark in map(sync.ahead_in, sync.scopes)]
        return sync.runtime.digests.of(cursor.source, cursor.mapping, cursor.keyed_by, list(sync.scopes), versions)

    def _take(self, scope: str, page: Page) -> str | None:
        sync = self._sync
        mapped = sync.mapping.map(scope, page)
        for row in sorted(mapped.keyless):
            if page.problems.get(row) and not any(page.rows[row]):
                where = f"{sync.sync.locator_name} {sync.runtime.digests.seal(str(page.locators[row]))}"
                return f"Nothing is removed while {scope} has an unreadable record ({where})."
        if len(sync.scopes) == 1:
            self._seen.add(mapped, range(len(mapped.keys)), sync.mapping.address_at)
            return None
        rows = [row for row, key in enumerate(mapped.keys) if not self._seen.has(key)]  # The earlier scope wins.
        self._seen.add(mapped, rows, sync.mapping.address_at)
        for row in rows:
            entry = sync.ledger.get(mapped.keys[row])
            if entry and entry.scope != sync.scopes[scope]:
                self.moved.append((entry, scope, page.locators[row]))
        return None

    def _classify(self, entry: Entry, result: Missing) -> None:
        if entry.may_have_contact:
            result.size += 1
        if self._seen.is_live(entry.key):
            if entry.presence is not Presence.PRESENT:
                result.back.append(entry)
        elif self._is_removable(entry):
            result.removable.append(entry)
        elif entry.address != NO_ADDRESS or entry.state is State.REMOVING:
            result.gone.append(entry)

    def _is_removable(self, entry: Entry) -> bool:
        if not self._sync.definition.acts_on_missing or entry.presence is Presence.KEPT:
            return False
        wanted_by_another = entry.address != NO_ADDRESS and self._seen.is_live(entry.address)
        return entry.may_have_contact and not wanted_by_another
