"""Brevo orders as a sync's destination.

An order that names an unknown address creates a blocklisted contact, which no sync would ever unblock, and Brevo's
guide says that an order must name someone. So an order is held back until its buyer is a contact. For an account that
takes `anonymous` orders, it is stored without them meanwhile, and marked as partial.
"""

from collections.abc import Callable, Iterator, Sequence

from syncward.connectors.brevo.account import BrevoAccount, send_live
from syncward.connectors.brevo.client import Brevo
from syncward.connectors.brevo.directory import Directory
from syncward.connectors.brevo.order_batches import Order, OrderBatches
from syncward.connectors.brevo.order_forms import ORDER_FIELDS, only, to_request
from syncward.connectors.destinations import ADDRESS_FIELD, FieldSpec, Found, Lookup, Write, WriteResult, WriteResults
from syncward.connectors.transport import encode
from syncward.core.errors import BadValue

BATCH_ROWS = 1000
MAX_BODY_BYTES = 4_500_000
STRAGGLERS_SECONDS = 15
# Each part of a refused batch comes out of the hourly allowance. So a run splits only enough to find one bad order.
MAX_SPLITS = 10
REQUESTS_PER_SPLIT = 8  # Two batches, and the reads that confirm them.


class Orders(BrevoAccount):
    batch_size = BATCH_ROWS
    lookups = "partial"

    def __init__(self, brevo: Brevo, *, anonymous: bool) -> None:
        super().__init__(brevo)
        self._anonymous = anonymous
        self._splits = 0
        self._batches = OrderBatches(brevo)
        self._directory = Directory(brevo, {})
        self._maybe_there: set[str] = set()  # The ids of orders that a listing could neither find nor rule out.

    def fields(self) -> dict[str, FieldSpec]:
        return ORDER_FIELDS

    def look_up(self, lookups: Sequence[Lookup]) -> Iterator[Found | None]:
        findable = [lookup for lookup in lookups if lookup.values.get("id") and lookup.values.get("createdAt")]
        # Of an order that we have sent before, only this version is of interest, which makes the listing shorter.
        stored = self._find([lookup.values for lookup in findable if not lookup.delivered_before], any_version=True)
        stored |= self._find([lookup.values for lookup in findable if lookup.delivered_before], any_version=False)
        for lookup in lookups:
            order = stored.get(lookup.values.get("id", ""))
            yield Found(None, order) if order else None

    def waiting_fields(self, lookups: Sequence[Lookup]) -> Iterator[Sequence[str]]:
        addresses = [lookup.values.get(ADDRESS_FIELD) for lookup in lookups]
        buyers = self._directory.look_up(
            [Lookup(None, {ADDRESS_FIELD: one}) for one in dict.fromkeys(addresses) if one]
        )
        is_contact: dict[str, bool] = {}
        for lookup, address in zip(lookups, addresses, strict=True):
            if address and address not in is_contact:
                is_contact[address] = next(buyers) is not None
            if address and is_contact[address]:
                yield ()
            elif not self._anonymous:
                yield tuple(lookup.values)
            else:
                yield (ADDRESS_FIELD,) if address else ()

    def write(self, writes: Sequence[Write], on_job: Callable[[str], None]) -> WriteResults:
        for write in (write for write in writes if write.live):
            yield write, send_live(self._brevo, "/orders/status", to_request(write.values))
        for part in _batches_of([write for write in writes if not write.live]):
            yield from self._send(part, on_job)

    def wait_for(self, job: str | None) -> None:
        if job:  # The job is stored before its batch is sent, so no job means that no batch was sent.
            self._batches.wait_for(job)

    def _send(self, writes: Sequence[Write], on_job: Callable[[str], None]) -> WriteResults:
        orders = [write.values for write in writes]
        if self._batches.send(orders, self._witness(orders), on_job):
            yield from self._read_back(writes, last_look=False)
        elif len(writes) > 1 and self._may_split():
            self._splits += 1
            middle = len(writes) // 2
            yield from self._send(writes[:middle], on_job)
            yield from self._send(writes[middle:], on_job)
        else:
            problem = BadValue("refused" if len(writes) == 1 else "batch_refused")
            yield from ((write, WriteResult("refused", problem=problem)) for write in writes)

    def _may_split(self) -> bool:
        """Brevo does not say which order it refused, and one that is sent by itself would start automations."""
        allowance = self._brevo.allowance("POST /orders/status/batch")
        return self._splits < MAX_SPLITS and (allowance is None or allowance.spare >= REQUESTS_PER_SPLIT)

    def _find(self, orders: list[Order], any_version: bool) -> dict[str, Order]:
        stored, is_complete = self._batches.find(orders, any_version=any_version)
        if not is_complete:
            self._maybe_there.update(order["id"] for order in orders if order["id"] not in stored)
        return stored

    def _witness(self, orders: list[Order]) -> Order | None:
        """The newest order is the quickest to find. One that is there already would show nothing."""
        newest = max(orders, key=lambda order: (order["id"] not in self._maybe_there, order["createdAt"]))
        if newest["id"] in self._maybe_there and self._batches.has(newest):
            return None
        return newest

    def _read_back(self, writes: Sequence[Write], last_look: bool) -> WriteResults:
        stored, is_complete = self._batches.find([write.values for write in writes])
        late = []
        for write in writes:
            order = stored.get(write.values["id"])
            if order and only(write.values, order) == write.values:
                yield write, WriteResult("stored")
            elif not order and not is_complete:
                yield write, WriteResult("accepted")
            elif not last_look:
                late.append(write)
            elif order:  # It is there, in a spelling of Brevo's own that we cannot compare.
                yield write, WriteResult("accepted")
            else:
                yield write, WriteResult("refused", problem=BadValue("value_not_stored", "id"))
        if late:
            self._brevo.context.budget.sleep(STRAGGLERS_SECONDS)
            yield from self._read_back(late, last_look=True)


def _batches_of(writes: Sequence[Write]) -> Iterator[list[Write]]:
    batch: list[Write] = []
    batch_bytes = 0
    for write in writes:
        size = len(encode(write.values))
        if batch and (len(batch) == BATCH_ROWS or batch_bytes + size > MAX_BODY_BYTES):
            yield batch
            batch, batch_bytes = [], 0
        batch.append(write)
        batch_bytes += size
    if batch:
        yield batch
