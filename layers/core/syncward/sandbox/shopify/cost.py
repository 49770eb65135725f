"""What a query costs, and the bucket that pays for it."""

from dataclasses import dataclass
from typing import Any

from graphql import FieldNode, InlineFragmentNode, SelectionSetNode, value_from_ast_untyped

MAX_PER_QUERY = 1000
MUTATION_COST = 10


def requested_cost(selections: SelectionSetNode, variables: dict[str, Any]) -> int:
    """Assumed: an object costs 1, and a connection 2 plus the whole cost of every record that it might return."""
    cost = 0
    for selection in selections.selections:
        if isinstance(selection, InlineFragmentNode):
            cost += requested_cost(selection.selection_set, variables)
        elif isinstance(selection, FieldNode) and selection.selection_set and selection.name.value != "pageInfo":
            given = {
                found.name.value: value_from_ast_untyped(found.value, variables) for found in selection.arguments or ()
            }
            inner = requested_cost(selection.selection_set, variables)
            if isinstance(given.get("first"), int):
                cost += 2 + given["first"] * inner
            else:
                cost += (len(given["ids"]) if isinstance(given.get("ids"), list) else 1) * (1 + inner)
    return cost


def objects_in(value: object) -> int:
    if isinstance(value, dict):
        return 1 + sum(objects_in(inner) for name, inner in value.items() if name != "pageInfo")
    return sum(map(objects_in, value)) if isinstance(value, list) else 0


@dataclass
class Bucket:
    """That of a standard plan."""

    size: float = 2000
    restored_per_second: float = 100
    _spent: float = 0
    _at: float = 0

    def available(self, now: float) -> float:
        self._spent, self._at = max(0, self._spent - (now - self._at) * self.restored_per_second), now
        return self.size - self._spent

    def spend(self, points: float) -> None:
        self._spent += points

    def status(self, now: float) -> dict[str, float]:
        return {
            "maximumAvailable": self.size,
            "currentlyAvailable": int(self.available(now)),
            "restoreRate": self.restored_per_second,
        }
