"""Brevo as it will be once a chain's earlier steps are done. It is for previews, and nothing is written."""

from typing import Any

from syncward.connectors.brevo.client import Brevo


class Foresight(Brevo):
    """Answers for some paths as it was told to, and asks Brevo about the rest. A reply of None means deleted."""

    def __init__(self, earlier: Brevo, path: str, reply: dict[str, Any] | None) -> None:
        vars(self).update(vars(earlier))  # The same connection, budget and limits.
        self.foreseen: dict[str, Any] = dict(earlier.foreseen) if isinstance(earlier, Foresight) else {}
        self.foreseen[path] = reply

    def get(self, path: str, **query: Any) -> Any:
        return self.foreseen[path] if path in self.foreseen else super().get(path, **query)


def is_foreseen(brevo: Brevo, path: str) -> bool:
    """Whether an earlier step changes it, so that Brevo's own listings say too little of it."""
    return isinstance(brevo, Foresight) and path in brevo.foreseen


def with_changes(brevo: Brevo, path: str, changes: dict[str, Any]) -> Brevo:
    found = brevo.find(path)
    return Foresight(brevo, path, found | changes) if found else brevo


def with_members(brevo: Brevo, list_ids: list[int], joining: int) -> Brevo:
    """Some of them may be on a list already, so its size is an upper bound."""
    for list_id in list_ids:
        path = f"/contacts/lists/{list_id}"
        if found := brevo.find(path):
            brevo = Foresight(brevo, path, found | {"uniqueSubscribers": found.get("uniqueSubscribers", 0) + joining})
    return brevo
