"""The `oauth` function: the built-in authorization server and its consent page."""

from syncward.lambdas.http import http_handler
from syncward.lambdas.runtime import stack
from syncward.web.authorization.routes import authorization_routes

handler = http_handler(lambda: authorization_routes(stack().services))
