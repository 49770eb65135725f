"""Syncward as an OAuth issuer: its names, and what it says of itself."""

from typing import Any
from urllib.parse import urlencode, urlsplit

from syncward.config import OAuthSettings
from syncward.core.callers import AGENT_PERMISSIONS
from syncward.core.errors import Refusal
from syncward.services import Services


class Issuer:
    def __init__(self, services: Services) -> None:
        settings = services.config.oauth
        if not settings or not settings.built_in:
            raise Refusal("not_found", "Built-in OAuth is off here. Use a bearer key.")
        self.services = services
        self.settings: OAuthSettings = settings
        self.url = services.platform.url.rstrip("/")  # Clients compare it as text.
        self.resource = f"{self.url}/mcp"

    def scopes(self, permissions: list[str]) -> list[str]:
        return [self.settings.scope_prefix + permission for permission in permissions]

    def permissions(self, scopes: list[str]) -> list[str]:
        """Any other scope is passed over, be it `offline_access` or `admin`."""
        return [name for name in AGENT_PERMISSIONS if self.settings.scope_prefix + name in scopes]

    def is_own_resource(self, resource: str) -> bool:
        """Scheme and host may come in capitals, and the path with a closing slash."""
        host, slash, path = resource.removesuffix("/").rpartition("/")
        return host.lower() == self.url.lower() and slash + path == "/mcp"

    def reply_address(self, redirect_uri: str, **fields: str | None) -> str:
        """Every reply names its issuer, so that a client of several servers cannot be led to mix them up."""
        given = {name: value for name, value in fields.items() if value is not None}
        joint = "&" if urlsplit(redirect_uri).query else "?"
        return redirect_uri.removesuffix("?") + joint + urlencode(given | {"iss": self.url})

    def metadata(self) -> dict[str, Any]:
        """The SDK's own says nothing of metadata documents or `iss`, and offers client secrets."""
        return {
            "issuer": self.url,
            "authorization_endpoint": f"{self.url}/authorize",
            "token_endpoint": f"{self.url}/token",
            "registration_endpoint": f"{self.url}/register",
            "revocation_endpoint": f"{self.url}/revoke",
            "scopes_supported": self.scopes(list(AGENT_PERMISSIONS)),
            "response_types_supported": ["code"],
            "response_modes_supported": ["query"],
            "grant_types_supported": ["authorization_code", "refresh_token"],
            "code_challenge_methods_supported": ["S256"],
            "token_endpoint_auth_methods_supported": ["none"],
            "revocation_endpoint_auth_methods_supported": ["none"],
            "client_id_metadata_document_supported": True,
            "authorization_response_iss_parameter_supported": True,
        }
