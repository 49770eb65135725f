"""Where passkeys work. A browser ties each to one host name, and refuses an IP address."""

from typing import NamedTuple
from urllib.parse import urlsplit

LOCAL_ADDRESSES = ("127.0.0.1", "::1")
_DEFAULT_PORTS = {"https": 443, "http": 80}


class Site(NamedTuple):
    host: str
    origin: str
    url: str  # Where the pages are.


def site_of(base_url: str) -> Site:
    parts = urlsplit(base_url)
    host = "localhost" if parts.hostname in LOCAL_ADDRESSES else str(parts.hostname)
    port = "" if parts.port in (None, _DEFAULT_PORTS[parts.scheme]) else f":{parts.port}"
    origin = f"{parts.scheme}://{host}{port}"
    return Site(host, origin, origin + parts.path)
