"""Brevo orders as a sync's destination.

An order that names an unknown address creates a blocklisted contact, which no sync would ever unblock. So an order
names its buyer only once that contact exists. Until then it is stored without them, and marked as partial.
"""

from collections.abc import Callable, Iterator
from typing import Any

from syncward.connectors.brevo.account import BrevoAccount
from syncward.connectors.brevo.client import Brevo
from syncward.connectors.brevo.directory import Directory
from syncward.connectors.brevo.order_batches import Order, OrderBatches
from syncward.connectors.brevo.order_forms import ORDER_FIELDS, normalised, only
from syncward.connectors.contract import ADDRESS_FIELD, Change, FieldSpec
from syncward.connectors.transport import encode
from syncward.core.errors import BadValue
from syncward.records.erasures import Erasures
from syncward.records.ledger import CREATING, IN_DOUBT, PARTIAL, Entry

BATCH_ROWS = 1000
MOST_BODY_BYTES = 4_500_000
STRAGGLERS_SECONDS = 15


class Orders(BrevoAccount):
    batch_size = BATCH_ROWS
    by_address = False

    def __init__(self, brevo: Brevo) -> None:
        super().__init__(brevo)
        self._batches = OrderBatches(brevo)
        self._directory = Directory(brevo, {ADDRESS_FIELD: ORDER_FIELDS[ADDRESS_FIELD]})
        self._erasures = Erasures(brevo.context.table)
        self._maybe_there: set[bytes] = set()  # Those that a listing could neither find nor rule out.

    def fields(self) -> dict[str, FieldSpec]:
        return ORDER_FIELDS

    def compare(self, changes: list[Change]) -> Iterator[Change]:
        self._prepare(changes)
        usable = [change for change in changes if change.op == "update"]
        self._look_up([change for change in usable if _is_new(change)], any_version=True)
        self._look_up([change for change in usable if not _is_new(change) and not _lacks_only_buyer(change)])
        self._directory.expect(len({change.values.get(ADDRESS_FIELD) for change in usable} - {None}), [])
        is_contact: dict[str, bool] = {}
        for change in changes:
            if change.op == "update":
                address = change.values.get(ADDRESS_FIELD)
                if address and address not in is_contact:
                    is_contact[address] = self._directory.by_address(address) is not None
                _decide(change, buyer_waits=bool(address and not is_contact[address]))
            yield change

    def current(self, change: Change) -> dict[str, Any] | None:
        try:
            order = normalised(change.values)
        except BadValue:
            return None
        if not (order.get("id") and order.get("createdAt")):
            return None
        held = self._batches.find([order], any_version=True)[0].get(order["id"])
        # A value that only Brevo's spelling tells apart is shown in the sync's, so that it does not look changed.
        return held and held | {name: change.values[name] for name in order if held[name] == order[name]}

    def write(self, changes: list[Change], on_job: Callable[[str], None]) -> None:
        orders = list(map(_order, changes))
        fits = len(orders) <= BATCH_ROWS and len(encode(orders)) <= MOST_BODY_BYTES
        if fits and self._batches.send(orders, self._witness(changes), on_job):
            self._read_back(changes)
        elif len(changes) > 1:
            self.write(changes[: len(changes) // 2], on_job)
            self.write(changes[len(changes) // 2 :], on_job)
        else:
            changes[0].fail("refused")
            changes[0].done = "refused"

    def wait_for(self, job: str | None) -> None:
        if job:  # It is stored before the batch is sent, so without it nothing was.
            self._batches.wait_for(job)

    def remove(self, entries: list[Entry], delete: bool) -> Iterator[tuple[Entry, bool]]:
        raise AssertionError("Only a contacts sync has `on_missing`.")

    def _prepare(self, changes: list[Change]) -> None:
        erased, digests = self._erasures.current(), self._brevo.context.digests
        for change in changes:
            if erased and digests.address(change.values.get(ADDRESS_FIELD) or "") in erased:
                change.skip("erased")
                continue
            try:
                change.values = normalised(change.values)
            except BadValue as problem:
                change.fail(problem.reason, problem.field)

    def _look_up(self, changes: list[Change], any_version: bool = False) -> None:
        held, complete = self._batches.find([change.values for change in changes], any_version=any_version)
        for change in changes:
            change.before = held.get(change.values["id"])
            if change.before is None and not complete:
                self._maybe_there.add(change.key)

    def _witness(self, changes: list[Change]) -> Order | None:
        """The newest order is the quickest to find. One that is there already would show nothing."""
        newest = max(changes, key=lambda change: (change.key not in self._maybe_there, change.values["createdAt"]))
        return None if newest.key in self._maybe_there and self._batches.holds(_order(newest)) else _order(newest)

    def _read_back(self, changes: list[Change], last_look: bool = False) -> None:
        held, complete = self._batches.find(list(map(_order, changes)))
        for change in changes:
            order = _order(change)
            if only(order, held.get(order["id"], {})) == order:
                change.done = "delivered"
            elif (order["id"] not in held and not complete) or (last_look and order["id"] in held):
                change.done = "accepted"
            elif last_look:
                change.fail("value_not_stored", "id")
                change.done = "refused"
        if late := [change for change in changes if not change.done]:
            self._brevo.context.budget.sleep(STRAGGLERS_SECONDS)
            self._read_back(late, last_look=True)


def _order(change: Change) -> Order:
    assert change.writes
    return change.writes


def _is_new(change: Change) -> bool:
    return not change.entry or bool(change.entry.flags & CREATING)


def _lacks_only_buyer(change: Change) -> bool:
    entry = change.entry
    return bool(entry and entry.flags & (PARTIAL | IN_DOUBT) == PARTIAL and entry.values == change.digest)


def _decide(change: Change, buyer_waits: bool) -> None:
    change.flags = PARTIAL if buyer_waits else 0
    change.writes = only((name for name in change.values if name != ADDRESS_FIELD or not buyer_waits), change.values)
    if change.before is not None:
        change.op = "unchanged" if only(change.writes, change.before) == change.writes else "update"
    elif _is_new(change):
        change.op = "insert"
    elif buyer_waits and _lacks_only_buyer(change):
        change.op = "unchanged"
