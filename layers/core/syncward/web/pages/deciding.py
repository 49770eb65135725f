"""Taking a form's decision. It covers the proposals and the digests that the page showed, and no others."""

from collections import Counter
from dataclasses import replace

from starlette.datastructures import MultiDict
from starlette.responses import Response

from syncward.core.errors import Refusal, invalid
from syncward.core.logs import log
from syncward.proposals.decisions import VERDICTS, Decision, TooLate, Verdict, decide, keep_late_comment
from syncward.proposals.gists import gist_of
from syncward.web.pages.outcomes import who_settled
from syncward.web.pages.rendering import prompt_reply
from syncward.web.pages.review import Reviewer
from syncward.web.pages.visit import STATUSES, Note, Visit
from syncward.web.passkeys.challenges import Statement
from syncward.web.passkeys.signatures import signing_prompt, spend_signature

MAX_COMMENT_CHARACTERS = 2000
INBOX_PAGE = 50
_NONE_TICKED = "Nothing was decided. Tick at least one request."


def passkey_prompt(visit: Visit, form: MultiDict, proposal_id: str | None) -> Response:
    """What the page's script has the passkey sign, before it sends the same form again with the answer."""
    _verdict(visit, form, _comment(form))
    if not proposal_id and not form.getlist("proposal"):
        raise invalid(_NONE_TICKED)
    return prompt_reply(signing_prompt(visit.services, visit.person, _statement(visit, form, proposal_id)))


def take_decision(visit: Visit, form: MultiDict, proposal_id: str | None) -> None:
    """What came of it goes into the visit's notes and status. With no `proposal_id`, the form is the inbox's."""
    comment = _comment(form)
    try:
        decision = Decision(visit.person, _verdict(visit, form, comment), "", comment=comment or None)
        if not proposal_id and not form.getlist("proposal"):
            raise invalid(_NONE_TICKED)
        if visit.needs_passkey:
            decision = replace(decision, passkey=_signing_passkey(visit, form, proposal_id))
        if proposal_id:
            shown = replace(decision, shown=str(form.get("digest", "")), content=str(form.get("content", "")))
            _decide_on_its_page(visit, proposal_id, shown)
        else:
            _decide_ticked(visit, form, decision)
    except Refusal as refusal:
        if refusal.code not in STATUSES:
            raise
        visit.notes.append(Note("bad", refusal.message))
        visit.status = STATUSES[refusal.code]
        visit.unused_comment = comment


def _comment(form: MultiDict) -> str:
    # A browser counts a line break as one character, and sends it as two.
    return str(form.get("comment", "")).replace("\r\n", "\n").strip()


def _statement(visit: Visit, form: MultiDict, proposal_id: str | None) -> Statement:
    """Every field of the form that a decision is made from."""
    fields = [form.getlist(name) for name in ("decision", "digest", "content", "proposal")]
    return ["decide", visit.person, proposal_id, *fields, _comment(form)]


def _signing_passkey(visit: Visit, form: MultiDict, proposal_id: str | None) -> str:
    nonce, answer = str(form.get("nonce", "")), str(form.get("answer", ""))
    try:
        return spend_signature(visit.services, visit.person, _statement(visit, form, proposal_id), nonce, answer).key
    except Refusal as refusal:
        if refusal.code != "passkey_refused":
            raise
        raise Refusal(refusal.code, f"Nothing was decided. {refusal.message}") from None


def _verdict(visit: Visit, form: MultiDict, comment: str) -> Verdict:
    if not visit.can_decide:
        raise Refusal("not_an_approver", "Nothing was decided. Only an approver can decide, and you are an operator.")
    verdict = next((verdict for verdict in VERDICTS if verdict == form.get("decision")), None)
    if not verdict or not form.get("confirm"):
        raise invalid("Nothing was decided. Tick the box, then press a button.")
    if len(comment) > MAX_COMMENT_CHARACTERS:
        raise invalid(f"Nothing was decided. Shorten the comment to {MAX_COMMENT_CHARACTERS:,} characters.")
    return verdict


def _decide_on_its_page(visit: Visit, proposal_id: str, decision: Decision) -> None:
    review = Reviewer(visit.services).review(proposal_id)
    if not review.binds_content:
        decision = replace(decision, content=None)
    elif decision.verdict == "approve" and review.status == "pending" and not decision.content:
        raise invalid("This can be approved only on a page that shows its content.")
    try:
        _decide(visit, proposal_id, decision)
    except TooLate as late:
        if not late.is_repeat:
            kept = _keep_comment(visit, proposal_id, decision)
            visit.notes.append(Note("warn", f"Your decision came too late. {who_settled(visit, late.proposal)} {kept}"))
            visit.status = STATUSES[late.code]


def _decide_ticked(visit: Visit, form: MultiDict, decision: Decision) -> None:
    ticked = [str(choice).partition(":") for choice in form.getlist("proposal")[:INBOX_PAGE]]
    if decision.verdict not in ("approve", "reject"):
        raise invalid(_NONE_TICKED)
    if decision.verdict == "reject":
        # A rejection cancels the proposals that depend on it. Reject the later ones first, so that they are
        # recorded as rejected by this person, not as cancelled.
        ticked.reverse()
    reviewer, done = Reviewer(visit.services), "approved" if decision.verdict == "approve" else "rejected"
    results: Counter[Note] = Counter()  # Each text follows its count, so that fifty alike make one line.
    for proposal_id, _, digest in ticked:
        review = reviewer.review(proposal_id)
        try:
            if (
                review.status == "pending"
                and review.needs_own_page
                and (decision.verdict == "approve" or review.is_guard)
            ):
                raise invalid("It can be decided only on its own page.")
            _decide(visit, proposal_id, replace(decision, shown=digest))
            results[Note("good", f"{done}.")] += 1
        except TooLate as late:
            if late.is_repeat:
                results[Note("good", f"already {done} by you.")] += 1
            else:
                kept = _keep_comment(visit, proposal_id, decision)
                results[Note("warn", f"not {done}: you came too late. {who_settled(visit, late.proposal)} {kept}")] += 1
        except Refusal as refusal:
            if refusal.code not in STATUSES:
                raise
            gist = gist_of(visit.services.config, review.proposal)
            results[Note("bad", f"not {done} ({gist}). {refusal.message}")] += 1
    visit.notes += (Note(note.tone, f"{count} {note.text}".rstrip()) for note, count in results.items())


def _decide(visit: Visit, proposal_id: str, decision: Decision) -> None:
    decide(visit.services.proposals, visit.services.config, proposal_id, decision)
    log("decision", proposal_id=proposal_id, verdict=decision.verdict, passkey=decision.passkey)


def _keep_comment(visit: Visit, proposal_id: str, decision: Decision) -> str:
    """Returns a sentence on what became of it."""
    if not decision.comment:
        return ""
    if keep_late_comment(visit.services.proposals, proposal_id, visit.person, decision.comment):
        return "Your comment is kept with it."
    return f"Your comment could not be kept: {decision.comment}"
