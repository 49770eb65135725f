"""Confirm: hold a write's result against what was decided. Accepted is not delivered. Every function is pure."""

from typing import Literal

from syncward.connectors.destinations import Found, Write, WriteResult
from syncward.core.errors import BadValue
from syncward.sync.steps.decide import may_drop, narrow
from syncward.sync.values import BLOCKLISTED, BLOCKLISTED_SMS, JOINS_LIST, LEAVES_LIST, Decision, Rules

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
        decision = decision.replace(accepted=True)
    elif result.found:
        return "record", _check_values(decision, result.found, rules)
    if rules.people:
        return "record", decision.replace(written=True, contact=_as_written(decision))
    return "record", decision


def _as_written(decision: Decision) -> Found | None:
    """The contact's opt-outs, where there is no read-back to show them."""
    write = decision.write
    if not write or write.delete:
        return None
    contact = write.found or Found(None, {})
    return contact._replace(
        blocklisted=contact.blocklisted or write.blocklist,
        blocklisted_sms=contact.blocklisted_sms or write.blocklist_sms,
    )


def _with_found(decision: Decision, found: Found) -> Decision:
    """A record that was just created gets its id here."""
    assert decision.write
    if not decision.entry or found.id is None or found.id == decision.entry.destination_id:
        return decision
    entry = decision.entry.replace(destination_id=found.id)
    return decision.replace(entry=entry, write=decision.write.replace(found=found))


def _after_refusal(decision: Decision, problem: BadValue, rules: Rules) -> Confirmed:
    refused = decision.write
    assert refused
    decision = narrow(decision, problem, rules)
    write = decision.write
    if write and rules.people and write.found:
        write = write.replace(values=_unstored_values(write, write.found))
        decision = decision.replace(write=write)
    has_more = write is not None and not write.is_empty
    # An opt-out that is refused is tried again at every run.
    backs_off = has_more or not (refused.blocklist or refused.blocklist_sms or refused.leave)
    return "write" if has_more else "record", decision.replace(backs_off=backs_off)


def _check_values(decision: Decision, found: Found, rules: Rules) -> Decision:
    write, record = decision.write, decision.record
    assert write
    takes_away = write.leave or write.blocklist or write.blocklist_sms
    if not takes_away and write.values.items() <= found.values.items() and set(write.join) <= set(found.lists):
        return decision.replace(contact=found, written=True)
    undone = {
        JOINS_LIST: not set(write.join) <= set(found.lists),
        LEAVES_LIST: not set(write.leave).isdisjoint(found.lists),
        BLOCKLISTED: write.blocklist and not found.blocklisted,
        BLOCKLISTED_SMS: write.blocklist_sms and not found.blocklisted_sms,
    }
    lost = [*_unstored_values(write, found), *(name for name, is_undone in undone.items() if is_undone)]
    kept_number = rules.sms_field if write.values.get(rules.sms_field or "", "") is None else None
    problems = [BadValue("number_not_cleared" if name == kept_number else "value_not_stored", name) for name in lost]
    dropped = [problem for problem in problems if may_drop(problem.field, write, rules)]
    failure = next((problem for problem in problems if problem not in dropped), None)
    if lost:
        record = record.replace(problem=record.problem or failure, dropped=(*record.dropped, *dropped))
    opt_out_is_lost = any(undone[name] for name in (LEAVES_LIST, BLOCKLISTED, BLOCKLISTED_SMS))
    backs_off = (decision.backs_off or failure is not None) and not opt_out_is_lost
    return decision.replace(record=record, contact=found, written=not failure, backs_off=backs_off)


def _unstored_values(write: Write, found: Found) -> dict[str, object]:
    return {name: value for name, value in write.values.items() if found.values.get(name) != value}
