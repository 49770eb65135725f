"""Keeping a cursor true of the systems that a sync really joins. Names in the configuration are not identity."""

from typing import Any

from syncward.connectors.destinations import Destination
from syncward.connectors.sources import Source
from syncward.core.digests import Digests
from syncward.records.cursor import Cursor
from syncward.sync.catalog import Sync

_HOW_IT_IS_SENT = ("connection", "automations")  # These settings do not change where a record goes.


class Identity:
    """Digests of what a sync's definition and its two systems are today, to hold against those in its cursor."""

    def __init__(self, sync: Sync, digests: Digests) -> None:
        self._sync = sync
        self._digests = digests
        self._people = sync.destination.takes_people
        self._written = sync.definition.model_dump(mode="json", exclude_defaults=True)

    def definition(self) -> str:
        return self._digests.of(self._written, self._location("source"), self._location("destination"))

    def mapping(self) -> str:
        settings = [self._written.get(name) for name in ("fields", "filter", "consent", "on_missing", "recreate")]
        if "sms_consent" in self._written:
            settings.append(self._written["sms_consent"])
        if self._sync.definition.lists:
            settings.append([rule.model_dump(mode="json") for rule in self._sync.definition.lists])
        if self._sync.destination.live == "if_new":
            settings.append("live")
        return self._digests.of(settings)

    def source_settings(self) -> str:
        # The look-back changes how far a pass reads, and not what is read.
        settings = self._settings("source", without=("lookback_seconds",))
        return self._digests.of(settings, self._location("source"), self._sync.definition.key)

    def source(self, opened: Source) -> str:
        """Whose keys these are."""
        side, location = self._sync.definition.source, self._location("source")
        collection = [side.setting("table"), side.setting("object"), self._sync.definition.key]
        return self._digests.of("source", location["type"], opened.identity() or location, collection)

    def source_credential(self, opened: Source) -> str:
        """While this stays the same, so does `source`. Empty if the source cannot promise that."""
        credential = opened.credential()
        return credential and self._digests.of("source credential", credential, self.source_settings())

    def key_salt(self, cursor: Cursor, source: str) -> str:
        """The same id in another system is another person, so the salt changes with the source's identity."""
        side = self._sync.definition.source
        origin = [side.connection, side.setting("table"), side.setting("object"), self._sync.definition.key]
        first = self._digests.of("key", origin if self._people else [])
        if not (self._people and cursor.keyed_by):
            return first
        if cursor.source_identity:
            is_same_source = cursor.source_identity == source
        else:  # Format 1 knew a source only by its settings.
            is_same_source = cursor.keyed_by == first and cursor.source == self.source_settings()
        return cursor.keyed_by if is_same_source else self._digests.of(first, source)

    def source_tag(self, key_salt: str, source: str) -> str:
        """Marks this source's rows in the memory of people. A sync that is renamed comes to the same one."""
        settings = self._settings("source", without=("connection", "lookback_seconds", "encoding"))
        return self._digests.of("tag", key_salt, source, settings, self._written.get("consent"))[:8]

    def account(self, opened: Destination) -> str:
        return self._digests.of("account", opened.account())

    def destination(self, account: str) -> str:
        """Whose ids the ledger has. A provider that names no account is known by its address."""
        location = self._location("destination")
        where = location if account == self._digests.of("account", "") else [location["type"], account]
        if self._people:
            return self._digests.of("people", where, self._sync.definition.destination.setting("object"))
        return self._digests.of("records", where, self._settings("destination", without=_HOW_IT_IS_SENT))

    def format_1_destination(self) -> str:
        return self._digests.of(self._written["destination"], self._location("destination"))

    def had_people(self, cursor: Cursor) -> bool:
        return cursor.keyed_by != self._digests.of("key", [])

    def _settings(self, side: str, without: tuple[str, ...]) -> dict[str, Any]:
        return {name: value for name, value in self._written[side].items() if name not in without}

    def _location(self, side: str) -> dict[str, Any]:
        return self._sync.config.connections[self._written[side]["connection"]].location()
