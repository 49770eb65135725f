"""Which of its filtered lists a sync has had each contact on. It is part of the account's memory of people."""

from collections.abc import Collection, Iterable

from syncward.core.digests import Digests
from syncward.records.people import Filled, People


class FilledLists:
    def __init__(self, people: People, digests: Digests, sync: str, lists: Collection[str]) -> None:
        self._people = people
        self._digests = digests
        self._lists = sorted(lists)
        self._sync = self._tag_of(sync)

    def of(self, contact_id: str) -> dict[str, Filled]:
        """What another sync of the same source did counts too, since that may be this one under an earlier name."""
        filled = {}
        for list_id in self._lists:
            if by_sync := self._people.filled_from_this_source(self._place(list_id, contact_id)):
                filled[list_id] = by_sync.get(self._sync) or max(by_sync.values())
        return filled

    def of_other(self, sync: str, lists: Iterable[str], contact_id: str) -> list[str]:
        tag = self._tag_of(sync)
        return [one for one in lists if tag in self._people.filled_by(self._place(one, contact_id))]

    def set(self, list_id: str, contact_id: str, state: Filled) -> None:
        self._people.set_filled(self._place(list_id, contact_id), self._sync, state)

    def has_left(self, list_id: str, contact_id: str) -> None:
        """For every sync, or the others would take it for someone's edit and never add them again."""
        self._people.forget_filled(self._place(list_id, contact_id))

    def _place(self, list_id: str, contact_id: str) -> bytes:
        return self._digests.short_of_text("filled", f"{list_id}\0{contact_id}")

    def _tag_of(self, sync: str) -> bytes:
        return self._digests.short_of_text("sync", sync)
