"""What the built-in OAuth server stores. Codes, tokens and cookies are here only as hashes."""

from syncward.core.clock import DAY
from syncward.records.table import Part, Record

UNUSED_CLIENT_SECONDS = 7 * DAY


class Authorization(Part):
    """What a client asked for, once it has been checked."""

    client_id: str
    client_name: str
    redirect_uri: str
    code_challenge: str
    state: str | None
    permissions: list[str]
    resource: str
    expires_at: float


class Consent(Part):
    """What an approver allowed."""

    approver: str
    permissions: list[str]
    connections: list[str]
    syncs: list[str]


class RegisteredClient(Record):
    partition = "oauth_client"

    name: str
    redirect_uris: list[str]
    created_at: float
    has_had_grant: bool = False

    def discard_after(self) -> float | None:
        """Anyone may register. One that an approver let in is kept, since some clients never register again."""
        return None if self.has_had_grant else self.created_at + UNUSED_CLIENT_SECONDS


class SignIn(Record):
    """One browser's claim to be an approver, for one authorization. A passkey or a mailed link proves it."""

    partition = "sign_in"

    approver: str
    authorization: Authorization
    browser: str  # A digest of its cookie.
    passkey: str | None = None
    expires_at: float
    is_spent: bool = False

    def discard_after(self) -> float:
        return self.expires_at


class SignInLink(Record):
    """Keyed as its sign-in is. Only the notifier writes it, and it writes no sign-in."""

    partition = "sign_in_link"

    digest: str = ""
    is_mailed: bool = False
    expires_at: float

    def discard_after(self) -> float:
        return self.expires_at + DAY


class Code(Record):
    partition = "oauth_code"

    authorization: Authorization
    consent: Consent
    grant_id: str
    passkey: str | None = None  # The one that the approver signed in with.
    expires_at: float
    spent_at: float | None = None

    def discard_after(self) -> float:
        return self.expires_at + DAY


class IssuedToken(Part):
    hash: str
    permissions: list[str]
    expires_at: float


class Grant(Record):
    """One client's access. Its tokens name it, so one read checks a token and one write ends them all."""

    partition = "grant"

    client_id: str
    client_name: str
    resource: str
    consent: Consent
    created_at: float
    expires_at: float = 0  # Each refresh moves it on.
    revoked_at: float | None = None
    access_tokens: list[IssuedToken] = []
    refresh_hash: str = ""
    stem_hash: str = ""  # Of the start that all its refresh tokens share, by which even the oldest is known.
    spent_refresh_hashes: dict[str, float] = {}  # With when each was spent.

    def is_live(self, now: float) -> bool:
        return self.revoked_at is None and now < self.expires_at

    def discard_after(self) -> float:
        return (self.revoked_at or self.expires_at) + DAY


class Tally(Record):
    """When something that strangers can ask for was last done."""

    partition = "oauth_tally"

    times: list[float] = []

    def discard_after(self) -> float:
        return max(self.times, default=0) + DAY
