"""Looking in Brevo for a write whose reply was lost."""

from collections.abc import Iterable
from typing import Any

from syncward.connectors.brevo.client import Brevo
from syncward.connectors.brevo.names import name_of
from syncward.core.clock import CLOCK_SKEW_SECONDS, moment_in_words
from syncward.core.errors import BadValue
from syncward.core.text import quoted
from syncward.core.values import to_moment

RECIPIENTS_LOOKED_UP = 3
_EVENTS = {"requests": "accepted", "clicks": "clicked", "hardBounces": "bounced", "softBounces": "bounced"}


def emails_to(brevo: Brevo, addresses: list[str], since: float) -> list[str]:
    logs = (
        brevo.get("/smtp/statistics/events", email=address, limit=50) for address in addresses[:RECIPIENTS_LOOKED_UP]
    )
    events = [event for log in logs for event in log.get("events") or ()]
    said = ((one.get("date"), f"{quoted(one.get('subject'))} to {one.get('email')}: {_what(one)}") for one in events)
    return _since(brevo, since, said)


def texts_to(brevo: Brevo, number: str, since: float) -> list[str]:
    events = brevo.get("/transactionalSMS/statistics/events", phoneNumber=number, limit=50).get("events") or ()
    return _since(brevo, since, ((one.get("date"), f"An SMS to +{number}: {_what(one)}") for one in events))


def events_named(brevo: Brevo, name: str, contact_id: int, since: float) -> list[str]:
    events = brevo.get("/events", event_name=[name], contact_id=[contact_id], limit=50).get("events") or ()
    return _since(brevo, since, ((one.get("event_date"), f"The event {name} for this contact") for one in events))


def records_named(brevo: Brevo, path: str, records: str, name: str, **query: Any) -> list[str]:
    """Among the newest. Names need not be unique, so one that is found may be an older one."""
    newest = brevo.get(path, limit=50, sort="desc", **query).get(records) or ()
    return [f"{quoted(name)} exists, with the id {one['id']}" for one in newest if name_of(one) == name]


def _what(event: dict[str, Any]) -> str:
    return _EVENTS.get(event.get("event", ""), str(event.get("event")))


def _since(brevo: Brevo, since: float, sightings: Iterable[tuple[object, str]]) -> list[str]:
    lines = []
    for when, what in sightings:
        try:
            moment = to_moment(when).timestamp()
        except BadValue:
            lines.append(what)  # It cannot be ruled out.
            continue
        if moment >= since - CLOCK_SKEW_SECONDS:
            lines.append(f"{what}, on {moment_in_words(moment, brevo.context.time_zone)}")
    return lines
