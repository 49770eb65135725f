"""Counts of what a run or a write did, in a person's words."""

from collections.abc import Mapping

# Each follows a number. A name that is not here is shown as it is spelt.
_WORDS = {
    "insert": "added",
    "update": "updated",
    "delete": "removed",
    "unchanged": "already as wanted",
    "not_found": "not found",
    "unchanged_or_not_found": "already as wanted or not found",
    "list_joins": "put on the list",
    "list_exits": "taken off the list for want of consent",
    "list_removals": "taken off the list",
    "blocklistings": "blocklisted",
    "address_changes": "given a new address",
    "deletes": "deleted",
    "opted_out": "not deleted but taken off their lists, to keep their opt-out",
    "left_as_edited": "fields left, as they have been changed since",
    "inputs_erased": "of Syncward's stored requests erased",
}
# These say that nothing was written.
_NO_CHANGE = (
    "unchanged",
    "not_found",
    "unchanged_or_not_found",
    "skipped",
    "failed",
    "inputs_erased",
    "left_as_edited",
)


def counts_in_words(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {_WORDS.get(name, name.replace('_', ' '))}" for name, count in counts.items() if count)


def changed_something(counts: Mapping[str, int]) -> bool:
    return any(count for name, count in counts.items() if name not in _NO_CHANGE)


def fell_short(counts: Mapping[str, int]) -> bool:
    return any(counts.get(name) for name in ("not_found", "unchanged_or_not_found", "skipped", "failed", "opted_out"))
