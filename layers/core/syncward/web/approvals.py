"""The routes of the pages. A GET changes nothing, and without a mailed link nothing is shown."""

from collections.abc import Callable

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MultiDict
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from syncward.core.errors import Refusal
from syncward.core.logs import log, log_crash
from syncward.proposals.links import person_with, request_fresh_link
from syncward.records.proposal import NEEDS_A_PERSON
from syncward.services import Services
from syncward.web.bodies import read_form
from syncward.web.pages.rendering import HEADERS, render
from syncward.web.pages.visit import STATUSES, Visit
from syncward.web.passkeys.site import LOCAL_ADDRESSES, site_of

MAX_FORM_BYTES = 100_000

_PAGES = ("approvals", "activity", "syncs", "passkeys")


def approval_routes(open_services: Callable[[], Services]) -> list[Route]:
    def route(path: str, page: str) -> Route:
        async def handle(request: Request) -> Response:
            try:
                form = await read_form(request, MAX_FORM_BYTES)
                return await run_in_threadpool(lambda: _answer(open_services(), page, request, form))
            except Refusal as refusal:
                status = STATUSES.get(refusal.code, 503)
                log("page_refused", code=refusal.code)
                return render("notice.html", status, text=_notice(status, refusal))
            except Exception as error:
                log_crash(error, page=page)
                text = "Something went wrong. Open the link again to see where it stands."
                return render("notice.html", 500, text=text)

        return Route(path, handle, methods=["GET", "POST"])

    return [*(route(f"/{page}", page) for page in _PAGES), route("/approvals/{proposal_id}", "approvals")]


def _answer(services: Services, page: str, request: Request, form: MultiDict | None) -> Response:
    if form is None and (address := _address_for_passkeys(services, page, request)):
        return RedirectResponse(address, 303, HEADERS)
    if page == "passkeys" and "enrol" in request.query_params:
        from syncward.web.pages.passkeys import enrolment_page

        return enrolment_page(services, request.query_params["enrol"], form)
    token = str((form and form.get("token")) or request.query_params.get("token", ""))
    proposal_id = request.path_params.get("proposal_id")
    if not (person := person_with(services.proposals, services.config, token)):
        return _without_authority(services, page, proposal_id, form, has_token=bool(token))
    return _show(Visit(services, person, token, request.query_params, form), page, proposal_id)


def _show(visit: Visit, page: str, proposal_id: str | None) -> Response:
    """A page is imported when it is first shown, since most load the sync engine and /health needs none of them."""
    if proposal_id:
        from syncward.web.pages.proposal import proposal_page

        return proposal_page(visit, proposal_id)
    if page == "activity":
        from syncward.web.pages.activity import activity_page

        return activity_page(visit)
    if page == "syncs":
        from syncward.web.pages.syncs import syncs_page

        return syncs_page(visit)
    if page == "passkeys":
        from syncward.web.pages.passkeys import passkeys_page

        return passkeys_page(visit)
    from syncward.web.pages.inbox import inbox_page

    return inbox_page(visit)


def _address_for_passkeys(services: Services, page: str, request: Request) -> str | None:
    """Links name 127.0.0.1, where a browser refuses passkeys. The same server is also at localhost."""
    needs_passkeys = services.config.require_passkey or page == "passkeys"
    if needs_passkeys and request.url.hostname in LOCAL_ADDRESSES:
        site = site_of(services.platform.url)
        if site.host == "localhost":
            return f"{site.url}{request.url.path}?{request.url.query}".removesuffix("?")
    return None


def _without_authority(
    services: Services, page: str, proposal_id: str | None, form: MultiDict | None, *, has_token: bool
) -> Response:
    proposal = services.proposals.get(proposal_id) if proposal_id else None
    state = proposal.status_at(services.clock.now()) if proposal else None
    status = 403 if has_token or form is not None else 200
    asked = None
    if form is not None and "decision" not in form and "pause" not in form and "prompt" not in form:
        asked = request_fresh_link(services.proposals, proposal_id, page)
        status = 200 if asked else 429
    if proposal and proposal.was_given_up:
        state = "unknown"  # To call it failed would say that it did not go out.
    is_settled = proposal is not None and proposal.status_at(services.clock.now()) not in NEEDS_A_PERSON
    return render("locked.html", status, state=state, is_settled=is_settled, asked=asked, stale=has_token)


def _notice(status: int, refusal: Refusal) -> str:
    if status == 404:
        return "There is no such proposal or sync."
    if status == 503:
        # The visitor may be anyone, and the cause of an outage may name the operator's files and settings.
        return "Syncward cannot answer just now. Try again shortly."
    return refusal.message
