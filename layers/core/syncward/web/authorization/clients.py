"""OAuth clients, and where they may be sent back to. All are public: PKCE protects a code, and no secret does."""

import re
from collections.abc import Iterable

from mcp.server.auth.provider import RegistrationError
from mcp.shared.auth import DEFAULT_GRANT_TYPES, OAuthClientInformationFull
from pydantic import AnyUrl

from syncward.core.errors import Refusal
from syncward.core.text import visible
from syncward.records.grants import RegisteredClient
from syncward.records.table import Table
from syncward.web.authorization.limits import REGISTRATIONS_PER_HOUR, save_within_limit

MAX_NAME_CHARACTERS = 60
MAX_REDIRECTS = 10
MAX_REDIRECT_CHARACTERS = 500
_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")


class Client(OAuthClientInformationFull):
    token_endpoint_auth_method: str | None = "none"

    def validate_scope(self, requested_scope: str | None) -> list[str] | None:
        """What a client registered with limits nothing. The approver does."""
        return requested_scope.split() if requested_scope else None

    def validate_redirect_uri(self, redirect_uri: AnyUrl | None) -> AnyUrl:
        """A program on the user's machine listens on whichever port is free, so there the port is not compared."""
        if redirect_uri and is_loopback(redirect_uri) and is_safe_redirect(redirect_uri):
            registered = map(_without_port, self.redirect_uris or ())
            if _without_port(redirect_uri) in registered:
                return redirect_uri
        return super().validate_redirect_uri(redirect_uri)


def is_loopback(address: AnyUrl) -> bool:
    return address.host in _LOOPBACK


def is_safe_redirect(address: AnyUrl) -> bool:
    if address.fragment is not None or address.username or address.password:
        return False
    if len(str(address)) > MAX_REDIRECT_CHARACTERS:
        return False
    if is_loopback(address):
        return address.scheme in ("http", "https")
    return address.scheme == "https" and bool(re.fullmatch(r"[a-z0-9._-]+", address.host or ""))


def safe_redirects(addresses: Iterable[AnyUrl]) -> list[AnyUrl]:
    """The others are dropped and not refused, since an editor may list a scheme of its own beside a safe address."""
    return list(filter(is_safe_redirect, addresses))[:MAX_REDIRECTS]


def plain_name(name: str | None) -> str:
    return visible(" ".join((name or "").split()))[:MAX_NAME_CHARACTERS] or "An unnamed agent"


def register(table: Table, client: OAuthClientInformationFull) -> None:
    """Changes `client` to what was registered, which the SDK then sends back."""
    client.redirect_uris = safe_redirects(client.redirect_uris or ())
    if not client.redirect_uris:
        raise RegistrationError("invalid_redirect_uri", "Give an https:// address, or an http:// one on localhost.")
    client.client_name = plain_name(client.client_name)
    client.token_endpoint_auth_method = "none"
    client.client_secret = client.client_secret_expires_at = None
    client.grant_types = list(DEFAULT_GRANT_TYPES)
    record = RegisteredClient(
        key=client.client_id,
        name=client.client_name,
        redirect_uris=list(map(str, client.redirect_uris)),
        created_at=table.clock.now(),
    )
    if not save_within_limit(table, "registrations", REGISTRATIONS_PER_HOUR, record):
        raise Refusal("rate_limited", "Too many clients have registered in the last hour. Try again later.")


def registered_client(table: Table, client_id: str) -> Client | None:
    record = table.get(RegisteredClient, client_id)
    if not record or table.clock.now() >= (record.discard_after() or float("inf")):
        return None
    return Client(client_id=client_id, client_name=record.name, redirect_uris=list(map(AnyUrl, record.redirect_uris)))


def _without_port(address: AnyUrl) -> tuple[str | None, ...]:
    return address.scheme, address.host, address.path or "/", address.query
