"""What is stored of passkeys. Each kind has a partition of its own, so that a role can be given only some."""

from typing import Literal

from syncward.core.clock import DAY
from syncward.records.table import Record


class Passkey(Record):
    """Keyed by the start of its credential id's hash. It stays when revoked, so it cannot be enrolled again."""

    partition = "passkey"

    approver: str
    credential_id: bytes
    public_key: bytes
    host: str  # It works there only.
    name: str
    created_at: float
    revoked_at: float | None = None


class PasskeyUse(Record):
    """Apart from the passkey, so that the right to check a signature is not the right to enrol."""

    partition = "passkey_use"

    count: int = 0  # The authenticator's own. Synced passkeys stay at 0.
    at: float | None = None


class SpentChallenge(Record):
    """That it exists is what stops a replay."""

    partition = "challenge"

    expires_at: float

    def discard_after(self) -> float:
        return self.expires_at + DAY


class Enrolment(Record):
    """The right to enrol one passkey. Keyed by a digest of its link's token."""

    partition = "enrolment"

    approver: str
    by: str
    vouched_by: str | None = None  # The passkey that asked for it, unless the operator did.
    expires_at: float
    is_spent: bool = False

    def discard_after(self) -> float:
        return self.expires_at + DAY


class PasskeyNotice(Record):
    """News that the approvers are owed. It is deleted once all have had it."""

    partition = "passkey_notice"

    what: Literal["enrolled", "revoked"]
    passkey: str
    approver: str
    by: str
    at: float
    mailed_to: list[str] = []

    def discard_after(self) -> float:
        return self.at + 30 * DAY
