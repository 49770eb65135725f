"""The commands that change a sync itself. All but `pause` wait for an approver."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from syncward.cli.options import AsJson, ConfigFile, StackName, StateFolder, SyncName
from syncward.cli.paths import DEFAULT_CONFIG, DEFAULT_STATE
from syncward.core.errors import invalid

if TYPE_CHECKING:
    from syncward.cli.asking import Asker


def pause(
    sync: SyncName,
    as_json: AsJson = False,
    config: ConfigFile = DEFAULT_CONFIG,
    state: StateFolder = DEFAULT_STATE,
    stack: StackName = None,
) -> None:
    """Stop a sync at once. A run that is under way stops before its next batch."""
    _change(_asker(config, state, stack), sync, "pause", {}, as_json, f"To go on: syncward resume {sync}")


def resume(
    sync: SyncName,
    as_json: AsJson = False,
    config: ConfigFile = DEFAULT_CONFIG,
    state: StateFolder = DEFAULT_STATE,
    stack: StackName = None,
) -> None:
    """Let a paused sync go on."""
    _change(_asker(config, state, stack), sync, "resume", {}, as_json, f"Next: syncward run {sync}")


def resync(
    sync: SyncName,
    rebuild: Annotated[bool, typer.Option("--rebuild", help="Throw a damaged ledger away.")] = False,
    as_json: AsJson = False,
    config: ConfigFile = DEFAULT_CONFIG,
    state: StateFolder = DEFAULT_STATE,
    stack: StackName = None,
) -> None:
    """Compare every record with the destination, and overwrite edits that were made there."""
    _change(_asker(config, state, stack), sync, "resync", {"rebuild": rebuild}, as_json, f"Next: syncward run {sync}")


def rewind(
    sync: SyncName,
    to: Annotated[str, typer.Option(metavar="TIME", help='"beginning", or a time.')] = "beginning",
    as_json: AsJson = False,
    config: ConfigFile = DEFAULT_CONFIG,
    state: StateFolder = DEFAULT_STATE,
    stack: StackName = None,
) -> None:
    """Read the source again from an earlier time, and send what differs."""
    _change(_asker(config, state, stack), sync, "rewind", {"to": to}, as_json, f"Next: syncward run {sync}")


def set_aside(
    sync: SyncName,
    locators: Annotated[list[str] | None, typer.Argument(metavar="[LINE_OR_ID]...", help="All, if left out.")] = None,
    as_json: AsJson = False,
    config: ConfigFile = DEFAULT_CONFIG,
    state: StateFolder = DEFAULT_STATE,
    stack: StackName = None,
) -> None:
    """Stop waiting for failed records. Each is tried again when it changes."""
    _change(_asker(config, state, stack), sync, "set_aside", {"locators": locators or None}, as_json, "")


def release_lease(
    sync: SyncName,
    as_json: AsJson = False,
    config: ConfigFile = DEFAULT_CONFIG,
    state: StateFolder = DEFAULT_STATE,
    stack: StackName = None,
) -> None:
    """Free a sync whose run has died, without waiting for its lease to lapse."""
    _change(_asker(config, state, stack), sync, "release_lease", {}, as_json, f"Next: syncward run {sync}")


def allow_again(
    sync: SyncName,
    email: Annotated[str, typer.Argument(metavar="EMAIL")],
    as_json: AsJson = False,
    config: ConfigFile = DEFAULT_CONFIG,
    state: StateFolder = DEFAULT_STATE,
    stack: StackName = None,
) -> None:
    """Let syncs add someone who said no or was deleted, and has since asked for mail."""
    _change(_asker(config, state, stack), sync, "allow_again", {"email": email}, as_json, f"Next: syncward run {sync}")


def undo(
    job: Annotated[str, typer.Argument(metavar="ID", help="A run's or a bulk edit's, from `syncward activity`.")],
    delete_created: Annotated[
        bool, typer.Option("--delete-created", help="Delete the contacts that the run created.")
    ] = False,
    as_json: AsJson = False,
    config: ConfigFile = DEFAULT_CONFIG,
    state: StateFolder = DEFAULT_STATE,
    stack: StackName = None,
) -> None:
    """Put back the values that a run or a bulk edit replaced. It needs `undo_days`."""
    from syncward.records.undo import find_undoable

    asker = _asker(config, state, stack)
    found = find_undoable(asker.services.table, job)
    if found.sync:
        then = f"{found.sync} is paused. Once it is mended: syncward resume {found.sync}"
        _change(asker, found.sync, "undo", {"run_id": job, "delete_created": delete_created}, as_json, then)
    if delete_created:
        raise invalid("--delete-created: a bulk edit creates nobody.")
    arguments = {"connection": found.connection, "action": "contacts.undo", "input": {"proposal_id": job}}
    asker.ask(asker.services.connection_with_actions(found.connection).type, arguments, as_json=as_json, then="")


def _asker(config: Path, state: Path, stack: str | None) -> "Asker":
    from syncward.cli.asking import Asker

    return Asker(config, state, stack)


def _change(asker: "Asker", sync: str, action: str, content: dict[str, Any], as_json: bool, then: str) -> None:
    """It ends the command."""
    asker.ask("syncs", {"sync": sync, "action": action, "input": content}, as_json=as_json, then=then)
