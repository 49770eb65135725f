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
    for scope, page in _unread_pages(leased):
        delivery.add(pipeline.prepare(scope, page))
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
    return (pipeline.prepare(scope, page) for scope, page in _unread_pages(leased))


def _unread_pages(leased: LeasedSync) -> Iterator[tuple[str, Page]]:
    """Of one scope only. Whether a later one supplies a record is not known until this one is in the ledger."""
    sync = leased.sync
    for scope in sync.scopes:
        if start := sync.begin(scope):
            for page in sync.source.read(scope, start, PAGE_ROWS):
                sync.runtime.budget.check()
                yield scope, replace(page, bookmark=None)
            return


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
