"""The first half of the engine's line, which writes nowhere: map, compare, convert, look up, decide."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from syncward.connectors.sources import Page
from syncward.core.bookmarks import Bookmark
from syncward.core.errors import BadValue
from syncward.records.entries import State
from syncward.sync.mapping import MappedPage
from syncward.sync.misreadings import misread_rows
from syncward.sync.open_sync import OpenSync
from syncward.sync.steps.clashes import without_clashes
from syncward.sync.steps.compare import Compared, compare
from syncward.sync.steps.convert import Conversion
from syncward.sync.steps.decide import decide
from syncward.sync.steps.look_up import look_up
from syncward.sync.values import Candidate, Decision


class Prepared(NamedTuple):
    """One page, after the steps that need only the ledger."""

    mapped: MappedPage
    bookmark: Bookmark | None
    candidates: list[Candidate]  # The destination is to be asked about these.
    settled: list[Decision]  # These need no request.
    unchanged: int
    only: set[bytes] | None  # The keys that were looked at, if not all.
    starts_over: bool = False
    notices: Sequence[tuple[object, BadValue]] = ()

    @property
    def keys_looked_at(self) -> list[bytes]:
        return [key for key in self.mapped.keys if self.only is None or key in self.only]


class Pipeline:
    def __init__(self, sync: OpenSync, *, consent_only: bool = False) -> None:
        """With `consent_only`, nothing of a row goes on but what it takes away."""
        self._sync = sync
        self._consent_only = consent_only

    @cached_property
    def conversion(self) -> Conversion:
        return Conversion(self._sync.sync, self._sync.runtime.digests, self._sync.destination, self._sync.runtime.now())

    def prepare(self, scope: str, page: Page, only: set[bytes] | None = None) -> Prepared:
        mapped = self._sync.mapping.map(scope, page)
        if only is None:
            self._sync.records_read += len(mapped.keys)
        if self._sync.cursor.search and mapped.keys and only is None:
            self._show_to_search(mapped)
        compared = compare(self._sync, mapped, only)
        if self._sync.cursor.rereads_values and only is None:
            self._add_misread(mapped, compared)
        if page.complete and compared.changed and not self._consent_only:
            page.complete(compared.changed.keys())
            mapped = replace(self._sync.mapping.map(scope, page), digests=mapped.digests)
        if self._consent_only:
            compared = Compared({}, 0, consent_due=compared.consent_due)
        candidates, failures = self.conversion.convert(mapped, compared, self._sync.scopes[scope])
        settled = compared.settled + failures
        return Prepared(
            mapped, page.bookmark, candidates, settled, compared.unchanged, only, page.starts_over, page.notices
        )

    def decide(self, batch: list[Candidate]) -> Iterator[Decision]:
        """One decision for each, in order. The destination is asked only as far as they are read."""
        if not batch:
            return iter(())
        rules = self._sync.rules
        decisions = (decide(record, found, rules) for record, found in look_up(self._sync, batch))
        unique = {field.name: field.spec.clash_reason for field in self.conversion.fields if field.spec.clash_reason}
        if unique and rules.people:
            return without_clashes(self._sync, unique, batch, decisions)
        return decisions

    def _show_to_search(self, page: MappedPage) -> None:
        """A record that arrives behind the place that a search has reached must not pass for missing."""
        sync = self._sync
        if len(sync.scopes) == 1:
            sync.seen.add(page, range(len(page.keys)), sync.mapping.address_at)
        else:  # Which scope supplies a record depends on their order, so the search starts again.
            sync.seen.discard()

    def _add_misread(self, page: MappedPage, compared: Compared) -> None:
        settled = {decision.record.key for decision in compared.settled}
        for row in misread_rows(page, self.conversion.fields, people=self._sync.takes_people):
            known = self._sync.ledger.get(page.keys[row])
            was_dropped = row not in compared.changed and page.keys[row] not in settled
            if was_dropped and known and known.state is State.DELIVERED:
                compared.changed[row] = known
                compared.unchanged -= 1
