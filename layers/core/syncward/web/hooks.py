"""`POST /hooks/{connection}`. A genuine webhook is reduced to hints, stored and answered. Nothing else is done here."""

from collections.abc import Callable

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from syncward.config import Config
from syncward.connectors.batches import chunks
from syncward.connectors.hooks import Hook
from syncward.core.digests import Digests
from syncward.core.errors import Refusal
from syncward.core.logs import log
from syncward.platform.ports import Platform
from syncward.records.hints import Arrival
from syncward.records.table import Table
from syncward.web.bodies import read_body

MAX_BODY_BYTES = 2_000_000
MAX_LOCATOR_CHARACTERS = 320  # The longest that an address can be.
HINTS_PER_ROW = 200

# Anything else is 429, since Brevo sends a webhook again only after that status.
_STATUSES = {"unauthorized": 401, "too_large": 413, "invalid_input": 400}


def hook_route(get_platform: Callable[[], Platform], read_config: Callable[[], Config]) -> Route:
    async def receive(request: Request) -> Response:
        try:
            hook = Hook(request.headers, await read_body(request, MAX_BODY_BYTES))
            name = request.path_params["connection"]
            count = await run_in_threadpool(lambda: take_hook(get_platform(), read_config(), name, hook))
        except Refusal as refusal:
            status = _STATUSES.get(refusal.code, 429)
            log("hook_refused", status=status, code=refusal.code)
            # Anyone can get here, and the other messages name the operator's files and secrets.
            message = refusal.message if status != 429 else "It could not be stored. Send it again later."
            code = refusal.code if status != 429 else "unavailable"
            return JSONResponse({"error": {"code": code, "message": message}}, status)
        return JSONResponse({"hints": count})

    return Route("/hooks/{connection}", receive, methods=["POST"])


def take_hook(platform: Platform, config: Config, name: str, hook: Hook) -> int:
    """Returns how many hints it left."""
    connection = config.connections.get(name)
    secrets = map(platform.secrets.resolve, connection.hook_secrets()) if connection else ()
    if not (connection and any(connection.is_genuine(hook, secret) for secret in secrets)):
        raise Refusal("unauthorized", "The signature or token is not that of a connection of this name.")
    digests = Digests(platform.secrets.digest_secret())
    hints = [
        (hint.object, hint.locator and digests.seal(hint.locator))
        for hint in dict.fromkeys(connection.hints_in(hook))
        if len(hint.locator or "") <= MAX_LOCATOR_CHARACTERS
    ]
    for some in chunks(hints, HINTS_PER_ROW):
        Table(platform).save(
            Arrival(key=platform.new_id("hint"), connection=name, hints=list(some), at=platform.clock.now())
        )
    if hints:
        platform.queue.send({"kind": "hints", "name": "all"})
    return len(hints)
