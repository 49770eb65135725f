"""A proposal in the words and figures that an approver needs. Nothing read here is stored."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from syncward.connectors.action_catalog import actions_of
from syncward.connectors.actions import Preview, WriteAction
from syncward.connectors.edits import edit_of
from syncward.core.clock import Budget
from syncward.core.errors import OutOfTime, Refusal
from syncward.core.models import parse
from syncward.core.reasons import REASONS
from syncward.core.text import counted
from syncward.jobs.stops import open_starters
from syncward.proposals import chains
from syncward.proposals.decisions import shown_digest
from syncward.proposals.erased import ErasedPeople
from syncward.records.cursor import Cursor
from syncward.records.proposal import Binding, Input, Proposal, Status
from syncward.services import Services
from syncward.sync.catalog import draft_sync
from syncward.sync.controls import SYNC_ACTIONS, Define, Delete, SyncAction
from syncward.sync.dry_run import dry_run
from syncward.sync.open_sync import OpenSync
from syncward.sync.values import BLOCKLISTINGS
from syncward.web.edit_review import add_edit_preview

PREVIEW_SECONDS = 15
MAX_INBOX_CHARACTERS = 20_000  # Of one input. A longer one is read on its own page.
_RISKS = ("low", "medium", "high")
_TOO_SLOW = "There is no preview, because the provider was too slow. Reload to try again."
_NO_CONNECTION = "Its connection is no longer in the configuration, so it cannot be sent."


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
class Review:
    proposal: Proposal
    status: Status
    summary: str
    stored: Input | None = None
    action: WriteAction | SyncAction | None = None
    digest: str = ""
    details: list[tuple[str, Any]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # Those that need no look at the provider.
    preview: Preview = field(default_factory=Preview)
    content_digest: str = ""
    steps: list[StepReview] = field(default_factory=list)

    @property
    def risk(self) -> str | None:
        if self.steps:
            return max((step.write.risk for step in self.steps), key=_RISKS.index)
        return self.action.risk if self.action else None

    @property
    def binds_content(self) -> bool:
        if self.proposal.is_chain:
            return not self.steps or any(step.write.binds_content for step in self.steps)
        return isinstance(self.action, WriteAction) and self.action.binds_content

    @property
    def needs_own_page(self) -> bool:
        """It cannot be judged from its input alone."""
        has_warning = not isinstance(self.action, SyncAction) and bool(self.warnings)
        is_long = len(str(self.details)) > MAX_INBOX_CHARACTERS
        has_preview = (
            self.binds_content
            or self.proposal.is_chain
            or isinstance(self.action, Define | Delete)
            or bool(edit_of(self.action))
        )
        return self.status == "unknown" or has_preview or has_warning or is_long

    @property
    def progress(self) -> str | None:
        if self.proposal.is_chain:
            return chains.progress_of(self.proposal)
        if edit_of(self.action) and self.proposal.steps_done and self.status != "applied":
            return "Some of its contacts have been changed."
        steps, done = self.action.steps() if isinstance(self.action, WriteAction) else 1, self.proposal.steps_done
        return f"{done} of its {steps} parts went out." if 0 < done < steps else None


def review_of(services: Services, proposal: Proposal, erased: ErasedPeople) -> Review:
    review = Review(proposal, proposal.status_at(services.clock.now()), f"{proposal.action} on {proposal.target}")
    if not (stored := services.table.get(Input, proposal.key)):
        return review
    review.stored, review.digest = stored, shown_digest(services.proposals, proposal, stored)
    if proposal.is_chain:
        _add_steps(services, review, stored, erased)
        return review
    if proposal.kind == "sync":
        review.action = change = parse(SYNC_ACTIONS[proposal.action], stored.input)
        review.summary = change.summary(proposal.target)
        review.warnings = change.warnings(proposal.target)
    elif action := services.write_action(proposal):
        review.action = write = parse(action, stored.input)
        review.summary = write.summary()
        review.warnings = _warnings_of(services, proposal, write, erased)
    else:
        review.warnings = [_NO_CONNECTION]
    review.details = list(_flattened("", stored.input.get("definition", stored.input)))
    return review


def _add_steps(services: Services, review: Review, stored: Input, erased: ErasedPeople) -> None:
    proposal = review.proposal
    try:
        actions = actions_of(services.connection_with_actions(proposal.target))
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
            warnings=_warnings_of(services, proposal, write, erased),
        )
        review.steps.append(shown)
    review.summary = _chain_summary(review, [step.summary for step in review.steps])


def _chain_summary(review: Review, summaries: list[str]) -> str:
    """It is named after its riskiest step, and after the last of those."""
    riskiest = max(index for index, step in enumerate(review.steps) if step.write.risk == review.risk)
    others = len(summaries) - 1
    return f"{summaries[riskiest]}, with {counted(others, 'other step')}" if others else summaries[riskiest]


def _warnings_of(services: Services, proposal: Proposal, write: WriteAction, erased: ErasedPeople) -> list[str]:
    warnings = [write.warning] if write.warning else []
    warnings += [_about_erased(erased, address) for address in erased.among(write.addresses())]
    if list_id := write.deleted_list():
        warnings += _about_syncs_that_fill(services, proposal.target, list_id)
    return warnings


def _about_syncs_that_fill(services: Services, connection: str, list_id: str) -> Iterator[str]:
    for sync, _ in services.syncs.all():
        try:
            fills_it = sync.destination.mailing_list == list_id
        except Refusal:
            continue  # A definition that no longer works fills nothing.
        if fills_it and sync.written.destination.connection == connection:
            yield f"The sync {sync.name} fills this list. Without the list it fails, until it is given another."


def add_live_preview(services: Services, review: Review) -> None:
    budget = Budget(services.clock, PREVIEW_SECONDS)
    try:
        if review.steps:
            _preview_chain(services, review, budget)
        elif isinstance(review.action, WriteAction):
            _preview_write(services, review, review.action, budget)
        elif isinstance(review.action, Define):
            _preview_definition(services, review, review.action, budget)
        elif isinstance(review.action, Delete):
            _preview_deletion(services, review)
    except Refusal as refusal:
        review.preview.warnings.append(f"There is no preview. {refusal.message}")
    except OutOfTime:
        review.preview.warnings.append(_TOO_SLOW)


def _about_erased(erased: ErasedPeople, address: str) -> str:
    opt_out = " They had also opted out, and stay opted out of campaigns." if erased.had_opted_out(address) else ""
    return f"{address} was erased on request. Go ahead only if they have since asked for this.{opt_out}"


def preview_of(
    services: Services,
    proposal: Proposal,
    write: WriteAction,
    client: Any,
    budget: Budget,
    new_fields: Sequence[str] = (),
) -> Preview:
    """Every write's preview comes from here. In a chain, `client` also knows what the earlier steps will create."""
    preview = write.preview(client)
    if edit := edit_of(write):
        add_edit_preview(services, proposal.target, write, edit, budget, preview, new_fields)
    return preview


def _preview_write(services: Services, review: Review, write: WriteAction, budget: Budget) -> None:
    client = services.client(review.proposal.target, budget, read_only=True)
    review.preview = preview_of(services, review.proposal, write, client, budget)
    if write.binds_content:
        review.content_digest = services.digests.of("content", review.preview.content)
    if (subject := write.stops()) and (starters := open_starters(services, review.proposal.target, subject)):
        review.preview.facts["Also cancelled"] = f"{counted(len(starters), 'open proposal')} that would send it"
    _warn_of_audience(services, review, review.preview)


def _preview_chain(services: Services, review: Review, budget: Budget) -> None:
    client = services.client(review.proposal.target, budget, read_only=True)
    bindings = []
    new_fields: list[str] = []
    for step in review.steps:
        try:
            step.preview = preview_of(services, review.proposal, step.write, client, budget, new_fields)
            new_fields += step.write.new_fields()
            client = step.write.foresee(client, step.preview, step.stand_in)
        except Refusal as refusal:
            step.preview.warnings.append(f"There is no preview. {refusal.message}")
            if step.write.binds_content:
                continue  # With a binding missing, the page has no Approve button.
        bindings.append(_binding_of(services, step))
        _warn_of_audience(services, review, step.preview)
        step.summary = chains.without_stand_ins(step.preview.headline or step.summary)
    review.preview.headline = _chain_summary(review, [step.summary for step in review.steps])
    if warned := [str(step.number) for step in review.steps if step.warnings or step.preview.warnings]:
        # On a phone the Approve button is in view long before the later steps are.
        review.preview.warnings.append(f"Before you decide, read the warning in step {' and in step '.join(warned)}.")
    if review.binds_content and len(bindings) == len(review.steps):
        review.content_digest = chains.bindings_as_text(bindings)


def _binding_of(services: Services, step: StepReview) -> Binding:
    write, preview, binding = step.write, step.preview, Binding()
    if write.binds_content:
        binding.content = services.digests.of("content", write.comparable(preview.content, {}))
    if write.binds_audience and preview.people is not None:
        binding.audience = preview.people
        limit = chains.largest_audience(preview.people)
        preview.facts["Limit"] = f"This step fails if the audience is over {limit:,} when its turn comes"
    return binding


def _warn_of_audience(services: Services, review: Review, preview: Preview) -> None:
    if "Audience" not in preview.facts:
        return
    queued = [entry.proposal_id for entry in services.proposals.queues.entries(review.proposal.queue)]
    ahead = queued.index(review.proposal.key) if review.proposal.key in queued else 0
    if ahead:
        preview.warnings.append(f"The audience may grow: this goes after {counted(ahead, 'earlier write')}.")
    preview.warnings += _about_held_blocklistings(services, review.proposal.target)


def _about_held_blocklistings(services: Services, connection: str) -> Iterator[str]:
    """A sync through another connection may reach the same account."""
    cursors = {cursor.key: cursor for cursor in services.table.all(Cursor)}
    syncs = [(sync, cursors[sync.name]) for sync, _ in services.syncs.all() if sync.name in cursors]
    accounts = {cursor.account for sync, cursor in syncs if sync.written.destination.connection == connection}
    for sync, cursor in syncs:
        if (hold := cursor.holds.get(BLOCKLISTINGS)) and (cursor.account in accounts or not accounts):
            yield (
                f"{hold.count:,} people have said no in the source of the sync {sync.name}, and their blocklisting "
                f"waits for a person as {hold.proposal_id}. Those who said no to email are off that sync's list, "
                "but other lists may reach them."
            )


def _preview_definition(services: Services, review: Review, define: Define, budget: Budget) -> None:
    sync = draft_sync(services.config, review.proposal.target, define.definition)
    found = dry_run(OpenSync(services.runtime(budget, read_only=True), sync), "preview", store=False)
    counts, preview = found.plan.counts.model_dump(), review.preview
    heading = "The first records, if it ran now" if found.plan.more else "If it ran now"
    preview.facts[heading] = ", ".join(f"{count:,} {op}" for op, count in counts.items() if count) or "no records"
    preview.facts["Runs"] = f"by itself, at {sync.definition.schedule}" if sync.definition.schedule else "when asked"
    for sample in found.samples[:2]:
        preview.changes += [(name, shown.get("from"), shown["to"]) for name, shown in sample["fields"].items()]
    preview.warnings += found.warnings
    preview.warnings += dict.fromkeys(
        f"Some records fail. {REASONS.get(c.problem.reason, '')}" for c in found.failures if c.problem
    )
    if sync.definition.consent and not sync.definition.consent.field:
        preview.warnings.append("It treats every record as someone who has agreed to marketing email.")
    if sync.definition.on_missing != "keep":
        preview.warnings.append(f"It will {sync.definition.on_missing} contacts whose records leave the source.")


def _preview_deletion(services: Services, review: Review) -> None:
    name, preview = review.proposal.target, review.preview
    written = services.syncs.get(name).written
    preview.facts["It copies"] = f"from {written.source.connection} into {written.destination.connection}"
    preview.facts["Runs"] = f"by itself, at {written.schedule}" if written.schedule else "when asked"
    cursor = services.table.get(Cursor, name)
    if cursor and (hold := cursor.holds.get(BLOCKLISTINGS)):
        preview.warnings.append(
            f"{hold.count:,} people have said no in its source and are not blocklisted yet. Without this sync they "
            f"will not be, so decide {hold.proposal_id} first."
        )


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
