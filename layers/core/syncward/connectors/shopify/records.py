"""Whole records from Shopify: as many at a time as a query may cost, each with all of its nested pages."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from syncward.connectors.shopify.client import Answer, Shopify, TooCostly, refusal
from syncward.connectors.shopify.objects import Kind, Node
from syncward.connectors.shopify.shapes import connection_of, has_shape

MAX_PER_PAGE = 250
NESTED_FIRST = 5  # Every record is charged for this many beforehand, so few are asked for at first.
NESTED_PAGE = 100

WITHHELD = "_withheld"  # In a node: the paths within it at which Shopify reported an error.


class Records:
    def __init__(self, shopify: Shopify, kind: Kind, fields: Sequence[str]) -> None:
        self._shopify = shopify
        self._kind = kind
        self._shape = kind.shape(fields)
        selection = kind.selection(fields, NESTED_FIRST)
        listing = (
            "query($first: Int!, $search: String, $after: String) { "
            f"{kind.name}(first: $first, query: $search, after: $after, ORDER) "
            f"{{ nodes {{ {selection} }} pageInfo {{ hasNextPage endCursor }} }} }}"
        )
        self._queries = {
            "listed": listing.replace("ORDER", "sortKey: ID"),
            "latest": listing.replace("ORDER", "sortKey: UPDATED_AT, reverse: true"),
            "ids": f"query($ids: [ID!]!) {{ nodes(ids: $ids) {{ ... on {kind.type} {{ {selection} }} }} }}",
            "nested": (
                "query($id: ID!, $first: Int!, $after: String) { node(id: $id) { "
                f"... on {kind.type} {{ {kind.nested_selection('first: $first, after: $after')} }} }} }}"
            ),
        }
        self._most = dict.fromkeys(self._queries, MAX_PER_PAGE)

    def listed(self, search: str, most: int) -> tuple[list[Node], str | None]:
        """One page in the order of ids, and the cursor of the next if there is one. Nested pages are not read."""
        return self._listing("listed", search, most, None)

    def latest(self, after: str | None) -> tuple[list[Node], str | None]:
        """The same, with the last changed first."""
        return self._listing("latest", self._kind.filter or None, MAX_PER_PAGE, after)

    def by_id(self, ids: Sequence[str]) -> Iterator[list[Node]]:
        """These come from Shopify's records, and not from its index. Those that are gone are left out."""
        gids = list(map(self._gid, ids))
        while gids:
            answer = self._ask("ids", len(gids), lambda size: {"ids": gids[:size]})
            nodes = answer.data["nodes"]
            _note_withheld(nodes, [path[1:] for path in answer.withheld])
            del gids[: len(nodes)]
            yield [node for node in nodes if node]

    def complete(self, node: Node) -> None:
        """Read the rest of its nested pages. A record with only some of them counts as withheld."""
        name = self._kind.nested
        nested = node.get(name)
        while nested and nested["pageInfo"]["hasNextPage"]:
            answer = self._nested_page(node["legacyResourceId"], nested["pageInfo"]["endCursor"])
            if answer.withheld or not answer.data["node"]:
                node.setdefault(WITHHELD, []).append(name)
                return
            nested["nodes"] += answer.data["node"][name]["nodes"]
            nested["pageInfo"] = answer.data["node"][name]["pageInfo"]

    def _listing(self, query: str, search: str | None, most: int, after: str | None) -> tuple[list[Node], str | None]:
        answer = self._ask(query, most, lambda size: {"first": size, "search": search, "after": after})
        page = answer.data[self._kind.name]
        _note_withheld(page["nodes"], [path[2:] for path in answer.withheld])
        return page["nodes"], page["pageInfo"]["endCursor"] if page["pageInfo"]["hasNextPage"] else None

    def _nested_page(self, record_id: str, after: str) -> Answer:
        return self._ask(
            "nested", NESTED_PAGE, lambda size: {"id": self._gid(record_id), "first": size, "after": after}
        )

    def _ask(self, query: str, wanted: int, variables: Callable[[int], dict[str, object]]) -> Answer:
        """How Shopify prices a query is not published, so the size that fits is learnt from its refusals."""
        while True:
            size = min(wanted, self._most[query])
            asked = variables(size)
            try:
                return self._shopify.ask(self._queries[query], partial(self._is_whole, query, size), **asked)
            except TooCostly as excess:
                if size == 1:
                    raise refusal("Even one record costs more than a query may. Map fewer fields.") from None
                self._most[query] = max(1, min(size - 1, int(size * excess.share * 0.95)))

    def _is_whole(self, query: str, size: int, data: Any) -> bool:
        if query == "nested":
            return has_shape(data, {"node": self._kind.nested_shape()})
        if query != "ids":
            return has_shape(data, {self._kind.name: connection_of(self._shape)})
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
            raise refusal("It withheld a whole record. Give the app access to protected customer data.")
        nodes[index].setdefault(WITHHELD, []).append(".".join(map(str, path[1:])))
