"""Grants: the access that approvers gave to OAuth clients, and the tokens that carry it."""

import hmac
import re
from dataclasses import replace

from syncward.core.callers import AGENT_PERMISSIONS, Caller
from syncward.records.activity import Activity
from syncward.records.grants import Grant, IssuedToken
from syncward.records.table import Table
from syncward.web.keys import ACCESS_TOKEN_PREFIX, ID_LENGTH, activity_of_key, fingerprint

REFRESH_TOKEN_PREFIX = "swr_"
_TOKEN = re.compile(rf"(?:{ACCESS_TOKEN_PREFIX}|{REFRESH_TOKEN_PREFIX})([0-9a-f]{{{ID_LENGTH}}})[0-9a-f]{{64}}")


def caller_of(grant: Grant) -> Caller:
    """Whatever the record says, it holds no `admin` and passes for no key or person."""
    label = "-".join(re.findall("[a-z0-9]+", grant.client_name.lower()))[:24].strip("-") or "client"
    permissions: list[str] = [name for name in AGENT_PERMISSIONS if name in grant.consent.permissions]
    return Caller(f"oauth:{label}-{grant.key}", permissions, grant.consent.connections, grant.consent.syncs)


def grant_named_by(table: Table, token: str) -> Grant | None:
    """A live one. That a token names it does not show that the token is genuine."""
    found = _TOKEN.fullmatch(token)
    grant = table.get(Grant, found[1]) if found else None
    return grant if grant and grant.is_live(table.clock.now()) else None


def issued_as(grant: Grant, token: str) -> IssuedToken | None:
    return next((one for one in grant.access_tokens if hmac.compare_digest(one.hash, fingerprint(token))), None)


def holds_here(grant: Grant, resource: str, approvers: list[str]) -> bool:
    return grant.resource == resource and grant.consent.approver in approvers


def caller_with(table: Table, token: str, resource: str, approvers: list[str]) -> Caller | None:
    grant = grant_named_by(table, token)
    if not grant or not holds_here(grant, resource, approvers):
        return None
    issued = issued_as(grant, token)
    if not issued or table.clock.now() >= issued.expires_at:
        return None
    caller = caller_of(grant)
    return replace(caller, permissions=[name for name in caller.permissions if name in issued.permissions])


def list_grants(table: Table) -> list[Grant]:
    return [grant for grant in table.all(Grant) if grant.is_live(table.clock.now())]


def revoke_grant(table: Table, grant_id: str, by: str, cause: str | None = None) -> bool:
    """False if there is no such grant, or it had ended."""

    def attempt() -> bool:
        grant = table.get(Grant, grant_id)
        if not grant or not grant.is_live(table.clock.now()):
            return False
        grant.revoked_at = table.clock.now()
        entry = log_entry(table, grant, by, "revoked")
        entry.code = cause
        table.save(grant, entry)
        return True

    return table.retrying(attempt)


def log_entry(table: Table, grant: Grant, by: str, what: str) -> Activity:
    entry = activity_of_key(grant.key, caller_of(grant), by, what, table.clock.now())
    entry.config = table.config_digest()
    return entry
