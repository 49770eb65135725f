"""Signing an approver in for one authorization, in one browser. It opens nothing else, and ends when it is used."""

import hmac

from syncward.core.clock import MINUTE
from syncward.core.errors import Refusal
from syncward.core.logs import log
from syncward.proposals.sign_in_mail import link_digest
from syncward.records.grants import Authorization, SignIn, SignInLink
from syncward.records.passkeys import Passkey
from syncward.services import Services
from syncward.web.authorization.limits import MAILS_PER_HOUR, save_within_limit
from syncward.web.passkeys.register import is_usable

SIGN_IN_SECONDS = 15 * MINUTE


def ask_for_link(services: Services, authorization: Authorization, cookie: str, email: str) -> None:
    """It says nothing of what it did, so that a stranger is not told who the approvers are."""
    approver = services.config.approver_named(email)
    if not approver:
        return
    sign_in = _new(services, authorization, cookie, approver)
    if save_within_limit(services.table, f"mail/{services.digests.of('approver', approver)}", MAILS_PER_HOUR, sign_in):
        services.platform.queue.send({"kind": "mail", "name": "approvals"})
    else:
        log("sign_in_mail_capped")


def sign_in_with(services: Services, authorization: Authorization, cookie: str, passkey: Passkey) -> SignIn:
    """The caller has checked the passkey's signature."""
    sign_in = _new(services, authorization, cookie, passkey.approver)
    sign_in.passkey = passkey.key
    services.table.save(sign_in)
    return sign_in


def proven_sign_in(services: Services, key: str, secret: str, cookie: str) -> SignIn:
    sign_in = services.table.get(SignIn, key)
    if not sign_in or not _is_open(services, sign_in) or not _is_proven(services, sign_in, secret):
        raise used_or_expired()
    if not hmac.compare_digest(sign_in.browser, services.digests.of("browser", cookie)):
        message = "This link works only in the browser where you began. Copy it, and paste it there."
        raise Refusal("forbidden", message)
    return sign_in


def used_or_expired() -> Refusal:
    return Refusal("forbidden", "This link has been used, or has expired. Start again from your agent.")


def _new(services: Services, authorization: Authorization, cookie: str, approver: str) -> SignIn:
    return SignIn(
        key=services.platform.random_hex(16),
        approver=approver,
        authorization=authorization,
        browser=services.digests.of("browser", cookie),
        expires_at=services.clock.now() + SIGN_IN_SECONDS,
    )


def _is_open(services: Services, sign_in: SignIn) -> bool:
    is_in_time = services.clock.now() < sign_in.expires_at
    return is_in_time and not sign_in.is_spent and sign_in.approver in services.config.approvers


def _is_proven(services: Services, sign_in: SignIn, secret: str) -> bool:
    if sign_in.passkey:
        return is_usable(services, services.table.get(Passkey, sign_in.passkey))
    if services.config.require_passkey:
        return False
    link = services.table.get(SignInLink, sign_in.key)
    return link is not None and hmac.compare_digest(link.digest, link_digest(services.digests, secret))
