"""Confirm: hold a write's result against what was decided. Accepted is not delivered. Every function is pure."""

from typing import Literal

from syncward.connectors.destinations import Found, Write, WriteResult
from syncward.core.errors import BadValue
from syncward.sync.steps.decide import narrow
from syncward.sync.values import BLOCKLISTED, JOINS_LIST, Decision, Rules, changes_in

# The decision as it now stands, and its next step:
# - "record": it has ended, well or not.
# - "write": what is left of it is sent.
# - "look_up": it is decided again.
Confirmed = tuple[Literal["record", "write", "look_up"], Decision]


def confirm(decision: Decision, result: WriteResult, rules: Rules) -> Confirmed:
    if result.status == "conflict":
        return "look_up", decision
    if result.found:
        decision = _with_found(decision, result.found)
    if result.status == "refused":
        return _after_refusal(decision, result.problem or BadValue("refused"), rules)
    if result.status == "accepted":
        return "record", decision.replace(accepted=True)
    if result.found:
        return "record", _check_values(decision, result.found, rules)
    return "record", decision


def _with_found(decision: Decision, found: Found) -> Decision:
    """A record that was just created gets its id here."""
    assert decision.entry and decision.write
    if found.id is None or found.id == decision.entry.destination_id:
        return decision
    entry = decision.entry.replace(destination_id=found.id)
    return decision.replace(entry=entry, write=decision.write.replace(found=found))


def _after_refusal(decision: Decision, problem: BadValue, rules: Rules) -> Confirmed:
    decision = narrow(decision, problem, rules)
    write = decision.write
    if write and rules.people and write.found:
        write = write.replace(values=_unstored_values(write, write.found))
        decision = decision.replace(write=write)
    has_more = write is not None and bool(changes_in(write) or write.leave)
    return "write" if has_more else "record", decision


def _check_values(decision: Decision, found: Found, rules: Rules) -> Decision:
    write, record = decision.write, decision.record
    assert write
    lost = list(_unstored_values(write, found))
    if not set(write.join) <= set(found.lists) or set(write.leave) & set(found.lists):
        lost.append(JOINS_LIST)
    if write.blocklist and not found.blocklisted:
        lost.append(BLOCKLISTED)
    if not lost:
        return decision
    problems = [BadValue("value_not_stored", name) for name in lost]
    dropped = [problem for problem in problems if rules.people and problem.field in rules.droppable]
    failure = next((problem for problem in problems if problem not in dropped), None)
    record = record.replace(problem=record.problem or failure, dropped=(*record.dropped, *dropped))
    return decision.replace(record=record)


def _unstored_values(write: Write, found: Found) -> dict[str, object]:
    return {name: value for name, value in write.values.items() if found.values.get(name) != value}
