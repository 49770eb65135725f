"""Brevo stores a batch of orders in the background, in no known order, and has no way to ask how it went.

So one batch is sent at a time, and it has ended when one of its orders, the witness, can be read back.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import orjson

from syncward.connectors.brevo.client import Brevo
from syncward.connectors.brevo.order_forms import from_reply, only, to_request
from syncward.core.clock import MINUTE
from syncward.core.errors import Fault, OutOfTime, ProviderError

Order = dict[str, Any]

PAGE = 100
SPARE_PAGES = 2
LONGEST_WAIT_SECONDS = 10 * MINUTE


class _Job(NamedTuple):
    sent_at: float
    witness: Order | None  # Only the fields by which it is found.
    names: list[str]  # The names of all the witness's fields.
    digest: str  # Of those fields' values, to recognise the witness once Brevo has stored it.


class OrderBatches:
    def __init__(self, brevo: Brevo) -> None:
        self._brevo = brevo
        self._context = brevo.context

    def find(self, orders: list[Order], *, any_version: bool = False) -> tuple[dict[str, Order], bool]:
        """What Brevo has of them, and whether that is all of it. There is no lookup by id, only a listing."""
        wanted = {order["id"] for order in orders}
        found: dict[str, Order] = {}
        if not orders:
            return found, True
        since = {"createdSince": min(order["createdAt"] for order in orders)}
        if not any_version:
            since["modifiedSince"] = min(order["updatedAt"] for order in orders)
        query = {name: moment.replace("Z", ".000Z") for name, moment in since.items()}
        pages = len(orders) // PAGE + SPARE_PAGES
        for sort in ("asc", "desc"):
            for offset in range(0, pages * PAGE, PAGE):
                replies = self._brevo.get("/orders", limit=PAGE, offset=offset, sort=sort, **query).get("orders") or []
                ours = {str(reply["id"]): from_reply(reply) for reply in replies if str(reply["id"]) in wanted}
                found |= ours
                if len(replies) < PAGE or len(found) == len(wanted):
                    return found, True
                if not ours:  # Reads are scarce, and this end of the listing is used up.
                    break
        return found, False

    def has(self, order: Order) -> bool:
        return only(order, self.find([order])[0].get(order["id"], {})) == order

    def send(self, orders: Sequence[Order], witness: Order | None, on_job: Callable[[str], None]) -> bool:
        """Return once the batch has ended, or False if Brevo refuses it. The witness must not be there already."""
        finder = only(("id", "createdAt", "updatedAt"), witness) if witness else None
        job = _Job(self._context.now(), finder, list(witness or ()), self._context.digest(witness))
        # Stored before the request, so that a later run can wait for the batch even if the reply is lost.
        on_job(orjson.dumps(tuple(job)).decode())
        try:
            # Not repeated: the second copy could run after a newer batch.
            body = {"orders": list(map(to_request, orders)), "historical": True}
            self._brevo.send("POST", "/orders/status/batch", body, repeat=False)
        except (ProviderError, OutOfTime) as error:
            fault = error.fault if isinstance(error, ProviderError) else None
            if fault is not Fault.IN_DOUBT:
                on_job("")
            if fault is not Fault.RECORD:
                raise
            return False
        self._wait(job._replace(sent_at=self._context.now()), first_wait=1)
        return True

    def wait_for(self, job: str) -> None:
        stored = _Job(*orjson.loads(job))
        sent_at = min(stored.sent_at, self._context.now())  # A clock that was ahead must not prolong the wait.
        self._wait(stored._replace(sent_at=sent_at), first_wait=0)

    def _wait(self, job: _Job, first_wait: float) -> None:
        wait = first_wait
        while (left := job.sent_at + LONGEST_WAIT_SECONDS - self._context.now()) > 0:
            self._context.budget.sleep(min(wait, left))
            if job.witness:
                stored = self.find([job.witness])[0].get(job.witness["id"], {})
                if self._context.digest(only(job.names, stored)) == job.digest:
                    return
            wait = min(2 * MINUTE, max(2, wait * 3))
