"""The `hooks` function."""

from syncward.lambdas.http import http_handler
from syncward.lambdas.runtime import stack
from syncward.web.hooks import hook_route

handler = http_handler(lambda: [hook_route(lambda: stack().hooks_platform, stack().read_config)])
