"""The ordered queues of open proposals.

A short queue is one row, its header. A longer one goes on in pages, so that a change rewrites a few entries and not
all of them. An entry never moves from the row that it was added to, so no reader can miss one in passing.

Every addition writes the header, on condition that it is unchanged. Proposals are therefore stored in the order of
their numbers, and one whose write arrives late cannot appear ahead of a head that was already claimed.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

from syncward.core.clock import MINUTE
from syncward.platform.store import Conflict
from syncward.records.proposal import LONGEST_RETRY_SECONDS, OPEN, Proposal, QueueEntry, QueueRow
from syncward.records.table import Record, Table

# Larger rows make each change dearer. Smaller ones make the scheduler's read of every queue dearer.
ENTRIES_PER_ROW = 16
GIVEN_UP_REMEMBERED = 20

_PASSING_STOPS = ("out_of_time", "lease_held")


@dataclass
class Writes:
    """What must be written in the same transaction as the proposal."""

    save: list[Record] = field(default_factory=list)
    delete: list[Record] = field(default_factory=list)


class Queues:
    def __init__(self, table: Table) -> None:
        self._table = table

    def header(self, name: str) -> QueueRow:
        return self._table.get(QueueRow, name) or QueueRow(key=name)

    def head(self, name: str) -> QueueEntry | None:
        """The oldest entry. It is found by single reads, because a range query can see half of a transaction."""

        def attempt() -> QueueEntry | None:
            header = self.header(name)
            if header.entries:
                return header.entries[0]
            if header.pages:
                return self._page(header, header.pages[0]).entries[0]
            return None

        return self._table.retrying(attempt)

    def tail(self, header: QueueRow) -> QueueEntry | None:
        entries = self._last_row(header).entries
        return entries[-1] if entries else None

    def entries(self, name: str) -> list[QueueEntry]:
        """Oldest first. It is no snapshot, so only `head` may choose what is sent."""
        return [entry for row in self._rows(name) for entry in row.entries]

    def all(self) -> dict[str, list[QueueEntry]]:
        """Every queue's entries by its name, from one range query."""
        queues: dict[str, list[QueueEntry]] = {}
        for row in self._table.all(QueueRow):
            name = row.key.partition("#")[0]
            queues.setdefault(name, []).extend(row.entries)
        return queues

    def heads(self, prefix: str) -> dict[str, QueueEntry]:
        """The oldest entry of each queue whose name begins so, and that has any."""
        heads: dict[str, QueueEntry] = {}
        for row in self._table.all(QueueRow, after=prefix):
            if not row.key.startswith(prefix):
                break
            if row.entries:
                heads.setdefault(row.key.partition("#")[0], row.entries[0])
        return heads

    def append(self, header: QueueRow, proposal: Proposal) -> Writes:
        """Give the proposal the next number, and an entry at the tail."""
        header.issued += 1
        proposal.number = header.issued
        row = self._last_row(header)
        if len(row.entries) >= ENTRIES_PER_ROW:
            header.pages.append(proposal.number)
            row = QueueRow(key=_page_key(header.key, proposal.number))
        row.entries.append(_entry_for(proposal))
        if row is header:
            return Writes(save=[header])
        header.entries_in_pages += 1
        return Writes(save=[header, row])

    def update(self, proposal: Proposal) -> Writes:
        """Bring the entry of a proposal that was open up to date, or take it out if the proposal has ended."""
        header = self.header(proposal.queue)
        row = self._row_of(header, proposal)
        index = _index_in(row, proposal)
        if index is None:
            raise Conflict  # Someone else ended the proposal after it was read.
        if proposal.status not in OPEN:
            if proposal.was_given_up:
                header.given_up = [*header.given_up, proposal.key][-GIVEN_UP_REMEMBERED:]
            return _remove(header, row, index)
        earlier, entry = row.entries[index], _entry_for(proposal)
        if entry.status == earlier.status:
            entry = entry._replace(mailed_at=earlier.mailed_at, mailed_to=earlier.mailed_to)
        if entry == earlier:
            return Writes()
        row.entries[index] = entry
        return Writes(save=[row])

    def edit_entries(self, name: str, edit: Callable[[QueueEntry], QueueEntry]) -> None:
        """Rows are saved one by one, and a conflict starts over, so the edit must be safe to repeat."""

        def attempt() -> None:
            for row in self._rows(name):
                edited = [edit(entry) for entry in row.entries]
                if edited != row.entries:
                    row.entries = edited
                    self._table.save(row)

        self._table.retrying(attempt)

    def _rows(self, name: str) -> list[QueueRow]:
        header = self.header(name)
        if not header.pages:
            return [header]
        prefix = f"{name}#"
        following = self._table.page(QueueRow, after=prefix, limit=len(header.pages))
        return [header, *(row for row in following if row.key.startswith(prefix))]

    def _last_row(self, header: QueueRow) -> QueueRow:
        return self._page(header, header.pages[-1]) if header.pages else header

    def _row_of(self, header: QueueRow, proposal: Proposal) -> QueueRow:
        begun_before = [first for first in header.pages if first <= proposal.number]
        return self._page(header, begun_before[-1]) if begun_before else header

    def _page(self, header: QueueRow, first_number: int) -> QueueRow:
        page = self._table.get(QueueRow, _page_key(header.key, first_number))
        if not page:
            raise Conflict  # Its last proposal ended after the header was read.
        return page


def _page_key(name: str, first_number: int) -> str:
    return f"{name}#{first_number:012d}"


def _index_in(row: QueueRow, proposal: Proposal) -> int | None:
    for index, entry in enumerate(row.entries):
        if entry.proposal_id == proposal.key:
            return index
    return None


def _remove(header: QueueRow, row: QueueRow, index: int) -> Writes:
    del row.entries[index]
    if row is header:
        return Writes(save=[header])
    header.entries_in_pages -= 1
    if row.entries:
        return Writes(save=[header, row])
    header.pages = [first for first in header.pages if _page_key(header.key, first) != row.key]
    return Writes(save=[header], delete=[row])


def _entry_for(proposal: Proposal) -> QueueEntry:
    is_retry = proposal.status == "approved" and proposal.send_unasked
    return QueueEntry(proposal.key, proposal.status, _due_at(proposal), bool(proposal.depends_on), is_retry=is_retry)


def _due_at(proposal: Proposal) -> float | None:
    """When the scheduler must next look at the proposal, to expire it or to have it sent."""
    last = proposal.history[-1]
    if proposal.status == "unknown":
        return None  # Only a person can settle it.
    if proposal.status == "applying":
        # A step may be too long for a call. The worker must get its turn before the next call takes it again.
        needs_more_time = proposal.send_unasked and (last.what, last.code) == ("in_doubt", "out_of_time")
        return max(proposal.claimed_until, last.at + (0 if needs_more_time else MINUTE))
    if proposal.status == "approved" and proposal.send_unasked:
        # A refusal by the connection needs someone to act, so it is not tried again every minute.
        needs_repair = last.what == "stopped" and last.code not in _PASSING_STOPS
        retry_at = last.at + LONGEST_RETRY_SECONDS if needs_repair else last.at
        return min(proposal.expires_at, retry_at)
    return proposal.expires_at
