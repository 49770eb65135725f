"""Why and when a contact was blocklisted for email. Brevo tells that for one contact, and 90 days, at a time."""

from datetime import UTC, datetime
from typing import NamedTuple

from syncward.connectors.brevo.client import Brevo
from syncward.connectors.brevo.pager import Reply, moment_of
from syncward.core.clock import DAY, iso
from syncward.core.paths import value_at

WINDOW_SECONDS = 89 * DAY  # Both of its dates are included.

_WITHDRAWALS = {
    "unsubscriptions.userUnsubscription": "unsubscribed",
    "unsubscriptions.adminUnsubscription": "unsubscribed_by_admin",
    "complaints": "spam_complaint",
}


class Cause(NamedTuple):
    reason: str
    at: str | None = None


def cause_of(brevo: Brevo, contact: Reply) -> Cause:
    """The latest withdrawal, or else the latest bounce. With neither, someone blocklisted them by hand or by API."""
    if not contact["emailBlacklisted"]:
        return Cause("sms")
    bounces: list[float] = []
    end = brevo.context.now()
    statistics = contact.get("statistics")  # A contact that was read by itself has the last 90 days'.
    while True:
        if statistics is None:
            statistics = _statistics(brevo, contact, end)
        withdrawals = [(at, reason) for path, reason in _WITHDRAWALS.items() for at in _times(statistics, path)]
        if withdrawals:
            at, reason = max(withdrawals)
            return Cause(reason, iso(at))
        bounces += _times(statistics, "hardBounces")
        statistics, end = None, end - WINDOW_SECONDS
        if end < moment_of(contact, "createdAt"):
            return Cause("hard_bounce", iso(max(bounces))) if bounces else Cause("blocklisted")


def _statistics(brevo: Brevo, contact: Reply, end: float) -> Reply:
    dates = {"startDate": _day(end - WINDOW_SECONDS), "endDate": _day(end)}
    reply = brevo.find(f"/contacts/{contact['id']}", identifierType="contact_id", **dates)
    return (reply or {}).get("statistics") or {}


def _times(statistics: Reply, path: str) -> list[float]:
    return [moment_of(event, "eventTime") for event in value_at(statistics, path) or ()]


def _day(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).date().isoformat()
