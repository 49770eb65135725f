"""What the SDK's handlers ask of an authorization server. One is made for each request.

The handlers check the client, the redirect and PKCE. Expiry is checked here, by the platform's clock.
"""

import re

from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    AuthorizationParams,
    AuthorizeError,
    OAuthAuthorizationServerProvider,
    RefreshToken,
    TokenError,
)
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken
from pydantic import AnyUrl
from starlette.concurrency import run_in_threadpool

from syncward.core.callers import AGENT_PERMISSIONS
from syncward.core.clock import MINUTE
from syncward.records.grants import Authorization
from syncward.records.passkeys import Passkey
from syncward.web import grants
from syncward.web.authorization import clients, tokens
from syncward.web.authorization.documents import Documents, is_listed
from syncward.web.authorization.issuer import Issuer
from syncward.web.authorization.tickets import ticket_for
from syncward.web.passkeys.register import is_usable
from syncward.web.passkeys.site import site_of

REQUEST_SECONDS = 30 * MINUTE
MAX_STATE_BYTES = 2000
_S256_CHALLENGE = re.compile(r"[A-Za-z0-9_-]{43}")


class Provider(OAuthAuthorizationServerProvider[AuthorizationCode, RefreshToken, AccessToken]):
    def __init__(self, issuer: Issuer, documents: Documents | None = None, *, names_redirect: bool = False) -> None:
        """Without `documents` none is fetched: a refresh needs only the id, and must outlast a publisher's outage."""
        self._issuer = issuer
        self._services = issuer.services
        self._table = issuer.services.table
        self._documents = documents
        self._names_redirect = names_redirect  # A request for a token need not, but what it names must be right.

    async def get_client(self, client_id: str) -> OAuthClientInformationFull | None:
        if not is_listed(self._issuer.settings, client_id):
            return await run_in_threadpool(clients.registered_client, self._table, client_id)
        if not self._documents:
            return clients.Client(client_id=client_id)
        return await run_in_threadpool(self._documents.client_at, self._services.platform, client_id)

    async def register_client(self, client_info: OAuthClientInformationFull) -> None:
        await run_in_threadpool(clients.register, self._table, client_info)

    async def authorize(self, client: OAuthClientInformationFull, params: AuthorizationParams) -> str:
        issuer = self._issuer
        if params.resource and not issuer.is_own_resource(params.resource):
            raise AuthorizeError("invalid_target", f"The only resource here is {issuer.resource}")
        if not _S256_CHALLENGE.fullmatch(params.code_challenge):
            raise AuthorizeError("invalid_request", "code_challenge must be an S256 challenge.")
        if len((params.state or "").encode()) > MAX_STATE_BYTES:
            raise AuthorizeError("invalid_request", "state is too long.")
        authorization = Authorization(
            client_id=client.client_id,
            client_name=client.client_name or "",
            redirect_uri=str(params.redirect_uri),
            code_challenge=params.code_challenge,
            state=params.state,
            permissions=issuer.permissions(params.scopes or []) or list(AGENT_PERMISSIONS),
            resource=issuer.resource,
            expires_at=self._services.clock.now() + REQUEST_SECONDS,
        )
        pages = site_of(issuer.url).url if self._services.config.require_passkey else issuer.url
        return f"{pages}/consent?request={await run_in_threadpool(ticket_for, self._services, authorization)}"

    async def load_authorization_code(
        self, client: OAuthClientInformationFull, authorization_code: str
    ) -> AuthorizationCode | None:
        code = await run_in_threadpool(tokens.find_code, self._table, authorization_code)
        if not code or code.consent.approver not in self._services.config.approvers:
            return None
        if code.passkey or self._services.config.require_passkey:
            passkey = await run_in_threadpool(self._table.get, Passkey, code.passkey) if code.passkey else None
            if not is_usable(self._services, passkey):
                return None
        asked = code.authorization
        return AuthorizationCode(
            code=authorization_code,
            scopes=self._issuer.scopes(code.consent.permissions),
            expires_at=float("inf"),
            client_id=asked.client_id,
            code_challenge=asked.code_challenge,
            redirect_uri=AnyUrl(asked.redirect_uri),
            redirect_uri_provided_explicitly=self._names_redirect,
        )

    async def exchange_authorization_code(
        self, client: OAuthClientInformationFull, authorization_code: AuthorizationCode
    ) -> OAuthToken:
        return self._reply(await run_in_threadpool(tokens.spend_code, self._table, authorization_code.code))

    async def load_refresh_token(self, client: OAuthClientInformationFull, refresh_token: str) -> RefreshToken | None:
        grant = await run_in_threadpool(tokens.grant_of_refresh_token, self._table, refresh_token)
        if not grant:
            return None
        scopes = self._issuer.scopes(grant.consent.permissions)
        return RefreshToken(token=refresh_token, client_id=grant.client_id, scopes=scopes)

    async def exchange_refresh_token(
        self, client: OAuthClientInformationFull, refresh_token: RefreshToken, scopes: list[str]
    ) -> OAuthToken:
        def refresh() -> tokens.Tokens | None:
            grant = grants.grant_named_by(self._table, refresh_token.token)
            if not grant or not grants.holds_here(grant, self._issuer.resource, self._services.config.approvers):
                return None
            return tokens.spend_refresh_token(self._table, refresh_token.token, self._issuer.permissions(scopes))

        return self._reply(await run_in_threadpool(refresh))

    async def load_access_token(self, token: str) -> AccessToken | None:
        """Only for revoking it. The endpoint's gate checks a token by itself."""
        grant = await run_in_threadpool(grants.grant_named_by, self._table, token)
        if not grant or not grants.issued_as(grant, token):
            return None
        return AccessToken(token=token, client_id=grant.client_id, scopes=[])

    async def revoke_token(self, token: AccessToken | RefreshToken) -> None:
        if grant := await run_in_threadpool(grants.grant_named_by, self._table, token.token):
            await run_in_threadpool(grants.revoke_grant, self._table, grant.key, grants.caller_of(grant).owner)

    def _reply(self, issued: tokens.Tokens | None) -> OAuthToken:
        if not issued:
            raise TokenError("invalid_grant", "It has been used, has expired or was revoked. Sign in again.")
        return OAuthToken(
            access_token=issued.access,
            expires_in=int(tokens.ACCESS_SECONDS),
            scope=" ".join(self._issuer.scopes(issued.permissions)),
            refresh_token=issued.refresh,
        )
