"""Changes and failures as a reader is shown them. These hold values, so they are returned and never stored."""

from typing import Any, TypedDict

from syncward.connectors.contract import ADDRESS_FIELD, Change
from syncward.core.errors import BadValue
from syncward.core.reasons import REASONS
from syncward.sync.state import OpenSync

MOST_SHOWN_CHARACTERS = 200


class Sample(TypedDict):
    op: str
    at: str
    address: str | None
    fields: dict[str, dict[str, Any]]


def sample_of(sync: OpenSync, change: Change) -> Sample:
    writes = change.values if change.writes is None else change.writes
    before = change.before
    if before is None and change.op == "update":
        before = sync.destination.current(change)
    fields = {
        name: {"to": _shortened(value)}
        if before is None
        else {"from": _shortened(before.get(name)), "to": _shortened(value)}
        for name, value in writes.items()
        if before is None or before.get(name) != value
    }
    address = change.values.get(ADDRESS_FIELD) if sync.destination.by_address else None
    return Sample(op=change.op, at=f"{sync.source.locator_name} {change.locator}", address=address, fields=fields)


def problem_at(where: str, problem: BadValue) -> dict[str, Any]:
    return {"at": where, "field": problem.field, "reason": problem.reason, "advice": REASONS.get(problem.reason, "")}


def _shortened(value: object) -> object:
    too_long = isinstance(value, str | list | dict) and len(str(value)) > MOST_SHOWN_CHARACTERS
    return f"{str(value)[:MOST_SHOWN_CHARACTERS]}… (cut)" if too_long else value
