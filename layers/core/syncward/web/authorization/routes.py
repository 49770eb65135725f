"""The routes of the built-in OAuth server: the SDK's handlers, with what they leave out."""

from collections.abc import Awaitable, Callable
from urllib.parse import parse_qsl, urlsplit

import orjson
from mcp.server.auth.handlers.authorize import AuthorizationHandler
from mcp.server.auth.handlers.register import RegistrationHandler
from mcp.server.auth.handlers.revoke import RevocationHandler
from mcp.server.auth.handlers.token import TokenHandler
from mcp.server.auth.middleware.client_auth import ClientAuthenticator
from mcp.server.auth.routes import cors_middleware
from mcp.server.auth.settings import ClientRegistrationOptions
from pydantic import AnyUrl
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.routing import Route
from starlette.types import Message

from syncward.core.errors import Refusal, invalid
from syncward.core.logs import log, log_crash
from syncward.services import Services
from syncward.web.authorization.clients import is_loopback
from syncward.web.authorization.documents import Documents, is_listed
from syncward.web.authorization.issuer import Issuer
from syncward.web.authorization.provider import Provider
from syncward.web.bodies import read_body, read_form

MAX_BODY_BYTES = 20_000
_REFUSALS = {
    "invalid_input": (400, "invalid_request"),
    "forbidden": (403, "access_denied"),
    "not_found": (404, "invalid_request"),
    "too_large": (413, "invalid_request"),
    "rate_limited": (429, "temporarily_unavailable"),
}
_UNKNOWN_CLIENT = (
    "Syncward does not know this agent, or the address that it wants to return to. Remove the server from the agent "
    "and add it again. If its id is a web address, the operator must list that in `oauth.client_documents`."
)

Handler = Callable[[Issuer, Request], Awaitable[Response]]


def authorization_routes(open_services: Callable[[], Services]) -> list[Route]:
    """They are always there, and answer 404 while the setting is off."""
    documents = Documents()

    def guarded(handler: Handler) -> Callable[[Request], Awaitable[Response]]:
        async def handle(request: Request) -> Response:
            try:
                issuer = Issuer(await run_in_threadpool(open_services))
                return await handler(issuer, await _within_limit(request))
            except Refusal as refusal:
                log("oauth_refused", code=refusal.code)
                if refusal.code in _REFUSALS:
                    return _error(request, *_REFUSALS[refusal.code], refusal.message)
                # The cause of an outage may name the operator's files and settings.
                return _error(request, 503, "temporarily_unavailable", "Syncward cannot answer just now. Try again.")
            except Exception as error:
                log_crash(error, page="oauth")
                return _error(request, 500, "server_error", "Something went wrong. Start again from your agent.")

        return handle

    def for_clients(path: str, method: str, handler: Handler) -> Route:
        methods = [method, "OPTIONS"]
        return Route(path, cors_middleware(guarded(handler), methods), methods=methods)

    async def authorize(issuer: Issuer, request: Request) -> Response:
        return await _authorize(issuer, request, documents)

    return [
        for_clients("/.well-known/oauth-authorization-server", "GET", _metadata),
        for_clients("/register", "POST", _register),
        for_clients("/token", "POST", _token),
        for_clients("/revoke", "POST", _revoke),
        Route("/authorize", guarded(authorize), methods=["GET"]),
        Route("/consent", guarded(_consent), methods=["GET", "POST"]),
    ]


async def _metadata(issuer: Issuer, request: Request) -> Response:
    return JSONResponse(issuer.metadata())


async def _register(issuer: Issuer, request: Request) -> Response:
    handler = RegistrationHandler(Provider(issuer), ClientRegistrationOptions(enabled=True))
    return await handler.handle(request)


async def _authorize(issuer: Issuer, request: Request, documents: Documents) -> Response:
    response = await AuthorizationHandler(Provider(issuer, documents)).handle(request)
    if not (location := response.headers.get("location")):
        problem = orjson.loads(bytes(response.body))
        if problem["error"] == "server_error":
            raise Refusal("unavailable", "The client could not be looked up.")
        return _error(request, 400, problem["error"], _UNKNOWN_CLIENT) if _is_browser(request) else response
    if error := dict(parse_qsl(urlsplit(location).query)).get("error"):
        # Anyone can register an address, and must not be able to send browsers there by way of this one.
        if not (is_listed(issuer.settings, request.query_params["client_id"]) or is_loopback(AnyUrl(location))):
            return _error(request, 400, error, "The agent's request is not valid. Start again from it.")
        location = issuer.reply_address(location)  # The SDK leaves `iss` out, and a client may check it.
    return RedirectResponse(location, 303, {"cache-control": "no-store", "referrer-policy": "no-referrer"})


async def _token(issuer: Issuer, request: Request) -> Response:
    _require_form(request)
    resources = (await request.form()).getlist("resource")  # The SDK reads this, and does not check it.
    if not all(issuer.is_own_resource(str(resource)) for resource in resources if resource):
        return _error(request, 400, "invalid_target", f"The only resource here is {issuer.resource}")
    provider = Provider(issuer, names_redirect="redirect_uri" in await request.form())
    response: Response = await TokenHandler(provider, ClientAuthenticator(provider)).handle(request)
    return response


async def _revoke(issuer: Issuer, request: Request) -> Response:
    _require_form(request)
    provider = Provider(issuer)
    return await RevocationHandler(provider, ClientAuthenticator(provider)).handle(request)


async def _consent(issuer: Issuer, request: Request) -> Response:
    from syncward.web.authorization.consent import ConsentPage  # A refresh needs no Jinja.

    page = ConsentPage(issuer, request, await read_form(request, MAX_BODY_BYTES))
    return await run_in_threadpool(page.answer)


async def _within_limit(request: Request) -> Request:
    body = await read_body(request, MAX_BODY_BYTES)

    async def replay() -> Message:
        return {"type": "http.request", "body": body}

    return Request(request.scope, replay)


def _require_form(request: Request) -> None:
    if not request.headers.get("content-type", "").lower().startswith("application/x-www-form-urlencoded"):
        raise invalid("Send the fields as application/x-www-form-urlencoded.")


def _is_browser(request: Request) -> bool:
    path = request.url.path
    return path == "/consent" or (path == "/authorize" and "text/html" in request.headers.get("accept", ""))


def _error(request: Request, status: int, code: str, text: str) -> Response:
    if _is_browser(request):
        from syncward.web.pages.rendering import render

        return render("notice.html", status, text=text)
    return JSONResponse({"error": code, "error_description": text}, status, {"cache-control": "no-store"})
