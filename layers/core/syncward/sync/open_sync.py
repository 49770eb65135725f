"""One sync, opened: its cursor and ledger, and the two systems that it joins."""

from collections.abc import Container, Iterator
from functools import cached_property
from typing import Any

from syncward.connectors.destinations import Destination
from syncward.connectors.sources import Page, Source
from syncward.core.bookmarks import Bookmark
from syncward.core.clock import HOUR
from syncward.core.values import to_moment
from syncward.records.cursor import Cursor, Scan, ScopeState
from syncward.records.entries import Presence, State, Transition
from syncward.records.ledger import Ledger
from syncward.records.segments import Undelivered
from syncward.runtime import Runtime
from syncward.sync.catalog import Sync
from syncward.sync.mapping import Mapping
from syncward.sync.values import Rules


class OpenSync:
    """Changes stay in memory. Only a `LeasedSync` can store them."""

    def __init__(self, runtime: Runtime, sync: Sync) -> None:
        self.runtime = runtime
        self.sync = sync
        self.definition = sync.definition
        stored = runtime.table.get(Cursor, sync.name)
        self.is_new = stored is None
        self.cursor = stored or Cursor(key=sync.name, started_at=runtime.now())
        self.ledger = Ledger(runtime.platform, runtime.digests, self.cursor)

    @cached_property
    def source(self) -> Source:
        settings = self.sync.source
        connection = self.sync.config.connections[settings.connection]
        context = self.runtime.context_for(settings.connection, connection, self.sync.name)
        return connection.open_source(context, settings, self.mapping.source_fields)

    @cached_property
    def destination(self) -> Destination:
        settings = self.sync.destination
        connection = self.sync.config.connections[settings.connection]
        context = self.runtime.context_for(settings.connection, connection, self.sync.name)
        return connection.open_destination(context, settings, list(self.definition.fields))

    @cached_property
    def mapping(self) -> Mapping:
        return Mapping(self.definition, self.runtime.digests, people=self.sync.destination.takes_people)

    @cached_property
    def rules(self) -> Rules:
        definition, fields = self.definition, self.definition.fields
        people = self.sync.destination.takes_people
        return Rules(
            people=people,
            finds_everything=self.destination.lookups == "exact",
            list_id=self.sync.destination.mailing_list,
            recreate=definition.recreate,
            repair=definition.reconcile.repair,
            delete_missing=definition.on_missing == "delete",
            fill_only=frozenset(name for name, rule in fields.items() if rule.write == "if_empty"),
            # Any other record is sent whole, so the destination takes or refuses all of it.
            droppable=frozenset(name for name, rule in fields.items() if people and rule.on_invalid == "drop"),
        )

    @cached_property
    def scopes(self) -> dict[str, bytes]:
        """Each scope with its tag in the ledger. Where two have a key, the earlier one wins."""
        names = self.source.scopes()
        tags = self.runtime.digests.short("scope", map(str.encode, names))
        return {name: tag[:4] for name, tag in zip(names, tags, strict=True)}

    @property
    def batch_size(self) -> int:
        return self.definition.batch_size or self.destination.batch_size

    @property
    def definition_digest(self) -> str:
        settings = self.definition.model_dump(mode="json", exclude_defaults=True)
        return self.runtime.digests.of(settings, self._location_of("source"), self._location_of("destination"))

    def close(self) -> None:
        if "source" in self.__dict__:
            self.source.close()

    def set_floor(self, now: float) -> None:
        """Fix the starting point. It needs neither system, so a run can store it before anything can fail."""
        start = self.definition.start
        if self.cursor.start == start:
            return
        self.cursor.start = start
        if start == "beginning":
            self.move_floor(None)
        else:
            self.move_floor(now if start == "now" else to_moment(start).timestamp())

    def move_floor(self, floor: float | None) -> None:
        moves_back = self.cursor.floor is not None and (floor is None or floor < self.cursor.floor)
        if moves_back:
            self.ledger.forget([entry.key for entry in self.ledger if entry.state is State.BASELINE])
        self.cursor.floor = floor
        self.start_scan("full")

    def align(self, now: float) -> None:
        """Drop what the cursor knows that is not true of today's definition, and start a full scan if one is due."""
        cursor, definition, digests = self.cursor, self.definition, self.runtime.digests
        self.set_floor(now)
        written = definition.model_dump(mode="json", exclude_defaults=True)
        written["source"].pop("lookback_seconds", None)  # It changes how far a pass reads, and not what is read.
        source = digests.of(written["source"], self._location_of("source"), definition.key)
        destination = digests.of(written["destination"], self._location_of("destination"))
        mapping = digests.of([written.get(name) for name in ("fields", "filter", "consent", "on_missing", "recreate")])
        if self._account_changed():
            cursor.in_flight = 0  # The other account knows nothing of that batch.
            cursor.job = None
            self.forget_everything()
        elif cursor.destination not in ("", destination):
            cursor.job = None  # It may be the job of another kind of destination.
            self.forget_everything()
        if cursor.keyed_by not in ("", self.mapping.keyed_by):
            # Each contact goes to whichever new key brings its address.
            present = [entry for entry in self.ledger if entry.presence is Presence.PRESENT]
            self.ledger.move(Transition.GO_MISSING, present)
        if cursor.source != source:
            cursor.scopes = {}
            for key in list(self.ledger.undelivered):
                self.ledger.set_undelivered(key, None)
        scan_due = not cursor.scan and now - cursor.scanned_at >= definition.full_scan_hours * HOUR
        if scan_due or cursor.source != source or cursor.mapping != mapping:
            self.start_scan("full")
        cursor.source = source
        cursor.destination = destination
        cursor.mapping = mapping
        cursor.keyed_by = self.mapping.keyed_by

    def start_scan(self, kind: Scan) -> None:
        if self.cursor.scan != "reconcile":  # Which is a full scan too.
            self.cursor.scan = kind
        for state in self.cursor.scopes.values():
            state.ahead = None

    def end_scan_if_complete(self) -> None:
        cursor = self.cursor
        if cursor.scan and all(bookmark and bookmark.done for bookmark in map(self._ahead, self.scopes)):
            cursor.scan = None
            cursor.scanned_at = self.runtime.now()

    def forget_everything(self) -> None:
        cursor = self.cursor
        cursor.version += 1
        cursor.segments = []
        cursor.scopes = {}
        cursor.failed = cursor.set_aside = cursor.deferred = 0
        cursor.failures = []
        cursor.waiting_scopes = []
        cursor.removals = []
        self.ledger = Ledger(self.runtime.platform, self.runtime.digests, cursor)
        self.start_scan("full")

    def begin(self, scope: str) -> Bookmark | None:
        """Where reading goes on, or None if the scope can have nothing new."""
        start = self.source.begin(scope, self._ahead(scope), self.cursor.floor)
        if start and self.cursor.floor is not None and not self.cursor.scanned_at:
            return start.model_copy(update={"first": True})
        return start

    def read_up_to(self, scope: str, bookmark: Bookmark) -> None:
        state = self.cursor.scopes.setdefault(scope, ScopeState())
        state.ahead = bookmark
        if scope not in self.cursor.waiting_scopes:
            state.position = bookmark

    def add_undelivered(self, key: bytes, record: Undelivered) -> None:
        """Unless it is set aside, the position waits for it."""
        self.ledger.set_undelivered(key, record)
        if record.state != "set_aside" and record.scope not in self.cursor.waiting_scopes:
            self.cursor.waiting_scopes.append(record.scope)

    def undelivered_in(self, scope: str) -> dict[bytes, Undelivered]:
        return {key: record for key, record in self.ledger.undelivered.items() if record.scope == scope}

    def fetch_undelivered(self, scope: str, keys: Container[bytes]) -> Iterator[Page]:
        """The source's current values for those records."""
        sealed = [record.locator for key, record in self.undelivered_in(scope).items() if key in keys]
        locators = list(dict.fromkeys(map(self.runtime.digests.unseal, sealed)))
        return self.source.fetch(scope, locators) if locators else iter(())

    def _ahead(self, scope: str) -> Bookmark | None:
        state = self.cursor.scopes.get(scope)
        return state.ahead if state else None

    def _account_changed(self) -> bool:
        """A new key may open another account, where the ledger's ids would be other people's."""
        cursor, digests = self.cursor, self.runtime.digests
        credential = digests.of("credential", self.destination.credential())
        if credential == cursor.credential or (self.runtime.read_only and not cursor.account):
            return False
        earlier = cursor.account
        cursor.account = digests.of("account", self.destination.account())
        cursor.credential = credential
        return earlier not in ("", cursor.account)

    def _location_of(self, side: str) -> dict[str, Any]:
        return self.sync.config.connections[getattr(self.definition, side).connection].location()
