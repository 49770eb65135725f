"""Answering each field of a query from the shop's records."""

import base64
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from operator import itemgetter
from typing import Any

import orjson
from graphql import GraphQLError, GraphQLResolveInfo

from .mutations import mutate
from .search import tests_for
from .shop import TYPES, Id, Record, Shop, stamp

Placed = tuple[list[Any], Record]  # A record, after its place in a listing.

MAX_PER_PAGE = 250
ABANDONED_AFTER_SECONDS = 600
VISIBLE_ORDER_SECONDS = 60 * 86_400

_SORTED_BY = {"CREATED_AT": "createdAt", "UPDATED_AT": "updatedAt", "PROCESSED_AT": "processedAt"}
_KINDS = {name: kind for kind, name in TYPES.items()}
_REFERENCES = {"product": "products", "variant": "products", "customer": "customers", "lastOrder": "orders"}
_LEVEL_1 = {"customers", "orders"}
_LEVEL_2 = {"firstName", "lastName", "email", "defaultEmailAddress", "defaultPhoneNumber", "address1", "zip"}


class QueryableShop(Shop):
    def __init__(self, now: Callable[[], float]) -> None:
        super().__init__(now)
        self.shop_id = 1
        self.scopes = {"read_customers", "read_products", "read_orders"}
        self.customers_by_day = True
        self.filters_by_id = True  # Whether `id:>=` outlives rising ids is not known.
        self.filters_by_time = True
        self.takes_several_statuses = True  # Otherwise only the first of a list counts.
        self.sorts_by_time = True
        self.finds_by_id = True
        self.skipped_by_cursor = 0  # Records that are lost between two pages, going forwards.
        self.protected_data_level = 2  # A new app has 0 until its owner enables more.
        self.paging_limit = 25_000
        self.withheld: set[tuple[Id, str]] = set()  # A record's id, and a field that is answered with an error.
        self._last_search: tuple[object, list[Placed]] = None, []

    def resolve(self, parent: Record | None, info: "GraphQLResolveInfo[Any]", **arguments: Any) -> Any:
        name = info.field_name
        if info.parent_type.name == "Mutation":
            return self._mutate(name, arguments)
        if parent is None:
            return self._root(name, arguments)
        if (parent.get("key"), name) in self.withheld or (name in _LEVEL_2 and self.protected_data_level < 2):
            raise _denied(f"This app is not approved to use the {name} field.")
        if name in _REFERENCES:
            self._require_scope(_REFERENCES[name])
        if name == "metafield":
            value = parent.get("metafields", {}).get(f"{arguments.get('namespace')}.{arguments['key']}")
            return None if value is None else {"jsonValue": value}
        if name == "lastOrder":
            return self._last_order(parent)
        if name in ("variants", "collections", "lineItems"):
            return self._page([([place], item) for place, item in enumerate(parent[name])], arguments)
        return parent.get(name)

    def _mutate(self, name: str, arguments: dict[str, Any]) -> Record:
        if "input" not in arguments:
            return mutate(self, name, arguments, None)
        if "write_customers" not in self.scopes:
            raise _denied("Access denied. Required access: `write_customers` access scope.")
        return mutate(self, name, arguments, self._node(arguments["input"]["customerId"]))

    def _customer_by(self, identifier: dict[str, str]) -> Record | None:
        self._require_scope("customers")
        ((name, value),) = identifier.items()
        field = "defaultEmailAddress" if name == "emailAddress" else "defaultPhoneNumber"
        return next(
            (one for one in self.records["customers"].values() if (one.get(field) or {}).get(name) == value), None
        )

    def _last_order(self, customer: Record) -> Record | None:
        """Assumed: one that is too old for the app to see is a null, with no error."""
        theirs = [order for order in self.records["orders"].values() if order.get("customer") is customer]
        return max(filter(self._is_visible, theirs), key=itemgetter("processedAt"), default=None)

    def _root(self, name: str, arguments: dict[str, Any]) -> Any:
        if name == "currentAppInstallation":
            return {"accessScopes": [{"handle": scope} for scope in sorted(self.scopes)]}
        if name == "shop":
            return {"id": f"gid://shopify/Shop/{self.shop_id}"}
        if name == "customerByIdentifier":
            return self._customer_by(arguments["identifier"])
        if name == "webhookSubscriptions":
            subscriptions = self.webhooks.subscriptions.values()
            found = [one for one in subscriptions if arguments.get("uri") in (None, one["uri"])]
            return self._page([([place], one) for place, one in enumerate(found)], arguments)
        if name in ("node", "customer"):
            return self._node(arguments["id"])
        if name == "nodes":
            if len(arguments["ids"]) > MAX_PER_PAGE:
                raise GraphQLError("The input array is longer than the maximum of 250.")
            return [self._node(gid) if self.finds_by_id else None for gid in arguments["ids"]]
        self._require_scope(name)
        # Searching a large shop is slow, so a further page reuses the search if nothing can have changed it.
        asked = (name, arguments.get("query"), arguments["sortKey"], self.revision)
        depends_on_time = self.index_lag_seconds or name in ("orders", "abandonedCheckouts")
        if not arguments.get("after") or depends_on_time or asked != self._last_search[0]:
            self._last_search = asked, self._search(name, arguments.get("query") or "", arguments["sortKey"])
        return self._page(self._last_search[1], arguments)

    def _search(self, kind: str, search: str, sort_key: str) -> list[Placed]:
        if not self.filters_by_time:
            search = re.sub(r"updated_at:\S+", "", search)
        if not self.takes_several_statuses:
            search = re.sub(r"(status:\w+)\S*", r"\1", search)
        if not self.sorts_by_time:
            sort_key = "ID"
        tests = tests_for(kind, search, self.customers_by_day, self.filters_by_id)
        if search:
            tests.append(self.is_indexed)
        tests.append(self._is_visible)
        found = list(self.records[kind].values())
        for test in tests:
            found = list(filter(test, found))
        return sorted(((_place_of(record, sort_key), record) for record in found), key=itemgetter(0))

    def _node(self, gid: str) -> Record | None:
        type_name, _, name = gid.removeprefix("gid://shopify/").partition("/")
        if type_name not in _KINDS or not re.fullmatch(r"[\w-]+", name, re.ASCII):
            raise GraphQLError(f"Invalid global id '{gid}'")
        self._require_scope(_KINDS[type_name])
        record = self.records[_KINDS[type_name]].get(int(name) if name.isdigit() else name)
        return record if record and self._is_visible(record) else None

    def _page(self, placed: list[Placed], arguments: dict[str, Any]) -> Record:
        first, passed = arguments.get("first"), 0
        if first is None or not 0 <= first <= MAX_PER_PAGE:
            raise GraphQLError("first must be given, and may be 250 at most.")
        if arguments.get("after"):
            last, passed = orjson.loads(base64.b64decode(arguments["after"]))
            if arguments.get("reverse"):
                placed = placed[: bisect_left(placed, last, key=itemgetter(0))]
            else:
                placed = placed[bisect_right(placed, last, key=itemgetter(0)) + self.skipped_by_cursor :]
        if passed + first > self.paging_limit:  # Assumed: the Admin API enforces it.
            raise GraphQLError("Platform limit for pagination exceeded.")
        page = placed[: -first - 1 : -1] if arguments.get("reverse") else placed[:first]
        cursor = base64.b64encode(orjson.dumps([page[-1][0], passed + len(page)])).decode() if page else None
        return {
            "nodes": [record for _, record in page],
            "pageInfo": {"hasNextPage": len(placed) > first, "endCursor": cursor},
        }

    def _is_visible(self, record: Record) -> bool:
        if record["__typename"] == "AbandonedCheckout":
            return bool(record["createdAt"] <= stamp(self.now() - ABANDONED_AFTER_SECONDS))
        if record["__typename"] != "Order" or "read_all_orders" in self.scopes:
            return True
        return bool(record["createdAt"] >= stamp(self.now() - VISIBLE_ORDER_SECONDS))

    def _require_scope(self, kind: str) -> None:
        kind = "orders" if kind == "abandonedCheckouts" else kind
        if not self.scopes & {f"read_{kind}", f"write_{kind}"}:
            raise _denied(f"Access denied. Required access: `read_{kind}` access scope.")
        if kind in _LEVEL_1 and not self.protected_data_level:
            raise _denied(f"This app is not approved to access the {TYPES[kind]} object.")


def _place_of(record: Record, sort_key: str) -> list[Any]:
    """Assumed: ties are in no useful order, so they go against that of creation. Ids that are text come last."""
    if sort_key == "ID":
        return [isinstance(record["key"], str), f"{record['key']:0>40}"]
    return [record[_SORTED_BY[sort_key]], -record["serial"]]


def _denied(message: str) -> GraphQLError:
    return GraphQLError(message, extensions={"code": "ACCESS_DENIED"})
