"""The scheduler's index of when each sync next needs a look, so that a tick reads only those that do.

A sync's control and lease stay the truth. The agenda is made anew from them every hour, and can always be thrown away.
"""

from contextlib import suppress

from syncward.core.clock import HOUR, is_ahead
from syncward.platform.store import Conflict
from syncward.records.table import ChangeNote, Record, Table

REBUILD_EVERY_SECONDS = HOUR
NOTES_AT_ONCE = 2000
DELETES_AT_ONCE = 50
MAX_NAMES = 4000  # So many fit into a record, however long they are.


class AgendaHead(Record):
    """All that an idle tick reads of the agenda."""

    partition = "agenda"

    config: str = ""  # The digest of the configuration that it was made for.
    written_at: float = 0
    rebuild_at: float = 0
    next_at: float = 0  # The earliest of its times.
    unhealthy: int = 0


class AgendaEntries(Record):
    partition = "agenda"

    times: dict[str, float] = {}  # By sync. Only those that come before the next rebuild.
    unhealthy: list[str] = []


class Agenda:
    """Open it before any control or lease is read. A change that comes later then leaves a note for the next tick."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._now = now = table.clock.now()
        self._head = head = table.get(AgendaHead, "head") or AgendaHead(key="head")
        self._notes = table.page(ChangeNote, limit=NOTES_AT_ONCE)
        self._config = table.config_digest()
        is_current = head.config == self._config and now < head.rebuild_at and not is_ahead(head.written_at, now)
        self.needs_rebuild = not is_current or len(self._notes) == NOTES_AT_ONCE
        self._is_idle = not (self.needs_rebuild or self._notes or head.next_at <= now)
        stored = None if self._is_idle else table.get(AgendaEntries, "entries")
        self._entries = stored or AgendaEntries(key="entries")

    @property
    def unhealthy(self) -> int:
        return self._head.unhealthy

    def due(self) -> set[str]:
        """Some may no longer be syncs."""
        changed = {name for note in self._notes for name in note.syncs}
        return changed | {name for name, at in self._entries.times.items() if at <= self._now}

    def save(self, times: dict[str, float], unhealthy: set[str]) -> None:
        """Enter what was found for the syncs that were due, or for all if it needs a rebuild."""
        if self._is_idle:
            return
        head, entries, due = self._head, self._entries, self.due()
        if self.needs_rebuild:
            head.rebuild_at = self._now + REBUILD_EVERY_SECONDS
        else:
            times = {name: at for name, at in entries.times.items() if name not in due} | times
            unhealthy = (set(entries.unhealthy) - due) | unhealthy
        times = {name: at for name, at in times.items() if at < head.rebuild_at}
        head.config, head.written_at, head.unhealthy = self._config, self._now, len(unhealthy)
        head.next_at = min(times.values(), default=head.rebuild_at)
        if len(times) + len(unhealthy) > MAX_NAMES:  # Then the next tick looks at every sync.
            head.rebuild_at = self._now
            times, unhealthy = {}, set()
        entries.times, entries.unhealthy = times, sorted(unhealthy)
        with suppress(Conflict):  # Another tick came between. Notes that stay make the next one look again.
            self._table.save(head, entries)
            for start in range(0, len(self._notes), DELETES_AT_ONCE):
                self._table.save(delete=self._notes[start : start + DELETES_AT_ONCE])
