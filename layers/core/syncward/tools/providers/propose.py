from typing import Annotated

from pydantic import Field

from syncward.connectors.actions import WriteAction
from syncward.connectors.destinations import ADDRESS_FIELD
from syncward.connectors.edits import edit_of
from syncward.core.errors import BadValue, invalid
from syncward.core.models import Strict, parse_change
from syncward.core.values import to_moment
from syncward.proposals.erased import ErasedPeople
from syncward.proposals.repository import Draft, require_small
from syncward.records.selections import get_selection, require_usable
from syncward.tools.needs import Needs
from syncward.tools.proposal_views import Proposed, propose
from syncward.tools.providers.provider import ConnectionName, Provider
from syncward.tools.tool import Call, FromJson, Id, Object, Reason, Tool


class Input(Strict):
    connection: ConnectionName = None
    action: Id = Field(description="A write that the actions tool lists")
    input: Object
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
    if edit and ADDRESS_FIELD in edit.fields:  # Approving edits of attributes in advance does not cover that.
        return False
    if write.action not in call.services.connection_with_actions(connection).auto_approve:
        return False
    return not ErasedPeople(call.services.table, call.services.digests).among(write.addresses())


def _run(provider: Provider, call: Call, arguments: Input) -> Proposed:
    """Record a {title} write for a person to approve. Nothing is sent until {type}_apply."""
    name, _ = provider.connection(call, arguments.connection)
    require_small(arguments.input)
    write = parse_change(provider.actions.write_named(arguments.action), arguments.input, where="input")
    try:
        not_after = to_moment(arguments.not_after).timestamp() if arguments.not_after else None
    except BadValue:
        raise invalid("not_after: must be a time such as 2026-03-01T18:00:00Z.") from None
    draft = Draft(
        kind="connection",
        target=name,
        connections=[name],
        action=write.action,
        input=write.model_dump(mode="json", exclude_defaults=True),
        by=call.caller.owner,
        reason=arguments.reason,
        approved_in_advance=vet(call, name, write),
        idempotency_key=arguments.idempotency_key,
        depends_on=arguments.depends_on,
        not_after=not_after,
    )
    return propose(call, draft)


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
