"""Custom events. Nothing deduplicates them, and each one starts automations."""

import re

import orjson

from .account import Account
from .contact_writes import Change, identified_contact, identity_change, kept_attributes, write_contact
from .protocol import (
    Call,
    Json,
    Refusal,
    Reply,
    invalid,
    not_found,
    optional,
    parse_timestamp,
    required,
    required_array,
    timestamp,
)
from .routes import Routes

routes = Routes()

EVENT_NAME = re.compile(r"[A-Za-z0-9_-]{1,255}")
MAX_PROPERTY_BYTES = 50_000


def _track(account: Account, event: Json) -> None:
    name = required(event, "event_name", str)
    if not EVENT_NAME.fullmatch(name):
        raise invalid("event_name is not valid")
    properties = optional(event, "event_properties", dict) or {}
    if len(orjson.dumps(properties)) > MAX_PROPERTY_BYTES:
        raise invalid("event_properties is larger than 50 KB")
    date = optional(event, "event_date", str)
    happened_at = parse_timestamp(date, "event_date") if date else account.now()
    identifiers = required(event, "identifiers", dict)
    contact_properties = optional(event, "contact_properties", dict) or {}
    attributes = kept_attributes(account, contact_properties, empty_clears=False)

    contact = identified_contact(account, identifiers)
    if contact is None:
        # Assumed: an event about a stranger creates the contact.
        change = identity_change(account, identifiers)
        if change is None:
            raise not_found("Contact does not exist")
        change.attributes |= attributes
        contact = write_contact(account, None, change)
    elif attributes:
        write_contact(account, contact, Change(attributes=attributes))

    account.events.append(event)
    account.automations_fired.append({"trigger": "event", "name": name, "contact_id": contact.id})
    entry = {"contact_id": contact.id, "event_name": name, "event_date": timestamp(happened_at)}
    account.log("event", entry | {"event_properties": properties, "contact_properties": contact_properties})


@routes.on("POST", "/events")
def create_event(account: Account, call: Call) -> Reply:
    _track(account, call.body)
    return Reply(204)


@routes.on("POST", "/events/batch")
def create_events(account: Account, call: Call) -> Reply:
    events = required_array(call.body, "events", dict, at_most=100)
    errors = []
    for index, event in enumerate(events):
        try:
            _track(account, event)
        except Refusal as refusal:
            errors.append({"eventIndex": [index], "message": str(refusal)})
    if not errors:
        return Reply(202, {"message": "Batch accepted", "count": len(events)})
    totals = {"total_events": len(events), "successful_events": len(events) - len(errors), "failed_events": len(errors)}
    return Reply(207, {"status": "partiallyQueued", **totals, "errors": errors})


@routes.on("GET", "/events")
def list_events(account: Account, call: Call) -> Reply:
    events = account.logged("event")
    for name in ("contact_id", "event_name"):
        if wanted := call.values(name):
            events = [event for event in events if str(event[name]) in wanted]
    start = call.since("startDate")
    end = call.since("endDate") if "endDate" in call.query else float("inf")
    events = [event for event in events if start <= parse_timestamp(event["event_date"], "event_date") <= end]
    return call.listing("events", events, 100, 10_000)
