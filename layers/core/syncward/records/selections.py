"""A selection: the ids of the contacts that a query matched, so that an agent can act on them without carrying them."""

import math
import re
import zlib
from bisect import bisect_left
from collections.abc import Iterable

from syncward.core.clock import DAY, iso
from syncward.core.digests import Digests
from syncward.core.errors import Refusal
from syncward.records.table import Record, Table

MAX_SELECTED = 1_000_000
IDS_PER_PART = 5000
USABLE_SECONDS = DAY
KEPT_SECONDS = 30 * DAY  # It must outlast any proposal that names it.


class Selection(Record):
    """It never changes, so a decision that names it binds its members."""

    partition = "selection"

    connection: str
    by: str
    created_at: float
    count: int
    chosen_by: str  # The query in words. It is sealed, since a filter may hold a customer's value.

    def discard_after(self) -> float:
        return self.created_at + KEPT_SECONDS


class SelectionPart(Record):
    partition = "selected"

    ids: bytes
    created_at: float

    def discard_after(self) -> float:
        return self.created_at + KEPT_SECONDS


def require_within_limit(count: int) -> None:
    if count > MAX_SELECTED:
        raise Refusal("too_large", f"A selection holds {MAX_SELECTED:,} contacts at most. Narrow the filter.")


def _order(contact_id: str) -> tuple[int, str]:
    return len(contact_id), contact_id


def store_selection(
    table: Table, digests: Digests, connection: str, by: str, contact_ids: Iterable[str], chosen_by: str
) -> Selection:
    ids = sorted(set(contact_ids), key=_order)
    require_within_limit(len(ids))
    key, now = table.platform.new_id("sel"), table.clock.now()
    for number, start in enumerate(range(0, len(ids), IDS_PER_PART)):
        packed = zlib.compress("\n".join(map(digests.seal, ids[start : start + IDS_PER_PART])).encode())
        table.save(SelectionPart(key=f"{key}#{number}", ids=packed, created_at=now))
    # Last, so that a selection that can be found is whole.
    selection = Selection(
        key=key, connection=connection, by=by, created_at=now, count=len(ids), chosen_by=digests.seal(chosen_by)
    )
    table.save(selection)
    return selection


def get_selection(table: Table, connection: str, selection_id: str) -> Selection:
    selection = table.get(Selection, selection_id) if re.fullmatch(r"sel_[0-9a-f]{23}", selection_id) else None
    if not selection or selection.connection != connection:
        raise Refusal("not_found", "selection_id: this connection has no such selection. Make one with `select: true`.")
    return selection


def require_usable(selection: Selection, now: float) -> None:
    """For a new proposal."""
    expires_at = selection.created_at + USABLE_SECONDS
    if now >= expires_at:
        raise Refusal("selection_expired", f"selection_id: it expired at {iso(expires_at)}. Make the query again.")
    if not selection.count:
        raise Refusal("invalid_input", "selection_id: its query matched nobody, so there is nothing to change.")


def has_member(table: Table, digests: Digests, selection: Selection, contact_id: str) -> bool:
    """The ids are in order, so few parts are read."""
    parts = range(math.ceil(selection.count / IDS_PER_PART))
    part = bisect_left(parts, _order(contact_id), key=lambda one: _order(ids_in(table, digests, selection, one)[-1]))
    return part in parts and contact_id in ids_in(table, digests, selection, part)


def ids_in(table: Table, digests: Digests, selection: Selection, part: int) -> list[str]:
    stored = table.get(SelectionPart, f"{selection.key}#{part}")
    if not stored:
        raise Refusal("invalid_input", "Its selection is no longer kept. Make the query again, and propose anew.")
    return list(map(digests.unseal, zlib.decompress(stored.ids).decode().split("\n")))
