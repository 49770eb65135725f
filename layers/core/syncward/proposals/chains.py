"""A chain: several writes under one decision, where a later one may use an id that an earlier one created."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

from syncward.connectors.actions import StandIns, WriteAction
from syncward.core.errors import Refusal, invalid
from syncward.core.models import parse_change
from syncward.records.proposal import OPEN, Binding, CreatedId, Proposal, Status

CHAIN = "steps"  # A chain's `action`, and the one field of its input.
MAX_STEPS = 20
REFERENCE = "$step"
AUDIENCE_GROWTH_PERCENT = 10

# Until an id exists, this number plus its step's stands in for it. No provider's ids come near.
_STAND_INS_FROM = 9_000_000_000_000_000
_STAND_IN = re.compile(r"\b90{13}(\d\d)\b")
_BINDING = re.compile(r"(?P<content>[0-9a-f]{0,64})(x(?P<audience>[0-9]{1,12}))?")

StepStatus = Literal["done", "partly_done", "under_way", "unknown", "failed", "waiting", "not_done"]


class Step(NamedTuple):
    number: int  # From 1, as agents and approvers count.
    action: type[WriteAction]
    input: dict[str, Any]


class Chain:
    def __init__(
        self,
        content: Mapping[str, Any],
        action_named: Callable[[str], type[WriteAction]],
        created: Mapping[int, CreatedId] | None = None,
    ) -> None:
        self._created = created or {}
        self.steps: list[Step] = []
        for number, step in enumerate(content[CHAIN], 1):
            try:
                self.steps.append(Step(number, action_named(step["action"]), step["input"]))
            except Refusal as refusal:
                raise in_step(number, refusal) from None

    def write(self, step: Step) -> WriteAction:
        """With the ids that exist by now, and stand-ins for the others."""
        try:
            return parse_change(step.action, self._resolved(step.input, step, ""), where="input")
        except Refusal as refusal:
            raise in_step(step.number, refusal) from None

    def stand_in(self, step: Step) -> CreatedId:
        return step.action.id_type(_STAND_INS_FROM + step.number)

    def stand_ins(self) -> StandIns:
        done = (step for step in self.steps if step.number in self._created)
        return {(step.action.action, self._created[step.number]): self.stand_in(step) for step in done}

    def lost_ids(self, done: int) -> list[int]:
        """The finished steps whose id a later step needs, and whose answer never came."""
        needed = {number for step in self.steps[done:] for number in _references(step.input)}
        return sorted(number for number in needed if number <= done and number not in self._created)

    def as_stored(self) -> dict[str, Any]:
        """Each input as its action reads it, so that two spellings of one chain have one digest."""
        steps = []
        for step in self.steps:
            content = self.write(step).model_dump(mode="json", exclude_defaults=True)
            used = {self.stand_in(self.steps[number - 1]): number for number in _references(step.input)}
            steps.append({"action": step.action.action, "input": _with_references(content, used)})
        return {CHAIN: steps}

    def _resolved(self, value: Any, step: Step, field: str) -> Any:
        if _is_reference(value):
            source = self._source(value, step, field)
            return self._created.get(source.number, self.stand_in(source))
        if isinstance(value, dict):
            return {name: self._resolved(inner, step, name) for name, inner in value.items()}
        if isinstance(value, list):
            return [self._resolved(item, step, field) for item in value]
        return value

    def _source(self, reference: dict[str, Any], step: Step, field: str) -> Step:
        number = reference[REFERENCE]
        where = f"input.{field[:60]}" if field else "input"
        if len(reference) > 1 or type(number) is not int or not 1 <= number < step.number:
            raise invalid(f'{where}: {{"{REFERENCE}": N}} must name an earlier step, counted from 1, and nothing else.')
        source = self.steps[number - 1]
        places = source.action.id_goes_in
        if not places:
            raise invalid(f"{where}: step {number} is {source.action.action}, which creates no id.")
        # Ids of different kinds overlap, so a list's id in another field would point at something that nobody saw.
        if field not in places and f"{step.action.action}.{field}" not in places:
            raise invalid(f"{where}: the id from step {number} ({source.action.action}) goes in {', '.join(places)}.")
        return source


def in_step(number: int, refusal: Refusal) -> Refusal:
    return Refusal(refusal.code, f"Step {number}: {refusal.message}")


def without_stand_ins(text: str) -> str:
    """For a person to read: "list 9000000000000001" becomes "list from step 1"."""
    return _STAND_IN.sub(lambda found: f"from step {int(found[1])}", text)


def bindings_as_text(bindings: list[Binding]) -> str:
    """What the page's form carries."""
    return "_".join(one.content if one.audience is None else f"{one.content}x{one.audience}" for one in bindings)


def bindings_from_text(text: str, steps: int) -> list[Binding]:
    parts = [_BINDING.fullmatch(part) for part in text.split("_")]
    bindings = [Binding(content=part["content"], audience=part["audience"]) for part in parts if part]
    if not len(parts) == len(bindings) == steps:
        raise Refusal("input_changed", "This is not the proposal that the page showed. Open it again.")
    return bindings


def largest_audience(shown: int) -> int:
    return shown + shown * AUDIENCE_GROWTH_PERCENT // 100


def step_status(proposal: Proposal, status: Status, number: int) -> StepStatus:
    if number <= proposal.chain_done:
        return "done"
    if number == proposal.chain_done + 1:
        if status == "unknown" or proposal.was_given_up:
            return "unknown"
        if status == "applying":
            return "under_way"
        if status == "failed":
            return "failed"
        if proposal.steps_done:
            return "partly_done"
    return "waiting" if status in OPEN else "not_done"


def progress_of(proposal: Proposal) -> str:
    """What has been done of a chain that has not come to its end. It is empty if nothing has."""
    done, length = proposal.chain_done, proposal.chain_length
    if done == length:
        return ""
    sentences = []
    if done == 1:
        sentences.append(f"Step 1 of {length} was carried out, and is not undone.")
    elif done:
        sentences.append(f"Steps 1 to {done} of {length} were carried out, and are not undone.")
    if proposal.steps_done:
        sentences.append(f"Part of step {done + 1} was carried out.")
    return " ".join(sentences)


def _is_reference(value: object) -> bool:
    return isinstance(value, dict) and REFERENCE in value


def _references(value: Any) -> Iterator[int]:
    if _is_reference(value):
        yield value[REFERENCE]
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _references(inner)


def _with_references(value: Any, steps: dict[CreatedId, int]) -> Any:
    if isinstance(value, dict):
        return {name: _with_references(inner, steps) for name, inner in value.items()}
    if isinstance(value, list):
        return [_with_references(item, steps) for item in value]
    return {REFERENCE: steps[value]} if value in steps else value
