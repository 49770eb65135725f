"""A proposal in the words that an approver needs, as far as Syncward's own records tell. No provider is asked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from syncward.connectors.action_catalog import actions_of
from syncward.connectors.actions import Preview, WriteAction
from syncward.connectors.edits import edit_of
from syncward.core.clock import moment_in_words
from syncward.core.errors import Refusal
from syncward.core.models import parse
from syncward.core.text import counted
from syncward.jobs.stored_writes import Doubts
from syncward.proposals import chains
from syncward.proposals.decisions import shown_digest
from syncward.proposals.erased import ErasedPeople
from syncward.proposals.gists import gist_of
from syncward.records.proposal import IMPORTED, Binding, Input, Proposal, Status
from syncward.services import Services
from syncward.sync.controls import SYNC_ACTIONS, Define, GuardQuestion, SyncAction
from syncward.web.pages.sync_words import warnings_about

MAX_INBOX_CHARACTERS = 20_000  # Of one input. A longer one is read on its own page.
_RISKS = ("low", "medium", "high")
_IMPORTED = (
    "This was waiting when Syncward's state was exported. It may have been approved and carried out since then, by the "
    "installation that it came from. Make sure that it was not before you approve."
)
_NO_CONNECTION = "Its connection is no longer in the configuration, so it will fail."


@dataclass
class StepReview:
    number: int
    write: WriteAction
    stand_in: object  # For the id that it will create.
    summary: str
    status: chains.StepStatus
    details: list[tuple[str, Any]]
    warnings: list[str]
    preview: Preview = field(default_factory=Preview)


@dataclass
class Example:
    """One of the people whom a sync would write."""

    who: str
    what: str
    changes: list[tuple[str, object, object]] = field(default_factory=list)


@dataclass
class Review:
    proposal: Proposal
    status: Status
    summary: str
    stored: Input | None = None
    action: WriteAction | SyncAction | None = None
    digest: str = ""
    details: list[tuple[str, Any]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # Those that need no look at the provider.
    steps: list[StepReview] = field(default_factory=list)
    # The rest comes from the provider.
    lines: Sequence[str] | None = None
    preview: Preview = field(default_factory=Preview)
    examples: list[Example] = field(default_factory=list)
    bindings: list[Binding] = field(default_factory=list)  # One for each write, or none if any could not be read.

    @property
    def content_digest(self) -> str:
        return chains.bindings_as_text(self.bindings) if self.binds_content else ""

    @property
    def risk(self) -> str | None:
        if self.steps:
            return max((step.write.risk for step in self.steps), key=_RISKS.index)
        return self.action.risk if self.action else None

    @property
    def is_guard(self) -> bool:
        return isinstance(self.action, GuardQuestion)

    @property
    def write(self) -> WriteAction | None:
        """In a chain, the one whose turn it is."""
        if self.proposal.chain_done < len(self.steps):
            return self.steps[self.proposal.chain_done].write
        return self.action if isinstance(self.action, WriteAction) else None

    @property
    def binds_content(self) -> bool:
        if self.proposal.is_chain:
            return not self.steps or any(step.write.binds_content for step in self.steps)
        return isinstance(self.action, WriteAction) and self.action.binds_content

    @property
    def needs_own_page(self) -> bool:
        """It cannot be judged from a few lines, or must not pass among others."""
        is_long = len(str(self.details)) > MAX_INBOX_CHARACTERS
        has_preview = self.binds_content or self.proposal.is_chain or bool(edit_of(self.action))
        return self.status == "unknown" or has_preview or bool(self.warnings) or is_long

    def name_after_steps(self) -> None:
        """After its riskiest step, and after the last of those."""
        riskiest = [step for step in self.steps if step.write.risk == self.risk][-1]
        others = len(self.steps) - 1
        self.summary = f"{riskiest.summary}, with {counted(others, 'other step')}" if others else riskiest.summary


class Reviewer:
    """What several proposals share is read once."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._erased = ErasedPeople(services.table, services.digests)
        self._doubts: dict[str, Doubts] = {}

    def review(self, proposal_id: str) -> Review:
        services = self._services
        proposal = services.proposals.get(proposal_id)
        gist = gist_of(services.config, proposal)
        review = Review(proposal, proposal.status_at(services.clock.now()), gist[0].upper() + gist[1:])
        if not (stored := services.table.get(Input, proposal.key)):
            return review
        review.stored, review.digest = stored, shown_digest(services.proposals, proposal, stored)
        if proposal.is_chain:
            self._add_steps(review, stored)
        else:
            self._add_action(review, stored)
        if proposal.status == "pending" and proposal.last_event(IMPORTED):
            review.warnings.append(_IMPORTED)
        return review

    def _add_action(self, review: Review, stored: Input) -> None:
        services, proposal = self._services, review.proposal
        if proposal.kind == "sync":
            review.action = change = parse(SYNC_ACTIONS[proposal.action], stored.input)
            review.summary = change.summary(proposal.target)
            review.warnings = [change.warning] if change.warning else []
            review.warnings += warnings_about(change.definition) if isinstance(change, Define) else ()
        elif action := services.write_action(proposal):
            review.action = write = parse(action, stored.input)
            review.summary = write.summary()
            review.warnings = self._warnings_of(proposal, write)
        else:
            review.warnings = [_NO_CONNECTION]
        review.details = list(_flattened("", stored.input.get("definition", stored.input)))

    def _add_steps(self, review: Review, stored: Input) -> None:
        proposal = review.proposal
        try:
            actions = actions_of(self._services.connection_with_actions(proposal.target))
            chain = chains.Chain(stored.input, actions.write_named, stored.created)
        except Refusal:
            review.warnings = [_NO_CONNECTION]
            review.details = list(_flattened("", stored.input))
            return
        for step in chain.steps:
            write = chain.write(step)
            shown = StepReview(
                number=step.number,
                write=write,
                stand_in=chain.stand_in(step),
                summary=chains.without_stand_ins(write.summary()),
                status=chains.step_status(proposal, review.status, step.number),
                details=[("action", write.action), *_flattened("", step.input)],
                warnings=self._warnings_of(proposal, write),
            )
            review.steps.append(shown)
        review.name_after_steps()

    def _warnings_of(self, proposal: Proposal, write: WriteAction) -> list[str]:
        doubts = self._doubts.setdefault(proposal.target, Doubts(self._services, proposal.target))
        warnings = [self._about_repeat(one) for one in doubts.repeated_by(write) if one.key != proposal.key]
        warnings += [write.warning] if write.warning else []
        warnings += map(self._about_erased, self._erased.among(write.addresses()))
        if list_id := write.deleted_list():
            warnings += self._about_syncs_that_fill(proposal.target, list_id)
        return warnings

    def _about_repeat(self, earlier: Proposal) -> str:
        tried = earlier.last_event("sending") or earlier.history[-1]
        when = moment_in_words(tried.at, self._services.platform.time_zone)
        return (
            f"One like this may already have gone out on {when}, and nobody could tell whether it did. "
            "If you approve, it may arrive twice."
        )

    def _about_erased(self, address: str) -> str:
        had_opted_out = self._erased.had_opted_out(address)
        opt_out = " They had also opted out, and stay opted out of campaigns." if had_opted_out else ""
        return f"{address} was erased on request. Go ahead only if they have since asked for this.{opt_out}"

    def _about_syncs_that_fill(self, connection: str, list_id: str) -> Iterator[str]:
        for sync, _ in self._services.syncs.all():
            try:
                fills_it = list_id in (sync.destination.mailing_list, *(str(rule.id) for rule in sync.definition.lists))
            except Refusal:
                continue  # A definition that no longer works fills nothing.
            if fills_it and sync.written.destination.connection == connection:
                yield f"The sync {sync.name} fills this list. Without the list it fails, until it is given another."


def _flattened(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Every value of the input, so that nothing is approved unseen."""
    if isinstance(value, dict) and value.keys() == {chains.REFERENCE}:
        yield path, f"{chains.REFERENCE} {value[chains.REFERENCE]}"
    elif isinstance(value, dict) and value:
        for name, inner in value.items():
            yield from _flattened(f"{path} \u203a {name}" if path else name, inner)
    elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
        for number, item in enumerate(value, 1):
            yield from _flattened(f"{path} {number}" if len(value) > 1 else path, item)
    elif path:
        yield path, value
