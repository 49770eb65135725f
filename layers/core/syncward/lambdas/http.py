"""Serving API Gateway's events with Starlette routes."""

import asyncio
from collections.abc import Callable
from functools import cache
from typing import Any

from mangum import Mangum
from mangum.types import ASGI
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from syncward.core.logs import log_crash
from syncward.lambdas.runtime import Handler, lambda_handler


def http_handler(make_routes: Callable[[], list[Route]]) -> Handler:
    @cache
    def adapter() -> tuple[asyncio.AbstractEventLoop, Mangum]:
        asyncio.set_event_loop(loop := asyncio.new_event_loop())
        return loop, Mangum(_logging_crashes(Router(make_routes(), redirect_slashes=False)), lifespan="off")

    @lambda_handler
    def handler(event: dict[str, Any], context: Any) -> Any:
        loop, serve = adapter()
        asyncio.set_event_loop(loop)  # Mangum uses the thread's loop, which any asyncio.run() would have unset.
        return serve(event, context)

    return handler


def _logging_crashes(app: ASGIApp) -> ASGI:
    """Mangum answers 500, and its own log is silenced because it would quote the exception."""

    async def logged(scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await app(scope, receive, send)
        except Exception as error:
            log_crash(error)
            raise

    return logged
