from pydantic import Field

from syncward.core.errors import invalid
from syncward.core.models import Strict
from syncward.records.control import RECONCILE, RETRY, RUN, get_control, request_run, require_not_paused, update_control
from syncward.tools.needs import Needs
from syncward.tools.tool import Call, Id, Result, Tool


class Input(Strict):
    sync: Id
    reconcile: bool = Field(False, description="Also look for contacts edited or deleted in Brevo")
    retry: bool = Field(False, description="Try refused records now")


class Output(Result):
    sync: str
    status: str
    queued: bool


def syncs_run(call: Call, arguments: Input) -> Output:
    """Queue a run that sends every change, with no preview. Follow it with syncs_status."""
    services = call.services
    sync = services.syncs.get(arguments.sync, call.caller)
    if not sync.destination.takes_people and arguments.reconcile:
        raise invalid("reconcile: only a sync to contacts can be reconciled. Leave it out.")
    require_not_paused(get_control(services.table, sync.name))
    if arguments.retry:
        update_control(services.table, sync.name, lambda control: control.ask_for(RETRY, call.caller.owner))
    request_run(services.table, sync.name, call.caller.owner, RECONCILE if arguments.reconcile else RUN)
    return Output(sync=sync.name, status="queued", queued=True, next="A run is queued. Follow it with syncs_status.")


TOOL = Tool(
    Input,
    Output,
    syncs_run,
    permission="apply",
    changes="provider",
    reaches_provider=True,
    example={"sync": "customers"},
    needs=Needs(writes=("control",), queues=("work",)),
)
