"""A proposal in the words and figures that an approver needs. Nothing read here is stored."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from syncward.connectors.brevo.action import Preview, Write
from syncward.connectors.brevo.actions import WRITES
from syncward.core.clock import Budget
from syncward.core.errors import OutOfTime, Refusal
from syncward.core.models import parse
from syncward.core.reasons import REASONS
from syncward.proposals.decisions import shown_digest
from syncward.records.proposal import Input, Proposal, Status
from syncward.services import Services
from syncward.sync.catalog import draft_sync
from syncward.sync.controls import SYNC_ACTIONS, Define, SyncAction
from syncward.sync.dry_run import dry_run
from syncward.sync.state import OpenSync

PREVIEW_SECONDS = 15


@dataclass
class Review:
    proposal: Proposal
    status: Status
    summary: str
    stored: Input | None = None
    action: Write | SyncAction | None = None
    digest: str = ""
    details: list[tuple[str, Any]] = field(default_factory=list)
    preview: Preview = field(default_factory=Preview)
    content_digest: str = ""

    @property
    def binds_content(self) -> bool:
        return isinstance(self.action, Write) and self.action.binds_content

    @property
    def needs_own_page(self) -> bool:
        """It cannot be judged from its input alone."""
        return self.status == "unknown" or self.binds_content or isinstance(self.action, Define)


def review_of(services: Services, proposal: Proposal) -> Review:
    review = Review(proposal, proposal.status_at(services.clock.now()), f"{proposal.action} on {proposal.target}")
    if not (stored := services.table.get(Input, proposal.key)):
        return review
    review.stored, review.digest = stored, shown_digest(services.proposals, proposal, stored)
    if proposal.kind == "sync":
        review.action = change = parse(SYNC_ACTIONS[proposal.action], stored.input)
        review.summary = change.summary(proposal.target)
        review.preview.warnings = [change.warning] if change.warning else []
    else:
        review.action = write = parse(WRITES[proposal.action], stored.input)
        review.summary = write.summary()
    review.details = list(_flattened("", stored.input.get("definition", stored.input)))
    return review


def add_live_preview(services: Services, review: Review) -> None:
    budget = Budget(services.clock, PREVIEW_SECONDS)
    try:
        if isinstance(review.action, Write):
            review.preview = review.action.preview(services.brevo(review.proposal.target, budget))
            if review.binds_content:
                review.content_digest = services.digests.of("content", review.preview.content)
        elif isinstance(review.action, Define):
            _preview_definition(services, review, review.action, budget)
    except Refusal as refusal:
        review.preview.warnings.append(f"There is no preview. {refusal.message}")
    except OutOfTime:
        review.preview.warnings.append("There is no preview, because the provider was too slow. Reload to try again.")


def _preview_definition(services: Services, review: Review, define: Define, budget: Budget) -> None:
    sync = draft_sync(services.config, review.proposal.target, define.definition)
    found = dry_run(OpenSync(services.context(budget, read_only=True), sync), "preview", store=False)
    counts, preview = found.plan.counts.model_dump(), review.preview
    heading = "The first records, if it ran now" if found.plan.more else "If it ran now"
    preview.facts[heading] = ", ".join(f"{count:,} {op}" for op, count in counts.items() if count) or "no records"
    preview.facts["Runs"] = f"by itself, at {sync.definition.schedule}" if sync.definition.schedule else "when asked"
    for sample in found.samples[:2]:
        preview.changes += [(name, shown.get("from"), shown["to"]) for name, shown in sample["fields"].items()]
    preview.warnings += found.warnings
    preview.warnings += dict.fromkeys(
        f"Some records fail. {REASONS[c.problem.reason]}" for c in found.failures if c.problem
    )
    if sync.definition.consent and not sync.definition.consent.field:
        preview.warnings.append("It treats every record as someone who has agreed to marketing email.")
    if sync.definition.on_missing != "keep":
        preview.warnings.append(f"It will {sync.definition.on_missing} contacts whose records leave the source.")


def _flattened(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Every value of the input, so that nothing is approved unseen."""
    if isinstance(value, dict) and value:
        for name, inner in value.items():
            yield from _flattened(f"{path} \u203a {name}" if path else name, inner)
    elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
        for number, item in enumerate(value, 1):
            yield from _flattened(f"{path} {number}" if len(value) > 1 else path, item)
    elif path:
        yield path, value
