"""Part of deciding: what an opt-out made elsewhere asks of a shop. It can only unsubscribe. Every function is pure."""

from datetime import datetime
from typing import Any

from syncward.connectors.destinations import Found, Write
from syncward.core.errors import BadValue
from syncward.records.entries import NO_ADDRESS, Entry, Transition
from syncward.sync.values import Candidate, Decision

BOUNCE = "hard_bounce"


def decide_opt_out(record: Candidate, customer: Found | None) -> Decision:
    """A destination says `blocklisted` of anyone whom it would not mail."""
    entry = Entry(record.key, record.digest, NO_ADDRESS, customer.id if customer else None, record.scope)
    if not customer:  # Whoever becomes one later has said yes or no later.
        return Decision("skipped", record, entry, Transition.SKIP_ABSENT, skipped_because="no_match")
    values = record.values
    is_email_due = bool(values.get("emailBlacklisted")) and not customer.blocklisted
    only_bounced = is_email_due and values.get("reason") == BOUNCE
    write = Write(record.key, {}, customer)
    objections = []
    if is_email_due and not only_bounced:
        at = _moment(values, "at")
        if objection := _objection(record, at, customer.subscribed_at):
            objections.append(BadValue(objection, "emailBlacklisted"))
        else:
            write = write.replace(blocklist=True, blocklist_at=at or _moment(values, "modifiedAt"))
    if values.get("smsBlacklisted") and not customer.blocklisted_sms:
        if objection := _objection(record, None, customer.subscribed_sms_at):
            objections.append(BadValue(objection, "smsBlacklisted"))
        else:
            write = write.replace(blocklist_sms=True, blocklist_sms_at=_moment(values, "modifiedAt"))
    if not write.is_empty:
        return Decision("update", record, entry, Transition.CONFIRM, write, notices=tuple(objections))
    if objections or only_bounced:
        reason = "consent_is_newer" if objections else "only_bounced"
        return Decision("skipped", record, entry, Transition.MATCH, skipped_because=reason, notices=tuple(objections))
    return Decision("unchanged", record, entry, Transition.MATCH)


def _objection(record: Candidate, opted_out_at: float | None, subscribed_at: float | None) -> str | None:
    """Why the yes stands against the opt-out, if it does."""
    if subscribed_at is None:
        return None
    if opted_out_at is not None:
        return "consent_is_newer" if subscribed_at > opted_out_at else None
    # With no time of its own, it was made after its contact. One that has only just appeared is its latest change.
    no_sooner_than = _moment(record.values, "modifiedAt" if record.is_new else "createdAt")
    return None if no_sooner_than is not None and subscribed_at <= no_sooner_than else "opt_out_undated"


def _moment(values: dict[str, Any], name: str) -> float | None:
    return datetime.fromisoformat(values[name]).timestamp() if values.get(name) else None
