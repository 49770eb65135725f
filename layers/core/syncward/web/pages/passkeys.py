"""The pages on which an approver enrols a passkey, sees their own, and signs for another."""

from starlette.datastructures import MultiDict
from starlette.responses import Response

from syncward.core.errors import Refusal
from syncward.core.logs import log
from syncward.services import Services
from syncward.web.pages.rendering import prompt_reply, render
from syncward.web.pages.visit import Note, Visit
from syncward.web.passkeys.enrolment import enrol, enrolment_link, enrolment_prompt, open_enrolment
from syncward.web.passkeys.register import passkeys_of
from syncward.web.passkeys.signatures import signing_prompt, spend_signature

_DEAD_LINK = "This link has been used, or has expired. Ask the operator for a new one."


def enrolment_page(services: Services, token: str, form: MultiDict | None) -> Response:
    """Opening it spends nothing, so the link can be carried from one browser to another."""
    if not (enrolment := open_enrolment(services, token)):
        return render("notice.html", 403, text=_DEAD_LINK)
    passkey, problem = None, None
    if form is not None:
        if "prompt" in form:
            return prompt_reply(enrolment_prompt(services, enrolment))
        try:
            name, nonce, answer = (str(form.get(field, "")) for field in ("name", "nonce", "answer"))
            passkey = enrol(services, enrolment, name, nonce, answer)
            log("passkey_enrolled", passkey=passkey.key)
        except Refusal as refusal:
            if refusal.code != "passkey_refused":
                raise
            problem = refusal.message
    return render(
        "enrol.html",
        403 if problem else 200,
        with_script=True,
        approver=enrolment.approver,
        passkey=passkey,
        problem=problem,
        is_required=services.config.require_passkey,
    )


def passkeys_page(visit: Visit) -> Response:
    services, form, link = visit.services, visit.form, None
    statement = ["add a passkey", visit.person]
    if form is not None:
        if "prompt" in form:
            return prompt_reply(signing_prompt(services, visit.person, statement))
        try:
            nonce, answer = str(form.get("nonce", "")), str(form.get("answer", ""))
            passkey = spend_signature(services, visit.person, statement, nonce, answer)
            link = enrolment_link(services, visit.person, visit.person, vouched_by=passkey.key)
        except Refusal as refusal:
            if refusal.code != "passkey_refused":
                raise
            visit.notes.append(Note("bad", refusal.message))
            visit.status = 403
    return visit.render("passkeys.html", with_script=True, passkeys=passkeys_of(services, visit.person), link=link)
