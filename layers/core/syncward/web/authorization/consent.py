"""The consent page: an approver signs in, and chooses what a client may do."""

import re
from typing import Any
from urllib.parse import urlsplit

from pydantic import AnyUrl
from starlette.datastructures import MultiDict
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from syncward.core.errors import Refusal
from syncward.platform.store import Conflict
from syncward.records.grants import Authorization, Consent, SignIn
from syncward.web.authorization import sign_ins
from syncward.web.authorization.clients import is_loopback
from syncward.web.authorization.documents import is_listed
from syncward.web.authorization.issuer import Issuer
from syncward.web.authorization.limits import MAILS_PER_HOUR
from syncward.web.authorization.tickets import authorization_in
from syncward.web.authorization.tokens import issue_code
from syncward.web.pages.rendering import HEADERS, prompt_reply, render
from syncward.web.passkeys.signatures import signing_prompt, spend_signature

COOKIE_SECONDS = 3600
PERMISSION_WORDS = {
    "read": "Read customers' data and the state of syncs",
    "propose": "Propose writes, for approval",
    "apply": "Run syncs, and send what was approved",
}


class ConsentPage:
    """The cookie is no session: it is a random value that tells this browser from the one in which mail is read."""

    def __init__(self, issuer: Issuer, request: Request, form: MultiDict | None) -> None:
        self._issuer = issuer
        self._services = issuer.services
        self._query = request.query_params
        self._form = form
        self._is_secure = issuer.url.startswith("https:")
        # The prefix keeps a neighbouring subdomain from planting a value of its own.
        self._cookie_name = "__Host-syncward_browser" if self._is_secure else "syncward_browser"
        cookie = request.cookies.get(self._cookie_name, "")
        self._cookie = cookie if re.fullmatch("[0-9a-f]{64}", cookie) else ""

    def answer(self) -> Response:
        if key := self._query.get("sign_in"):
            return self._choose(
                sign_ins.proven_sign_in(self._services, key, self._query.get("secret", ""), self._cookie)
            )
        ticket = self._query.get("request", "")
        if not (asked := authorization_in(self._services, ticket)):
            raise sign_ins.used_or_expired()
        if self._form is None:
            return self._greet(asked)
        if not self._cookie:  # A browser also leaves it out when another site sends the form.
            raise Refusal("forbidden", "Signing in needs a cookie. Allow it, and start again from your agent.")
        if self._form.get("decision") == "deny":
            return self._back_to_client(asked, error="access_denied")
        if self._services.config.require_passkey:
            return self._sign_in_by_passkey(asked, ticket, self._form)
        sign_ins.ask_for_link(self._services, asked, self._cookie, str(self._form.get("email", "")))
        return self._render(asked, "mailed", mails_per_hour=MAILS_PER_HOUR)

    def _greet(self, asked: Authorization) -> Response:
        response = self._render(asked, "passkey" if self._services.config.require_passkey else "mail")
        cookie = self._cookie or self._services.platform.random_hex(32)
        # Lax, since the mailed link is followed from another site.
        response.set_cookie(
            self._cookie_name, cookie, COOKIE_SECONDS, secure=self._is_secure, httponly=True, samesite="lax"
        )
        return response

    def _sign_in_by_passkey(self, asked: Authorization, ticket: str, form: MultiDict) -> Response:
        statement = ["sign in", ticket, self._cookie]
        if "prompt" in form:
            return prompt_reply(signing_prompt(self._services, None, statement))
        try:
            nonce, answer = str(form.get("nonce", "")), str(form.get("answer", ""))
            passkey = spend_signature(self._services, None, statement, nonce, answer)
        except Refusal as refusal:
            if refusal.code != "passkey_refused":
                raise
            return self._render(asked, "passkey", 403, refusal.message)
        sign_in = sign_ins.sign_in_with(self._services, asked, self._cookie, passkey)
        return RedirectResponse(f"consent?sign_in={sign_in.key}", 303, HEADERS)

    def _choose(self, sign_in: SignIn) -> Response:
        asked, form = sign_in.authorization, self._form
        offered = {
            "scope": asked.permissions,
            "connection": list(self._services.config.connections),
            "sync": [sync.name for sync, _ in self._services.syncs.all()],
        }
        ticked = {"scope": asked.permissions, "connection": [], "sync": []}
        problem = None
        if form is not None:
            if form.get("decision") != "allow":
                return self._conclude(sign_in, None)
            ticked = {field: list(dict.fromkeys(map(str, form.getlist(field)))) for field in offered}
            # Dropping a name that has gone could leave no limit at all, so it is refused.
            if any(name not in offered[field] for field in offered for name in ticked[field]):
                problem = "Something that you ticked is not on offer. Choose again."
            elif not ticked["scope"]:
                problem = "Tick at least one thing that it may do, or deny it."
            else:
                consent = Consent(
                    approver=sign_in.approver,
                    permissions=ticked["scope"],
                    connections=ticked["connection"],
                    syncs=ticked["sync"],
                )
                return self._conclude(sign_in, consent)
        return self._render(
            asked,
            "choose",
            400 if problem else 200,
            problem,
            approver=sign_in.approver,
            permission_words=PERMISSION_WORDS,
            connections=offered["connection"],
            syncs=offered["sync"],
            ticked=ticked,
        )

    def _conclude(self, sign_in: SignIn, consent: Consent | None) -> Response:
        table = self._services.table
        try:
            if consent:
                return self._back_to_client(sign_in.authorization, code=issue_code(table, sign_in, consent))
            sign_in.is_spent = True
            table.save(sign_in)
        except Conflict:
            raise sign_ins.used_or_expired() from None
        return self._back_to_client(sign_in.authorization, error="access_denied")

    def _back_to_client(self, asked: Authorization, **fields: str) -> Response:
        address = self._issuer.reply_address(asked.redirect_uri, **fields, state=asked.state)
        return RedirectResponse(address, 303, HEADERS)  # With 307, the browser would send the form there too.

    def _render(
        self, asked: Authorization, step: str, status: int = 200, problem: str | None = None, **values: Any
    ) -> Response:
        has_document = is_listed(self._issuer.settings, asked.client_id)
        return render(
            "consent.html",
            status,
            with_script=step == "passkey",
            leads_away=True,
            asked=asked,
            step=step,
            problem=problem,
            returns_to=urlsplit(asked.redirect_uri).netloc,
            is_local=is_loopback(AnyUrl(asked.redirect_uri)),
            publisher=urlsplit(asked.client_id).hostname if has_document else None,
            **values,
        )
