"""What a write, or a chain of them, will do at the provider. It is read live, and nothing of it is stored."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from syncward.connectors.actions import Preview, WriteAction
from syncward.connectors.edits import UndoesEdit, edit_of
from syncward.core.clock import Budget
from syncward.core.errors import Fault, OutOfTime, ProviderError, Refusal
from syncward.core.text import counted
from syncward.jobs.stops import open_starters
from syncward.jobs.stored_writes import writes_left
from syncward.proposals import chains
from syncward.records.cursor import Cursor
from syncward.records.proposal import Binding
from syncward.records.selections import get_selection
from syncward.services import Services
from syncward.sync.values import BLOCKLISTINGS
from syncward.web.pages.edit_preview import add_edit_preview
from syncward.web.pages.outcomes import failure_in_words
from syncward.web.pages.review import Review
from syncward.web.pages.undo_preview import add_undo_preview


@contextmanager
def saying_why_not(preview: Preview) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        preview.warnings.append(f"There is no preview. {refusal.message}")
    except OutOfTime:
        preview.warnings.append("There is no preview, because the provider was too slow. Reload to try again.")


def add_names(services: Services, client: Any, reviews: Sequence[Review]) -> None:
    """Names in place of ids, for lone writes of one connection."""
    connector = services.connection_with_actions(reviews[0].proposal.target)
    writes = [review.action for review in reviews if isinstance(review.action, WriteAction)]
    with suppress(Refusal, OutOfTime):
        for review, brief in zip(reviews, connector.briefs(client, writes), strict=True):
            review.summary, review.lines = brief.title, brief.lines


class WritePreviews:
    def __init__(self, services: Services, review: Review, budget: Budget) -> None:
        self._services = services
        self._review = review
        self._budget = budget
        self._connection = review.proposal.target
        self._client = services.client_for_page(self._connection, budget)

    def add_names(self) -> None:
        review = self._review
        if not review.steps:
            add_names(self._services, self._client, [review])
            return
        connector = self._services.connection_with_actions(self._connection)
        with suppress(Refusal, OutOfTime):
            briefs = connector.briefs(self._client, [step.write for step in review.steps])
            for step, brief in zip(review.steps, briefs, strict=True):
                step.summary = chains.without_stand_ins(brief.title)
        review.name_after_steps()

    def add_what_will_happen(self) -> None:
        with saying_why_not(self._review.preview):
            if self._review.steps:
                self._preview_chain()
            elif write := self._review.write:
                self._preview_write(write)

    def add_messages(self) -> None:
        """For a proposal that is no longer waiting to be sent."""
        review = self._review
        for step in review.steps:
            with suppress(Refusal, OutOfTime):
                step.preview = step.write.show_message(self._client)
        if isinstance(review.action, WriteAction):
            with suppress(Refusal, OutOfTime):
                review.preview = review.action.show_message(self._client)
                if review.proposal.approved_content not in (None, "", self._digest(review.preview.content)):
                    review.preview.envelope["Note"] = "This is how it reads now. It has been edited since the approval."

    def sightings(self) -> list[str] | None:
        """Of the write that is in doubt. None if they cannot be looked for."""
        write, proposal = self._review.write, self._review.proposal
        first_try = proposal.last_event("approved", "step_done", "settled_as_not_sent") or proposal.history[0]
        with suppress(Refusal, OutOfTime):
            return write.sightings(self._client, proposal.first_sent_at or first_try.at) if write else None
        return None

    def _preview_write(self, write: WriteAction) -> None:
        review = self._review
        with self._saying_if_gone(review.preview):
            review.preview = self._preview_of(write, self._client_at_its_turn([write]))
            review.summary = review.preview.headline or review.summary
            review.bindings = [self._binding_of(write, review.preview, review.preview.content)]
        if (subject := write.stops()) and (starters := open_starters(self._services, self._connection, subject)):
            review.preview.facts["Also cancelled"] = f"{counted(len(starters), 'open proposal')} that would send it"

    def _preview_chain(self) -> None:
        review = self._review
        bindings = []
        new_fields: list[str] = []
        steps_left = review.steps[review.proposal.chain_done :]
        client = self._client_at_its_turn([step.write for step in steps_left])
        for step in steps_left:
            is_read = False
            with saying_why_not(step.preview), self._saying_if_gone(step.preview):
                step.preview = self._preview_of(step.write, client, new_fields)
                if step.write.binds_content:  # It may point at what an earlier step will create.
                    step.summary = self._title_of(step.write, client)
                new_fields += step.write.new_fields()
                client = step.write.foresee(client, step.preview, step.stand_in)
                is_read = True
            if is_read or not step.write.binds_content:
                content = step.write.comparable(step.preview.content, {}) if step.write.binds_content else None
                bindings.append(self._binding_of(step.write, step.preview, content))
            step.summary = chains.without_stand_ins(step.preview.headline or step.summary)
        review.name_after_steps()
        if warned := [str(step.number) for step in steps_left if step.warnings or step.preview.warnings]:
            # On a phone the Approve button is in view long before the later steps are.
            review.preview.warnings.append(f"Read the warning in step {' and in step '.join(warned)}.")
        if len(bindings) == len(review.steps):  # With one missing, the page has no Approve button.
            review.bindings = bindings

    def _client_at_its_turn(self, writes: list[WriteAction]) -> Any:
        """An audience is counted with those whom earlier proposals in the queue will add."""
        services, client = self._services, self._client
        if not any(write.binds_audience for write in writes):
            return client
        for earlier in map(services.proposals.get, self._ahead()):
            action = services.write_action(earlier)
            for write in writes_left(services, earlier) if not action or action.changes_audiences else ():
                if write.changes_audiences:
                    client = write.foresee(client, Preview(people=self._selected_by(write)), None)
        return client

    def _selected_by(self, write: WriteAction) -> int | None:
        edit = edit_of(write)
        if not (edit and edit.selection_id):
            return None
        return get_selection(self._services.table, self._connection, edit.selection_id).count

    def _ahead(self) -> list[str]:
        proposal = self._review.proposal
        queued = [entry.proposal_id for entry in self._services.proposals.queues.entries(proposal.queue)]
        return queued[: queued.index(proposal.key)] if proposal.key in queued else []

    def _title_of(self, write: WriteAction, client: Any) -> str:
        return self._services.connection_with_actions(self._connection).briefs(client, [write])[0].title

    @contextmanager
    def _saying_if_gone(self, preview: Preview) -> Iterator[None]:
        try:
            yield
        except ProviderError as error:
            if error.fault is not Fault.RECORD:
                raise
            cause = failure_in_words(self._services, self._review.proposal, error.reason)
            preview.warnings.append(f"This will fail. {cause}")

    def _preview_of(self, write: WriteAction, client: Any, new_fields: Sequence[str] = ()) -> Preview:
        """In a chain, `client` also knows what the earlier steps will create."""
        preview = write.preview(client)
        if edit := edit_of(write):
            preview.headline = preview.headline or write.summary()
            add_edit_preview(self._services, self._connection, edit, self._budget, preview, new_fields)
        if isinstance(write, UndoesEdit):
            add_undo_preview(self._services, write.proposal_id, self._budget, preview)
        if "Audience" in preview.facts:
            preview.warnings += self._about_audience()
        return preview

    def _binding_of(self, write: WriteAction, preview: Preview, content: object) -> Binding:
        binding = Binding(content=self._digest(content) if write.binds_content else "")
        if write.binds_audience and preview.people is not None:
            binding.audience = preview.people
        if binding.audience is not None and self._review.status == "pending":
            limit = chains.largest_audience(binding.audience)
            growth = f"{chains.AUDIENCE_GROWTH_PERCENT}% of growth is allowed"
            preview.facts["Limit"] = f"It fails if the audience is over {limit:,} when its turn comes ({growth})"
        return binding

    def _digest(self, content: object) -> str:
        return self._services.digests.of("content", content)

    def _about_audience(self) -> Iterator[str]:
        if ahead := self._ahead():
            yield (
                f"The audience may grow: this goes after {counted(len(ahead), 'earlier write')}. "
                "Anyone whom those put on its lists is in the figure."
            )
        yield from self._about_held_blocklistings()

    def _about_held_blocklistings(self) -> Iterator[str]:
        """A sync through another connection may reach the same account."""
        cursors = {cursor.key: cursor for cursor in self._services.table.all(Cursor)}
        syncs = [(sync, cursors[sync.name]) for sync, _ in self._services.syncs.all() if sync.name in cursors]
        accounts = {cursor.account for sync, cursor in syncs if sync.written.destination.connection == self._connection}
        for sync, cursor in syncs:
            if (hold := cursor.holds.get(BLOCKLISTINGS)) and (cursor.account in accounts or not accounts):
                yield (
                    f"{hold.count:,} people have said no in the source of the sync {sync.name}, and their blocklisting "
                    "waits in the inbox. Those who said no to email are off that sync's list, but other lists may "
                    "reach them."
                )
