"""The `mcp` function: authenticates, speaks the protocol, and hands each call to that tool's own function."""

from urllib.parse import urlsplit

from mcp.server.transport_security import TransportSecuritySettings
from starlette.routing import Route

from syncward.lambdas.http import http_handler
from syncward.lambdas.runtime import stack
from syncward.web.endpoint import Endpoint
from syncward.web.gate import Gate


def _routes() -> list[Route]:
    url = urlsplit(stack().platform.url)
    # API Gateway answers only for its own host names.
    security = TransportSecuritySettings(validate_host=False, allowed_origins=[f"{url.scheme}://{url.netloc}"])
    return Endpoint(Gate(stack().platform, stack().read_config), stack().call_tool, security).routes()


handler = http_handler(_routes)
