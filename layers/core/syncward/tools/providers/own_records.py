"""What Syncward itself holds on one person, as far as the caller's key reaches."""

from collections.abc import Iterator
from typing import Any

from syncward.connectors.actions import Traces
from syncward.connectors.person import Section
from syncward.core.clock import iso
from syncward.proposals.erased import ErasedPeople
from syncward.proposals.mentions import Mentions, id_digests, phone_digests
from syncward.records.cursor import Cursor
from syncward.records.entries import PRESENCE_MEANINGS, STATE_MEANINGS, Entry
from syncward.records.ledger import Ledger
from syncward.records.people import Channel, People
from syncward.records.proposal import Input, Proposal
from syncward.records.selections import Selection, has_member
from syncward.records.table import R
from syncward.sync.catalog import Sync
from syncward.tools.proposal_views import is_open_to
from syncward.tools.tool import Call

ROWS_PER_PAGE = 20  # An input may be 256 KB.

Placed = Iterator[tuple[str, dict[str, Any] | None]]


class OwnRecords:
    def __init__(self, call: Call, connection: str, address: str, traces: Traces) -> None:
        self._call = call
        self._table = call.services.table
        self._digests = call.services.digests
        self._connection = connection
        self._address = address
        self._traces = traces

    def was_erased(self) -> bool:
        return bool(ErasedPeople(self._table, self._digests).among([self._address]))

    def sections(self) -> dict[str, Section]:
        return {"syncs": self._syncs, "proposals": self._proposals, "selections": self._selections}

    def _syncs(self, after: str) -> Placed:
        syncs = {sync.name: sync for sync, _ in self._call.services.syncs.all()}
        for name in sorted(syncs):
            if name > after and syncs[name].is_open_to(self._call.caller):
                self._call.budget.check()
                yield name, self._in_sync(syncs[name])

    def _in_sync(self, sync: Sync) -> dict[str, Any] | None:
        cursor = self._table.get(Cursor, sync.name)
        if not cursor:
            return None
        ledger = Ledger(self._table.platform, self._digests, cursor)
        held: dict[str, Any] = {}
        if entry := self._entry_in(sync, ledger):
            held["at_destination"] = STATE_MEANINGS[entry.state]
            held["in_source"] = PRESENCE_MEANINGS[entry.presence]
            held["created_the_contact"] = entry.created
            held["put_on_its_list"] = entry.added
            if undelivered := ledger.undelivered.get(entry.key):
                held["undelivered"] = undelivered.reason
            if guarded := ledger.guarded.get(entry.key):
                held["guarded"] = {change.kind: change.state for change in guarded}
        if channels := self._withdrawals_in(cursor):
            held["withdrew_consent"] = channels
        return {"sync": sync.name} | held if held else None

    def _entry_in(self, sync: Sync, ledger: Ledger) -> Entry | None:
        for address in self._digests.all_of_address(self._address):
            if entry := ledger.owner_of_address(address):
                return entry
        # An id means this person only in the account that it came from.
        if self._traces.contact_id and sync.connections[-1] == self._connection:
            return ledger.owner_of_id(self._traces.contact_id)
        return None

    def _withdrawals_in(self, cursor: Cursor) -> list[str]:
        """Those of this sync's own source. The memory is shared with syncs that the caller may not reach."""
        if not cursor.source_tag:
            return []
        source = bytes.fromhex(cursor.source_tag)
        people = People(self._table, cursor.destination, source)
        address = self._digests.address(self._address)
        return [channel.name.lower() for channel in Channel if source in people.withdrawn_by(address, channel)]

    def _proposals(self, after: str) -> Placed:
        """Not the inputs themselves, which may name other people too."""
        phones, ids = phone_digests(self._digests, self._traces), id_digests(self._digests, self._traces)
        mentions = Mentions(self._digests, self._address, phones, ids)
        for stored in self._each(Input, after):
            is_named = mentions.by_address_or_phone(stored.texts)
            proposal = self._table.get(Proposal, stored.key) if is_named or mentions.by_id(stored.input) else None
            if proposal and is_open_to(self._call.caller, proposal) and (is_named or self._is_here(proposal)):
                yield stored.key, self._about(proposal)
            else:
                yield stored.key, None

    def _is_here(self, proposal: Proposal) -> bool:
        return (proposal.kind, proposal.target) == ("connection", self._connection)

    def _about(self, proposal: Proposal) -> dict[str, Any]:
        return {
            "proposal_id": proposal.key,
            "action": proposal.action,
            "status": proposal.status_at(self._table.clock.now()),
            "created_at": iso(proposal.created_at),
        }

    def _selections(self, after: str) -> Placed:
        contact_id = self._traces.contact_id
        if not contact_id:
            return
        for selection in self._each(Selection, after):
            is_kept = selection.connection == self._connection and selection.discard_after() > self._table.clock.now()
            if is_kept and has_member(self._table, self._digests, selection, contact_id):
                yield selection.key, {"selection_id": selection.key, "created_at": iso(selection.created_at)}
            else:
                yield selection.key, None

    def _each(self, kind: type[R], after: str) -> Iterator[R]:
        while page := self._table.page(kind, after=after or None, limit=ROWS_PER_PAGE):
            for record in page:
                self._call.budget.check()
                yield record
            after = page[-1].key
