"""`syncward state`: backing up, restoring and moving an installation."""

import os
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from syncward.cli.console import print_json, say, warn
from syncward.cli.options import AsJson, ConfigFile, StackName, StateFolder, open_installation, operator
from syncward.cli.paths import DEFAULT_CONFIG, DEFAULT_STATE
from syncward.core.clock import iso
from syncward.core.errors import Refusal, invalid

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Back up, restore or move all state.")

File = Annotated[
    Path, typer.Argument(metavar="FILE", help="Encrypted with SYNCWARD_PASSPHRASE, or one that is asked for.")
]


@app.command()
def export(
    file: File,
    as_json: AsJson = False,
    config: ConfigFile = DEFAULT_CONFIG,
    state: StateFolder = DEFAULT_STATE,
    stack: StackName = None,
) -> None:
    """Write all state to a new file. Runs and writes wait meanwhile."""
    from syncward.wiring.state.export import export_state

    if file.exists():
        raise Refusal("file_exists", f"{file} exists, and may be your only backup. Choose another name.")
    if not stack and not (state / "records.db").exists():
        raise Refusal("not_found", f"{state} holds no state. Name its folder with --state, or a stack with --stack.")
    passphrase = _passphrase(confirm=True)
    services = open_installation(config, state, stack).services()
    # Under another name until it is whole.
    with tempfile.NamedTemporaryFile(dir=file.parent, prefix=f".{file.name}.", delete=False) as draft:
        try:
            counts = export_state(services, draft.file, passphrase, operator().owner)
            draft.flush()
            os.fsync(draft.fileno())
            os.replace(draft.name, file)
        finally:
            Path(draft.name).unlink(missing_ok=True)
    if as_json:
        print_json({"file": str(file), "counts": counts})
        return
    say(
        f"{file} holds {counts.total() - counts['blobs']:,} records and {counts['blobs']:,} ledger segments and keys.",
        "bold",
    )
    say("Keep its passphrase: nothing opens it without. The configuration and the providers' secrets are not in it.")


@app.command("import")
def import_(
    file: File,
    as_json: AsJson = False,
    config: ConfigFile = DEFAULT_CONFIG,
    state: StateFolder = DEFAULT_STATE,
    stack: StackName = None,
) -> None:
    """Read an export into a new state folder or a new stack."""
    from syncward.wiring.state.restore import check_file, import_state

    with file.open("rb") as stream:
        passphrase = _passphrase(confirm=False)
        about = check_file(stream, passphrase)
        stream.seek(0)
        services = open_installation(config, state, stack).services()
        result = import_state(services, about, stream, passphrase, operator().owner)
    warn(
        f"Whatever happened after {iso(result.exported_at)} is missing. Repeat each erasure made since, before "
        "any sync runs, and revoke again any key that was revoked. Stop the installation that this came from."
    )
    if as_json:
        print_json(asdict(result) | {"exported_at": iso(result.exported_at)})
        return
    say(f"Imported {result.records:,} records. No order or event from before now will start an automation.", "bold")
    for name in result.paused:
        say(f"{name} is paused. When you are ready: syncward resume {name}")
    if result.in_doubt:
        say(f"{len(result.in_doubt):,} approved writes may have been sent since. An approver must settle each.")


def _passphrase(*, confirm: bool) -> str:
    if passphrase := os.environ.get("SYNCWARD_PASSPHRASE"):
        return passphrase
    if not sys.stdin.isatty():
        raise invalid("A passphrase is needed. Set SYNCWARD_PASSPHRASE, or run this in a terminal to be asked.")
    return str(typer.prompt("Passphrase", hide_input=True, confirmation_prompt=confirm, err=True))
