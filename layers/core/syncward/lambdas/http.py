"""Serving API Gateway's events with Starlette routes."""

import asyncio
from collections.abc import Callable
from functools import cache
from typing import Any

from mangum import Mangum
from starlette.routing import Route, Router

from syncward.lambdas.runtime import Handler, lambda_handler


def http_handler(make_routes: Callable[[], list[Route]]) -> Handler:
    @cache
    def adapter() -> tuple[asyncio.AbstractEventLoop, Mangum]:
        asyncio.set_event_loop(loop := asyncio.new_event_loop())
        return loop, Mangum(Router(make_routes(), redirect_slashes=False), lifespan="off")

    @lambda_handler
    def handler(event: dict[str, Any], context: Any) -> Any:
        loop, serve = adapter()
        asyncio.set_event_loop(loop)  # Mangum uses the thread's loop, which any asyncio.run() would have unset.
        return serve(event, context)

    return handler
