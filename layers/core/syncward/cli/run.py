"""`syncward run`: one sync, until it has caught up."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from syncward.cli.console import Exit, print_json, say
from syncward.cli.options import AsJson, ConfigFile, StackName, StateFolder, SyncName, open_local, open_stack, operator
from syncward.cli.paths import DEFAULT_CONFIG, DEFAULT_STATE
from syncward.cli.reports import print_run, progress
from syncward.core.errors import Refusal, invalid

if TYPE_CHECKING:
    from syncward.services import Services
    from syncward.wiring.aws import Stack
    from syncward.wiring.local import LocalInstallation

POLL_SECONDS = 2
HOLDS = ("held_removals", "held_blocklistings", "held_address_changes", "held_list_removals")


def run(
    sync: SyncName,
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
    if stack and limit:
        raise invalid("--limit is for a run on this machine. On a stack, use syncs_dryRun and syncs_apply.")
    if stack:
        status, interrupted = _run_on_stack(open_stack(stack), sync, reconcile, retry), False
    else:
        status, interrupted = _run_here(open_local(config, state), sync, limit, reconcile, retry)
    last = status["runs"][0]
    if as_json:
        print_json(last | {key: status.get(key) for key in ("sync", "failures", *HOLDS, "next")})
    else:
        print_run(status, last)
        if values := status.get("consent_values"):
            say(f"  {values}", "yellow")
    waits = last["outcome"] != "complete" or last["counts"]["failed"] or status["health"] in ("held", "stale")
    if interrupted:
        raise typer.Exit(Exit.INTERRUPTED)
    if last.get("error"):
        raise typer.Exit(Exit.REFUSED)
    raise typer.Exit(Exit.WAITING if waits or status["failed"] else Exit.OK)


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
