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
    values, known = record.values, record.known
    has_stopped_sms = bool(values.get("smsBlacklisted"))
    customer_id = customer.id if customer else None
    entry = Entry(record.key, record.digest, NO_ADDRESS, customer_id, record.scope, added=has_stopped_sms)
    if not customer:  # Whoever becomes one later has said yes or no later.
        return Decision("skipped", record, entry, Transition.SKIP_ABSENT, skipped_because="no_match")
    is_email_due = bool(values.get("emailBlacklisted")) and not customer.blocklisted
    only_bounced = is_email_due and values.get("reason") == BOUNCE
    write = Write(record.key, {}, customer)
    objections = []
    if is_email_due and not only_bounced:
        at = _moment(values, "at")
        # Not its last change: that may be ours, made for a yes that came after our own blocklisting.
        if objection := _objection(at, _moment(values, "createdAt"), customer.subscribed_at):
            objections.append(BadValue(objection, "emailBlacklisted"))
        else:
            write = write.replace(blocklist=True, blocklist_at=at or _moment(values, "modifiedAt"))
    if has_stopped_sms and not customer.blocklisted_sms:
        has_just_appeared = not known.added if known else record.is_new  # Then it is the contact's last change.
        no_sooner_than = _moment(values, "modifiedAt" if has_just_appeared else "createdAt")
        if objection := _objection(None, no_sooner_than, customer.subscribed_sms_at):
            objections.append(BadValue(objection, "smsBlacklisted"))
        else:
            write = write.replace(blocklist_sms=True, blocklist_sms_at=_moment(values, "modifiedAt"))
    if not write.is_empty:
        return Decision("update", record, entry, Transition.CONFIRM, write, notices=tuple(objections))
    if objections or only_bounced:
        reason = "consent_is_newer" if objections else "only_bounced"
        return Decision("skipped", record, entry, Transition.MATCH, skipped_because=reason, notices=tuple(objections))
    return Decision("unchanged", record, entry, Transition.MATCH)


def _objection(opted_out_at: float | None, no_sooner_than: float | None, subscribed_at: float | None) -> str | None:
    """Why the yes stands against the opt-out, if it does."""
    if subscribed_at is None:
        return None
    if opted_out_at is not None:
        return "consent_is_newer" if subscribed_at > opted_out_at else None
    return None if no_sooner_than is not None and subscribed_at <= no_sooner_than else "opt_out_undated"


def _moment(values: dict[str, Any], name: str) -> float | None:
    return datetime.fromisoformat(values[name]).timestamp() if values.get(name) else None
