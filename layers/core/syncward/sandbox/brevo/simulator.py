"""The simulator's two faces: HTTP for the code under test, and direct access for the test."""

import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qs, unquote

import httpx
import orjson

from . import (
    campaigns,
    catalog,
    contacts,
    crm,
    emails,
    engagement,
    events,
    imports,
    lists,
    orders,
    settings,
    sms,
    webhooks,
)
from .account import Account
from .contact_book import Contact
from .faults import Fault
from .limits import RateLimiter
from .protocol import Call, Json, Refusal, Reply, not_found
from .routes import Routes
from .schema import TYPES, Attribute, stored_phone

# Contacts come after settings and lists, because `/contacts/{}` would also match their paths.
TOPICS = (
    settings,
    lists,
    imports,
    contacts,
    emails,
    sms,
    events,
    campaigns,
    engagement,
    catalog,
    orders,
    crm,
    webhooks,
)
ROUTES = Routes(route for topic in TOPICS for route in topic.routes)


@dataclass(frozen=True, slots=True)
class RecordedRequest:
    method: str
    path: str
    query: dict[str, str]
    body: Any
    status: int


class BrevoSimulator(Account):
    """One Brevo account in memory. Use `handle` as an `httpx.MockTransport`, or serve it."""

    def __init__(
        self,
        api_key: str = "sandbox-key",
        now: Callable[[], float] = time.time,
        import_seconds: float = 0.0,
        rate_limits: bool = True,
        language: str = "en",
    ) -> None:
        super().__init__(now, import_seconds, language)
        self.api_key = api_key
        self.rate_limits = rate_limits
        self.block_address = False
        self.requests: list[RecordedRequest] = []
        self._faults: list[Fault] = []
        self._limiter = RateLimiter()
        self.own_limits = self._limiter.own_limits
        self._lock = threading.RLock()

    def handle(self, request: httpx.Request) -> httpx.Response:
        raw_path, _, raw_query = request.url.raw_path.decode().partition("?")
        path = unquote(raw_path.removeprefix("/v3"))
        query = {name: ",".join(values) for name, values in parse_qs(raw_query).items()}
        content = request.read()
        call = Call(f"{request.url.scheme}://{request.url.netloc.decode()}", query, _parsed(content), len(content))
        with self._lock:
            self.run_jobs(self.now())
            reply, lost = self._answer(request, raw_path, path, call)
            self.requests.append(RecordedRequest(request.method, path, query, call.payload, reply.status))
            # Replies refer to live state, so they are serialised before the lock is released.
            response = _response(reply)
        if lost:
            raise httpx.ReadTimeout("The reply was lost", request=request)
        return response

    def _answer(self, request: httpx.Request, raw_path: str, path: str, call: Call) -> tuple[Reply, bool]:
        """Return the reply, and whether it gets lost on the way back."""
        method = request.method
        in_api = raw_path.startswith("/v3/")
        headers: dict[str, str] = {}
        if in_api and (refusal := self._unauthorized(request)):
            return refusal.reply, False
        if in_api and self.rate_limits:
            admitted, headers = self._limiter.admit(method, path, self.now())
            if self.quirks.hides_limits:
                headers = {}
            if not admitted:
                return Reply(429, None, headers), False
        fault = next((fault for fault in self._faults if fault.strikes(method, path)), None)
        try:
            if fault and not fault.lose_reply:
                reply = fault.reply()
            else:
                reply = self._dispatch(method, raw_path.removeprefix("/v3"), call) if in_api else self._report(path)
        except Refusal as refused:
            reply = refused.reply
        reply.headers = headers | reply.headers
        return reply, bool(fault and fault.lose_reply)

    def _unauthorized(self, request: httpx.Request) -> Refusal | None:
        if request.headers.get("api-key") != self.api_key:
            return Refusal(401, "unauthorized", "Key not found")
        if self.block_address:
            return Refusal(401, "unauthorized", "We have detected you are using an unrecognised IP address 192.0.2.1.")
        return None

    def _dispatch(self, method: str, raw_path: str, call: Call) -> Reply:
        if raw_path.startswith(("/products", "/categories", "/orders")) and not self.ecommerce:
            raise Refusal(403, "permission_denied", "You are not allowed to use this resource")
        for route_method, pattern, endpoint in ROUTES:
            if route_method == method and (match := pattern.fullmatch(raw_path)):
                call.path_values = tuple(map(unquote, match.groups()))
                return endpoint(self, call)
        if any(pattern.fullmatch(raw_path) for _, pattern, _ in ROUTES):
            raise Refusal(405, "method_not_allowed", "Method not allowed")
        raise Refusal(404, "not_found", "Invalid route/ method passed")

    def _report(self, path: str) -> Reply:
        """Import reports and exports are plain links outside the API, so they need no key."""
        if path not in self.import_reports:
            raise not_found("No such file")
        return Reply(200, self.import_reports[path], {"content-type": "text/csv; charset=utf-8"})

    @property
    def writes(self) -> list[RecordedRequest]:
        return [request for request in self.requests if request.method != "GET"]

    def fail(
        self,
        method: str,
        path_prefix: str,
        *,
        status: int = 500,
        body: Any = None,
        times: int = 1,
        lose_reply: bool = False,
        skip: int = 0,
    ) -> None:
        """Let `skip` matching requests pass, then fail `times` of them; a lost reply follows a real effect."""
        with self._lock:
            self._faults.append(Fault(method.upper(), path_prefix, status, body, times, lose_reply, skip))

    def settle(self) -> None:
        """Finish imports and order batches, make scheduled sends, and bring the logs up to date."""
        with self._lock:
            self.run_jobs(float("inf"))
            for entries in self.logs.values():
                for entry in entries:
                    entry.visible_at = float("-inf")

    def contact(self, email: str) -> Contact | None:
        with self._lock:
            return self.book.holder("email", email.lower())

    def add_contact(
        self,
        email: str,
        attributes: Json | None = None,
        list_ids: Iterable[int] = (),
        email_blacklisted: bool = False,
    ) -> Contact:
        with self._lock:
            values = self._unclashing(None, email.lower(), attributes or {})
            contact = self.book.create(self.now())
            contact.list_ids.update(list_ids)
            contact.email_blacklisted = email_blacklisted
            self.book.store(contact, email.lower(), values, self.now())
            return contact

    def edit_contact(self, email: str, **attributes: Any) -> None:
        """Edit as a person in Brevo's own interface would. None or "" clears; EMAIL changes the address."""
        with self._lock:
            contact = self._existing(email)
            address = attributes.pop("EMAIL", email).lower()
            self.book.store(contact, address, self._unclashing(contact, address, attributes), self.now())
            webhooks.announce(self, "contactUpdated", contact)

    def remove_contact(self, email: str) -> None:
        with self._lock:
            webhooks.announce(self, "contactDeleted", self._existing(email))
            self.book.remove(self._existing(email))

    def open_campaign(self, campaign_id: int, email: str) -> None:
        with self._lock:
            engagement.record_event(self, campaign_id, email, "opened")

    def click(self, campaign_id: int, email: str) -> None:
        with self._lock:
            engagement.record_event(self, campaign_id, email, "opened")
            engagement.record_event(self, campaign_id, email, "clicked")

    def bounce(self, campaign_id: int, email: str, *, hard: bool = True) -> None:
        """A hard bounce blocklists the contact."""
        with self._lock:
            engagement.record_event(self, campaign_id, email, "hardBounces" if hard else "softBounces")

    def unsubscribe(self, email: str, campaign_id: int | None = None) -> None:
        """With no campaign, it leaves no event in the contact's statistics."""
        with self._lock:
            if campaign_id:
                engagement.record_event(self, campaign_id, email, "unsubscriptions")
            else:
                engagement.blocklist(self, self._existing(email), "unsubscribed")

    def complain(self, campaign_id: int, email: str) -> None:
        with self._lock:
            engagement.record_event(self, campaign_id, email, "complaints")

    def stop_sms(self, email: str) -> None:
        with self._lock:
            contact = self._existing(email)
            contact.sms_blacklisted = True
            self.book.touch(contact, self.now() if self.opt_out_moves_modified_at else contact.modified_at)
            webhooks.announce(self, "contactUpdated", contact)

    def mail_everyone(self) -> int:
        """Send a campaign to all who can be mailed, as a person in Brevo would. Returns its id."""
        with self._lock:
            number = max(self.campaigns, default=0) + 1
            counters = dict.fromkeys((name for names in engagement.COUNTERS.values() for name in names), 0)
            self.campaigns[number] = {
                "id": number,
                "name": "News",
                "status": "sent",
                "statistics": {"globalStats": counters},
            }
            engagement.deliver(self, number, (one for one in self.contacts.values() if not one.email_blacklisted))
            return number

    def add_attribute(self, name: str, type: str) -> None:
        if type not in TYPES:
            raise ValueError(f"type must be one of {', '.join(TYPES)}")
        with self._lock:
            self.attributes[name] = Attribute(name, type)

    def _existing(self, email: str) -> Contact:
        contact = self.contact(email)
        if contact is None:
            raise KeyError(email)
        return contact

    def _unclashing(self, contact: Contact | None, email: str, attributes: Json) -> Json:
        values = {name: None if value == "" else value for name, value in attributes.items()}
        if values.get("SMS"):
            values["SMS"] = stored_phone(values["SMS"]) or values["SMS"]
        if kinds := self.book.clashes(contact, email, values):
            raise ValueError(f"Another contact has the same {' and '.join(kinds)}")
        return values


def _parsed(content: bytes) -> Any:
    try:
        return orjson.loads(content) if content else None
    except orjson.JSONDecodeError:
        return None


def _response(reply: Reply) -> httpx.Response:
    if reply.body is None or isinstance(reply.body, str | bytes):
        return httpx.Response(reply.status, headers=reply.headers, content=reply.body)
    headers = reply.headers | {"content-type": "application/json"}
    return httpx.Response(reply.status, headers=headers, content=orjson.dumps(reply.body))
