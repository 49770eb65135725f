"""Client metadata documents. A stranger names the address, so only those on a list are ever fetched."""

import time

import httpx
from pydantic import AnyUrl, BaseModel

from syncward.config import OAuthSettings
from syncward.core.clock import MINUTE
from syncward.core.logs import log
from syncward.platform.ports import Platform
from syncward.web.authorization.clients import Client, plain_name, safe_redirects

KNOWN_DOCUMENTS = (
    "https://claude.ai/oauth/mcp-oauth-client-metadata",
    "https://claude.ai/oauth/claude-code-client-metadata",
    "https://chatgpt.com/oauth/client.json",
    "https://vscode.dev/oauth/client-metadata.json",
)
FETCH_SECONDS = 3
MAX_DOCUMENT_BYTES = 10_000
KEPT_SECONDS = 5 * MINUTE


class _Document(BaseModel):
    client_id: str
    client_name: str
    redirect_uris: list[AnyUrl]
    token_endpoint_auth_method: str = "none"
    token_endpoint_auth_methods_supported: list[str] = []  # ChatGPT prefers a signed token, and lists `none` here.


def is_listed(settings: OAuthSettings, client_id: str) -> bool:
    return client_id in KNOWN_DOCUMENTS or client_id in settings.client_documents


class Documents:
    """What it remembers only spares the publisher's server. A failure is not remembered."""

    def __init__(self) -> None:
        self._kept: dict[str, tuple[float, Client]] = {}

    def client_at(self, platform: Platform, url: str) -> Client | None:
        now = platform.clock.now()
        if (kept := self._kept.get(url)) and abs(now - kept[0]) < KEPT_SECONDS:
            return kept[1]
        try:
            client = _client_from(url, _fetch(platform, url))
        except (httpx.HTTPError, ValueError) as error:
            log("client_document_refused", url=url, error=type(error).__name__)
            return None
        self._kept[url] = now, client
        return client


def _fetch(platform: Platform, url: str) -> bytes:
    content, deadline = bytearray(), time.monotonic() + FETCH_SECONDS
    headers = {"accept": "application/json", "accept-encoding": "identity"}
    with platform.http().stream("GET", url, headers=headers, timeout=FETCH_SECONDS, follow_redirects=False) as reply:
        if reply.status_code != 200:
            raise ValueError("there is no document")
        for chunk in reply.iter_bytes():
            content += chunk
            if len(content) > MAX_DOCUMENT_BYTES or time.monotonic() > deadline:
                raise ValueError("the document is too large or too slow")
    return bytes(content)


def _client_from(url: str, content: bytes) -> Client:
    document = _Document.model_validate_json(content)
    if document.client_id != url:
        raise ValueError("the document is another client's")
    if "none" not in (document.token_endpoint_auth_method, *document.token_endpoint_auth_methods_supported):
        raise ValueError("the client expects to be authenticated")
    redirect_uris = safe_redirects(document.redirect_uris)
    return Client(client_id=url, client_name=plain_name(document.client_name), redirect_uris=redirect_uris)
