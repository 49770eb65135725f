"""Paging through Shopify's records in the order of their last change, from a position that can be stored.

Shopify may refuse a cursor: past 25,000 records, or when it is old. A new listing then begins at the time reached.
If more records than that share one time, the rest are listed by id, which here is an order and never an age.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

from syncward.connectors.context import Context
from syncward.connectors.shopify.client import NotRun, refusal
from syncward.connectors.shopify.objects import Kind, id_of, updated_at
from syncward.connectors.shopify.records import Listing, Order, Records
from syncward.core.clock import DAY, HOUR, iso


@dataclass(frozen=True)
class Position:
    # The listing.
    since: int = 0
    by_id: bool = False
    least_id: int = 0
    # How far it has got.
    cursor: str | None = None
    time_reached: int = 0
    id_reached: int | None = 0  # None once an id was not a number, or was out of order.

    def stored(self, context: Context) -> list[str]:
        cursor = context.seal(self.cursor) if self.cursor else ""
        if not self.by_id:
            return ["by_time", str(self.since), cursor, str(self.time_reached)]
        reached = "" if self.id_reached is None else str(self.id_reached)
        return ["by_id", str(self.since), cursor, reached, str(self.least_id)]

    @classmethod
    def load(cls, context: Context, stored: list[str], since: int) -> Self:
        match stored:
            case ["by_time", start, cursor, reached]:
                return cls(int(start), cursor=context.unseal(cursor) or None, time_reached=int(reached))
            case ["by_id", start, cursor, reached, least]:
                id_reached = int(reached) if reached else None
                return cls(int(start), True, int(least), context.unseal(cursor) or None, id_reached=id_reached)
            case [last_id]:  # Format 1 went by id.
                return cls(since, by_id=True, least_id=int(last_id) + 1, id_reached=int(last_id))
        return cls(since)


class Pager:
    def __init__(self, records: Records, kind: Kind, lag_seconds: int) -> None:
        self._records = records
        self._kind = kind
        self._lag_seconds = lag_seconds

    def pages(self, position: Position, until: float | None, page_size: int) -> Iterator[tuple[Listing, Position]]:
        """Each page, with the position after it. A new listing may repeat records."""
        position = replace(position, by_id=position.by_id or not self._kind.sorts_by_time)
        while True:
            terms = self._time_terms(position.since, until)
            if position.least_id:
                terms.append(f"id:>={position.least_id}")
            order: Order = "by_id" if position.by_id else "by_time"
            try:
                listing = self._records.listed(order, page_size, terms, position.cursor)
            except NotRun:
                if position.cursor:
                    position = self._new_listing(position)
                elif position.least_id:
                    position = replace(position, least_id=0, id_reached=None)
                else:
                    raise
                continue
            position = self._after(position, listing)
            yield listing, position
            if not listing.has_more:
                return

    def _after(self, position: Position, listing: Listing) -> Position:
        position = replace(position, cursor=listing.cursor or position.cursor)
        if position.by_id:
            reached = position.id_reached
            for number in (_as_number(id_of(node)) for node in listing.nodes):
                # A filter that Shopify does not understand is ignored without an error.
                reached = number if reached is not None and number is not None and number > reached else None
            return replace(position, id_reached=reached)
        # A record that has just changed may still be listed at its old place, so its time tells nothing.
        settled = [time for time in map(updated_at, listing.nodes) if time < listing.at - self._lag_seconds]
        return replace(position, time_reached=min(settled, default=position.time_reached))

    def _new_listing(self, position: Position) -> Position:
        if not position.by_id:
            since = max(position.since, position.time_reached)
            is_further = self._time_terms(since, None) != self._time_terms(position.since, None)
            return Position(since, by_id=not is_further)
        if position.id_reached is None or not self._last_id_is_a_number():
            raise refusal(
                "It would not go on with a listing, and does not list the rest in the order asked for. "
                "More records may have changed at one time than it lets an app page through."
            )
        return replace(position, least_id=position.id_reached + 1, cursor=None)

    def _last_id_is_a_number(self) -> bool:
        """Or a filter on ids could leave out the others."""
        return all(_as_number(id_of(node)) for node in self._records.listed("last_by_id", 1).nodes)

    def _time_terms(self, since: int, until: float | None) -> list[str]:
        """Times are quoted, or Shopify would drop the time of day."""
        if not since:
            return []
        if self._kind.filters_by_day:  # In the shop's own zone, where a day begins up to 12 hours after ours.
            return [f"updated_at:>='{iso((since - 12 * HOUR) // DAY * DAY)}'"]
        terms = [f"updated_at:>='{iso(since)}'"]
        return terms if until is None else [*terms, f"updated_at:<='{iso(until)}'"]


def _as_number(record_id: str) -> int | None:
    return int(record_id) if record_id.isascii() and record_id.isdigit() else None
