"""`syncward status`: syncs and waiting proposals at a glance, and failures as CSV."""

import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from syncward.cli.console import Exit, print_json, say
from syncward.cli.options import AsJson, ConfigFile, StackName, StateFolder, open_installation, operator
from syncward.cli.paths import DEFAULT_CONFIG, DEFAULT_STATE
from syncward.cli.reports import next_step_of, print_problems, print_unconfirmed, run_line
from syncward.cli.run import status_of
from syncward.core.errors import invalid
from syncward.core.spreadsheets import row_writer

if TYPE_CHECKING:
    from syncward.services import Services

FAILURES_SHOWN = 5
PROPOSALS_SHOWN = 20

_STYLES = {"ok": "green", "paused": "yellow", "held": "yellow", "stale": "red", "failed": "red"}


def status(
    sync: Annotated[str | None, typer.Argument(metavar="[SYNC]", help="Only this one.")] = None,
    failures: Annotated[bool, typer.Option("--failures", help="Print every failed record as CSV instead.")] = False,
    as_json: AsJson = False,
    config: ConfigFile = DEFAULT_CONFIG,
    state: StateFolder = DEFAULT_STATE,
    stack: StackName = None,
) -> None:
    """Show syncs, lag, leases, failures and waiting proposals. Exits 3 if anything waits."""
    if failures and as_json:
        raise invalid("--failures prints CSV, and cannot go with --json.")
    services = open_installation(config, state, stack).services()
    names = [services.syncs.get(sync).name] if sync else [found.name for found, _ in services.syncs.all()]
    if failures:
        return _export_failures(services, names)
    syncs = [_with_ages(services, status_of(services, name)) for name in names]
    proposals = _open_proposals(services, sync)
    print_json({"syncs": syncs, "proposals": proposals}) if as_json else _print(syncs, proposals)
    troubled = any(found["health"] not in ("ok", "paused") or _was_left_unfinished(found) for found in syncs)
    raise typer.Exit(Exit.WAITING if troubled or any("approval_url" in found for found in proposals) else Exit.OK)


def _was_left_unfinished(found: dict[str, Any]) -> bool:
    at_work = found["queued"] or found["lease"]["held"]
    return not at_work and any(run["outcome"] == "unfinished" for run in found["runs"][:1])


def _with_ages(services: "Services", found: dict[str, Any]) -> dict[str, Any]:
    """The lag is the time since it last caught up."""
    from syncward.core.values import to_moment

    def seconds_since(moment: str | None) -> int | None:
        return max(0, round(services.clock.now() - to_moment(moment).timestamp())) if moment else None

    return found | {
        "lag_seconds": seconds_since(found.get("last_complete_at")),
        "source_age_seconds": seconds_since(found.get("source_changed_at")),
    }


def _open_proposals(services: "Services", sync: str | None) -> list[dict[str, Any]]:
    from syncward.core.clock import Budget
    from syncward.tools.proposals_list import Input, proposals_list
    from syncward.tools.tool import Call

    call, found, after = Call(services, operator(), Budget(services.clock)), list[dict[str, Any]](), None
    while True:
        page = proposals_list(call, Input(status="open", sync=sync, limit=100, after=after))
        found += [proposal.model_dump(exclude_none=True) for proposal in page.proposals]
        if not (after := page.after):
            return found[::-1]


def _print(syncs: list[dict[str, Any]], proposals: list[dict[str, Any]]) -> None:
    for found in syncs:
        lag = "never caught up" if found["lag_seconds"] is None else f"caught up {_span(found['lag_seconds'])} ago"
        say(f"{found['sync']}: {found['health']}, {lag}", f"bold {_STYLES[found['health']]}")
        if (lease := found["lease"])["held"]:
            say(f"  Lease     {lease['holder']}, until {lease['until']}")
        if (age := found["source_age_seconds"]) is not None:
            say(f"  Source    last changed {_span(age)} ago")
        for run in found["runs"][:1]:
            say(f"  Last run  {run_line(run)} ({run['outcome']}, by {run['by']})")
        print_unconfirmed(found)
        if found["failures"]:
            say(f"  Failures  {found['failed']:,}, and {found['set_aside']:,} set aside; --failures exports them all")
            print_problems(found["failures"][:FAILURES_SHOWN], "red")
        say(f"  Next      {next_step_of(found)}")
        say()
    say(f"Open proposals: {len(proposals) or 'none'}", "bold")
    for proposal in proposals[:PROPOSALS_SHOWN]:
        target = proposal.get("connection") or proposal.get("sync")
        line = (
            f"  {proposal['proposal_id']}  {proposal['status']:9}{proposal['action']} on {target}, by {proposal['by']}"
        )
        say(line, "yellow" if "approval_url" in proposal else None)


def _span(seconds: int) -> str:
    unit, size = next((unit for unit in (("d", 86_400), ("h", 3600), ("min", 60)) if seconds >= 2 * unit[1]), ("s", 1))
    return f"{seconds // size} {unit}"


def _export_failures(services: "Services", names: list[str]) -> None:
    from syncward.core.reasons import REASONS
    from syncward.records.cursor import Cursor
    from syncward.records.ledger import Ledger

    write_row = row_writer(sys.stdout)
    write_row(("sync", "scope", "line_or_id", "field", "reason", "state", "advice"))
    for name in names:
        cursor = services.table.get(Cursor, name)
        for record in Ledger(services.platform, services.digests, cursor).undelivered.values() if cursor else ():
            if record.state != "deferred":
                cells = (
                    name,
                    record.scope,
                    services.digests.unseal(record.locator),
                    record.field or "",
                    record.reason,
                    record.state,
                )
                write_row([*cells, REASONS.get(record.reason, "")])
