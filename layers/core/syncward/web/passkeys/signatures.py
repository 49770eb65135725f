"""Asking a passkey to sign a statement, and checking that it did."""

import orjson

from syncward.core.logs import log
from syncward.platform.store import Conflict
from syncward.records.passkeys import Passkey, PasskeyUse, SpentChallenge
from syncward.services import Services
from syncward.web.passkeys.challenges import (
    CHALLENGE_SECONDS,
    Prompt,
    Statement,
    challenge_for,
    checked_expiry,
    new_nonce,
    refused,
)
from syncward.web.passkeys.register import is_usable, passkey_id, passkeys_of
from syncward.web.passkeys.site import site_of

_USED = "That touch of the passkey was already used."


def signing_prompt(services: Services, approver: str | None, statement: Statement) -> Prompt:
    """With no approver, the browser offers whichever passkeys it has for this site."""
    from webauthn import generate_authentication_options, options_to_json
    from webauthn.helpers.structs import PublicKeyCredentialDescriptor, UserVerificationRequirement

    own = _require_passkeys(services, approver) if approver else []
    nonce = new_nonce(services)
    options = generate_authentication_options(
        rp_id=site_of(services.platform.url).host,
        challenge=challenge_for(services, nonce, statement),
        timeout=int(CHALLENGE_SECONDS * 1000),
        allow_credentials=[PublicKeyCredentialDescriptor(id=passkey.credential_id) for passkey in own],
        user_verification=UserVerificationRequirement.REQUIRED,
    )
    return {"nonce": nonce, "get": orjson.loads(options_to_json(options))}


def spend_signature(services: Services, approver: str | None, statement: Statement, nonce: str, answer: str) -> Passkey:
    """Return the passkey that signed the statement. The same answer is never accepted again."""
    if not answer:
        if approver:
            _require_passkeys(services, approver)
        raise refused("This needs your passkey. Open the page in your usual browser, with JavaScript on.")
    table = services.table
    spent = SpentChallenge(key=nonce, expires_at=checked_expiry(services, nonce))
    if table.get(SpentChallenge, nonce):
        raise refused(_USED)
    passkey = _claimed_passkey(services, approver, answer)
    use = table.get(PasskeyUse, passkey.key) or PasskeyUse(key=passkey.key)
    use.count = _verified_count(services, passkey, use, challenge_for(services, nonce, statement), answer)
    use.at = services.clock.now()
    try:
        table.save(spent, use)
    except Conflict:
        raise refused(_USED) from None
    return passkey


def _require_passkeys(services: Services, approver: str) -> list[Passkey]:
    if not (own := passkeys_of(services, approver)):
        raise refused("You have no passkey here. Ask the operator for a link to enrol one.")
    return own


def _claimed_passkey(services: Services, approver: str | None, answer: str) -> Passkey:
    """The library checks a signature against the key that it is given, and does not ask whose that is."""
    from webauthn.helpers import parse_authentication_credential_json

    try:
        credential_id = parse_authentication_credential_json(answer).raw_id
    except Exception:  # The library lets many kinds through when its input is malformed.
        raise refused("The passkey's answer could not be read. Try again.") from None
    passkey = services.table.get(Passkey, passkey_id(credential_id))
    if not (passkey and is_usable(services, passkey) and approver in (None, passkey.approver)):
        raise refused("That passkey is not enrolled for you here, or has been revoked.")
    return passkey


def _verified_count(services: Services, passkey: Passkey, use: PasskeyUse, challenge: bytes, answer: str) -> int:
    from webauthn import verify_authentication_response

    try:
        return verify_authentication_response(
            credential=answer,
            expected_challenge=challenge,
            expected_rp_id=passkey.host,
            expected_origin=site_of(services.platform.url).origin,
            credential_public_key=passkey.public_key,
            credential_current_sign_count=use.count,
            require_user_verification=True,
        ).new_sign_count
    except Exception as error:
        log("passkey_refused", passkey=passkey.key, error=type(error).__name__)
        raise refused("The passkey did not sign this, or did not check that it was you. Try again.") from None
