"""Acme's people, as a destination. Syncward decides about consent, and this only carries out each write."""

from collections.abc import Callable, Iterator, Sequence

from acme_connector.client import Acme, Json
from syncward.connectors.api import (
    Destination,
    Fault,
    FieldSpec,
    Found,
    Lookup,
    ProviderError,
    Write,
    WriteResult,
    WriteResults,
)

FIELDS = {"email": FieldSpec("email", required=True), "name": FieldSpec("text")}


class PeopleDestination(Destination):
    batch_size = 100

    def __init__(self, acme: Acme) -> None:
        self._acme = acme

    def fields(self) -> dict[str, FieldSpec]:
        return FIELDS

    def credential(self) -> str:
        return self._acme.key()

    def account(self) -> str:
        return str(self._acme.call("GET", "/account")["id"])

    def look_up(self, lookups: Sequence[Lookup]) -> Iterator[Found | None]:
        for lookup in lookups:
            person = self._acme.find(id=lookup.id) if lookup.id else None
            if not person and "email" in lookup.values:
                person = self._acme.find(email=lookup.values["email"])
            yield _found(person) if person else None

    def everyone(self) -> Iterator[Found]:
        for reply in self._acme.pages():
            yield from map(_found, reply["people"])

    def write(self, writes: Sequence[Write], on_job: Callable[[str], None]) -> WriteResults:
        for write in writes:
            try:
                result = self._send(write)
            except ProviderError as error:
                if error.fault is not Fault.RECORD:
                    raise
                # The person vanished, or appeared, after the lookup.
                is_conflict = error.status == (404 if write.found else 409)
                result = WriteResult("conflict" if is_conflict else "refused")
            yield write, result

    def _send(self, write: Write) -> WriteResult:
        body = {"values": write.values, "join": list(write.join), "leave": list(write.leave), "block": write.blocklist}
        if not write.found:
            return WriteResult("stored", _found(self._acme.call("POST", "/people", body)))
        path = f"/people/{write.found.id}"
        if write.delete:
            self._acme.call("DELETE", path)
            return WriteResult("stored")
        return WriteResult("stored", _found(self._acme.call("PATCH", path, body)))


def _found(person: Json) -> Found:
    values = {field: person[field] for field in FIELDS if person.get(field)}
    return Found(person["id"], values, lists=person["lists"], blocklisted=person["blocked"])
