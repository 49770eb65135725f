from typing import Annotated, Any

from pydantic import Field

from syncward.connectors.actions import WriteAction
from syncward.connectors.destinations import ADDRESS_FIELD
from syncward.connectors.edits import UndoesEdit, edit_of
from syncward.core.errors import BadValue, Refusal, invalid
from syncward.core.models import Strict, parse_change
from syncward.core.values import to_moment
from syncward.jobs.stored_writes import Doubts
from syncward.proposals.chains import CHAIN, MAX_STEPS, Chain, in_step
from syncward.proposals.erased import ErasedPeople
from syncward.proposals.repository import Draft, require_small
from syncward.records.proposal import OPEN
from syncward.records.selections import get_selection, require_usable
from syncward.records.undo import find_undoable
from syncward.tools.needs import Needs
from syncward.tools.proposal_views import Proposed, propose, reachable_proposal
from syncward.tools.providers.provider import ConnectionName, Provider
from syncward.tools.tool import Call, FromJson, Id, Object, Reason, Tool


class Step(Strict):
    action: Id
    input: Object


class Input(Strict):
    connection: ConnectionName = None
    action: Id | None = Field(None, description="A write that the actions tool lists")
    input: Object | None = None
    steps: Annotated[list[Step] | None, FromJson] = Field(
        None,
        min_length=1,
        max_length=MAX_STEPS,
        description="In place of action and input: several writes under one approval, run in order until one fails. "
        '{"$step": 1} stands for the id that step 1 created, as in "listIds": [{"$step": 1}]',
    )
    reason: Reason = None
    idempotency_key: Id | None = Field(None, description="Repeating it returns the same proposal")
    depends_on: Annotated[list[Id], FromJson] = Field(
        [], max_length=20, description="Proposal ids; this one is cancelled unless they are applied"
    )
    not_after: Id | None = Field(None, description="An ISO time at which it expires unsent")


def vet(call: Call, connection: str, write: WriteAction) -> bool:
    """Refuse a write that may not be proposed, alone or in a chain. Return whether policy approves it."""
    edit = edit_of(write)
    if edit and edit.selection_id:
        require_usable(get_selection(call.services.table, connection, edit.selection_id), call.services.clock.now())
    if isinstance(write, UndoesEdit):
        _require_undoable(call, connection, write.proposal_id)
    if edit and ADDRESS_FIELD in edit.fields:  # Approving edits of attributes in advance does not cover that.
        return False
    if write.action not in call.services.connection_with_actions(connection).auto_approve:
        return False
    if Doubts(call.services, connection).repeated_by(write):
        return False
    return not ErasedPeople(call.services.table, call.services.digests).among(write.addresses())


def _require_undoable(call: Call, connection: str, proposal_id: str) -> None:
    edit = reachable_proposal(call, proposal_id)
    if (edit.kind, edit.target) != ("connection", connection):
        raise invalid("proposal_id: that is no write to this connection.")
    if edit.status_at(call.services.clock.now()) in OPEN:
        raise invalid("proposal_id: it has not ended. Cancel it or let it finish, and then undo it.")
    find_undoable(call.services.table, proposal_id)


def _run(provider: Provider, call: Call, arguments: Input) -> Proposed:
    """Record a {title} write, or several as `steps`, for a person to approve. Nothing is sent until {type}_apply."""
    name, _ = provider.connection(call, arguments.connection)
    draft = _chain(provider, call, name, arguments) if arguments.steps else _lone_write(provider, call, name, arguments)
    try:
        draft.not_after = to_moment(arguments.not_after).timestamp() if arguments.not_after else None
    except BadValue:
        raise invalid("not_after: must be a time such as 2026-03-01T18:00:00Z.") from None
    draft.reason = arguments.reason
    draft.idempotency_key = arguments.idempotency_key
    draft.depends_on = arguments.depends_on
    return propose(call, draft)


def _lone_write(provider: Provider, call: Call, connection: str, arguments: Input) -> Draft:
    if arguments.action is None:
        raise invalid("action: is required; add it with its `input`, or give `steps`.")
    if arguments.input is None:
        raise invalid("input: is required; add it.")
    require_small(arguments.input)
    write = parse_change(provider.actions.write_named(arguments.action), arguments.input, where="input")
    draft = _draft(call, connection, write.action, write.model_dump(mode="json", exclude_defaults=True))
    draft.approved_in_advance = vet(call, connection, write)
    draft.stops = write.stops()
    return draft


def _chain(provider: Provider, call: Call, connection: str, arguments: Input) -> Draft:
    if arguments.action is not None or arguments.input:
        raise invalid("steps: give these, or `action` and `input`, and not both.")
    content = arguments.model_dump(include={"steps"})
    require_small(content)
    content = Chain(content, provider.actions.write_named).as_stored()
    chain = Chain(content, provider.actions.write_named)
    verdicts = []
    for step in chain.steps:
        write = chain.write(step)
        try:
            if write.stands_alone or write.stops():
                raise invalid(f"{write.action} cannot be one of several steps. Propose it by itself.")
            verdicts.append(vet(call, connection, write))
        except Refusal as refusal:
            raise in_step(step.number, refusal) from None
    draft = _draft(call, connection, CHAIN, content)
    draft.approved_in_advance = all(verdicts)
    draft.chain_length = len(chain.steps)
    return draft


def _draft(call: Call, connection: str, action: str, content: dict[str, Any]) -> Draft:
    return Draft("connection", connection, [connection], action, content, by=call.caller.owner)


def tool_for(provider: Provider) -> Tool[Input, Proposed]:
    return Tool(
        Input,
        Proposed,
        provider.bind("propose", _run),
        permission="propose",
        changes="records",
        idempotent=False,
        example={
            "action": "contacts.upsert",
            "input": {"email": "new.customer@example.com", "attributes": {"CITY": "Nantes"}, "listIds": [2]},
            "reason": "They asked to join the list.",
        },
        needs=Needs(writes=("proposal", "input", "queue", "idempotency"), queues=("mail",)),
    )
