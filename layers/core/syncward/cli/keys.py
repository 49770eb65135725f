"""`syncward keys`: the bearer keys that agents call with."""

from typing import TYPE_CHECKING, Annotated

import typer

from syncward.cli.console import print_json, say, warn
from syncward.cli.options import AsJson, ConfigFile, StackName, StateFolder, open_installation, operator
from syncward.cli.paths import DEFAULT_CONFIG, DEFAULT_STATE
from syncward.core.callers import AGENT_PERMISSIONS, PERMISSIONS, Caller
from syncward.core.errors import Refusal, invalid, suggest

if TYPE_CHECKING:
    from syncward.services import Services

app = typer.Typer(help="Create, list and revoke the keys that agents call with.", no_args_is_help=True)


@app.command()
def create(
    owner: Annotated[str, typer.Argument(metavar="OWNER", help="Who holds it. Approvers and the log see this.")],
    scope: Annotated[
        list[str] | None, typer.Option(help="read, propose, apply or admin. The first three if unset.")
    ] = None,
    connection: Annotated[list[str] | None, typer.Option(help="Limit it to this connection.")] = None,
    sync: Annotated[list[str] | None, typer.Option(help="Limit it to this sync.")] = None,
    as_json: AsJson = False,
    config: ConfigFile = DEFAULT_CONFIG,
    state: StateFolder = DEFAULT_STATE,
    stack: StackName = None,
) -> None:
    """Make a key, and print it this once. Repeat an option to give several values."""
    from syncward.web import keys

    permissions = [name for text in scope or AGENT_PERMISSIONS for name in text.split(",")]
    for name in permissions:
        if name not in PERMISSIONS:
            raise invalid(f"--scope: there is no scope {name!r}.{suggest(name, PERMISSIONS)} No scope can approve.")
    if not (0 < len(owner) <= 64 and owner.isprintable()) or owner.startswith(("oauth:", "cli:")):
        raise invalid("OWNER: must be a plain name of 64 characters at most, such as support-agent.")
    caller = Caller(owner, permissions, connection or [], sync or [])
    if (connection or sync) and (stack or config.exists()):
        _warn_of_unknown_names(open_installation(config, state, stack).services(), caller)
    key = keys.create_key(open_installation(None, state, stack).platform, caller, operator().owner)
    key_id = keys.fingerprint(key)[: keys.ID_LENGTH]
    if as_json:
        return print_json({"id": key_id, "key": key} | caller.to_json())
    say(f"Key {key_id} for {owner}. It is stored as a hash, and cannot be shown again.", stderr=True)
    return say(key)


def _warn_of_unknown_names(services: "Services", caller: Caller) -> None:
    """Only a warning, since a key may be made before its sync."""
    syncs = [found.name for found, _ in services.syncs.all()]
    for kind, named, known in (
        ("connection", caller.connections, list(services.config.connections)),
        ("sync", caller.syncs, syncs),
    ):
        for name in [name for name in named if name not in known]:
            warn(f"there is no {kind} named {name!r} yet.{suggest(name, known)}")


@app.command("list")
def list_(
    as_json: AsJson = False,
    state: StateFolder = DEFAULT_STATE,
    stack: StackName = None,
) -> None:
    """Show the id, owner, scopes and limits of each key, and of each grant made by signing in."""
    from syncward.core.clock import iso
    from syncward.records.table import Table
    from syncward.web import grants, keys

    platform = open_installation(None, state, stack).platform
    granted = grants.list_grants(Table(platform))
    origins = {one.key: {"granted_by": one.consent.approver, "client_id": one.client_id} for one in granted}
    found = keys.list_keys(platform) + [
        keys.Key(one.key, grants.caller_of(one), iso(one.created_at)) for one in granted
    ]
    found.sort(key=lambda key: key.created_at)
    if as_json:
        return print_json(
            [
                {"id": key.id, "created_at": key.created_at} | key.caller.to_json() | origins.get(key.id, {})
                for key in found
            ]
        )
    for key in found:
        line = f"{key.id}  {key.created_at}  {key.caller.owner}  {','.join(key.caller.permissions)}"
        if limits := key.caller.connections + key.caller.syncs:
            line += f"  only {', '.join(limits)}"
        if key.id in origins:
            line += f"  granted by {origins[key.id]['granted_by']}"
        say(line)
    return None if found else say("There are no keys. Make one with `syncward keys create OWNER`.")


@app.command()
def revoke(
    key_id: Annotated[str, typer.Argument(metavar="ID", help="From `syncward keys list`.")],
    state: StateFolder = DEFAULT_STATE,
    stack: StackName = None,
) -> None:
    """End a key or a grant at once."""
    from syncward.records.monitoring import last_config
    from syncward.records.table import Table
    from syncward.web import grants, keys

    platform = open_installation(None, state, stack).platform
    try:
        keys.revoke_key(platform, key_id, operator().owner)
    except Refusal as refusal:
        table = Table(platform, lambda: last_config(Table(platform)))
        if refusal.code != "not_found" or not grants.revoke_grant(table, key_id, operator().owner):
            raise
    say(f"Key {key_id} is revoked.")
