"""One sync, opened: its cursor and ledger, and the two systems that it joins."""

import math
from collections.abc import Container, Iterator
from functools import cached_property

from syncward.connectors.destinations import Destination
from syncward.connectors.sources import Page, Source
from syncward.core.bookmarks import Bookmark
from syncward.core.clock import HOUR, is_ahead
from syncward.core.values import to_moment
from syncward.records.cursor import Cursor, Scan, ScopeState
from syncward.records.entries import NO_ADDRESS, NO_NUMBER, Presence, State, Transition
from syncward.records.erasures import Erasures
from syncward.records.ledger import Ledger
from syncward.records.people import People
from syncward.records.segments import GuardedChange, Undelivered
from syncward.runtime import Runtime
from syncward.sync.catalog import Sync, Syncs
from syncward.sync.filled_lists import FilledLists
from syncward.sync.identity import Identity
from syncward.sync.mapping import Mapping, fields_read_by, is_keyed_by_address, values_named_by
from syncward.sync.seen import Seen
from syncward.sync.values import Rules


class OpenSync:
    """Changes stay in memory. Only a `LeasedSync` can store them."""

    def __init__(self, runtime: Runtime, sync: Sync, *, reads_names: bool = False) -> None:
        """With `reads_names`, lookups also give the fields that name a person, for an approver."""
        self._reads_names = reads_names
        self.runtime = runtime
        self.sync = sync
        self.definition = sync.definition
        stored = runtime.table.get(Cursor, sync.name)
        self.is_new = stored is None
        self.cursor = stored or Cursor(key=sync.name, started_at=runtime.now())
        self.ledger = Ledger(runtime.platform, runtime.digests, self.cursor)
        self.takes_people = sync.destination.takes_people
        self._list_id = sync.destination.mailing_list
        self.is_guarded = self.takes_people or sync.destination.takes_opt_outs
        self.records_read = 0
        self.has_progressed = False  # Its work has done something that the next slice need not do again.
        self.puts_off_from = math.inf  # Reading passes over records that were refused in this job or a later one.
        self.due_for_retry: set[bytes] = set()  # But not over these.
        self.seen = Seen(runtime, self.cursor, self.ledger.folder)
        self._erasures = Erasures(runtime.table, self.ledger.folder, self.cursor.erasures)

    @cached_property
    def source(self) -> Source:
        settings = self.sync.source
        connection = self.sync.config.connections[settings.connection]
        context = self.runtime.context_for(settings.connection, connection, self.sync.name)
        source = connection.open_source(context, settings, fields_read_by(self.definition))
        source.keys_are_addresses = self.takes_people and is_keyed_by_address(self.definition)
        source.named_values = values_named_by(self.definition)
        return source

    @cached_property
    def destination(self) -> Destination:
        settings = self.sync.destination
        connection = self.sync.config.connections[settings.connection]
        context = self.runtime.context_for(settings.connection, connection, self.sync.name)
        fields = dict.fromkeys([*self.definition.fields, *(settings.name_fields if self._reads_names else ())])
        return connection.open_destination(context, settings, list(fields))

    @cached_property
    def mapping(self) -> Mapping:
        key_salt = self._identity.key_salt(self.cursor, self._source_identity)
        return Mapping(self.definition, self.runtime.digests, key_salt, people=self.takes_people)

    @cached_property
    def people(self) -> People:
        """For a sync that has been aligned."""
        return People(self.runtime.table, self.cursor.destination, bytes.fromhex(self.cursor.source_tag))

    @cached_property
    def erased(self) -> set[bytes]:
        return self._erasures.current()

    def refresh_erased(self) -> set[bytes]:
        self.erased = self._erasures.current()
        return self.erased

    def flush_blobs(self) -> None:
        """All but the ledger."""
        if "people" in self.__dict__:
            self.people.flush()
        self.seen.flush()
        self.cursor.erasures = self._erasures.new_copy() or self.cursor.erasures

    @property
    def guard_base(self) -> int:
        """What a guard's share is a share of. A bad file cannot raise it by bringing more records."""
        if not self.takes_people:
            return max(self.source.population(), self.records_read, self.ledger.people_at_stake())
        return self.cursor.size or max(self.records_read, self.ledger.people_at_stake())

    def membership_of(self, contact_id: str | None) -> bytes | None:
        """Stands for that contact's place on the sync's list, in the memory of people."""
        list_id = self._list_id
        if not (list_id and contact_id):
            return None
        return self.runtime.digests.short_of_text("membership", f"{list_id}\0{contact_id}")

    @cached_property
    def filled_lists(self) -> FilledLists:
        return FilledLists(self.people, self.runtime.digests, self.sync.name, self.rules.filtered_lists)

    def end_pass(self) -> None:
        if self.takes_people and self.records_read and not self.cursor.holds:
            self.cursor.size = self.ledger.people_at_stake()

    @cached_property
    def rules(self) -> Rules:
        definition, fields = self.definition, self.definition.fields
        people = self.takes_people
        return Rules(
            people=people,
            digest_number=self._digest_number,
            opt_outs=self.sync.destination.takes_opt_outs,
            only_live=self.sync.destination.live == "only",
            creates=self.destination.creates_records,
            filtered_lists=frozenset(str(rule.id) for rule in definition.lists),
            unlist_missing=definition.on_missing != "keep",
            cleared_when_missing=frozenset(definition.cleared_when_missing),
            add_only=frozenset(name for name, rule in fields.items() if rule.write == "add"),
            sms_field=self.sync.destination.sms_field,
            suppress=bool(definition.consent and definition.consent.suppress),
            finds_everything=self.destination.lookups == "exact",
            list_id=self.sync.destination.mailing_list,
            recreate=definition.recreate,
            repair=definition.reconcile.repair,
            delete_missing=definition.on_missing == "delete",
            fields=frozenset(fields),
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
    def days_to_undo(self) -> int:
        connection = self.sync.config.connections[self.sync.destination.connection]
        return connection.days_to_undo() if self.takes_people else 0

    @property
    def batch_size(self) -> int:
        return self.definition.batch_size or self.destination.batch_size

    @property
    def definition_digest(self) -> str:
        return self._identity.definition()

    def close(self) -> None:
        if "source" in self.__dict__:
            self.source.close()
        if "destination" in self.__dict__:
            self.destination.close()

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
        self.start_backfill()

    def align(self, now: float) -> None:
        """Drop what the cursor knows that is not true of today's definition, and start a full scan if one is due."""
        cursor, identity = self.cursor, self._identity
        self.set_floor(now)
        self._correct_wrong_times()
        keyed_by = self.mapping.keyed_by
        is_format_1 = bool(cursor.keyed_by) and not cursor.source_identity
        self.align_destination(is_format_1)
        is_other_source = cursor.source_identity not in ("", self._source_identity)
        if is_other_source or cursor.source != identity.source_settings():
            cursor.scopes = {}
            self._drop_all_notes(of_guard=cursor.keyed_by != keyed_by)
            cursor.awaiting = {}
            self.start_backfill()
        if cursor.keyed_by not in ("", keyed_by):
            # Each contact goes to whichever new key brings its address.
            present = [entry for entry in self.ledger if entry.presence is Presence.PRESENT]
            self.ledger.move(Transition.GO_MISSING, present)
        scan_due = not cursor.scan and now - cursor.scanned_at >= self.definition.full_scan_hours * HOUR
        source_tag = identity.source_tag(keyed_by, self._source_identity)
        if cursor.mapping != identity.mapping():
            self.start_backfill()
        if scan_due or (self.takes_people and cursor.source_tag != source_tag):
            self.start_scan("full")
        earlier_tag, cursor.source_tag = cursor.source_tag, source_tag
        if self.takes_people and earlier_tag not in ("", source_tag) and cursor.keyed_by == keyed_by:
            self._take_over_from(earlier_tag)
        if is_format_1:
            cursor.rereads_values = True
            self.start_scan("full")
        if is_format_1 and self.takes_people:
            self._remember_format_1_contacts(keys_still_count=cursor.keyed_by == keyed_by)
        cursor.source = identity.source_settings()
        cursor.source_identity = self._source_identity
        cursor.source_credential = identity.source_credential(self.source)
        cursor.mapping = identity.mapping()
        cursor.keyed_by = keyed_by

    def start_scan(self, kind: Scan) -> None:
        if self.cursor.scan != "reconcile":  # Which is a full scan too.
            self.cursor.scan = kind
        for state in self.cursor.scopes.values():
            state.ahead = None

    def start_backfill(self) -> None:
        """A full scan that may bring records which are old, though the ledger has never had them."""
        self.cursor.new_from = self.runtime.now()
        self.cursor.is_backfilling = True
        self.start_scan("full")

    def end_scan_if_complete(self) -> None:
        cursor = self.cursor
        if cursor.scan and all(bookmark and bookmark.done for bookmark in map(self.ahead_in, self.scopes)):
            cursor.scan = None
            cursor.rereads_values = cursor.is_backfilling = False
            cursor.scanned_at = self.runtime.now()

    def forget_everything(self) -> None:
        cursor = self.cursor
        cursor.version += 1
        cursor.segments = []
        cursor.scopes = {}
        cursor.failed = cursor.set_aside = cursor.deferred = cursor.guarded = cursor.size = 0
        cursor.failures = []
        cursor.waiting_scopes = []
        cursor.removals = []
        self.seen.discard()
        self.ledger = Ledger(self.runtime.platform, self.runtime.digests, cursor)
        self.start_backfill()

    def begin(self, scope: str) -> Bookmark | None:
        """Where reading goes on, or None if the scope can have nothing new."""
        start = self.source.begin(scope, self.ahead_in(scope), self.cursor.floor)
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
        if record.state != "set_aside":
            self.keep_position_in(record.scope)

    def undelivered_in(self, scope: str) -> dict[bytes, Undelivered]:
        return {key: record for key, record in self.ledger.undelivered.items() if record.scope == scope}

    def keep_position_in(self, scope: str) -> None:
        if scope not in self.cursor.waiting_scopes:
            self.cursor.waiting_scopes.append(scope)

    def guarded_in(self, scope: str) -> dict[bytes, GuardedChange]:
        return {key: one for key, changes in self.ledger.guarded.items() for one in changes if one.scope == scope}

    def fetch_noted(self, scope: str, keys: Container[bytes]) -> Iterator[Page]:
        """The source's current values for those undelivered or guarded records."""
        sealed = [one.locator for key, one in self.undelivered_in(scope).items() if key in keys]
        sealed += (one.locator for key, one in self.guarded_in(scope).items() if key in keys)
        locators = list(dict.fromkeys(map(self.runtime.digests.unseal, sealed)))
        return self.source.fetch(scope, locators) if locators else iter(())

    def drop_notes(self, scope: str, key: bytes) -> None:
        """For a record that the scope no longer has."""
        undelivered = self.ledger.undelivered.get(key)
        if undelivered and undelivered.scope == scope:
            self.ledger.set_undelivered(key, None)
        for change in self.ledger.guarded.get(key, ()):
            if change.scope == scope:
                self.ledger.set_guarded(key, change.kind, change.address, None)

    def ahead_in(self, scope: str) -> Bookmark | None:
        state = self.cursor.scopes.get(scope)
        return state.ahead if state else None

    def _correct_wrong_times(self) -> None:
        """A clock that ran ahead must not hold anything up once it has been put right."""
        cursor, now = self.cursor, self.runtime.now()
        if cursor.start == "now" and cursor.floor and is_ahead(cursor.floor, now):
            self.move_floor(now)
        if is_ahead(cursor.scanned_at, now) and not cursor.scan:
            self.start_scan("full")
        cursor.new_from = cursor.new_from and min(cursor.new_from, now)
        cursor.exits_reported_at = min(cursor.exits_reported_at, now)
        cursor.in_flight_since = cursor.in_flight_since and min(cursor.in_flight_since, now)
        for counts in (cursor.removals, *cursor.day_counts.values()):
            counts[:] = [(min(at, now), count) for at, count in counts]

    def align_destination(self, is_format_1: bool = False) -> None:
        """Only another account or another kind of record starts an empty ledger."""
        cursor, identity, list_id = self.cursor, self._identity, self.sync.destination.mailing_list
        is_other_account = self._account_changed()
        destination = identity.destination(cursor.account)
        is_same = cursor.destination in ("", destination)
        is_same_list = cursor.list_id == list_id or not cursor.destination
        if is_format_1:
            is_same_list = cursor.destination == identity.format_1_destination()
            is_same = is_same_list or (self.takes_people and identity.had_people(cursor))
        if is_other_account or not is_same:
            cursor.job = None  # It may be the job of another kind of destination.
            if is_other_account:
                cursor.in_flight = 0  # The other account knows nothing of that batch.
            self.forget_everything()
        elif self.takes_people and not is_same_list:
            entries = [entry for entry in self.ledger if entry.destination_id]
            self.ledger.move(Transition.AMEND, [entry.replace(listed=False, added=False) for entry in entries])
            self.start_scan("full")
        cursor.destination = destination
        cursor.list_id = list_id

    def _account_changed(self) -> bool:
        """A new key may open another account, where the ledger's ids would be other people's."""
        cursor = self.cursor
        credential = self.runtime.digests.of("credential", self.destination.credential())
        has_no_use = self.runtime.read_only and not (cursor.account or self.takes_people)
        if credential == cursor.credential or has_no_use:
            return False
        earlier = cursor.account
        cursor.account = self._identity.account(self.destination)
        cursor.credential = credential
        return earlier not in ("", cursor.account)

    def _drop_all_notes(self, *, of_guard: bool) -> None:
        for key in list(self.ledger.undelivered):
            self.ledger.set_undelivered(key, None)
        for key, changes in list(self.ledger.guarded.items()) if of_guard else ():
            for change in changes:
                self.ledger.set_guarded(key, change.kind, change.address, None)

    def _take_over_from(self, tag: str) -> None:
        """The records are the same people under a new file name or consent rule, so what they said still counts."""
        cursors = self.runtime.table.all(Cursor)
        sharers = [one.key for one in cursors if one.source_tag == tag and one.key != self.sync.name]
        syncs = Syncs(self.runtime.table, self.sync.config)
        self.people.take_over(bytes.fromhex(tag), keep=any(map(syncs.find, sharers)))

    def _remember_format_1_contacts(self, *, keys_still_count: bool) -> None:
        """Format 1 knew only from each sync's own ledger who had had a contact."""
        for entry in self.ledger:
            had_contact = entry.destination_id or entry.state is State.DELETED
            if not had_contact or entry.address == NO_ADDRESS or entry.state is State.REMOVING:
                continue
            if entry.added and (membership := self.membership_of(entry.destination_id)):
                self.people.set_listed(membership, True)
            if keys_still_count:
                self.people.add_contact(entry.address, entry.key)
            else:
                self.people.add_contact_of_lost_key(entry.address)

    @cached_property
    def _identity(self) -> Identity:
        return Identity(self.sync, self.runtime.digests)

    @cached_property
    def _source_identity(self) -> str:
        credential = self._identity.source_credential(self.source)
        if credential and credential == self.cursor.source_credential:
            return self.cursor.source_identity
        return self._identity.source(self.source)

    def _digest_number(self, number: object) -> bytes:
        return self.runtime.digests.short_of_text("number", str(number))[: len(NO_NUMBER)]
