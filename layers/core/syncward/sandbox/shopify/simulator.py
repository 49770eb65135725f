"""The simulator's HTTP face: tokens, versions and throttling."""

import re
import time
from collections.abc import Callable
from email.utils import formatdate
from typing import Any
from urllib.parse import parse_qsl

import httpx
import orjson
from graphql import ExecutionResult, GraphQLError, OperationType, execute, get_operation_ast

from .cost import MAX_PER_QUERY, MUTATION_COST, Bucket, objects_in, requested_cost
from .resolvers import QueryableShop
from .schema import checked, schema

TOKEN_SECONDS = 86_399


class ShopifySimulator(QueryableShop):
    """One shop in memory. Use `handle` as an `httpx.MockTransport`, or serve it."""

    def __init__(self, access_token: str = "sandbox-key", now: Callable[[], float] = time.time) -> None:
        super().__init__(now)
        self.access_token = access_token
        self.client = ("sandbox-app", "sandbox-secret")
        self.in_same_organisation = True
        self.oldest_version = "2026-07"
        self.bucket = Bucket()
        self.tokens: dict[str, float] = {}  # Those that were granted, and when each expires.
        self.requests: list[dict[str, Any]] = []
        self.throttled = 0

    def handle(self, request: httpx.Request) -> httpx.Response:
        with self._lock:
            headers = {"date": formatdate(self.now(), usegmt=True), "content-type": "application/json"}
            api = re.fullmatch(r"/admin/api/(\d{4}-\d\d)/graphql\.json", request.url.path)
            token = request.headers.get("x-shopify-access-token", "")
            status, body = 404, dict[str, Any](errors="Not Found")
            if request.method == "POST" and request.url.path == "/admin/oauth/access_token":
                status, body = self._grant(dict(parse_qsl(request.read().decode())))
            elif api and token != self.access_token and self.tokens.get(token, 0) <= self.now():
                status, body = 401, {"errors": "[API] Invalid API key or access token"}
            elif api and request.method == "POST":
                headers["x-shopify-api-version"] = max(api[1], self.oldest_version)
                status, body = self._query(request.read())
            return httpx.Response(status, headers=headers, content=orjson.dumps(body))

    def _grant(self, form: dict[str, str]) -> tuple[int, dict[str, Any]]:
        client = (form.get("client_id"), form.get("client_secret"))
        if form.get("grant_type") != "client_credentials" or client != self.client:
            return 400, {"error": "invalid_client"}
        if not self.in_same_organisation:
            return 400, {"error": "shop_not_permitted"}
        token = f"granted-{len(self.tokens) + 1}"
        self.tokens[token] = self.now() + TOKEN_SECONDS
        return 200, {"access_token": token, "scope": ",".join(sorted(self.scopes)), "expires_in": TOKEN_SECONDS}

    def _query(self, content: bytes) -> tuple[int, dict[str, Any]]:
        try:
            asked = orjson.loads(content)
            document, variables = checked(asked["query"]), dict(asked.get("variables") or {})
        except (ValueError, KeyError, TypeError):
            return 400, {"errors": {"query": "Required parameter missing or invalid"}}
        except GraphQLError as error:
            return 200, {"errors": [error.formatted]}
        self.requests.append(asked)
        if not (operation := get_operation_ast(document)):
            return 200, {"errors": [{"message": "An operation name is required"}]}
        requested, actual = requested_cost(operation.selection_set, variables), None
        is_mutation = operation.operation is OperationType.MUTATION
        if is_mutation:
            requested = MUTATION_COST * len(operation.selection_set.selections)
        body: dict[str, Any]
        if requested > MAX_PER_QUERY:
            excess = {"code": "MAX_COST_EXCEEDED", "cost": requested, "maxCost": MAX_PER_QUERY}
            return 200, {"errors": [{"message": f"Query cost is {requested}.", "extensions": excess}]}
        if requested > self.bucket.available(self.now()):
            self.throttled += 1
            body = {"errors": [{"message": "Throttled", "extensions": {"code": "THROTTLED"}}]}
        else:
            result = execute(schema(), document, variable_values=variables, field_resolver=self.resolve)
            assert isinstance(result, ExecutionResult)
            body, actual = dict(result.formatted), requested if is_mutation else min(requested, objects_in(result.data))
            self.bucket.spend(actual)
        cost = {"requestedQueryCost": requested, "actualQueryCost": actual}
        return 200, body | {"extensions": {"cost": cost | {"throttleStatus": self.bucket.status(self.now())}}}
