"""Brevo events as a sync's destination. Each can start automations, and Brevo drops no repeats.

An event for an unknown address would create a contact who can be mailed, so it waits until there is one.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from syncward.connectors.brevo.account import BrevoAccount, send_live
from syncward.connectors.brevo.client import Brevo
from syncward.connectors.brevo.directory import Directory
from syncward.connectors.destinations import ADDRESS_FIELD, FieldSpec, Lookup, Write, WriteResults
from syncward.core.errors import BadValue

PROPERTIES = "event_properties."


def _checked_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,255}", name):
        raise BadValue("invalid_value")
    return name


EVENT_FIELDS = {
    ADDRESS_FIELD: FieldSpec("email", required=True),
    "event_name": FieldSpec("text", required=True, normalise=_checked_name),
    "event_date": FieldSpec("datetime", required=True),
}


class Events(BrevoAccount):
    batch_size = 50  # Contacts are looked up a batch at a time, and the last must not have had long to opt out.
    lookups = "none"

    def __init__(self, brevo: Brevo, mapped: Sequence[str]) -> None:
        super().__init__(brevo)
        self._mapped = mapped
        self._directory = Directory(brevo, {})

    def fields(self) -> dict[str, FieldSpec]:
        return EVENT_FIELDS | {name: FieldSpec("any") for name in self._mapped if name.startswith(PROPERTIES)}

    def waiting_fields(self, lookups: Sequence[Lookup]) -> Iterator[Sequence[str]]:
        contacts = self._directory.look_up([Lookup(None, lookup.values) for lookup in lookups])
        for lookup, contact in zip(lookups, contacts, strict=True):
            is_subscriber = contact and not (contact.blocklisted or contact.unsubscribed_lists)
            yield () if is_subscriber else tuple(lookup.values)

    def write(self, writes: Sequence[Write], on_job: Callable[[str], None]) -> WriteResults:
        for write in writes:
            yield write, send_live(self._brevo, "/events", _to_request(write.values))


def _to_request(values: dict[str, Any]) -> dict[str, Any]:
    properties = {name: value for name, value in values.items() if name.startswith(PROPERTIES) and value is not None}
    return {
        "event_name": values["event_name"],
        "event_date": values["event_date"],
        "identifiers": {"email_id": values[ADDRESS_FIELD]},
        "event_properties": {name.removeprefix(PROPERTIES): value for name, value in properties.items()},
    }
