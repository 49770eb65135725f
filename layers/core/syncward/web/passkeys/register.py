"""The passkeys on record. A change is saved together with its log entry and the news for the approvers."""

from hashlib import sha256
from typing import Literal

from syncward.core.errors import Refusal
from syncward.records.activity import Activity, activity_id
from syncward.records.passkeys import Passkey, PasskeyNotice
from syncward.records.table import Record
from syncward.services import Services
from syncward.web.passkeys.site import site_of

ID_LENGTH = 12


def passkey_id(credential_id: bytes) -> str:
    return sha256(credential_id).hexdigest()[:ID_LENGTH]


def list_passkeys(services: Services) -> list[Passkey]:
    kept = (passkey for passkey in services.table.all(Passkey) if passkey.revoked_at is None)
    return sorted(kept, key=lambda passkey: passkey.created_at)


def is_usable(services: Services, passkey: Passkey | None) -> bool:
    return (
        passkey is not None
        and passkey.revoked_at is None
        and passkey.approver in services.config.approvers
        and passkey.host == site_of(services.platform.url).host
    )


def passkeys_of(services: Services, approver: str) -> list[Passkey]:
    return [one for one in list_passkeys(services) if one.approver == approver and is_usable(services, one)]


def revoke_passkey(services: Services, key: str, by: str) -> Passkey:
    def attempt() -> Passkey:
        passkey = services.table.get(Passkey, key)
        if not passkey or passkey.revoked_at is not None:
            raise Refusal("not_found", "There is no passkey with that id. `syncward approvers list` shows them.")
        passkey.revoked_at = services.clock.now()
        save_and_tell(services, passkey, "revoked", by)
        return passkey

    return services.table.retrying(attempt)


def save_and_tell(
    services: Services, passkey: Passkey, what: Literal["enrolled", "revoked"], by: str, *others: Record
) -> None:
    now = services.clock.now()
    key = activity_id(now, passkey.key, what == "revoked")
    entry = Activity(key=key, at=now, by=by, kind="key", what=f"passkey_{what}")
    entry.subject = passkey.key
    entry.action = passkey.approver
    entry.config = services.config.digest
    notice = PasskeyNotice(key=key, what=what, passkey=passkey.key, approver=passkey.approver, by=by, at=now)
    services.table.save(passkey, entry, notice, *others)
    services.platform.queue.send({"kind": "mail", "name": "approvals"})
