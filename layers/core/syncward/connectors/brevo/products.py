"""Brevo products as a sync's destination."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from syncward.connectors.batches import chunks
from syncward.connectors.brevo.account import BrevoAccount
from syncward.connectors.brevo.client import Brevo, BrevoError
from syncward.connectors.brevo.pager import Reply, product_pager
from syncward.connectors.destinations import FieldSpec, Found, Lookup, Write, WriteResult, WriteResults
from syncward.core.errors import BadValue, Fault
from syncward.core.values import is_blank, to_text

PRODUCT_FIELDS = {
    **dict.fromkeys(("id", "name"), FieldSpec("text", required=True)),
    **dict.fromkeys(("url", "imageUrl", "sku", "parentId", "brand", "description"), FieldSpec("text")),
    **dict.fromkeys(("price", "alternativePrice", "stock"), FieldSpec("number")),
    "categories": FieldSpec("list", normalise=lambda ids: list(map(to_text, ids))),
    "isDeleted": FieldSpec("boolean"),
    "metaInfo": FieldSpec("any"),
}

BATCH_ROWS = 100
BATCH_FROM = 10  # Batches and reads share an allowance of 100 an hour. Single writes have one of their own.
IDS_PER_REQUEST = 100


def is_plain(product_id: str) -> bool:
    """Brevo reads a list of ids as comma-separated text, so one with punctuation can only be listed."""
    return not any(sign in product_id for sign in ",\"'[] ")


def products_by_id(brevo: Brevo, ids: Sequence[str]) -> list[Reply]:
    """Those that exist, of up to `IDS_PER_REQUEST` plain ids."""
    return brevo.get("/products", ids=ids, limit=IDS_PER_REQUEST).get("products") or []


class Products(BrevoAccount):
    def fields(self) -> dict[str, FieldSpec]:
        return PRODUCT_FIELDS

    def look_up(self, lookups: Sequence[Lookup]) -> Iterator[Found | None]:
        stored = self._read([lookup.values["id"] for lookup in lookups if lookup.values.get("id")])
        for lookup in lookups:
            product = stored.get(lookup.values.get("id", ""))
            yield _found(product, lookup.values) if product else None

    def write(self, writes: Sequence[Write], on_job: Callable[[str], None]) -> WriteResults:
        sent: list[Write] = []
        for some in chunks(writes, BATCH_ROWS):
            if len(some) >= BATCH_FROM and self._send("/products/batch", {"products": list(map(_product, some))}):
                sent += some
                continue
            # A refused batch is not halved, since every half would come out of the hourly allowance.
            for write in some:
                if self._send("/products", _product(write)):
                    sent.append(write)
                else:
                    yield write, WriteResult("refused", problem=BadValue("refused"))
        stored = self._read([write.values["id"] for write in sent])
        for write in sent:
            yield write, WriteResult("stored", _found(stored.get(write.values["id"], {}), write.values))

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
        are_plain = all(map(is_plain, ids))
        found: list[dict[str, Any]] = []
        unread = ids
        if len(ids) > IDS_PER_REQUEST or not are_plain:
            pager = product_pager(self._brevo)
            for page in pager.pages():
                found += page
                if are_plain and pager.pages_left() - 1 > len(ids) / IDS_PER_REQUEST:
                    break
            else:
                unread = []
        for some in chunks(unread, IDS_PER_REQUEST):
            found += products_by_id(self._brevo, some)
        return {
            str(product["id"]): {name: product[name] for name in PRODUCT_FIELDS if not is_blank(product.get(name))}
            for product in found
        }


def _product(write: Write) -> dict[str, Any]:
    """An upsert may drop what it leaves out, so the fields that Brevo has are sent along."""
    values = write.found.values | write.values if write.found else write.values
    return {name: value for name, value in values.items() if value is not None}


def _found(product: dict[str, Any], wanted: dict[str, Any]) -> Found:
    """A value that only Brevo's spelling tells from the wanted one is given in ours, so that the two compare equal."""
    same = {name: value for name, value in wanted.items() if value is not None and _same(value, product.get(name))}
    return Found(None, product | same)


def _same(sent: Any, stored: Any) -> bool:
    if isinstance(sent, float) and isinstance(stored, int | float):
        return math.isclose(sent, stored, rel_tol=1e-9)
    if isinstance(sent, list) and isinstance(stored, list):
        return sorted(map(str, sent)) == sorted(map(str, stored))
    if isinstance(sent, dict) and isinstance(stored, dict):
        return sent.keys() == stored.keys() and all(to_text(sent[name]) == to_text(stored[name]) for name in sent)
    if stored is None:  # Brevo leaves these two out.
        return sent is False or sent == {}
    return bool(sent == stored)
