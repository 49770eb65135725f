"""Write: hand the decided writes to the destination, in a safe order."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

from syncward.connectors.destinations import ADDRESS_FIELD, Destination, Write, WriteResults
from syncward.sync.values import Decision


class Writer(Protocol):
    """The one step that a preview replaces."""

    def write(self, destination: Destination, decisions: list[Decision], on_job: Callable[[str], None]) -> WriteResults:
        """Every decision has a write."""

    def wait_for(self, destination: Destination, job: str | None) -> None: ...


class RealWriter:
    def write(self, destination: Destination, decisions: list[Decision], on_job: Callable[[str], None]) -> WriteResults:
        return destination.write([decision.write for decision in decisions if decision.write], on_job)

    def wait_for(self, destination: Destination, job: str | None) -> None:
        destination.wait_for(job)


class Group(NamedTuple):
    decisions: list[Decision]
    needs_last_look: bool = False


def sending_order(decisions: list[Decision]) -> Iterator[Group]:
    """For people. Opt-outs go first, so that nothing else can hold them up.

    Creations go last, since the others may free an address or a phone number that a new contact needs. A new address
    or a delete would undo an opt-out that came after the lookup, so each goes alone, after one more look.
    """
    opt_outs, updates, risky, inserts = list[Decision](), list[Decision](), list[Decision](), list[Decision]()
    for decision in decisions:
        write = decision.write
        assert write
        if write.found and _only_takes_away(write):
            opt_outs.append(decision)
        elif not write.found:
            inserts.append(decision)
        elif write.delete or ADDRESS_FIELD in write.values:
            risky.append(decision)
        else:
            updates.append(decision)
    risky.sort(key=lambda decision: decision.record.turn)
    groups = [Group(opt_outs), Group(updates), *(Group([one], needs_last_look=True) for one in risky), Group(inserts)]
    return (group for group in groups if group.decisions)


def _only_takes_away(write: Write) -> bool:
    """Apart from its ordinary fields."""
    return bool(write.blocklist or write.blocklist_sms or write.leave) and ADDRESS_FIELD not in write.values
