"""Issuing codes and tokens. A code or a refresh token is spent in the write that stores what replaces it."""

import hmac
from typing import NamedTuple

from syncward.core.clock import DAY, HOUR, MINUTE
from syncward.records.grants import Code, Consent, Grant, IssuedToken, RegisteredClient, SignIn
from syncward.records.table import Record, Table
from syncward.web.grants import REFRESH_TOKEN_PREFIX, grant_named_by, log_entry, revoke_grant
from syncward.web.keys import ACCESS_TOKEN_PREFIX, ID_LENGTH, fingerprint

CODE_SECONDS = 5 * MINUTE
ACCESS_SECONDS = HOUR
IDLE_GRANT_SECONDS = 90 * DAY
# A second use within this time is a client's own retry or race, and is only refused. A later one suggests theft.
REPEAT_SECONDS = MINUTE
ACCESS_TOKENS_KEPT = 3  # Calls that are under way outlive a refresh.
SPENT_TOKENS_KEPT = 50
_OWN_LENGTH = 32  # The end of a refresh token, which is new with each.


class Tokens(NamedTuple):
    access: str
    refresh: str
    permissions: list[str]


def issue_code(table: Table, sign_in: SignIn, consent: Consent) -> str:
    """Raises Conflict if the sign-in was used meanwhile."""
    code = table.platform.random_hex(32)
    record = Code(
        key=fingerprint(code),
        authorization=sign_in.authorization,
        consent=consent,
        passkey=sign_in.passkey,
        grant_id=table.platform.random_hex(ID_LENGTH // 2),
        expires_at=table.clock.now() + CODE_SECONDS,
    )
    sign_in.is_spent = True
    table.save(record, sign_in)
    return code


def find_code(table: Table, code: str) -> Code | None:
    return table.get(Code, fingerprint(code))


def spend_code(table: Table, code: str) -> Tokens | None:
    """The caller has checked the client, the redirect and the verifier."""

    def attempt() -> Tokens | None:
        now, record = table.clock.now(), find_code(table, code)
        if record and record.spent_at is not None:
            _end_if_stolen(table, record.grant_id, record.spent_at, "code_reused")
            return None
        if not record or now >= record.expires_at:
            return None
        record.spent_at = now
        asked = record.authorization
        grant = Grant(
            key=record.grant_id,
            client_id=asked.client_id,
            client_name=asked.client_name,
            resource=asked.resource,
            consent=record.consent,
            created_at=now,
        )
        stem = REFRESH_TOKEN_PREFIX + grant.key + table.platform.random_hex(16)
        grant.stem_hash = fingerprint(stem)
        tokens = _rotate(table, grant, record.consent.permissions, stem)
        changed: list[Record] = [record, grant, log_entry(table, grant, record.consent.approver, "created")]
        if client := table.get(RegisteredClient, asked.client_id):
            client.has_had_grant = True
            changed.append(client)
        table.save(*changed)
        return tokens

    return table.retrying(attempt)


def grant_of_refresh_token(table: Table, token: str) -> Grant | None:
    """Also for one that is spent."""
    grant = grant_named_by(table, token)
    return grant if grant and fingerprint(token[:-_OWN_LENGTH]) == grant.stem_hash else None


def spend_refresh_token(table: Table, token: str, permissions: list[str]) -> Tokens | None:
    def attempt() -> Tokens | None:
        if not (grant := grant_of_refresh_token(table, token)):
            return None
        hashed = fingerprint(token)
        if not hmac.compare_digest(hashed, grant.refresh_hash):
            _end_if_stolen(table, grant.key, grant.spent_refresh_hashes.get(hashed, 0), "refresh_token_reused")
            return None
        spent = [*grant.spent_refresh_hashes.items(), (hashed, table.clock.now())]
        grant.spent_refresh_hashes = dict(spent[-SPENT_TOKENS_KEPT:])
        tokens = _rotate(table, grant, permissions, token[:-_OWN_LENGTH])
        table.save(grant)
        return tokens

    return table.retrying(attempt)


def _rotate(table: Table, grant: Grant, permissions: list[str], stem: str) -> Tokens:
    now = table.clock.now()
    access = ACCESS_TOKEN_PREFIX + grant.key + table.platform.random_hex(32)
    refresh = stem + table.platform.random_hex(_OWN_LENGTH // 2)
    issued = IssuedToken(hash=fingerprint(access), permissions=permissions, expires_at=now + ACCESS_SECONDS)
    grant.access_tokens = [*grant.access_tokens, issued][-ACCESS_TOKENS_KEPT:]
    grant.refresh_hash = fingerprint(refresh)
    grant.expires_at = now + IDLE_GRANT_SECONDS
    return Tokens(access, refresh, permissions)


def _end_if_stolen(table: Table, grant_id: str, spent_at: float, cause: str) -> None:
    if table.clock.now() - spent_at > REPEAT_SECONDS:
        revoke_grant(table, grant_id, "syncward", cause)
