"""Access tokens from an OpenID Connect issuer."""

from typing import Any
from urllib.parse import urlsplit

import httpx
import jwt

from syncward.config import OAuthSettings
from syncward.core.callers import PERMISSIONS, Caller
from syncward.core.errors import Refusal
from syncward.platform.ports import Platform

KEYS_KEPT_SECONDS = 3600
REFETCH_AFTER_SECONDS = 60  # A token with an unknown key id must not be able to make us fetch at will.
LEEWAY_SECONDS = 30
FETCH_SECONDS = 4

# Public-key algorithms only: with a shared-secret one, the issuer's public key could be used to sign.
_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"]


class TokenVerifier:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._keys: dict[str, tuple[float, list[jwt.PyJWK]]] = {}

    def verify(self, settings: OAuthSettings, audience: str, token: str) -> Caller | None:
        if not settings.issuer:
            return None
        try:
            key = self._key(settings.issuer, jwt.get_unverified_header(token).get("kid"))
            if not key:
                return None
            claims = jwt.decode(
                token,
                key.key,
                _ALGORITHMS,
                audience=settings.audience or audience,
                issuer=settings.issuer,
                leeway=LEEWAY_SECONDS,
                options={"require": ["exp", "sub"]},
            )
        except (jwt.PyJWTError, TypeError, ValueError):
            # PyJWT raises the two built-in errors when the token's algorithm does not fit the type of the key.
            return None
        granted = claims.get("scope") or claims.get("scp") or []
        if isinstance(granted, str):
            granted = granted.split()
        elif not isinstance(granted, list):
            granted = []
        permissions: list[str] = [name for name in PERMISSIONS if settings.scope_prefix + name in granted]
        return Caller(f"oauth:{claims['sub']}"[:100], permissions)

    def _key(self, issuer: str, key_id: str | None) -> jwt.PyJWK | None:
        now = self._platform.clock.now()
        fetched_at, keys = self._keys.get(issuer, (-float("inf"), []))
        known = any(key.key_id == key_id for key in keys)
        if abs(now - fetched_at) > (KEYS_KEPT_SECONDS if known else REFETCH_AFTER_SECONDS):
            keys = self._fetch_keys(issuer)
            self._keys[issuer] = now, keys
        return next((key for key in keys if key.key_id == key_id), None)

    def _fetch_keys(self, issuer: str) -> list[jwt.PyJWK]:
        try:
            metadata = self._get(f"{issuer.rstrip('/')}/.well-known/openid-configuration")
            if metadata["issuer"] != issuer:
                raise ValueError("the document is another issuer's")
            if urlsplit(metadata["jwks_uri"]).scheme not in ("https", urlsplit(issuer).scheme):
                raise ValueError("the keys would come in the clear")
            return jwt.PyJWKSet.from_dict(self._get(metadata["jwks_uri"])).keys
        except (httpx.HTTPError, jwt.PyJWTError, ValueError, KeyError, TypeError, AttributeError) as error:
            message = "The OAuth issuer's keys cannot be read. Try again, and check `oauth.issuer` if it lasts."
            raise Refusal("issuer_unavailable", message) from error

    def _get(self, url: str) -> Any:
        return self._platform.http().get(url, timeout=FETCH_SECONDS).raise_for_status().json()
