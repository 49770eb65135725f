"""Gathering one person's data, section by section, for as long as the call's time and the result's room last."""

from dataclasses import dataclass, field
from typing import Any

from syncward.connectors.person import PersonExport, Section
from syncward.core.digests import Digests
from syncward.core.errors import OutOfTime, ProviderError, Refusal, invalid
from syncward.core.paths import picked
from syncward.tools.cap import size_of, within
from syncward.tools.providers.own_records import OwnRecords
from syncward.tools.tool import Call

FRAME_BYTES = 600  # For the sections' names, and the place to go on from.


@dataclass
class Gathered:
    data: dict[str, Any] = field(default_factory=dict)
    after: str | None = None  # Where to go on, if there is more.
    notes: list[str] = field(default_factory=list)


def gather(call: Call, connection: str, read: PersonExport, room: int) -> Gathered:
    digests = call.services.digests
    person = read.find(call.services.client(connection, call.budget))
    own = OwnRecords(call, connection, read.email, person.traces)
    sections = own.sections() | person.sections
    names = list(sections)
    first, place = _place_in(digests, read.after, names) if read.after else (names[0], "")
    gathering = _Gathering(room - FRAME_BYTES, read.fields)
    if not read.after:
        gathering.begin(person.contact, own.was_erased(), list(read.not_reached))
    for name in names[names.index(first) :]:
        stopped_at = gathering.read(name, sections[name], place if name == first else "")
        if stopped_at is not None:
            # A place may be the id of a record that the caller cannot reach.
            gathering.result.after = digests.seal(f"{name}:{stopped_at}")
            break
    gathering.result.data["complete"] = gathering.result.after is None
    return gathering.result


def _place_in(digests: Digests, after: str, names: list[str]) -> tuple[str, str]:
    try:
        name, _, place = digests.unseal(after).partition(":")
    except Refusal:
        name = place = ""
    if name not in names:
        raise invalid("input.after: is not from an earlier call. Leave it out to start again.")
    return name, place


class _Gathering:
    def __init__(self, room: int, fields: list[str] | None) -> None:
        self.result = Gathered()
        self._whole_room = room
        self._room = room
        self._fields = fields

    def begin(self, contact: dict[str, Any] | None, was_erased: bool, not_reached: list[str]) -> None:
        shown = contact and self._fitted(picked(contact, self._fields), self._room - size_of(not_reached))
        self.result.data = {"contact": shown, "erased": was_erased, "not_reached": not_reached}
        self._room -= size_of(self.result.data)

    def read(self, name: str, section: Section, place: str) -> str | None:
        """Returns the place at which it had to stop, or None at the section's end."""
        records = self.result.data[name] = []
        try:
            for next_place, record in section(place):
                if record:
                    shown = picked(record, self._fields)
                    if size_of(shown) >= self._room and self._room < self._whole_room:
                        return place
                    records.append(self._fitted(shown, self._room))
                    self._room -= size_of(records[-1]) + len(",")
                place = next_place
        except OutOfTime:
            return place
        except ProviderError as error:
            if error.reason in ("rate_limited", "no_answer"):
                self.result.notes.append(error.message)
                return place
            if error.status != 403:
                raise
            # The key has just read the contact, so this is a part of the provider that the account does not have.
            del self.result.data[name]
            self.result.data.setdefault("not_reached", []).append(f"{name}: the account gives no access to them")
        return None

    def _fitted(self, record: dict[str, Any], room: int) -> dict[str, Any]:
        shown, left_out = within(record, room)
        if left_out:
            self.result.notes.append(left_out)
        return shown
