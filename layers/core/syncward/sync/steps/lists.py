"""Part of deciding: the lists that a contact joins and leaves as its record changes. Every function is pure.

A sync takes nobody off a list that it has not had them on, and does not put back someone whom a person took off.
"""

from syncward.connectors.destinations import Found
from syncward.records.people import Filled
from syncward.sync.values import Candidate, Decision, Rules


def lists_to_join(record: Candidate, contact: Found) -> list[str]:
    filled = record.history.filled
    return [one for one in record.lists if one not in contact.lists and filled.get(one) in (None, Filled.IN_DOUBT)]


def lists_outgrown(record: Candidate, contact: Found) -> list[str]:
    """Those whose filter it no longer passes, or all if it has left the source. Another sync may keep them there."""
    kept = (*record.lists, *record.other_lists)
    return [one for one in record.history.filled if one in contact.lists and one not in kept]


def is_only_on_our_lists(contact: Found, rules: Rules) -> bool:
    """As one that this sync has just created would be."""
    return set(contact.lists) - rules.filtered_lists == set(filter(None, [rules.list_id]))


def filled_after(decision: Decision, list_id: str, was_on_list: bool) -> Filled | None:
    """For a list that the decision does not leave, once it is confirmed. None if it has shown nothing."""
    record, write = decision.record, decision.write
    earlier = record.history.filled.get(list_id)
    if write and list_id in write.join:
        return Filled.ADDED
    if record.problem or record.purpose == "consent" or record.consent != "subscribed":
        return None
    if list_id not in record.lists:
        return None if decision.waits and was_on_list else Filled.NONE
    if not was_on_list:
        return None
    return Filled.ADDED if earlier is Filled.IN_DOUBT else earlier or Filled.SEEN
