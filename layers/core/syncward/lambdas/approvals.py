"""The `approvals` function. It serves /health too, since the `mcp` function may not read records."""

from syncward.lambdas.http import http_handler
from syncward.lambdas.runtime import stack
from syncward.web.approvals import approval_routes
from syncward.web.health import health_route

handler = http_handler(lambda: [*approval_routes(stack().services), health_route(stack().services)])
