"""Values that no two contacts may share, such as a phone number.

The destination refuses a clash anyway. Foreseeing it shows it in a plan, and keeps it out of a bulk write.
"""

from collections.abc import Iterator

from syncward.core.errors import BadValue
from syncward.records.entries import Transition
from syncward.sync.open_sync import OpenSync
from syncward.sync.steps.decide import narrow
from syncward.sync.values import Candidate, Decision


def without_clashes(
    sync: OpenSync, reasons: dict[str, str], batch: list[Candidate], decisions: Iterator[Decision]
) -> Iterator[Decision]:
    """`reasons` has each field that must be unique, with the reason to give."""
    taken: set[tuple[str, object]] = set()
    # One of these may be about to give its value up.
    changing = {record.known.destination_id for record in batch if record.known}
    for decision in decisions:
        for field, reason in reasons.items():
            value = decision.write.values.get(field) if decision.write else None
            if value is None:
                continue
            owner = sync.destination.owner_of(field, value)
            if (field, value) in taken or (owner and owner not in changing):
                decision = narrow(decision, BadValue(reason, field), sync.rules)
            taken.add((field, value))
        if decision.write and decision.write.is_empty:
            transition = Transition.MATCH_PART if decision.transition is Transition.CONFIRM_PART else Transition.MATCH
            decision = decision.replace(op="unchanged", transition=transition, write=None)
        yield decision
