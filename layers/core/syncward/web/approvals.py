"""The approval pages. A GET changes nothing, and a decision needs a mailed token, a ticked box and a POST."""

from collections.abc import Callable
from typing import Any
from urllib.parse import parse_qsl

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MultiDict
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from syncward.core.errors import Refusal
from syncward.core.logs import log, log_crash
from syncward.proposals.decisions import VERDICTS, Decision, Verdict, decide
from syncward.proposals.erased import ErasedPeople
from syncward.proposals.links import approver_with, request_fresh_link
from syncward.records.proposal import NEEDS_A_PERSON
from syncward.services import Services
from syncward.web.bodies import read_body
from syncward.web.pages import render
from syncward.web.review import Review, add_live_preview, review_of

MAX_FORM_BYTES = 100_000
MAX_COMMENT_CHARACTERS = 2000
INBOX_PAGE = 50

_STATUSES = {"not_found": 404, "too_large": 413, "already_decided": 409, "input_changed": 409, "invalid_input": 400}


def approval_routes(open_services: Callable[[], Services]) -> list[Route]:
    async def handle(request: Request) -> Response:
        try:
            body = await read_body(request, MAX_FORM_BYTES) if request.method == "POST" else b""
            form = MultiDict(parse_qsl(body.decode(errors="replace")))
            return await run_in_threadpool(lambda: _Visit(open_services(), request, form).answer())
        except Refusal as refusal:
            status = _STATUSES.get(refusal.code, 503)
            log("page_refused", code=refusal.code)
            return render("notice.html", status, text=_notice(status, refusal))
        except Exception as error:
            log_crash(error, page="approvals")
            return render("notice.html", 500, text="Something went wrong. Open the link again to see where it stands.")

    return [Route(path, handle, methods=["GET", "POST"]) for path in ("/approvals", "/approvals/{proposal_id}")]


def _notice(status: int, refusal: Refusal) -> str:
    if status == 404:
        return "There is no such proposal."
    if status == 503:
        # The visitor may be anyone, and the cause of an outage may name the operator's files and settings.
        return "Syncward cannot answer just now. Try again shortly."
    return refusal.message


class _Visit:
    def __init__(self, services: Services, request: Request, form: MultiDict) -> None:
        self._services = services
        self._request = request
        self._form = form
        self._proposal_id: str | None = request.path_params.get("proposal_id")
        self._token = str(form.get("token") or request.query_params.get("token", ""))
        self._approver = approver_with(services.proposals, services.config, self._token)
        self._erased = ErasedPeople(services.table, services.digests)

    def answer(self) -> Response:
        if not self._approver:
            return self._without_authority()
        notes: list[str] = []
        problems: list[str] = []
        status = 200
        if self._request.method == "POST":
            try:
                self._decide(self._approver, notes, problems)
            except Refusal as refusal:
                if refusal.code not in _STATUSES:
                    raise
                problems.append(refusal.message)
                status = _STATUSES[refusal.code]
        values = {"token": self._token, "approver": self._approver, "notes": notes, "problems": problems}
        values["comment"] = self._form.get("comment", "") if problems else ""
        if self._proposal_id:
            return self._proposal(self._proposal_id, status, values)
        return self._inbox(status, values)

    def _without_authority(self) -> Response:
        proposals = self._services.proposals
        proposal = proposals.get(self._proposal_id) if self._proposal_id else None
        state = proposal.status_at(self._services.clock.now()) if proposal else None
        can_ask = state is None or state in NEEDS_A_PERSON
        is_post = self._request.method == "POST"
        status = 403 if self._token or is_post else 200
        asked = None
        if can_ask and is_post and "decision" not in self._form:
            asked = request_fresh_link(proposals, self._proposal_id)
            status = 200 if asked else 429
        return render("locked.html", status, state=state, can_ask=can_ask, asked=asked, stale=bool(self._token))

    def _decide(self, approver: str, notes: list[str], problems: list[str]) -> None:
        form = self._form
        verdict = next((verdict for verdict in VERDICTS if verdict == form.get("decision")), None)
        if not verdict or not form.get("confirm"):
            raise Refusal("invalid_input", "Nothing was decided. Tick the box, then press a button.")
        comment = str(form.get("comment", "")).strip() or None
        if comment and len(comment) > MAX_COMMENT_CHARACTERS:
            raise Refusal("invalid_input", f"Shorten the comment to {MAX_COMMENT_CHARACTERS:,} characters.")
        chosen = self._chosen()
        if verdict == "reject":
            # A rejection cancels the proposals that depend on it. Reject the later ones first, so that they are
            # recorded as rejected by this person, not as cancelled.
            chosen.reverse()
        decided = 0
        for proposal_id, digest in chosen:
            try:
                content = self._content_shown(proposal_id, verdict)
                decision = Decision(approver, verdict, digest, content, comment)
                decide(self._services.proposals, self._services.config, proposal_id, decision)
            except Refusal as refusal:
                if self._proposal_id or refusal.code not in _STATUSES:
                    raise
                problems.append(f"{proposal_id[:40]}: {refusal.message}")
            else:
                decided += 1
                log("decision", proposal_id=proposal_id, verdict=verdict)
        if decided and not self._proposal_id:
            notes.append(f"{decided} {'approved' if verdict == 'approve' else 'rejected'}.")

    def _chosen(self) -> list[tuple[str, str]]:
        """The id of each proposal that the form decides, with the digest that its page showed."""
        if self._proposal_id:
            return [(self._proposal_id, str(self._form.get("digest", "")))]
        chosen = []
        for choice in self._form.getlist("proposal")[:INBOX_PAGE]:
            proposal_id, _, digest = str(choice).partition(":")
            chosen.append((proposal_id, digest))
        if not chosen:
            raise Refusal("invalid_input", "Nothing was decided. Tick at least one write.")
        return chosen

    def _content_shown(self, proposal_id: str, verdict: Verdict) -> str | None:
        """The digest of the content that the page showed. Refuses if the page showed too little for this verdict."""
        review = self._review(proposal_id)
        from_inbox = not self._proposal_id
        if from_inbox and verdict != "reject" and review.needs_own_page:
            raise Refusal("invalid_input", "This can be decided only on its own page.")
        if not review.binds_content:
            return None
        content = str(self._form.get("content", ""))
        if verdict == "approve" and not content:
            raise Refusal("invalid_input", "This can be approved only on a page that shows its content.")
        return content or None

    def _proposal(self, proposal_id: str, status: int, values: dict[str, Any]) -> Response:
        review = self._review(proposal_id)
        if review.status == "pending":
            add_live_preview(self._services, review)
        others = [other for other, _ in self._waiting() if other != proposal_id]
        return render("proposal.html", status, review=review, others=others, **values)

    def _review(self, proposal_id: str) -> Review:
        return review_of(self._services, self._services.proposals.get(proposal_id), self._erased)

    def _waiting(self) -> list[tuple[str, int]]:
        """Each id that needs a person, with how many later writes it holds up."""
        now = self._services.clock.now()
        waiting = []
        for entries in self._services.proposals.queues.all().values():
            # A pending entry that is due has expired, though the scheduler may not have stored that yet.
            live = [entry for entry in entries if not (entry.status == "pending" and entry.is_due(now))]
            undecided = [index for index, entry in enumerate(live) if entry.status in NEEDS_A_PERSON]
            for index in undecided:
                # The queue stops at the first of them, so only that one is said to hold up the rest.
                writes_behind = len(live) - index - 1 if index == undecided[0] else 0
                waiting.append((live[index].proposal_id, writes_behind))
        return waiting

    def _inbox(self, status: int, values: dict[str, Any]) -> Response:
        waiting = self._waiting()
        query = self._request.query_params
        asked_start = query.get("from", "")
        start = 0
        if asked_start.isdecimal() and len(asked_start) < 8 and int(asked_start) < len(waiting):
            start = int(asked_start)
        rows = [(self._review(proposal_id), blocks) for proposal_id, blocks in waiting[start : start + INBOX_PAGE]]
        following = start + INBOX_PAGE if start + INBOX_PAGE < len(waiting) else None
        tick_all = "all" in query and self._request.method == "GET"
        page = {"rows": rows, "total": len(waiting), "start": start, "following": following, "tick_all": tick_all}
        return render("inbox.html", status, **page, **values)
