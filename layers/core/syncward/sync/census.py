"""A complete read of every scope, to learn which records have left the source."""

from dataclasses import dataclass, field

from syncward.records.ledger import CREATING, KEPT, NO_ADDRESS, Entry
from syncward.records.packed import PackedRows
from syncward.sync.state import OpenSync


@dataclass
class Census:
    size: int = 0  # Records that have something at the destination.
    removable: list[Entry] = field(default_factory=list)
    gone: list[Entry] = field(default_factory=list)  # Left the source, with nothing to remove.
    back: list[Entry] = field(default_factory=list)  # In the source, though the ledger has them as gone.
    moved: list[tuple[Entry, str, object]] = field(default_factory=list)  # To that scope and locator.
    obstacle: str | None = None  # Why it proves nothing.


def needs_census(sync: OpenSync) -> bool:
    duplicates = any(note.reason == "duplicate_address" for note in sync.ledger.notes.values())
    return sync.definition.on_missing != "keep" or len(sync.scopes) > 1 or duplicates


def take_census(sync: OpenSync, gone_flags: int) -> Census:
    census = Census()
    seen, addresses = PackedRows(9), PackedRows(8)  # A key is followed by whether its record is live.
    at = sync.mapping.address_at
    for scope, tag in sync.scopes.items():
        for page in sync.source.everything(scope):
            sync.context.budget.check()
            shaped = sync.mapping.shape(scope, page)
            for row, key in enumerate(shaped.keys):
                if row in shaped.keyless and page.problems.get(row) and not any(page.rows[row]):
                    where = f"{sync.source.locator_name} {sync.context.digests.seal(str(page.locators[row]))}"
                    census.obstacle = f"Nothing is removed while {scope} has an unreadable record ({where})."
                    return census
                if seen.get(key):
                    continue
                live = shaped.left_out.get(row) not in ("deleted", "filtered")
                seen.put(key + bytes([live]))
                if live and at is not None and shaped.rows[row][at]:
                    addresses.put(sync.context.digests.address(shaped.rows[row][at]))
                if len(sync.scopes) > 1 and (entry := sync.ledger.get(key)) and entry.scope != tag:
                    census.moved.append((entry, scope, page.locators[row]))
    for entry in sync.ledger if at is not None else ():
        has_contact = bool(entry.destination_id or entry.flags & CREATING)
        census.size += has_contact
        if (found := seen.get(entry.key)) and found[-1]:
            if entry.flags & gone_flags:
                census.back.append(entry)
            continue
        still_wanted = entry.address != NO_ADDRESS and addresses.get(entry.address)
        if has_contact and sync.definition.on_missing != "keep" and not still_wanted and not entry.flags & KEPT:
            census.removable.append(entry)
        elif entry.address != NO_ADDRESS:
            census.gone.append(entry)
    return census
