"""`/health`, for an uptime monitor. It takes no key, so it gives no detail."""

from collections.abc import Callable

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from syncward.core.errors import Refusal
from syncward.records.monitoring import scheduler_is_ticking
from syncward.services import Services


def health_route(make_services: Callable[[], Services]) -> Route:
    def health(request: Request) -> Response:
        try:
            is_well = scheduler_is_ticking(make_services().table)
        except Refusal:
            is_well = False
        text, status = ("ok", 200) if is_well else ("unavailable", 503)
        return PlainTextResponse(text, status, headers={"cache-control": "no-store"})

    return Route("/health", health, methods=["GET"])
