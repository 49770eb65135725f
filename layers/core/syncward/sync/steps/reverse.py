"""Part of deciding: what an undo may put back. Every function is pure."""

from syncward.connectors.destinations import ADDRESS_FIELD, Found, Write
from syncward.core.errors import BadValue
from syncward.sync.steps.consent import may_join
from syncward.sync.values import Candidate, Decision, Reversal, Rules


def decide_reversal(record: Candidate, reversal: Reversal, contact: Found | None, rules: Rules) -> Decision:
    if not contact or record.erased:
        return Decision("skipped", record, skipped_because="erased" if record.erased else "no_contact")
    # Deleting someone who opted out would erase the opt-out.
    if reversal.delete and not contact.opted_out and set(contact.lists) <= set(reversal.leave):
        return Decision("delete", record, write=Write(record.token, {}, contact, delete=True), contact=contact)
    values, notices = {}, []
    for name, earlier in record.values.items():
        present = contact.values.get(name)
        if present == earlier:
            continue
        if present != reversal.written[name]:
            notices.append(BadValue("edited_since", name))
        elif earlier is not None and _would_reach_them_anew(name, record, contact, rules):
            notices.append(BadValue("opted_out_since", name))
        else:
            values[name] = earlier
    join = [one for one in reversal.join if one not in contact.lists]
    if join and (record.history.withdrawn or not may_join(record, contact)):
        join = []
        notices.append(BadValue("opted_out_since"))
    write = Write(record.token, values, contact, join, [one for one in reversal.leave if one in contact.lists])
    decision = Decision("unchanged", record, notices=tuple(notices), contact=contact)
    return decision if write.is_empty else decision.replace(op="update", write=write)


def _would_reach_them_anew(field: str, record: Candidate, contact: Found, rules: Rules) -> bool:
    if field == ADDRESS_FIELD:
        return contact.opted_out or record.history.withdrawn
    return field == rules.sms_field and (contact.blocklisted_sms or record.history.sms_withdrawn)
