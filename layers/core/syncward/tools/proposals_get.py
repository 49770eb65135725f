from typing import Any

from pydantic import Field

from syncward.core.digests import canonical
from syncward.core.models import Strict
from syncward.records import proposal as records
from syncward.records.edit_results import results_under
from syncward.tools.cap import size_of
from syncward.tools.proposal_views import (
    Event,
    ProposalView,
    StepView,
    history_of,
    next_step_for,
    reachable_proposal,
    steps_of,
    view_of,
)
from syncward.tools.tool import Call, Id, Result, Tool


class Input(Strict):
    proposal_id: Id
    input_from: int = Field(0, ge=0, description="To page through a long input")
    failures_after: int = Field(0, ge=0)


class Output(Result, ProposalView):
    digest: str
    depends_on: list[str]
    history: list[Event]
    steps: list[StepView] | None = None
    result: dict[str, Any] | None = Field(None, description="Of a bulk edit, so far")
    input: dict[str, Any] | None = Field(None, description="Erased 30 days after the proposal ends")
    input_text: str | None = Field(None, description="Part of an input that is too long, as JSON text")
    reason: str | None = None
    comment: str | None = Field(None, description="The approver's")
    other_comments: list[str] | None = None


def proposals_get(call: Call, arguments: Input) -> Output:
    """One proposal: its status, input and history, and any comment from the approver."""
    proposal = reachable_proposal(call, arguments.proposal_id)
    result = Output(
        **view_of(call, proposal),
        digest=proposal.digest,
        depends_on=proposal.depends_on,
        history=history_of(proposal),
        next=next_step_for(call, proposal),
    )
    if proposal.send_unasked and (edited := results_under(call.services.table, f"{proposal.key}#")):
        from syncward.jobs.bulk_edits import outcome_of

        result.result = outcome_of(call.services, edited, arguments.failures_after)
    if stored := call.services.table.get(records.Input, proposal.key):
        result.reason = stored.reason
        decisive = next((one for one in reversed(stored.comments) if not one.is_late), None)
        result.comment = decisive.text if decisive else None
        result.other_comments = [f"{one.by}: {one.text}" for one in stored.comments if one is not decisive] or None
        result.steps = steps_of(call, proposal, stored)
        room = max(1000, call.services.config.result_bytes - size_of(result.model_dump()) - 200)
        if size_of(stored.input) <= room and not arguments.input_from:
            result.input = stored.input
        else:
            text = canonical(stored.input).decode()
            result.input_text = _start_that_fits(text[arguments.input_from :], room)
            end = arguments.input_from + len(result.input_text)
            if end < len(text):
                result.truncated = True
                result.next += f" Its input is long; for the rest, call again with `input_from` {end}."
    return result


def _start_that_fits(text: str, room: int) -> str:
    part = text[:room]
    while size_of(part) > room:  # Escapes and accents take more than one byte a character.
        part = part[: len(part) * 9 // 10]
    return part


TOOL = Tool(
    Input,
    Output,
    proposals_get,
    permission="read",
    changes="nothing",
    when_cut="`status` is its latest state.",
    example={"proposal_id": "prop_0193f1c2a4b5e6d7c8f9a0b"},
)
