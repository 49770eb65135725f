"""Customers' marketing consent, as a sync's destination. The only state that is ever written is UNSUBSCRIBED."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import cached_property, partial
from typing import Any, NamedTuple

from syncward.connectors.batches import chunks
from syncward.connectors.context import Context
from syncward.connectors.destinations import (
    ADDRESS_FIELD,
    Destination,
    FieldSpec,
    Found,
    Lookup,
    Write,
    WriteResult,
    WriteResults,
)
from syncward.connectors.shopify.client import ENABLE_PROTECTED_DATA, About, Shopify, refusal
from syncward.connectors.shopify.objects import Node, id_of
from syncward.connectors.shopify.settings import ShopSettings
from syncward.connectors.shopify.shapes import has_shape, shape_of
from syncward.core.clock import iso
from syncward.core.errors import BadValue, Fault, ProviderError

PER_REQUEST = 25  # A mutation costs 10 of the 1,000 points that a request may, and a customer may need two.

_FIELDS = {
    ADDRESS_FIELD: FieldSpec("email"),
    "phone": FieldSpec("text"),
    "emailBlacklisted": FieldSpec("boolean", required=True),
    "smsBlacklisted": FieldSpec("boolean"),
    "reason": FieldSpec("text"),
    **dict.fromkeys(("at", "createdAt", "modifiedAt"), FieldSpec("datetime")),
}
_MAILABLE = ("SUBSCRIBED", "PENDING")
_STATE = "marketingState marketingUpdatedAt"
_CONSENTS = f"id defaultEmailAddress {{ emailAddress {_STATE} }} defaultPhoneNumber {{ {_STATE} }}"
_CHANNELS = ("defaultEmailAddress", "defaultPhoneNumber")
_SHAPE = shape_of(["id", *(f"{channel}.{name}" for channel in _CHANNELS for name in _STATE.split())])


class _Call(NamedTuple):
    """One field of a request that has many."""

    field: str
    argument: str
    type: str
    value: object
    selection: str


class Consent(Destination):
    batch_size = 250
    creates_records = False

    def __init__(self, context: Context, connection: ShopSettings, *, reads_names: bool) -> None:
        self._context = context
        self._connection = connection
        self._shopify = Shopify(context, connection)
        self._selection = f"{_CONSENTS} firstName lastName" if reads_names else _CONSENTS

    def fields(self) -> dict[str, FieldSpec]:
        if "write_customers" not in self._about.scopes:
            message = (
                "Shopify cannot be written to. The app lacks the scope write_customers. Add it, and install it again."
            )
            raise ProviderError(Fault.CONNECTION, message, reason="refused")
        return _FIELDS

    def credential(self) -> str:
        connection = self._connection
        return f"{connection.url} {self._context.secret(connection.access_token or connection.client_secret or '')}"

    def account(self) -> str:
        return self._about.shop_id

    def look_up(self, lookups: Sequence[Lookup]) -> Iterator[Found | None]:
        """By the address as it is now, since the opt-out is that mailbox's. Failing that, by the number."""
        for some in chunks(lookups, PER_REQUEST):
            identifiers = [_identifier(lookup.values) for lookup in some]
            calls = [
                _Call("customerByIdentifier", "identifier", "CustomerIdentifierInput!", one, self._selection)
                for one in filter(None, identifiers)
            ]
            nodes = iter(self._ask("query", calls, _SHAPE))
            yield from (_found(next(nodes)) if identifier else None for identifier in identifiers)

    def write(self, writes: Sequence[Write], on_job: Callable[[str], None]) -> WriteResults:
        for some in chunks(writes, PER_REQUEST):
            calls = {write.token: _mutations(write) for write in some}
            replies = iter(self._ask("mutation", [one for own in calls.values() for one in own], {"userErrors": {}}))
            codes = {token: _error_codes([next(replies) for _ in own]) for token, own in calls.items()}
            if any("INTERNAL_ERROR" in own for own in codes.values()):
                raise ProviderError(Fault.CONNECTION, "Shopify failed. Try again later.", reason="server_error")
            # The latest time wins, so a write can be taken and have no effect.
            reads = [_Call("customer", "id", "ID!", _gid(write), self._selection) for write in some]
            for write, node in zip(some, self._ask("query", reads, _SHAPE), strict=True):
                yield write, _result(write, _found(node), was_refused=bool(codes[write.token]))

    @cached_property
    def _about(self) -> About:
        return self._shopify.about()

    def _ask(self, operation: str, calls: list[_Call], shape: Any) -> list[Node | None]:
        if not calls:
            return []
        names = [f"c{number}" for number in range(len(calls))]
        pairs = list(zip(names, calls, strict=True))
        declared = ", ".join(f"${name}: {call.type}" for name, call in pairs)
        body = " ".join(
            f"{name}: {call.field}({call.argument}: ${name}) {{ {call.selection} }}" for name, call in pairs
        )
        is_whole = partial(has_shape, shape=dict.fromkeys(names, shape))
        answer = self._shopify.ask(
            f"{operation}({declared}) {{ {body} }}", is_whole, {name: call.value for name, call in pairs}
        )
        if answer.withheld:  # Such a null must not be read as "not subscribed".
            raise refusal(f"It withholds customers' consent from this app. {ENABLE_PROTECTED_DATA}")
        return [answer.data[name] for name in names]


def _identifier(values: dict[str, Any]) -> dict[str, str] | None:
    if values.get(ADDRESS_FIELD):
        return {"emailAddress": values[ADDRESS_FIELD]}
    return {"phoneNumber": values["phone"]} if values.get("phone") else None


def _gid(write: Write) -> str:
    assert write.found
    return f"gid://shopify/Customer/{write.found.id}"


def _mutations(write: Write) -> list[_Call]:
    calls = []
    for channel, is_due, at in (
        ("Email", write.blocklist, write.blocklist_at),
        ("Sms", write.blocklist_sms, write.blocklist_sms_at),
    ):
        consent = {"marketingState": "UNSUBSCRIBED"} | ({"consentUpdatedAt": iso(at)} if at else {})
        value = {"customerId": _gid(write), f"{channel.lower()}MarketingConsent": consent}
        name = f"{channel}MarketingConsentUpdate"
        if is_due:
            calls.append(_Call(f"customer{name}", "input", f"Customer{name}Input!", value, "userErrors { code }"))
    return calls


def _error_codes(replies: list[Node | None]) -> list[str]:
    return [str(error.get("code")) for reply in replies for error in (reply or {}).get("userErrors") or ()]


def _result(write: Write, customer: Found | None, *, was_refused: bool) -> WriteResult:
    assert write.found
    consents = (write.found.subscribed_at, write.found.subscribed_sms_at)
    if not customer or any(
        now not in (None, then)
        for now, then in zip((customer.subscribed_at, customer.subscribed_sms_at), consents, strict=True)
    ):
        return WriteResult("conflict")  # They were deleted, or have said yes anew, since the lookup.
    return WriteResult("refused", customer, BadValue("refused")) if was_refused else WriteResult("stored", customer)


def _found(node: Node | None) -> Found | None:
    if not node:
        return None
    email, phone = node["defaultEmailAddress"] or {}, node["defaultPhoneNumber"] or {}
    values = {ADDRESS_FIELD: email.get("emailAddress")} | {name: node.get(name) for name in ("firstName", "lastName")}
    return Found(
        id_of(node),
        {name: value for name, value in values.items() if value},
        blocklisted=email.get("marketingState") not in _MAILABLE,
        blocklisted_sms=phone.get("marketingState") not in _MAILABLE,
        subscribed_at=_subscribed_at(email),
        subscribed_sms_at=_subscribed_at(phone),
    )


def _subscribed_at(channel: Node) -> float | None:
    at = channel.get("marketingUpdatedAt") if channel.get("marketingState") in _MAILABLE else None
    return datetime.fromisoformat(at).timestamp() if at else None
