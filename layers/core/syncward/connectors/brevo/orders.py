"""Brevo orders as a sync's destination.

An order that names an unknown address creates a blocklisted contact, which no sync would ever unblock. So an order
names its buyer only once that contact exists. Until then it is stored without them, and marked as partial.
"""

from collections.abc import Callable, Iterator, Sequence

from syncward.connectors.batches import send_in_halves
from syncward.connectors.brevo.account import BrevoAccount
from syncward.connectors.brevo.client import Brevo
from syncward.connectors.brevo.directory import Directory
from syncward.connectors.brevo.order_batches import Order, OrderBatches
from syncward.connectors.brevo.order_forms import ORDER_FIELDS, only
from syncward.connectors.destinations import ADDRESS_FIELD, FieldSpec, Found, Lookup, Write, WriteResult, WriteResults
from syncward.connectors.transport import encode
from syncward.core.errors import BadValue

BATCH_ROWS = 1000
MAX_BODY_BYTES = 4_500_000
STRAGGLERS_SECONDS = 15


class Orders(BrevoAccount):
    batch_size = BATCH_ROWS
    lookups = "partial"

    def __init__(self, brevo: Brevo) -> None:
        super().__init__(brevo)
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
        for address in addresses:
            if address and address not in is_contact:
                is_contact[address] = next(buyers) is not None
            yield (ADDRESS_FIELD,) if address and not is_contact[address] else ()

    def write(self, writes: Sequence[Write], on_job: Callable[[str], None]) -> WriteResults:
        def send(part: Sequence[Write]) -> bool:
            orders = [write.values for write in part]
            fits = len(orders) <= BATCH_ROWS and len(encode(orders)) <= MAX_BODY_BYTES
            return fits and self._batches.send(orders, self._witness(orders), on_job)

        for part, was_taken in send_in_halves(writes, send):
            if was_taken:
                yield from self._read_back(part, last_look=False)
            else:
                yield part[0], WriteResult("refused", problem=BadValue("refused"))

    def wait_for(self, job: str | None) -> None:
        if job:  # The job is stored before its batch is sent, so no job means that no batch was sent.
            self._batches.wait_for(job)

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
