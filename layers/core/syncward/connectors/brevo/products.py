"""Brevo products as a sync's destination."""

import math
from collections.abc import Callable, Iterator
from typing import Any

from syncward.connectors.brevo.account import BrevoAccount
from syncward.connectors.brevo.client import BrevoError
from syncward.connectors.contract import Change, FieldSpec
from syncward.core.errors import Fault
from syncward.core.values import is_blank, to_text
from syncward.records.ledger import Entry

PRODUCT_FIELDS = {
    **dict.fromkeys(("id", "name"), FieldSpec("text", required=True)),
    **dict.fromkeys(("url", "imageUrl", "sku", "parentId", "brand", "description"), FieldSpec("text")),
    **dict.fromkeys(("price", "alternativePrice", "stock"), FieldSpec("number")),
    "categories": FieldSpec("list"),
    "isDeleted": FieldSpec("boolean"),
    "metaInfo": FieldSpec("any"),
}

BATCH_ROWS = 100
BATCH_FROM = 10  # Batches and reads share an allowance of 100 an hour. Single writes have one of their own.
IDS_PER_REQUEST = 100
PAGE = 1000


class Products(BrevoAccount):
    batch_size = 1000
    by_address = False

    def fields(self) -> dict[str, FieldSpec]:
        return PRODUCT_FIELDS

    def compare(self, changes: list[Change]) -> Iterator[Change]:
        held = self._read([change.values["id"] for change in changes])
        for change in changes:
            if categories := change.values.get("categories"):
                change.values["categories"] = list(map(to_text, categories))
            change.before = held.get(change.values["id"])
            if change.before is None:
                change.op = "insert"
            elif not _differing(change.values, change.before):
                change.op = "unchanged"
            yield change

    def current(self, change: Change) -> dict[str, Any] | None:
        product_id = change.values.get("id")
        return self._read([product_id]).get(product_id) if product_id else None

    def write(self, changes: list[Change], on_job: Callable[[str], None]) -> None:
        for start in range(0, len(changes), BATCH_ROWS):
            some = changes[start : start + BATCH_ROWS]
            if len(some) >= BATCH_FROM and self._send("/products/batch", {"products": list(map(_product, some))}):
                continue
            for change in some:
                if not self._send("/products", _product(change)):
                    change.fail("refused")
                    change.done = "refused"
        written = [change for change in changes if not change.done]
        held = self._read([change.values["id"] for change in written])
        for change in written:
            if lost := _differing(change.values, held.get(change.values["id"], {})):
                change.fail("value_not_stored", lost[0])
            change.done = "refused" if lost else "delivered"

    def wait_for(self, job: str | None) -> None:
        pass

    def remove(self, entries: list[Entry], delete: bool) -> Iterator[tuple[Entry, bool]]:
        raise AssertionError("Only a contacts sync has `on_missing`.")

    def _send(self, path: str, body: dict[str, Any]) -> bool:
        try:
            self._brevo.send("POST", path, body | {"updateEnabled": True})
        except BrevoError as error:
            if error.fault is not Fault.RECORD:
                raise
            return False
        return True

    def _read(self, ids: list[str]) -> dict[str, dict[str, Any]]:
        """By id or by one listing, whichever takes fewer requests."""
        # Brevo reads a list of ids as comma-separated text, so one with punctuation can only be listed.
        plain = not any(mark in product_id for product_id in ids for mark in ",\"'[] ")
        found: list[dict[str, Any]] = []
        if len(ids) > IDS_PER_REQUEST or not plain:
            reply = self._brevo.get("/products", limit=PAGE, sort="asc")
            found += reply.get("products") or []
            offsets = range(PAGE, reply.get("count", 0), PAGE)
            if not plain or len(offsets) <= len(ids) / IDS_PER_REQUEST:
                for offset in offsets:
                    found += self._brevo.get("/products", limit=PAGE, offset=offset, sort="asc").get("products") or []
                ids = []
        for start in range(0, len(ids), IDS_PER_REQUEST):
            some = ids[start : start + IDS_PER_REQUEST]
            found += self._brevo.get("/products", ids=some, limit=IDS_PER_REQUEST).get("products") or []
        return {
            str(product["id"]): {name: product[name] for name in PRODUCT_FIELDS if not is_blank(product.get(name))}
            for product in found
        }


def _product(change: Change) -> dict[str, Any]:
    """An upsert may drop what it leaves out, so the fields that Brevo holds are sent along."""
    return {name: value for name, value in ((change.before or {}) | change.values).items() if value is not None}


def _differing(values: dict[str, Any], held: dict[str, Any]) -> list[str]:
    return [name for name, value in values.items() if not _same(value, held.get(name))]


def _same(sent: Any, held: Any) -> bool:
    if isinstance(sent, float) and isinstance(held, int | float):
        return math.isclose(sent, held, rel_tol=1e-9)
    if isinstance(sent, list) and isinstance(held, list):
        return sorted(map(str, sent)) == sorted(map(str, held))
    if isinstance(sent, dict) and isinstance(held, dict):
        return sent.keys() == held.keys() and all(to_text(sent[name]) == to_text(held[name]) for name in sent)
    return bool(sent == held or (held is None and (sent is False or sent == {})))
