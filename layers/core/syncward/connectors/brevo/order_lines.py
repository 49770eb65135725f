"""Orders, with a record for each of their lines."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from syncward.connectors.brevo.client import Brevo
from syncward.connectors.brevo.details import Buyers
from syncward.connectors.brevo.pager import Reply, product_pager
from syncward.connectors.brevo.products import IDS_PER_REQUEST, is_plain, products_by_id
from syncward.connectors.brevo.query_fields import field_names
from syncward.connectors.brevo.scan import BrevoScan
from syncward.connectors.scans import Cost, Scan, ScanRequest
from syncward.core.errors import BadValue
from syncward.core.values import to_number, to_text

MOST_PAGES_LISTED = 5  # A larger catalogue is read by id.
_NOT_OF_A_LINE = ("id", "amount", "products")  # An order's amount would be summed once for each of its lines.


class OrderLines(Scan):
    has_contacts = True

    def __init__(self, brevo: Brevo, request: ScanRequest) -> None:
        self._brevo = brevo
        memo = request.memo or {}
        of_orders = ScanRequest(
            "orders",
            [condition for condition in request.filter if condition.field == "createdAt"],
            [path for path in request.paths if path.startswith(f"{Buyers.field}.")],
            request.position.get("orders", {}),
            memo.get("orders"),
        )
        self._orders = BrevoScan(brevo, of_orders, fills_email="email" in request.paths)
        self._names = _Names(brevo, memo, may_list=not request.position) if "name" in request.paths else None
        # A query can stop inside an order, so the position is that before the order, and the lines done since.
        self._before_order = self._orders.position()
        self._lines_done: int = request.position.get("lines_done", 0)

    def position(self) -> dict[str, Any]:
        # Buyers may have learnt since that a listing does not fit in one call.
        learnt = {name: value for name, value in self._orders.position().items() if name == "may_list"}
        return {"orders": self._before_order | learnt, "lines_done": self._lines_done}

    def memo(self) -> dict[str, Any]:
        return {"orders": self._orders.memo()} | (self._names.memo() if self._names else {})

    def cost(self) -> Cost | None:
        return self._orders.cost()

    def contact_of(self, record: Reply) -> str | None:
        return self._orders.contact_of(record)

    def field_names(self) -> list[str]:
        return field_names(self._brevo, "order_lines")

    def records(self) -> Iterator[Reply]:
        for order in self._orders.records():
            for line in (order.get("products") or [])[self._lines_done :]:
                record = _line_of(order, line)
                if self._names:
                    record["name"] = self._names.of(record["productId"], self._orders.page)
                self._lines_done += 1
                yield record
            self._before_order = self._orders.position()
            self._lines_done = 0


def _line_of(order: Reply, line: Reply) -> Reply:
    quantity = line.get("quantityFloat") or line.get("quantity")
    return {name: value for name, value in order.items() if name not in _NOT_OF_A_LINE} | {
        "orderId": order["id"],
        "productId": to_text(line.get("productId")),  # Brevo's description has both numbers and text here.
        "variantId": line.get("variantId"),
        "quantity": quantity,
        "price": line.get("price"),
        "revenue": _revenue(line.get("price"), quantity),
    }


def _revenue(price: object, quantity: object) -> float | None:
    try:
        return float(Decimal(str(to_number(price, "."))) * Decimal(str(to_number(quantity, "."))))
    except BadValue:
        return None


class _Names:
    """A line has only its product's id. A small catalogue is listed once, and a large one is asked for by id."""

    def __init__(self, brevo: Brevo, memo: dict[str, Any], *, may_list: bool) -> None:
        self._brevo = brevo
        self._names: dict[str, str | None] = memo.get("names", {})
        self._has_all: bool = memo.get("has_all_names", False)
        self._may_list = may_list  # Only a query's first call does, or every call might spend its time on that.

    def memo(self) -> dict[str, Any]:
        return {"names": self._names, "has_all_names": self._has_all}

    def of(self, product_id: str, page: list[Reply]) -> str | None:
        if self._lacks(product_id) and (self._may_list or not is_plain(product_id)):
            self._list(to_the_end=not is_plain(product_id))
        if self._lacks(product_id):
            on_page = [to_text(line.get("productId")) for order in page for line in order.get("products") or ()]
            wanted = [one for one in dict.fromkeys([product_id, *on_page]) if self._lacks(one) and is_plain(one)]
            self._read(wanted[:IDS_PER_REQUEST])
        return self._names.get(product_id)

    def _lacks(self, product_id: str) -> bool:
        return bool(product_id) and not self._has_all and product_id not in self._names

    def _list(self, *, to_the_end: bool) -> None:
        self._may_list = False
        pager = product_pager(self._brevo)
        for page in pager.pages():
            self._keep(page)
            if pager.pages_left() > MOST_PAGES_LISTED and not to_the_end:
                return
        self._has_all = True

    def _read(self, ids: list[str]) -> None:
        found = products_by_id(self._brevo, ids)
        self._names |= dict.fromkeys(ids)
        self._keep(found)

    def _keep(self, products: list[Reply]) -> None:
        self._names |= {to_text(product["id"]): product.get("name") for product in products}
