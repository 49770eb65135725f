"""Enrolling a passkey, from a link that the operator printed or that another passkey signed for. None is mailed."""

import orjson

from syncward.core.clock import HOUR, MINUTE
from syncward.platform.store import Conflict
from syncward.records.passkeys import Enrolment, Passkey, PasskeyUse
from syncward.services import Services
from syncward.web.passkeys.challenges import (
    CHALLENGE_SECONDS,
    Prompt,
    challenge_for,
    checked_expiry,
    new_nonce,
    refused,
)
from syncward.web.passkeys.register import is_usable, passkey_id, passkeys_of, save_and_tell
from syncward.web.passkeys.site import site_of

PRINTED_LINK_SECONDS = 24 * HOUR
VOUCHED_LINK_SECONDS = 15 * MINUTE
MAX_NAME_CHARACTERS = 40


def enrolment_link(services: Services, approver: str, by: str, vouched_by: str | None = None) -> str:
    token = services.platform.random_hex(32)
    expires_at = services.clock.now() + (VOUCHED_LINK_SECONDS if vouched_by else PRINTED_LINK_SECONDS)
    key = services.digests.of("enrolment", token)
    services.table.save(Enrolment(key=key, approver=approver, by=by, vouched_by=vouched_by, expires_at=expires_at))
    return f"{site_of(services.platform.url).url}/passkeys?enrol={token}"


def open_enrolment(services: Services, token: str) -> Enrolment | None:
    enrolment = services.table.get(Enrolment, services.digests.of("enrolment", token))
    if not enrolment or enrolment.is_spent or services.clock.now() >= enrolment.expires_at:
        return None
    # Revoking a stolen passkey must also end the links that it made.
    if enrolment.vouched_by and not is_usable(services, services.table.get(Passkey, enrolment.vouched_by)):
        return None
    return enrolment if enrolment.approver in services.config.approvers else None


def enrolment_prompt(services: Services, enrolment: Enrolment) -> Prompt:
    from webauthn import generate_registration_options, options_to_json
    from webauthn.helpers import structs

    nonce, own = new_nonce(services), passkeys_of(services, enrolment.approver)
    options = generate_registration_options(
        rp_id=site_of(services.platform.url).host,
        rp_name="Syncward",
        user_name=enrolment.approver,
        user_id=services.digests.of("passkey user", enrolment.approver).encode(),
        challenge=challenge_for(services, nonce, ["enrol", enrolment.key]),
        timeout=int(CHALLENGE_SECONDS * 1000),
        # A resident key lets the consent page sign an approver in without asking who they are.
        authenticator_selection=structs.AuthenticatorSelectionCriteria(
            resident_key=structs.ResidentKeyRequirement.REQUIRED,
            user_verification=structs.UserVerificationRequirement.REQUIRED,
        ),
        exclude_credentials=[structs.PublicKeyCredentialDescriptor(id=passkey.credential_id) for passkey in own],
    )
    return {"nonce": nonce, "create": orjson.loads(options_to_json(options))}


def enrol(services: Services, enrolment: Enrolment, name: str, nonce: str, answer: str) -> Passkey:
    from webauthn import verify_registration_response

    if not answer:
        raise refused("No passkey was made. Open the link in your usual browser, with JavaScript on.")
    checked_expiry(services, nonce)
    site = site_of(services.platform.url)
    try:
        made = verify_registration_response(
            credential=answer,
            expected_challenge=challenge_for(services, nonce, ["enrol", enrolment.key]),
            expected_rp_id=site.host,
            expected_origin=site.origin,
            require_user_verification=True,
        )
    except Exception:  # The library lets many kinds through when its input is malformed.
        raise refused("The passkey was not accepted. It must check a fingerprint, a face or a PIN.") from None
    passkey = Passkey(
        key=passkey_id(made.credential_id),
        approver=enrolment.approver,
        credential_id=made.credential_id,
        public_key=made.credential_public_key,
        host=site.host,
        name=" ".join(name.split())[:MAX_NAME_CHARACTERS] or "Passkey",
        created_at=services.clock.now(),
    )
    enrolment.is_spent = True
    use = PasskeyUse(key=passkey.key, count=made.sign_count)
    try:
        save_and_tell(services, passkey, "enrolled", enrolment.by, enrolment, use)
    except Conflict:
        raise refused("This link or this passkey has been used before.") from None
    return passkey
