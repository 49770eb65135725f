from collections.abc import Iterator
from typing import Any, Literal, get_args

from pydantic import Field

from syncward.core.models import Strict
from syncward.records.proposal import OPEN, Proposal, Status
from syncward.tools.cap import ENVELOPE_BYTES, that_fit
from syncward.tools.proposal_views import ProposalView, is_open_to, view_of
from syncward.tools.tool import Call, Id, Result, Tool

PROPOSALS_PER_READ = 200
SECONDS_KEPT_TO_ANSWER = 5


class Input(Strict):
    status: Status | Literal["open"] | None = Field(None, json_schema_extra={"type": "string"})
    connection: Id | None = None
    sync: Id | None = None
    limit: int = Field(20, ge=1, le=100)
    after: Id | None = Field(None, description="From the last result, to go on")


class Output(Result):
    proposals: list[ProposalView]
    after: str | None = None


def proposals_list(call: Call, arguments: Input) -> Output:
    """List proposals, newest first. Status "open" gives all that have not ended."""
    wanted = _statuses(arguments)
    only_open = set(wanted) <= set(OPEN)
    candidates = _open(call, arguments) if only_open else _recent(call, arguments.after)
    views: list[dict[str, Any]] = []
    after = None
    for proposal in candidates:
        view = view_of(call, proposal)
        matches = all(getattr(arguments, kind) in (None, view.get(kind)) for kind in ("connection", "sync"))
        if matches and view["status"] in wanted and is_open_to(call.caller, proposal):
            if len(views) == arguments.limit:
                after = views[-1]["proposal_id"]
                break
            views.append(view)
        if call.budget.remaining() < SECONDS_KEPT_TO_ANSWER:
            after = proposal.key
            break
    shown = that_fit(views, call.services.config.result_bytes - ENVELOPE_BYTES)
    if len(shown) < len(views):
        after = shown[-1]["proposal_id"]
    return Output(
        proposals=[ProposalView(**view) for view in shown],
        after=after,
        truncated=bool(after),
        next="There may be more. Call again with this `after`." if after else "proposals_get gives one's history.",
    )


def _statuses(arguments: Input) -> tuple[Status, ...]:
    if arguments.status is None:
        return get_args(Status)
    if arguments.status == "open":
        return OPEN
    return (arguments.status,)


def _recent(call: Call, after: str | None) -> Iterator[Proposal]:
    while True:
        page = call.services.table.page(Proposal, after=after, limit=PROPOSALS_PER_READ, descending=True)
        yield from page
        if len(page) < PROPOSALS_PER_READ:
            return
        after = page[-1].key


def _open(call: Call, arguments: Input) -> Iterator[Proposal]:
    wanted_target = arguments.connection or arguments.sync
    ids = []
    for name, entries in call.services.proposals.queues.all().items():
        target = name.partition(":")[2]
        if wanted_target in (None, target):
            ids += [entry.proposal_id for entry in entries if arguments.status in ("open", entry.status)]
    if arguments.after:
        ids = [proposal_id for proposal_id in ids if proposal_id < arguments.after]
    return map(call.services.proposals.get, sorted(ids, reverse=True))


TOOL = Tool(Input, Output, proposals_list, permission="read", changes="nothing", example={"status": "open"})
