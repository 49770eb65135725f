"""Reading on while ordinary writes cannot go, so that withdrawals still arrive. The position does not move."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from syncward.connectors.sources import Page
from syncward.core.errors import OutOfTime
from syncward.sync.delivery import Delivery
from syncward.sync.holds import Holds
from syncward.sync.leased_sync import LeasedSync
from syncward.sync.pipeline import Pipeline, Prepared
from syncward.sync.steps.breaker import AllRefused
from syncward.sync.steps.guard import Guard
from syncward.sync.steps.write import Writer
from syncward.sync.values import BLOCKLISTINGS, Candidate

PAGE_ROWS = 1000
MAX_PROBES = 8


def send_withdrawals(leased: LeasedSync, writer: Writer | None) -> None:
    """Send only what takes away: blocklistings, under their guard, and list exits."""
    sync = leased.sync
    if not sync.takes_people:
        return
    pipeline, guard = Pipeline(sync, consent_only=True), Guard(sync)
    delivery = Delivery(leased, pipeline, guard, writer)
    for page in unread(leased, pipeline):
        delivery.add(page)
    delivery.flush()
    keys = Holds(leased, guard).settle(BLOCKLISTINGS)
    for scope in sync.scopes:
        delivery.send_again(scope, keys & sync.guarded_in(scope).keys())


def destination_takes_some(leased: LeasedSync, delivery: Delivery, pages: Iterable[Prepared]) -> bool:
    """After a row of refusals, try a few records from further on. If one is taken, the connection is sound."""
    progress = leased.sync.cursor.progress
    for scope, record in _probes(leased, pages) if not progress.has_written else ():
        with suppress(AllRefused):
            delivery.send_alone(scope, record)
        if progress.has_written:
            break
    return progress.has_written


def unread(leased: LeasedSync, pipeline: Pipeline) -> Iterator[Prepared]:
    """The ledger does not show yet which records an earlier scope supplies, so their keys are kept here."""
    sync = leased.sync
    supplied: set[bytes] = set()
    for scope in sync.scopes:
        earlier = supplied.copy()
        for page in _unread_pages(leased, scope):
            only = set(sync.mapping.map(scope, page).keys) - earlier if earlier else None
            prepared = pipeline.prepare(scope, page, only)
            if len(sync.scopes) > 1:
                supplied.update(prepared.mapped.keys)
            yield prepared


def _unread_pages(leased: LeasedSync, scope: str) -> Iterator[Page]:
    sync = leased.sync
    starts = [sync.begin(scope)]
    if (start := starts[0]) and start.after and start.until is not None:
        # What has changed since a half-done pass began is outside its bounds, and is the most likely to be urgent.
        ended = start.model_copy(update={"after": [], "done": True})
        starts.insert(0, sync.source.begin(scope, ended, sync.cursor.floor))
    for start in filter(None, starts):
        for page in sync.source.read(scope, start, PAGE_ROWS):
            sync.runtime.budget.check()
            yield replace(page, bookmark=None)


def _probes(leased: LeasedSync, pages: Iterable[Prepared]) -> list[tuple[str, Candidate]]:
    """The last untried record, and others that are evenly spread."""
    budget, undelivered = leased.runtime.budget, leased.sync.ledger.undelivered
    spread: list[tuple[str, Candidate]] = []
    last: list[tuple[str, Candidate]] = []
    count, step = 0, 1
    with suppress(OutOfTime), budget.at_most(budget.remaining() / 2):
        for page in pages:
            for record in page.candidates:
                if record.key in undelivered or record.consent != "subscribed":
                    continue
                last = [(page.mapped.scope, record)]
                count += 1
                if count % step == 0:
                    spread += last
                if len(spread) == MAX_PROBES:
                    spread = spread[1::2]
                    step *= 2
    return last + [probe for probe in spread if probe not in last]
