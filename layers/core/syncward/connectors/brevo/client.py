"""Requests to Brevo: paced, and with every error sorted by what it is about."""

import re
from contextlib import suppress
from typing import Any
from urllib.parse import quote

import httpx
import orjson

from syncward.connectors.brevo.replies import is_whole
from syncward.connectors.context import Context, RateLimiter
from syncward.connectors.transport import (
    Throttled,
    decode,
    encode,
    exchange,
    incomplete_reply,
    looks_cut,
    persist,
    wait_out_limit,
)
from syncward.core.allowance import Allowance
from syncward.core.clock import HOUR
from syncward.core.errors import Fault, ProviderError, StoreUnavailable

# The limits of Brevo's general plans: name, request, count, window in seconds. Its headers correct them.
# Headers are about the endpoint that was called, so those with no name get a limiter for each endpoint. If they share
# one allowance after all, each one's headers show what the others have spent.
_LIMITS = (
    ("contacts", r"\w+ /contacts(/.*)?", 10, 1),
    ("email", r"POST /smtp/email", 1000, 1),
    (None, r"\w+ /smtp/.*", 300, HOUR),
    ("sms", r"POST /transactionalSMS/.*", 150, 1),
    ("events", r"POST /events", 10, 1),
    ("orders", r"POST /orders/status", 5, 1),
    ("products", r"POST /products", 2, 1),
    (None, r".*", 100, HOUR),
)
_RESOURCE = re.compile(r"\w+ (/smtp|/crm)?/\w+")  # What follows may be a customer's value.
_ECOMMERCE = ("/products", "/categories", "/orders")


class BrevoError(ProviderError):
    clashes: tuple[str, ...] = ()  # Identifiers that another contact holds, in capitals.


def segment(value: object) -> str:
    """Text as one path segment. Dots are escaped too where they would be read as a step up."""
    text = quote(str(value), safe="")
    return text.replace(".", "%2E") if set(text) == {"."} else text


class Brevo:
    """Writes in doubt are repeated only with `repeat_writes`, for callers whose writes are all idempotent."""

    def __init__(self, context: Context, base_url: str, key_reference: str, *, repeat_writes: bool) -> None:
        self.context = context
        self._base_url = base_url.rstrip("/")
        self._key_reference = key_reference
        self._repeat_writes = repeat_writes

    @property
    def api_key(self) -> str:
        return self.context.secret(self._key_reference)

    def get(self, path: str, **query: Any) -> Any:
        query = {name: value for name, value in query.items() if value is not None}
        answers = self.context.answers
        if answers is None:
            return self._get(path, query)
        question = f"{path} {query}"
        if question not in answers:
            try:
                answers[question] = self._get(path, query)
            except ProviderError as error:
                answers[question] = error
        if isinstance(answers[question], ProviderError):
            raise answers[question]
        return answers[question]

    def allowance(self, request: str) -> Allowance | None:
        """What is left for a request such as "GET /orders", if its limit is an hourly one."""
        return self._rate_limiter(request).allowance()

    def _get(self, path: str, query: dict[str, Any]) -> Any:
        try:
            return persist(self.context.budget, "Brevo", lambda: self._once("GET", path, query, None), repeatable=True)
        except ProviderError as error:
            if error.fault is Fault.IN_DOUBT:
                error.fault = Fault.CONNECTION  # A read that fails leaves nothing in doubt.
            raise

    def find(self, path: str, **query: Any) -> Any:
        """Like `get`, but None for something that does not exist."""
        try:
            return self.get(path, **query)
        except BrevoError as error:
            if error.status == 404 and error.fault is Fault.RECORD:
                return None
            raise

    def send(self, method: str, path: str, body: object = None, *, repeat: bool = True, **query: Any) -> Any:
        repeatable = repeat and self._repeat_writes
        return persist(
            self.context.budget, "Brevo", lambda: self._once(method, path, query, body), repeatable=repeatable
        )

    def delete(self, path: str, *, repeat: bool = True, **query: Any) -> None:
        """What is gone already is no error."""
        try:
            self.send("DELETE", path, repeat=repeat, **query)
        except BrevoError as error:
            if error.fault is not Fault.ALREADY_DONE:
                raise

    def _once(self, method: str, path: str, query: dict[str, Any], body: object) -> Any:
        headers = {"api-key": self.api_key, "accept": "application/json", "content-type": "application/json"}
        rate_limiter = self._rate_limiter(f"{method} {path}")
        wait_out_limit(self.context.budget, "Brevo", rate_limiter.seconds_to_next_turn(self.context.budget))
        url = self._base_url + path
        content = None if body is None else encode(body)
        response = exchange(self.context, "Brevo", method, url, params=query, content=content, headers=headers)
        limit = _number(response, "x-sib-ratelimit-limit")
        remaining = _number(response, "x-sib-ratelimit-remaining")
        reset = _number(response, "x-sib-ratelimit-reset")
        throttled = response.status_code in (425, 429)
        with suppress(StoreUnavailable):  # The answer to a write must reach the caller, whatever the store does.
            rate_limiter.learn(limit, 0 if throttled else remaining, reset)
        if throttled:
            raise Throttled(reset or 1)
        if response.is_success:
            return _whole_reply(f"{method} {path}", query, body, response)
        raise self._error(method, path, response)

    def _rate_limiter(self, request: str) -> RateLimiter:
        name, _, limit, window_seconds = next(entry for entry in _LIMITS if re.fullmatch(entry[1], request))
        return self.context.rate_limiter(name or _endpoint(request), limit, window_seconds)

    def _error(self, method: str, path: str, response: httpx.Response) -> ProviderError:
        body: Any = None
        with suppress(orjson.JSONDecodeError):
            body = orjson.loads(response.content)
        if body is None and method == "GET" and response.status_code == 400 and looks_cut(response):
            return incomplete_reply("Brevo", 400)  # A whole one would say that no contact can have this address.
        from_brevo = isinstance(body, dict) and ("code" in body or "message" in body)
        body = body if from_brevo else {}
        status, detail = response.status_code, str(body.get("message", ""))
        code = str(body.get("code", ""))
        if not re.fullmatch(r"[a-z_]{1,40}", code):  # The code is stored, so it must not be free text.
            code = "refused"
        fault, advice = Fault.RECORD, "Correct the input."
        if status == 401 and "unrecognised ip" in detail.lower():
            code, fault = "address_blocked", Fault.CONNECTION
            advice = "Brevo does not know this IP address. Allow it under Security, Authorised IPs."
        elif status == 403 and path.startswith(_ECOMMERCE):
            fault = Fault.CONNECTION
            advice = "Products and orders need the eCommerce app. Activate it in Brevo, and allow it five minutes."
        elif status in (401, 403) or code in ("account_under_validation", "account_in_process"):
            fault, advice = Fault.CONNECTION, f"Check the key at {self._key_reference}, and the account's standing."
        elif status == 402 or code == "not_enough_credits":
            fault, advice = Fault.CONNECTION, "Add credits or change the plan in Brevo, then try again."
        elif status == 404 and not from_brevo:  # Some other server's page must not be read as "no such contact".
            fault, advice = Fault.CONNECTION, "Check the connection's `base_url`."
        elif (status == 404 and method == "DELETE") or (code == "duplicate_parameter" and "idempotency" in detail):
            fault = Fault.ALREADY_DONE
        message = f"Brevo refused the request (HTTP {status}, {code}). {advice}"
        error = BrevoError(fault, message, status=status, reason=code, detail=detail)
        error.clashes = tuple(
            str(name).upper() for name in (body.get("metadata") or {}).get("duplicate_identifiers", ())
        )
        return error


def _endpoint(request: str) -> str:
    resource = _RESOURCE.match(request)
    assert resource
    return request if resource[0] == request else f"{resource[0]}/*"


def _whole_reply(request: str, query: dict[str, Any], body: object, response: httpx.Response) -> Any:
    reply = decode(response, "Brevo")
    if response.status_code == httpx.codes.NO_CONTENT:
        if isinstance(body, dict) and body.get("updateEnabled"):
            return None  # An upsert that updates gives no id.
        if request.startswith("GET"):
            reply = {}
    if not is_whole(request, query, reply):
        raise incomplete_reply("Brevo", response.status_code)
    return reply


def _number(response: httpx.Response, header: str) -> float | None:
    text = response.headers.get(header, "")
    return float(text) if re.fullmatch(r"\d{1,7}(\.\d+)?", text) else None
