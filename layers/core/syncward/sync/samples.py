"""Changes and failures as a reader is shown them. These hold values, so they are returned and never stored."""

from typing import Any, TypedDict

from syncward.connectors.destinations import ADDRESS_FIELD, Found, Lookup
from syncward.core.errors import BadValue
from syncward.core.reasons import REASONS
from syncward.sync.open_sync import OpenSync
from syncward.sync.values import Decision, changes_in

MAX_SHOWN_CHARACTERS = 200


class Sample(TypedDict):
    op: str
    at: str
    address: str | None
    fields: dict[str, dict[str, Any]]


def sample_of(sync: OpenSync, decision: Decision) -> Sample:
    assert decision.write
    record, before = decision.record, decision.write.found
    if before is None and decision.op == "update":  # The lookup was only for the version that is to be sent.
        before = find_one(sync, Lookup(None, record.values))
    fields: dict[str, dict[str, Any]] = {}
    for name, value in changes_in(decision.write).items():
        if before is None:
            fields[name] = {"to": _shortened(value)}
        elif before.values.get(name) != value:
            fields[name] = {"from": _shortened(before.values.get(name)), "to": _shortened(value)}
    address = record.values.get(ADDRESS_FIELD) if sync.is_guarded else None
    return Sample(op=decision.op, at=f"{sync.sync.locator_name} {record.locator}", address=address, fields=fields)


def find_one(sync: OpenSync, lookup: Lookup) -> Found | None:
    return next(sync.destination.look_up([lookup]))


def problem_at(where: str, problem: BadValue) -> dict[str, Any]:
    return {"at": where, "field": problem.field, "reason": problem.reason, "advice": REASONS.get(problem.reason, "")}


def _shortened(value: object) -> object:
    too_long = isinstance(value, str | list | dict) and len(str(value)) > MAX_SHOWN_CHARACTERS
    return f"{str(value)[:MAX_SHOWN_CHARACTERS]}… (cut)" if too_long else value
