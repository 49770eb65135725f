"""Fetching the file that one of Brevo's exports ends in: with no key, and only from where Brevo keeps such files."""

import html
import re
from collections.abc import Sequence

import httpx

from syncward.connectors.context import Context
from syncward.connectors.transport import request
from syncward.core.errors import Fault, ProviderError

MAX_FILE_BYTES = 64_000_000

_BREVO_DOMAINS = (".brevo.com", ".sendinblue.com")
_SHARED_STORAGE = {"storage.googleapis.com": "/brevo-"}  # A host, and how the names of Brevo's buckets there begin.


class ExportFiles:
    def __init__(self, context: Context, base_url: str, further_hosts: Sequence[str]) -> None:
        self._context = context
        self._api = httpx.URL(base_url)
        self._further_hosts = [host.lower() for host in further_hosts]

    def fetch(self, export_url: str) -> bytes:
        url = self._checked(export_url)
        response = request(self._context, "Brevo", "GET", str(url), repeatable=True, max_bytes=MAX_FILE_BYTES)
        if response.status_code != httpx.codes.OK:
            message = f"Brevo's export cannot be fetched (HTTP {response.status_code}). Start the query again."
            raise ProviderError(Fault.CONNECTION, message, status=response.status_code, reason="export_failed")
        return response.content

    def _checked(self, export_url: str) -> httpx.URL:
        # Brevo's description shows the address inside an HTML link.
        link = re.search(r'href="([^"]*)"', export_url)
        try:
            url = httpx.URL(html.unescape(link[1]) if link else export_url.strip())
        except httpx.InvalidURL:
            url = httpx.URL()
        if url.userinfo or not self._is_brevos(url):
            message = (
                f"Brevo's export is at {url.host[:80]!r}, which is not a known https host for its files, so it was not "
                "fetched. If that host is Brevo's, have the operator add it to the connection's `export_hosts`."
            )
            raise ProviderError(Fault.CONNECTION, message, reason="unknown_host")
        return url

    def _is_brevos(self, url: httpx.URL) -> bool:
        if (url.scheme, url.netloc) == (self._api.scheme, self._api.netloc):
            return True
        if url.scheme != "https" or url.port is not None:
            return False
        if url.host in self._further_hosts or url.host.endswith(_BREVO_DOMAINS):
            return True
        return url.host in _SHARED_STORAGE and url.path.startswith(_SHARED_STORAGE[url.host]) and ".." not in url.path
