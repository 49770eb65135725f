from typing import Literal

from pydantic import Field

from syncward.core.callers import out_of_reach
from syncward.core.models import Name, Strict, parse_change
from syncward.proposals.precedence import what_a_resume_awaits
from syncward.proposals.repository import Draft
from syncward.records.lease import Lease
from syncward.sync.catalog import draft_sync
from syncward.sync.controls import (
    SYNC_ACTIONS,
    AllowAgain,
    Define,
    Delete,
    ReleaseLease,
    Resume,
    Undo,
    require_deletable,
)
from syncward.tools.needs import Needs
from syncward.tools.proposal_views import Proposed, propose
from syncward.tools.tool import Call, Object, Reason, Tool


class Input(Strict):
    sync: Name
    action: Literal[
        "define", "delete", "pause", "resume", "rewind", "resync", "set_aside", "release_lease", "allow_again", "undo"
    ]
    input: Object = Field(
        {},
        description="define: {definition}. rewind: {to?}. resync: {rebuild?}. set_aside: {locators?}. "
        "allow_again: {email}. undo: {run_id, delete_created?}. Others: {}",
    )
    reason: Reason = None


def syncs_propose(call: Call, arguments: Input) -> Proposed:
    """Propose a change to a sync itself, then carry it out with syncs_apply. All but pause need a person.

    define: create or replace a sync. Its `schedule` is cron, such as "0 3 * * *"; without one it runs when asked.
    rewind: read the source again from a time or "beginning", and send only what differs from what was last sent.
    resync: compare every record with the destination itself, and overwrite edits made there to mapped fields.
    set_aside: let the position pass failed records. release_lease: free a sync whose run has died.
    allow_again: let syncs add someone who withdrew or was deleted.
    undo: put back the values that a run replaced, and pause the sync.
    """
    services, content = call.services, arguments.input
    not_after = None
    if arguments.action == "define" and "definition" not in content:
        content = {"definition": content}
    action = parse_change(SYNC_ACTIONS[arguments.action], content, where="input")
    if isinstance(action, Define):
        connections = [action.definition.source.connection, action.definition.destination.connection]
        replaced = services.syncs.find(arguments.sync)
        reaches_name = call.caller.may_use_sync(arguments.sync, replaced.connections if replaced else connections)
        if not (reaches_name and all(map(call.caller.may_use_connection, connections))):
            raise out_of_reach()
        drafted = draft_sync(services.config, arguments.sync, action.definition)
        content = {"definition": drafted.shown.written()}
    else:
        connections = services.syncs.get(arguments.sync, call.caller).connections
        if isinstance(action, Delete):
            require_deletable(services.config, arguments.sync)
        if isinstance(action, ReleaseLease) and action.generation is None:
            # The approval is for this holder, and must not end a later one's lease.
            action.generation = lease.generation if (lease := services.table.get(Lease, arguments.sync)) else 0
        if isinstance(action, AllowAgain):
            action.count_withdrawals(services.runtime(call.budget, read_only=True), arguments.sync)
        if isinstance(action, Undo):
            not_after = action.find_run(services.table, arguments.sync).expires_at
        content = action.model_dump(mode="json", exclude_defaults=True)
    draft = Draft(
        kind="sync",
        target=arguments.sync,
        connections=connections,
        action=action.action,
        input=content,
        by=call.caller.owner,
        reason=arguments.reason,
        not_after=not_after,
        approved_in_advance=action.action == "pause",
        after=what_a_resume_awaits(services.proposals, arguments.sync) if isinstance(action, Resume) else [],
    )
    return propose(call, draft)


TOOL = Tool(
    Input,
    Proposed,
    syncs_propose,
    permission="propose",
    changes="records",
    idempotent=False,
    example={"sync": "customers", "action": "pause"},
    needs=Needs(writes=("proposal", "input", "queue"), queues=("mail",), ledgers="read"),
)
