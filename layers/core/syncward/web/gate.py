"""Who a request comes from, and whether they are calling too often."""

import hmac
import threading
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from syncward.core.callers import AGENT_PERMISSIONS, Caller
from syncward.platform.ports import Platform
from syncward.records.table import Table
from syncward.web import keys

if TYPE_CHECKING:
    from syncward.config import Config
    from syncward.web.oauth import TokenVerifier

CALLS_PER_SECOND = 50
BURST_CALLS = 2000
MAX_CALLERS_TRACKED = 10_000
HOSTED_CLIENTS = ("https://claude.ai", "https://chatgpt.com")


class Gate:
    """The configuration is read only for OAuth and origins, so most calls with a key need one read."""

    def __init__(
        self, platform: Platform, read_config: Callable[[], "Config"], standing_key: str | None = None
    ) -> None:
        self.platform = platform
        self._read_config = read_config
        self._standing_key = standing_key
        self._busy_until: dict[str, float] = {}
        self._lock = threading.Lock()

    def identify(self, authorization: str) -> Caller | None:
        scheme, _, token = authorization.strip().partition(" ")
        token = token.strip()
        if scheme.lower() != "bearer" or not token:
            return None
        if self._standing_key and hmac.compare_digest(token.encode(), self._standing_key.encode()):
            return Caller("agent", list(AGENT_PERMISSIONS))
        if token.startswith(keys.PREFIX):
            key = keys.find_key(self.platform, token)
            return key.caller if key else None
        config = self._read_config()
        if config.has_built_in_oauth and token.startswith(keys.ACCESS_TOKEN_PREFIX):
            from syncward.web.grants import caller_with

            return caller_with(Table(self.platform), token, self._resource(config), config.approvers)
        if config.oauth and config.oauth.issuer:
            return self._verifier.verify(config.oauth, self._resource(config), token)
        return None

    def admits(self, caller: Caller) -> bool:
        """Counted per process. On AWS, the API's own throttling is the limit over all of them."""
        now = self.platform.clock.now()
        with self._lock:
            if len(self._busy_until) > MAX_CALLERS_TRACKED:
                self._busy_until.clear()
            busy_until = max(now, self._busy_until.get(caller.owner, 0)) + 1 / CALLS_PER_SECOND
            if busy_until - now > BURST_CALLS / CALLS_PER_SECOND:
                return False
            self._busy_until[caller.owner] = busy_until
            return True

    def resource_metadata(self) -> dict[str, Any] | None:
        config = self._read_config()
        if not config.oauth or not (issuers := self._issuers(config)):
            return None
        return {
            "resource": self._resource(config),
            "resource_name": "Syncward",
            "authorization_servers": issuers,
            "scopes_supported": [config.oauth.scope_prefix + permission for permission in AGENT_PERMISSIONS],
            "bearer_methods_supported": ["header"],
        }

    def challenge(self, error: str | None, permissions: list[str] | None = None) -> str:
        config = self._read_config()
        fields = {"realm": "syncward", "error": error}
        if config.oauth and self._issuers(config):
            base = self._resource(config).removesuffix("/mcp")
            fields["resource_metadata"] = f"{base}/.well-known/oauth-protected-resource/mcp"
            wanted = permissions or AGENT_PERMISSIONS
            fields["scope"] = " ".join(config.oauth.scope_prefix + permission for permission in wanted)
        return "Bearer " + ", ".join(f'{name}="{value}"' for name, value in fields.items() if value)

    def allowed_origins(self) -> list[str]:
        config = self._read_config()
        own = urlsplit(self._resource(config))
        return [f"{own.scheme}://{own.netloc}", *HOSTED_CLIENTS, *config.allowed_origins]

    def _issuers(self, config: "Config") -> list[str]:
        """Our own is first, since some clients try no other."""
        own = [self._resource(config).removesuffix("/mcp")] if config.has_built_in_oauth else []
        return [*own, config.oauth.issuer] if config.oauth and config.oauth.issuer else own

    def _resource(self, config: "Config") -> str:
        return f"{(config.public_url or self.platform.url).rstrip('/')}/mcp"

    @cached_property
    def _verifier(self) -> "TokenVerifier":
        from syncward.web.oauth import TokenVerifier

        return TokenVerifier(self.platform)
