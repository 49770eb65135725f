"""Requests to Shopify's Admin API, where most failures arrive as HTTP 200."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

from syncward.connectors.context import Context
from syncward.connectors.shopify.settings import ShopSettings
from syncward.connectors.shopify.shapes import has_shape, shape_of
from syncward.connectors.transport import (
    MAX_REPLY_BYTES,
    Throttled,
    decode,
    encode,
    exchange,
    incomplete_reply,
    persist,
    retry_after,
)
from syncward.core.errors import Fault, ProviderError

API_VERSION = "2026-07"
ENABLE_PROTECTED_DATA = (
    "In the app's Dev Dashboard, under Settings and Access requests, enable protected customer data (level 1) and "
    "the name, email, phone and address fields (level 2)."
)

_ABOUT = "{ shop { id } currentAppInstallation { accessScopes { handle } } }"
_ABOUT_SHAPE = shape_of(["shop.id", "currentAppInstallation.accessScopes.handle"])


class TooCostly(Exception):
    """Shopify will never run this query. One that asks for `share` of it should fit."""

    def __init__(self, share: float) -> None:
        super().__init__(share)
        self.share = share


class NotRun(ProviderError):
    """Shopify refused the query and gave no code for why. That is also how it refuses a cursor."""

    def __init__(self) -> None:
        advice = f"Check the connection's `url`, and that it still serves {API_VERSION}."
        super().__init__(
            Fault.CONNECTION, f"Shopify cannot be read. It did not run the query. {advice}", reason="refused"
        )


class InvalidId(NotRun):
    """The query named something that cannot be an id."""


@dataclass(frozen=True)
class Answer:
    data: dict[str, Any]
    withheld: list[list[str | int]]  # The paths of nulls that stand for an error, and not for a blank.
    at: float  # By Shopify's clock.


@dataclass(frozen=True)
class About:
    shop_id: str
    scopes: set[str]  # Those that the app has been granted.
    at: float


class Shopify:
    def __init__(self, context: Context, connection: ShopSettings) -> None:
        self._context = context
        self._connection = connection
        self._url = connection.url.rstrip("/")
        self._token: str | None = None
        self.version_served = API_VERSION

    def ask(
        self,
        query: str,
        is_whole: Callable[[Any], bool],
        variables: dict[str, object] | None = None,
        max_bytes: int = MAX_REPLY_BYTES,
    ) -> Answer:
        """`is_whole` says whether a reply's data has all that the query selects. It must be safe to repeat."""
        body = encode({"query": query, "variables": variables or {}})
        try:
            return persist(
                self._context.budget, "Shopify", lambda: self._once(body, is_whole, max_bytes), repeatable=True
            )
        except ProviderError as error:
            error.fault = Fault.CONNECTION  # Whatever it was can simply be asked again.
            raise

    def about(self) -> About:
        answer = self.ask(_ABOUT, lambda data: has_shape(data, _ABOUT_SHAPE))
        scopes = {found["handle"] for found in answer.data["currentAppInstallation"]["accessScopes"]}
        return About(str(answer.data["shop"]["id"]), scopes, answer.at)

    def _once(self, body: bytes, is_whole: Callable[[Any], bool], max_bytes: int) -> Answer:
        response = self._post(body, max_bytes)
        if response.status_code == 401 and self._connection.client_id:  # A token lasts a day.
            self._token = None
            response = self._post(body, max_bytes)
        self._require_success(response)
        if re.fullmatch(r"\d{4}-\d\d", served := response.headers.get("x-shopify-api-version", "")):
            self.version_served = served
        reply = decode(response, "Shopify")
        if not isinstance(reply, dict) or not (reply.get("data") or reply.get("errors")):
            raise incomplete_reply("Shopify", response.status_code)
        errors = reply.get("errors") or []
        if not (isinstance(errors, list) and all(isinstance(error, dict) for error in errors)):
            errors = [{}]
        if any(re.search(r"invalid (global )?id\b", str(error.get("message")), re.IGNORECASE) for error in errors):
            raise InvalidId
        if not reply.get("data") or not all(len(error.get("path") or ()) > 1 for error in errors):
            raise _failure(errors, (reply.get("extensions") or {}).get("cost") or {})
        if not is_whole(reply["data"]):
            if errors:
                raise _failure(errors, {})
            raise incomplete_reply("Shopify", response.status_code)
        return Answer(reply["data"], [error["path"] for error in errors], self._time_of(response))

    def _post(self, body: bytes, max_bytes: int) -> httpx.Response:
        self._token = self._token or self._new_token()
        headers = {"x-shopify-access-token": self._token, "content-type": "application/json"}
        url = f"{self._url}/admin/api/{API_VERSION}/graphql.json"
        return exchange(self._context, "Shopify", "POST", url, content=body, headers=headers, max_bytes=max_bytes)

    def _new_token(self) -> str:
        connection, resolve = self._connection, self._context.secret
        if connection.access_token:
            return resolve(connection.access_token)
        secret = resolve(connection.client_secret or "")
        form = {"grant_type": "client_credentials", "client_id": connection.client_id, "client_secret": secret}
        response = exchange(self._context, "Shopify", "POST", f"{self._url}/admin/oauth/access_token", data=form)
        if "shop_not_permitted" in response.text:
            raise refusal("The app and the shop are in different organisations. Make the app in the shop's own.")
        self._require_success(response)
        reply = decode(response, "Shopify")
        if reply is None:
            raise incomplete_reply("Shopify", response.status_code)
        if not isinstance(reply, dict) or not reply.get("access_token"):
            raise refusal("It gave no token. Check the connection's `url`.")
        return str(reply["access_token"])

    def _require_success(self, response: httpx.Response) -> None:
        status, connection = response.status_code, self._connection
        if status == 429:
            raise Throttled(retry_after(response))
        if status in (400, 401, 403):
            credential = connection.access_token or f"`client_id` and {connection.client_secret}"
            raise refusal(f"HTTP {status}. Check {credential}, and that the app is installed.")
        if not response.is_success:
            raise refusal(f"HTTP {status}. Check the connection's `url`, and that the shop is open.")

    def _time_of(self, response: httpx.Response) -> float:
        try:
            return parsedate_to_datetime(response.headers["date"]).timestamp()
        except (KeyError, ValueError):
            return int(self._context.now())


def refusal(cause: str) -> ProviderError:
    return ProviderError(Fault.CONNECTION, f"Shopify cannot be read. {cause}", reason="refused")


def _failure(errors: list[dict[str, Any]], cost: dict[str, Any]) -> Exception:
    """Only the codes are used. A message can quote a customer."""
    by_code = {str((error.get("extensions") or {}).get("code")): error.get("extensions") or {} for error in errors}
    if "THROTTLED" in by_code:
        bucket, requested = cost.get("throttleStatus") or {}, cost.get("requestedQueryCost") or 0
        if requested > (most := bucket.get("maximumAvailable") or requested):
            return TooCostly(most / requested)
        return Throttled(
            max(0.5, (requested - bucket.get("currentlyAvailable", 0)) / (bucket.get("restoreRate") or 50))
        )
    if excess := by_code.get("MAX_COST_EXCEEDED"):
        return TooCostly(excess["maxCost"] / excess["cost"] if excess.get("maxCost") and excess.get("cost") else 0.5)
    if "ACCESS_DENIED" in by_code:
        return refusal(f"It denied access. Check the app's scopes. {ENABLE_PROTECTED_DATA}")
    if "INTERNAL_SERVER_ERROR" in by_code:
        return ProviderError(Fault.IN_DOUBT, "Shopify failed. Try again later.", reason="server_error")
    return NotRun()
