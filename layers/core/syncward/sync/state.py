"""One sync, opened: its cursor and ledger, and the two systems that it joins."""

from functools import cached_property

from syncward.connectors.contract import Context, Destination, Source
from syncward.connectors.registry import open_destination, open_source
from syncward.core.clock import HOUR
from syncward.core.values import to_moment
from syncward.records.cursor import Cursor, Mark, Scan, ScopeState
from syncward.records.ledger import BASELINE, RELEASED, Ledger, Note
from syncward.sync.catalog import Sync
from syncward.sync.mapping import Mapping


class OpenSync:
    """Changes stay in memory. Only a `Shift`, which holds the lease, can store them."""

    def __init__(self, context: Context, sync: Sync) -> None:
        self.context = context
        self.sync = sync
        self.definition = sync.definition
        stored = context.table.get(Cursor, sync.name)
        self.is_new = stored is None
        self.cursor = stored or Cursor(key=sync.name, started_at=context.table.clock.now())
        self.ledger = Ledger(context.platform, self.cursor)

    @cached_property
    def destination(self) -> Destination:
        destination = open_destination(self.context, self.sync.config, self.definition)
        return self.context.stand_in(destination) if self.context.stand_in else destination

    @cached_property
    def mapping(self) -> Mapping:
        return Mapping(self.definition, self.context.digests, self.destination)

    @cached_property
    def source(self) -> Source:
        return open_source(self.context, self.sync.config, self.definition, self.mapping.source_fields)

    @cached_property
    def scopes(self) -> dict[str, bytes]:
        """Each scope with its tag in the ledger. Where two hold a key, the earlier one wins."""
        names = self.source.scopes()
        tags = self.context.digests.short("scope", map(str.encode, names))
        return {name: tag[:4] for name, tag in zip(names, tags, strict=True)}

    @property
    def batch_size(self) -> int:
        return self.definition.batch_size or self.destination.batch_size

    @property
    def definition_digest(self) -> str:
        settings = self.definition.model_dump(mode="json", exclude_defaults=True)
        return self.context.digests.of(settings, self._address_of("source"), self._address_of("destination"))

    def close(self) -> None:
        if "source" in self.__dict__:
            self.source.close()

    def set_floor(self, now: float) -> None:
        """Fix the starting point. It needs neither system, so a run can store it before anything can fail."""
        cursor, start = self.cursor, self.definition.start
        if cursor.start != start:
            cursor.start = start
            self.move_floor(None if start == "beginning" else now if start == "now" else to_moment(start).timestamp())

    def move_floor(self, floor: float | None) -> None:
        if self.cursor.floor is not None and (floor is None or floor < self.cursor.floor):
            for entry in self.ledger:
                if entry.flags & BASELINE:
                    self.ledger.forget(entry.key)
        self.cursor.floor = floor
        self.start_scan("full")

    def align(self, now: float) -> None:
        """Drop what the cursor knows that is not true of today's definition, and start a full scan if one is due."""
        cursor, definition, digests = self.cursor, self.definition, self.context.digests
        self.set_floor(now)
        written = definition.model_dump(mode="json", exclude_defaults=True)
        written["source"].pop("lookback_seconds", None)
        source = digests.of(written["source"], self._address_of("source"), definition.key)
        destination = digests.of(written["destination"], self._address_of("destination"))
        mapping = digests.of([written.get(name) for name in ("fields", "filter", "consent", "on_missing", "recreate")])
        if self._account_changed() or cursor.destination not in ("", destination):
            self.forget_everything()
        if cursor.keyed_by not in ("", self.mapping.keyed_by):
            for entry in self.ledger:  # Each contact goes to whichever new key brings its address.
                self.ledger.put(*entry._replace(flags=entry.flags | RELEASED))
        if cursor.source != source:
            cursor.scopes = {}
            for key in list(self.ledger.notes):
                self.ledger.note(key, None)
        scan_due = not cursor.scan and now - cursor.scanned_at >= definition.full_scan_hours * HOUR
        if scan_due or (cursor.source, cursor.mapping) != (source, mapping):
            self.start_scan("full")
        cursor.source, cursor.destination, cursor.mapping = source, destination, mapping
        cursor.keyed_by = self.mapping.keyed_by

    def start_scan(self, kind: Scan) -> None:
        self.cursor.scan = "reconcile" if self.cursor.scan == "reconcile" else kind
        for state in self.cursor.scopes.values():
            state.ahead = None

    def end_scan_if_complete(self) -> None:
        cursor = self.cursor
        if cursor.scan and all((mark := self._ahead(scope)) and mark.done for scope in self.scopes):
            cursor.scan, cursor.scanned_at = None, self.context.table.clock.now()

    def forget_everything(self) -> None:
        cursor = self.cursor
        cursor.segments, cursor.scopes, cursor.in_flight, cursor.job = [], {}, 0, None
        cursor.version += 1
        cursor.failed = cursor.set_aside = cursor.deferred = 0
        cursor.failures, cursor.waiting_scopes, cursor.removals = [], [], []
        self.ledger = Ledger(self.context.platform, cursor)
        self.start_scan("full")

    def begin(self, scope: str) -> Mark | None:
        """Where reading goes on, or None if the scope can hold nothing new."""
        mark = self.source.begin(scope, self._ahead(scope), self.cursor.floor)
        if mark and self.cursor.floor is not None and not self.cursor.scanned_at:
            return mark.model_copy(update={"first": True})
        return mark

    def read_up_to(self, scope: str, mark: Mark) -> None:
        state = self.cursor.scopes.setdefault(scope, ScopeState())
        state.ahead = mark
        if scope not in self.cursor.waiting_scopes:
            state.position = mark

    def note(self, key: bytes, note: Note) -> None:
        """Enter a record that was not delivered. Unless it is set aside, the position waits for it."""
        self.ledger.note(key, note)
        if note.state != "set_aside" and note.scope not in self.cursor.waiting_scopes:
            self.cursor.waiting_scopes.append(note.scope)

    def _ahead(self, scope: str) -> Mark | None:
        state = self.cursor.scopes.get(scope)
        return state.ahead if state else None

    def _account_changed(self) -> bool:
        """A new key may open another account, where the ledger's ids would be other people's."""
        cursor, digests = self.cursor, self.context.digests
        credential = digests.of("credential", self.destination.credential())
        if credential == cursor.credential or (self.context.read_only and not cursor.account):
            return False
        earlier, account = cursor.account, digests.of("account", self.destination.account())
        cursor.credential, cursor.account = credential, account
        return earlier not in ("", account)

    def _address_of(self, side: str) -> object:
        connection = self.sync.config.connections[getattr(self.definition, side).connection]
        return connection.model_dump(include={"type", "url", "base_url", "dsn"})
