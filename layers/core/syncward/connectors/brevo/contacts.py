"""Brevo contacts as a sync's destination."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from syncward.connectors.brevo.account import BrevoAccount
from syncward.connectors.brevo.attributes import writable_fields
from syncward.connectors.brevo.client import Brevo, segment
from syncward.connectors.brevo.contact_writer import ContactWriter
from syncward.connectors.brevo.directory import Directory
from syncward.connectors.brevo.settings import BrevoDestination
from syncward.connectors.destinations import FieldSpec, Found, Lookup, Write, WriteResults
from syncward.core.errors import invalid

LISTS_NAMED = 10


class Contacts(BrevoAccount):
    batch_size = 5000
    creates_fields = True

    def __init__(self, brevo: Brevo, settings: BrevoDestination, mapped: Sequence[str]) -> None:
        super().__init__(brevo)
        self._list_id = settings.list_id
        self._lists = {settings.list_id: "list_id"} | {rule.id: "lists" for rule in settings.lists}
        self._mapped = mapped

    def fields(self) -> dict[str, FieldSpec]:
        return self._fields

    def create_field(self, name: str, kind: str) -> None:
        body = {"type": "float" if kind == "number" else kind}
        self._brevo.send("POST", f"/contacts/attributes/normal/{segment(name)}", body, repeat=False)

    def list_name(self) -> str | None:
        found = self._brevo.find(f"/contacts/lists/{self._list_id}") if self._list_id else None
        return found["name"] if found else None

    def look_up(self, lookups: Sequence[Lookup]) -> Iterator[Found | None]:
        return self._directory.look_up(lookups)

    def owner_of(self, field: str, value: object) -> str | None:
        return self._directory.owner_of(field, value)

    def everyone(self) -> Iterator[Found]:
        return self._directory.everyone()

    def write(self, writes: Sequence[Write], on_job: Callable[[str], None]) -> WriteResults:
        return self._writer.write(writes, on_job)

    def wait_for(self, job: str | None) -> None:
        self._writer.wait_for(job)

    @cached_property
    def _fields(self) -> dict[str, FieldSpec]:
        for list_id, setting in self._lists.items():
            if list_id and not self._brevo.find(f"/contacts/lists/{list_id}"):
                lists = self._brevo.get("/contacts/lists", limit=LISTS_NAMED).get("lists") or []
                known = ", ".join(f"{found['id']} is {found['name'][:60]!r}" for found in lists) or "it has none"
                raise invalid(f"destination.{setting}: Brevo has no list {list_id}. Of its lists, {known}.")
        return writable_fields(self._brevo)

    @cached_property
    def _directory(self) -> Directory:
        return Directory(self._brevo, {name: self._fields[name] for name in self._mapped if name in self._fields})

    @cached_property
    def _writer(self) -> ContactWriter:
        return ContactWriter(self._brevo, self._directory)
