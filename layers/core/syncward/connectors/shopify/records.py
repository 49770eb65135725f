"""Whole records from Shopify: as many at a time as a query may cost, each with all of its nested pages."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

from syncward.connectors.shopify.client import ENABLE_PROTECTED_DATA, Answer, InvalidId, Shopify, TooCostly, refusal
from syncward.connectors.shopify.objects import Kind, Node
from syncward.connectors.shopify.shapes import connection_of, has_shape
from syncward.connectors.sources import PAGE_BYTES
from syncward.connectors.transport import MAX_REPLY_BYTES, ReplyTooLarge

MAX_PER_PAGE = 250
NESTED_FIRST = 5  # Every record is charged for this many beforehand, so few are asked for at first.
NESTED_PAGE = 100

WITHHELD = "_withheld"  # In a node: the paths within it at which Shopify reported an error.

Order = Literal["by_time", "latest", "by_id", "last_by_id"]

_ORDERS: dict[Order, str] = {
    "by_time": "sortKey: UPDATED_AT",
    "latest": "sortKey: UPDATED_AT, reverse: true",
    "by_id": "sortKey: ID",
    "last_by_id": "sortKey: ID, reverse: true",
}


class Listing(NamedTuple):
    """One page. Nested pages are not read."""

    nodes: list[Node]
    cursor: str | None  # Just after the last node.
    has_more: bool
    at: float  # By Shopify's clock.


class Records:
    def __init__(self, shopify: Shopify, kind: Kind, fields: Sequence[str]) -> None:
        self._shopify = shopify
        self._kind = kind
        self._root = kind.root or kind.name
        self._shape = kind.shape(fields)
        selection = kind.selection(fields, NESTED_FIRST)
        listing = (
            "query($first: Int!, $search: String, $after: String) { "
            f"{self._root}(first: $first, query: $search, after: $after, ORDER) "
            f"{{ nodes {{ {selection} }} pageInfo {{ hasNextPage endCursor }} }} }}"
        )
        self._queries: dict[str, str] = {
            **{order: listing.replace("ORDER", arguments) for order, arguments in _ORDERS.items()},
            "ids": f"query($ids: [ID!]!) {{ nodes(ids: $ids) {{ ... on {kind.type} {{ {selection} }} }} }}",
        }
        if not kind.sorts_by_time:
            self._queries["latest"] = listing.replace("ORDER", "sortKey: CREATED_AT, reverse: true")
        for name in kind.nested:
            self._queries[name] = (
                "query($id: ID!, $first: Int!, $after: String) { node(id: $id) { "
                f"... on {kind.type} {{ {kind.nested_selection(name, 'first: $first, after: $after')} }} }} }}"
            )
        self._most = dict.fromkeys(self._queries, MAX_PER_PAGE)

    def listed(self, order: Order, most: int, terms: Sequence[str] = (), after: str | None = None) -> Listing:
        search = " AND ".join(filter(None, [*terms, self._kind.filter])) or None
        answer = self._ask(order, most, lambda size: {"first": size, "search": search, "after": after})
        page = answer.data[self._root]
        _note_withheld(page["nodes"], [path[2:] for path in answer.withheld])
        listing = Listing(page["nodes"], page["pageInfo"]["endCursor"], page["pageInfo"]["hasNextPage"], answer.at)
        if listing.has_more and (not listing.nodes or listing.cursor in (None, after)):
            raise refusal("It did not list its records in the order asked for, so some could be missed.")
        return listing

    def by_id(self, ids: Sequence[str]) -> Iterator[list[Node]]:
        """These come from Shopify's records, and not from its index. Those that are gone are left out."""
        gids = list(map(self._gid, ids))
        while gids:
            try:
                answer = self._ask("ids", len(gids), lambda size: {"ids": gids[:size]})
            except InvalidId:  # Only Shopify knows what an id can look like.
                if len(gids) > 1:
                    left = ids[-len(gids) :]
                    yield from self.by_id(left[: len(left) // 2])
                    yield from self.by_id(left[len(left) // 2 :])
                return
            nodes = answer.data["nodes"]
            _note_withheld(nodes, [path[1:] for path in answer.withheld])
            del gids[: len(nodes)]
            yield [node for node in nodes if node]

    def complete(self, node: Node) -> None:
        """Read the rest of its nested pages. A record with only some of them counts as withheld."""
        for name in self._kind.nested:
            self._complete(node, name)

    def _complete(self, node: Node, name: str) -> None:
        nested = node.get(name)
        while nested and nested["pageInfo"]["hasNextPage"]:
            answer = self._nested_page(name, node["id"], nested["pageInfo"]["endCursor"])
            if answer.withheld or not answer.data["node"]:
                node.setdefault(WITHHELD, []).append(name)
                return
            nested["nodes"] += answer.data["node"][name]["nodes"]
            nested["pageInfo"] = answer.data["node"][name]["pageInfo"]

    def _nested_page(self, name: str, gid: str, after: str) -> Answer:
        return self._ask(name, NESTED_PAGE, lambda size: {"id": gid, "first": size, "after": after})

    def _ask(self, query: str, wanted: int, variables: Callable[[int], dict[str, object]]) -> Answer:
        """How Shopify prices a query is not published, so the size that fits is learnt from its refusals."""
        while True:
            size = min(wanted, self._most[query])
            max_bytes = PAGE_BYTES if size > 1 else MAX_REPLY_BYTES
            is_whole = partial(self._is_whole, query, size)
            try:
                return self._shopify.ask(self._queries[query], is_whole, variables(size), max_bytes)
            except ReplyTooLarge:
                if size == 1:
                    raise
                self._most[query] = size // 2
            except TooCostly as excess:
                if size == 1:
                    raise refusal("Even one record costs more than a query may. Map fewer fields.") from None
                self._most[query] = max(1, min(size - 1, int(size * excess.share * 0.95)))

    def _is_whole(self, query: str, size: int, data: Any) -> bool:
        if query in self._kind.nested:
            return has_shape(data, {"node": {query: self._kind.nested_shape(query)}})
        if query != "ids":
            return has_shape(data, {self._root: connection_of(self._shape)})
        # Each id gets an answer, and only a null says that its record is gone.
        nodes = data.get("nodes") if isinstance(data, dict) else None
        if not isinstance(nodes, list) or len(nodes) != size:
            return False
        return all(node is None or has_shape(node, self._shape) for node in nodes)

    def _gid(self, record_id: str) -> str:
        return f"gid://shopify/{self._kind.type}/{record_id}"


def _note_withheld(nodes: list[Node], paths: list[list[str | int]]) -> None:
    for path in paths:
        index = path[0] if path else None
        if not isinstance(index, int) or not nodes[index]:  # Such a null must not be read as "gone".
            raise refusal(f"It withheld a whole record. {ENABLE_PROTECTED_DATA}")
        nodes[index].setdefault(WITHHELD, []).append(".".join(map(str, path[1:])))
