"""The `approvals` function. It serves /health too, since the `mcp` function may not read records."""

import os
from importlib import import_module

from syncward.lambdas.http import http_handler
from syncward.lambdas.runtime import stack
from syncward.web.approvals import approval_routes
from syncward.web.health import health_route

if os.environ.get("AWS_LAMBDA_INITIALIZATION_TYPE") == "snap-start":  # A snapshot keeps what start-up imports.
    for page in ("activity", "inbox", "passkeys", "proposal", "syncs"):
        import_module(f"syncward.web.pages.{page}")

handler = http_handler(lambda: [*approval_routes(stack().services), health_route(stack().services)])
