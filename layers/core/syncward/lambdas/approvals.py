"""The `approvals` function."""

from syncward.lambdas.http import http_handler
from syncward.lambdas.runtime import stack
from syncward.web.approvals import approval_routes

handler = http_handler(lambda: approval_routes(stack().services))
