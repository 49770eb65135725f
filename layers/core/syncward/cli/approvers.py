"""`syncward approvers`: the passkeys with which approvers decide."""

from typing import Annotated

import typer

from syncward.cli.console import print_json, say, warn
from syncward.cli.options import AsJson, ConfigFile, StackName, StateFolder, open_installation, operator
from syncward.cli.paths import DEFAULT_CONFIG, DEFAULT_STATE
from syncward.core.errors import invalid, suggest

app = typer.Typer(help="Enrol, list and revoke approvers' passkeys.", no_args_is_help=True)


@app.command()
def enrol(
    email: Annotated[str, typer.Argument(metavar="EMAIL", help="One of the configuration's `approvers`.")],
    as_json: AsJson = False,
    config: ConfigFile = DEFAULT_CONFIG,
    state: StateFolder = DEFAULT_STATE,
    stack: StackName = None,
) -> None:
    """Print a link that enrols one passkey. It works once, within 24 hours."""
    from syncward.web.passkeys.enrolment import enrolment_link

    services = open_installation(config, state, stack).services()
    if not (approver := services.config.approver_named(email)):
        hint = suggest(email, services.config.approvers) or " Add the address to `approvers` first."
        raise invalid(f"EMAIL: {email!r} is not an approver.{hint}")
    link = enrolment_link(services, approver, operator().owner)
    if not services.config.require_passkey:
        warn("a mailed link alone still decides. Once the approvers have enrolled, set `require_passkey = true`.")
    if as_json:
        return print_json({"approver": approver, "url": link})
    say(f"Give this to {approver}, but not by mail or through an agent. It works once, within 24 hours.", stderr=True)
    return say(link)


@app.command("list")
def list_(
    as_json: AsJson = False,
    config: ConfigFile = DEFAULT_CONFIG,
    state: StateFolder = DEFAULT_STATE,
    stack: StackName = None,
) -> None:
    """Show each passkey's id, approver, name and last use, and who has none."""
    from syncward.core.clock import iso
    from syncward.records.passkeys import PasskeyUse
    from syncward.web.passkeys.register import is_usable, list_passkeys

    services = open_installation(config, state, stack).services()
    last_used = {use.key: iso(use.at) for use in services.table.all(PasskeyUse) if use.at}
    rows = [
        {
            "id": passkey.key,
            "approver": passkey.approver,
            "name": passkey.name,
            "host": passkey.host,
            "created_at": iso(passkey.created_at),
            "last_used_at": last_used.get(passkey.key),
            "usable": is_usable(services, passkey),
        }
        for passkey in list_passkeys(services)
    ]
    if as_json:
        return print_json(rows)
    for row in rows:
        line = f"{row['id']}  {row['created_at']}  {row['approver']}  {row['name']}"
        line += f"  last used {row['last_used_at']}" if row["last_used_at"] else "  never used"
        if not row["usable"]:
            is_approver = row["approver"] in services.config.approvers
            line += f"  (works only at {row['host']})" if is_approver else "  (no longer an approver)"
        say(line)
    enrolled = {row["approver"] for row in rows if row["usable"]}
    for approver in services.config.approvers:
        if approver not in enrolled:
            say(f"{approver} has no passkey. For a link: syncward approvers enrol {approver}")
    return None if rows or services.config.approvers else say("The configuration names no approvers.")


@app.command()
def revoke(
    passkey_id: Annotated[str, typer.Argument(metavar="ID", help="From `syncward approvers list`.")],
    config: ConfigFile = DEFAULT_CONFIG,
    state: StateFolder = DEFAULT_STATE,
    stack: StackName = None,
) -> None:
    """End a passkey at once, and tell all approvers."""
    from syncward.jobs.mail import send_mail
    from syncward.web.passkeys.register import revoke_passkey

    services = open_installation(config, state, stack).services()
    passkey = revoke_passkey(services, passkey_id, operator().owner)
    say(f"Passkey {passkey_id} of {passkey.approver} is revoked.")
    if not stack:  # There may be no server to send it.
        send_mail(services, {"kind": "mail", "name": "approvals"})
