"""Erasing the stored inputs, reasons and comments that name one person."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from html import unescape
from urllib.parse import unquote

from syncward.connectors.actions import Traces
from syncward.core.clock import Budget
from syncward.proposals.repository import ERASURE_ASKED, SYSTEM, Proposals, is_marked_for_erasure
from syncward.records.proposal import OPEN, Input, Proposal

_GAP = r"[ \u00a0.()-]{0,2}"

# Whether a proposal's action only takes someone's data or consent away.
OnlyWithdraws = Callable[[Proposal], bool]


@dataclass
class Tally:
    """Proposal ids."""

    erased: set[str] = field(default_factory=set)
    cancelled: set[str] = field(default_factory=set)
    still_open: set[str] = field(default_factory=set)


def erase_inputs(
    proposals: Proposals, asker: Proposal, traces: Traces, budget: Budget, tally: Tally, only_withdraws: OnlyWithdraws
) -> None:
    """Safe to repeat. A write that is under way, like the asker, needs its input and loses it when it ends."""
    written_out = _pattern(traces)
    for stored in proposals.table.all(Input):
        budget.check()
        values = list(_values("", [stored.input, stored.reason, stored.comment]))
        text = "\n".join(str(value) for _, value in values)
        named = any(map(written_out.search, {text, unquote(text), unescape(text)}))
        # Another account gives the same id to someone else.
        if not (named or (_holds_id(values, traces) and proposals.get(stored.key).queue == asker.queue)):
            continue
        proposal = proposals.change(stored.key, partial(_mark, proposals, asker, only_withdraws))
        if proposal.key != asker.key:
            (tally.still_open if proposal.status in OPEN else tally.erased).add(proposal.key)
        if any(event.code == "person_erased" for event in proposal.history):
            tally.cancelled.add(proposal.key)


def _mark(proposals: Proposals, asker: Proposal, only_withdraws: OnlyWithdraws, proposal: Proposal) -> None:
    if not is_marked_for_erasure(proposal):
        proposal.record(proposals.event(SYSTEM, ERASURE_ASKED))
    # Cancelling their opt-out or erasure in another account would work against them.
    spared = proposal.queue != asker.queue and only_withdraws(proposal)
    if proposal.status in ("pending", "approved") and not spared:
        proposal.record(proposals.event(SYSTEM, "cancelled", code="person_erased"), "cancelled")


def _values(name: str, value: object) -> Iterator[tuple[str, object]]:
    """Each value with the name of its field. Names are values too, since an agent chooses some of them."""
    if isinstance(value, dict):
        for inner_name, inner in value.items():
            yield "", inner_name
            yield from _values(inner_name, inner)
    elif isinstance(value, list):
        for item in value:
            yield from _values(name, item)
    elif value is not None:
        yield name, value


def _holds_id(values: list[tuple[str, object]], traces: Traces) -> bool:
    return any(traces.ids.get(name) == value for name, value in values)


def _pattern(traces: Traces) -> re.Pattern[str]:
    """The whole address, so that erasing mira@ leaves amira@ and jo.mira@ alone."""
    address = rf"(?<!\w)(?<!\w[.+'-]){re.escape(traces.address)}(?!\w|[.-]\w)"
    phones = [rf"(?<!\d){_GAP.join(digits)}(?!\d)" for phone in traces.phones for digits in _spellings(phone)]
    return re.compile("|".join([address, *phones]), re.IGNORECASE)


def _spellings(phone: str) -> set[str]:
    """Its digits, as dialled from abroad and at home."""
    import phonenumbers

    digits = re.sub(r"\D", "", phone).removeprefix("00")
    spellings = {digits, f"00{digits}"}
    try:
        number = phonenumbers.parse(f"+{digits}")
        spellings.add(re.sub(r"\D", "", phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.NATIONAL)))
    except phonenumbers.NumberParseException:
        pass
    return {spelling for spelling in spellings if len(spelling) >= 8}  # A shorter one could be any number.
