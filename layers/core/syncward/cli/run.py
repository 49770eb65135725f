"""`syncward run`: one sync or all, until each has caught up."""

from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from syncward.cli.console import Exit, print_json, say
from syncward.cli.options import AsJson, ConfigFile, StackName, StateFolder, open_installation, operator
from syncward.cli.paths import DEFAULT_CONFIG, DEFAULT_STATE
from syncward.cli.reports import in_commands, print_run, progress
from syncward.core.errors import Refusal, invalid

if TYPE_CHECKING:
    from syncward.services import Services
    from syncward.sync.catalog import Sync
    from syncward.wiring.aws import Stack
    from syncward.wiring.local import LocalInstallation

POLL_SECONDS = 2
HOLDS = ("held_removals", "held_blocklistings", "held_address_changes", "held_list_removals")


_WORST_FIRST = (Exit.INTERRUPTED, Exit.REFUSED, Exit.WAITING, Exit.OK)


class RunRequest(NamedTuple):
    limit: int | None
    reconcile: bool
    retry: bool


def run(
    sync: Annotated[str | None, typer.Argument(metavar="[SYNC]", help="The sync's name.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Every sync, contacts before orders and events.")] = False,
    limit: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Write N records at most, and remove none.")
    ] = None,
    reconcile: Annotated[
        bool, typer.Option("--reconcile", help="Also find contacts edited or deleted in Brevo.")
    ] = False,
    retry: Annotated[bool, typer.Option("--retry", help="Try refused records now, without their wait.")] = False,
    as_json: AsJson = False,
    config: ConfigFile = DEFAULT_CONFIG,
    state: StateFolder = DEFAULT_STATE,
    stack: StackName = None,
) -> None:
    """Run a sync until it has caught up. Exits 0 only if nothing failed and nothing waits."""
    if bool(sync) == every:
        raise typer.BadParameter("name a sync, or give --all.", param_hint="SYNC")
    if stack and limit:
        raise invalid("--limit is for a run on this machine. On a stack, preview the sync first.")
    installation = open_installation(config, state, stack)
    if sync:
        result, code = _run_one(installation, sync, RunRequest(limit, reconcile, retry), as_json)
    else:
        result, code = _run_all(installation, RunRequest(limit, reconcile, retry), as_json)
    if as_json:
        print_json(result)
    raise typer.Exit(code)


def _run_all(installation: "LocalInstallation | Stack", request: RunRequest, as_json: bool) -> tuple[object, Exit]:
    """Contacts go first, since orders and events wait for them. One sync's trouble does not stop the next."""

    def turn(sync: "Sync") -> tuple[bool, bool]:
        return not (
            sync.can_start and sync.destination.takes_people
        ), sync.can_start and sync.destination.waits_for_contacts

    results: list[object] = []
    codes = {Exit.OK}
    for sync in sorted((sync for sync, _ in installation.services().syncs.all()), key=turn):
        try:
            own = request._replace(reconcile=request.reconcile and sync.destination.takes_people)
            result, code = _run_one(installation, sync.name, own, as_json)
        except Refusal as refusal:
            result = {"sync": sync.name, "error_code": refusal.code, "error": refusal.message}
            code = Exit.WAITING if refusal.code in ("sync_paused", "lease_held") else Exit.REFUSED
            if not as_json:
                say(f"{sync.name}: {in_commands(refusal.message, sync.name)}", "yellow")
        results.append(result)
        codes.add(code)
        if code is Exit.INTERRUPTED:
            break
    return {"runs": results}, next(code for code in _WORST_FIRST if code in codes)


def _run_one(
    installation: "LocalInstallation | Stack", name: str, request: RunRequest, as_json: bool
) -> tuple[object, Exit]:
    from syncward.wiring.local import LocalInstallation

    if isinstance(installation, LocalInstallation):
        status, interrupted = _run_here(installation, name, *request)
    else:
        status, interrupted = _run_on_stack(installation, name, request.reconcile, request.retry), False
    last = status["runs"][0]
    if not as_json:
        print_run(status, last)
        if values := status.get("consent_values"):
            say(f"  {values}", "yellow")
    result = last | {key: status.get(key) for key in ("sync", "failures", *HOLDS, "next")}
    waits = last["outcome"] != "complete" or last["counts"]["failed"] or status["health"] in ("held", "stale")
    if interrupted:
        return result, Exit.INTERRUPTED
    if last.get("error"):
        return result, Exit.REFUSED
    return result, Exit.WAITING if waits or status["failed"] else Exit.OK


def _run_here(
    installation: "LocalInstallation", name: str, limit: int | None, reconcile: bool, retry: bool
) -> tuple[dict[str, Any], bool]:
    from syncward.cli.work import finish_queued_work, stopping_gently
    from syncward.core.clock import Budget, iso
    from syncward.records.monitoring import log_config
    from syncward.sync.offers import consent_values_line
    from syncward.sync.run import RunOptions, run_sync

    services, caller = installation.services(), operator()
    sync, budget = services.syncs.get(name), Budget(services.clock)
    budget.on_throttled = lambda until: _say_waiting(iso(until))
    if reconcile and not sync.destination.takes_people:
        raise invalid("--reconcile: only a sync to contacts can be reconciled.")
    log_config(services.table, caller.owner)
    with stopping_gently(budget) as stopped:
        with progress(name) as show:
            options = RunOptions(reconcile, limit, resumable=False, on_progress=show, retry=retry)
            summary = run_sync(services.runtime(budget), sync, caller.owner, options)
        status = status_of(services, name)
        if summary.consent_values:
            status["consent_values"] = consent_values_line(summary.consent_values)
        finish_queued_work(installation, budget)
    return status, stopped.is_set()


def status_of(services: "Services", name: str) -> dict[str, Any]:
    """As the tool gives it, but with no cap on its size."""
    from syncward.core.clock import Budget
    from syncward.tools.syncs_status import Input, syncs_status
    from syncward.tools.tool import Call

    return syncs_status(Call(services, operator(), Budget(services.clock)), Input(sync=name)).model_dump(
        exclude_none=True
    )


def _run_on_stack(stack: "Stack", name: str, reconcile: bool, retry: bool) -> dict[str, Any]:
    def call(tool: str, **arguments: object) -> dict[str, Any]:
        reply = stack.call_tool(tool, operator(), {"sync": name, **arguments})
        if "error" in reply:
            raise Refusal(**reply["error"])
        return dict(reply["result"])

    call("syncs_run", reconcile=reconcile, **({"retry": True} if retry else {}))
    waited_until = None
    with progress(name):
        while True:
            stack.platform.clock.sleep(POLL_SECONDS)
            status = call("syncs_status")
            if status["health"] == "paused":
                raise Refusal("sync_paused", status["next"])
            at_rest = status["runs"] and not (status["queued"] or status["lease"]["held"])
            if at_rest and status["runs"][0]["outcome"] != "unfinished":
                return status
            until = status["lease"].get("waits_until") or (at_rest and status["runs"][0].get("waits_until"))
            if until and until != waited_until:
                _say_waiting(until)
                waited_until = until


def _say_waiting(until: str) -> None:
    say(f"A rate limit is used up. Waiting until {until}.", "yellow", stderr=True)
